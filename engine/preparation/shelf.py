"""The models that have been prepared on this machine: their folders of heads, and which is the default."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from engine.errors import CueLatchError
from engine.files import data_folder, write_whole
from engine.models.backbone import Backbone
from engine.models.builtin.files import SHIPPED
from engine.palette.adapter import FILE as ADAPTER
from engine.preparation.profile import FILE, Profile, read_profile
from engine.settings import BUILT_IN, read_settings

FORMAT = 1
LIST = "prepared.json"


class Unloaded(NamedTuple):
    """As much of a model as it takes to find its heads."""

    name: str
    hashes: dict[str, str]
    folder: Path | None


def own_folder(backbone: Backbone | Unloaded) -> Path:
    """Where `prepare` puts heads. It is found by the weights, wherever they have moved to since."""
    mark = hashlib.sha256(json.dumps(backbone.hashes, sort_keys=True).encode()).hexdigest()[:12]
    shelf, label = data_folder() / "heads", re.sub(r"[^\w.]+", "-", Path(backbone.name).name)[:48]
    return next(shelf.glob(f"*-{mark}"), shelf / f"{label}-{mark}")


def find_profile(backbone: Backbone | Unloaded) -> tuple[Path, Profile] | None:
    """The user's own preparation of these weights, or else the one that came with them."""
    for folder in (own_folder(backbone), backbone.folder):
        if (
            folder
            and (folder / FILE).exists()
            and (profile := read_profile(folder)).weights == backbone.hashes
        ):
            return folder, profile
    return None


def find_adapter(backbone: Backbone | Unloaded) -> Path | None:
    """The one that the user made the model's own, or else the one that came with it."""
    paths = (folder / ADAPTER for folder in (own_folder(backbone), backbone.folder) if folder)
    return next((path for path in paths if path.exists()), None)


def default_model() -> str:
    return read_settings().model


def note_prepared(model: str, folder: Path) -> None:
    folders = {**_prepared_folders(), model: str(folder)}
    write_whole(data_folder() / LIST, json.dumps({"format": FORMAT, "folders": folders}, indent=1).encode())


def prepared_models() -> Iterator[tuple[str, Profile]]:
    for model, folder in {BUILT_IN: str(SHIPPED), **_prepared_folders()}.items():
        with suppress(CueLatchError):  # deleted since
            yield model, read_profile(Path(folder))


def _prepared_folders() -> dict[str, str]:
    """The list only serves to suggest a better model, so one that cannot be read is begun again."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        found = json.loads((data_folder() / LIST).read_bytes())
        if found["format"] == FORMAT:
            return {model: str(folder) for model, folder in found["folders"].items()}
    return {}
