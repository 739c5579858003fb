"""The models that have been prepared on this machine: their folders of heads, and which is the default."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from engine.errors import CueLatchError
from engine.files import data_folder, explained, write_whole
from engine.models.backbone import Backbone
from engine.models.builtin.files import SHIPPED
from engine.models.catalogue import BUILT_IN
from engine.palette.adapter import FILE as ADAPTER
from engine.preparation.profile import FILE, Profile, read_profile

FORMAT = 1


def own_folder(backbone: Backbone) -> Path:
    """Where `prepare` puts heads. It is found by the weights, wherever they have moved to since."""
    mark = hashlib.sha256(json.dumps(backbone.hashes, sort_keys=True).encode()).hexdigest()[:12]
    shelf, label = data_folder() / "heads", re.sub(r"[^\w.]+", "-", Path(backbone.name).name)[:48]
    return next(shelf.glob(f"*-{mark}"), shelf / f"{label}-{mark}")


def find_profile(backbone: Backbone) -> tuple[Path, Profile] | None:
    """The user's own preparation of these weights, or else the one that came with them."""
    for folder in (own_folder(backbone), backbone.folder):
        if (
            folder
            and (folder / FILE).exists()
            and (profile := read_profile(folder)).weights == backbone.hashes
        ):
            return folder, profile
    return None


def find_adapter(backbone: Backbone) -> Path | None:
    """The one that the user made the model's own, or else the one that came with it."""
    paths = (folder / ADAPTER for folder in (own_folder(backbone), backbone.folder) if folder)
    return next((path for path in paths if path.exists()), None)


def default_model() -> str:
    return _settings()["model"]


def note_prepared(model: str, folder: Path, make_default: bool) -> None:
    settings = _settings()
    settings["prepared"][model] = str(folder)
    if make_default:
        settings["model"] = model
    write_whole(_settings_path(), json.dumps(settings, indent=1).encode())


def prepared_models() -> Iterator[tuple[str, Profile]]:
    for model, folder in {BUILT_IN: SHIPPED, **_settings()["prepared"]}.items():
        with suppress(CueLatchError):  # deleted since
            yield model, read_profile(Path(folder))


def _settings_path() -> Path:
    return data_folder() / "settings.json"


def _settings() -> dict[str, Any]:
    path = _settings_path()
    if not path.exists():
        return {"format": FORMAT, "model": BUILT_IN, "prepared": {}}
    with explained(f"read {path}"):
        data = path.read_bytes()
    with suppress(ValueError, KeyError, TypeError):
        found = json.loads(data)
        if (
            found["format"] == FORMAT
            and isinstance(found["model"], str)
            and isinstance(found["prepared"], dict)
        ):
            return found
    raise CueLatchError(f"{path} does not hold settings that this version of cuelatch reads; delete it.")
