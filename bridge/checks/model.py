"""The model's files, heads and adapter. Nothing is built or downloaded."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from bridge.checks import libraries
from bridge.checks.finding import Finding, fault, fine, warning
from bridge.checks.folders import require_writable
from bridge.checks.hardware import check_memory
from engine.errors import CueLatchError
from engine.settings import BUILT_IN
from engine.shell import command_line

if TYPE_CHECKING:
    from engine.preparation.shelf import Unloaded


class _NotYetDownloaded(Exception):
    """The hub would give the file."""


def check_encoder() -> Iterator[Finding]:
    from engine.models.builtin.text import NETWORK, REPOSITORY, REVISION, TOKENIZER, not_on_the_hub
    from engine.models.hub import cached

    try:
        for name in (NETWORK, TOKENIZER):
            if not (cached(REPOSITORY, name, REVISION) or _ask(REPOSITORY, name, REVISION)):
                raise not_on_the_hub(name)
    except _NotYetDownloaded:
        yield warning(f"The text encoder {REPOSITORY} is not here yet.", "Render once while online.")
    else:
        yield fine(f"{REPOSITORY} is downloaded")


def check(name: str, device: str | None, adapter: str | None) -> Iterator[Finding]:
    from engine.models.builtin.files import SHIPPED, TRANSFORMER, weight_hashes
    from engine.models.stable_audio import NAMES, is_stable_audio
    from engine.models.stable_audio.checkpoint import fingerprints, read_checkpoint
    from engine.models.stable_audio.files import locate
    from engine.preparation.shelf import Unloaded

    prepare = f"Run: {command_line(['cuelatch', 'prepare', name])}"
    folder = SHIPPED if name == BUILT_IN else Path(name)
    if (folder / TRANSFORMER).is_file():
        model = Unloaded(name, weight_hashes(folder), folder)
    elif is_stable_audio(name):
        yield from _check_library()
        try:
            tensors = read_checkpoint(locate(name, _ask)[1])
        except _NotYetDownloaded as missing:
            yield fault(f"{missing} is open to you, and has not been downloaded yet.", prepare)
            return
        yield from check_memory(device, sum(tensor.numel() for tensor in tensors.values()))
        model = Unloaded(name, fingerprints(tensors), None)
    else:
        yield fault(
            f"There is no model {name!r}.", f"Name a folder, or one of {BUILT_IN}, {', '.join(NAMES)}."
        )
        return
    yield from _check_heads(model, prepare)
    yield from _check_adapter(model, adapter)


def _check_library() -> Iterator[Finding]:
    from engine.models.stable_audio.library import INSTALL, require_library

    try:
        require_library()
    except CueLatchError as error:  # yielded, since a licence may be missing as well
        yield fault(str(error))
        return
    for name, cause in libraries.failures(libraries.STABLE_AUDIO):
        fix = f"torch and torchaudio must be builds for the same CUDA. If they are, {INSTALL}"
        yield fault(f"{name} cannot be imported ({cause}).", fix)


def _check_heads(model: Unloaded, prepare: str) -> Iterator[Finding]:
    from engine.models.weights import read_weights
    from engine.preparation.profile import YARDSTICKS
    from engine.preparation.shelf import find_profile

    if not (found := find_profile(model)):
        yield fault(f"{model.name} has not been prepared, so it cannot render.", prepare)
        return
    folder, profile = found
    try:
        for name in profile.heads:
            read_weights(folder / name)
    except CueLatchError as error:
        yield fault(str(error), f"{prepare} --redo heads")
        return
    fast = profile.recipes.get("fast")
    if missing := [lane for lane in YARDSTICKS if not fast or lane not in fast.outcomes]:
        yield warning(f"{model.name} is not prepared to follow {', '.join(missing)}.", prepare)
    else:
        yield fine(f"{model.name} is prepared")


def _check_adapter(model: Unloaded, choice: str | None) -> Iterator[Finding]:
    from engine.models.weights import read_weights
    from engine.preparation.shelf import find_adapter

    if choice == "none" or not (path := Path(choice) if choice else find_adapter(model)):
        return
    fix = "Name another adapter, or none; cuelatch finetune makes one."
    try:
        notes = read_weights(path)[1]
    except CueLatchError as error:
        yield fault(str(error), fix)
        return
    if "palette" not in notes or notes.get("model") != model.hashes:
        yield fault(f"{path} is not an adapter for {model.name}.", fix)


def _ask(repository: str, name: str, revision: str | None = None) -> Path | None:
    """Stands where a download would."""
    from engine.models.hub import cache_folder, offered

    if offered(repository, name, revision):
        require_writable(cache_folder(), "HF_HOME says where downloads go.")
        raise _NotYetDownloaded(repository)
    return None
