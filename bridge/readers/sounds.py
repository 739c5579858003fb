"""The recordings that a cue's options name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from bridge.origin import Origin, read_origin
from engine.cue import MAX_SECONDS, MIN_SECONDS, RECORDINGS, check_range
from engine.errors import CueLatchError

if TYPE_CHECKING:
    from engine.recording import Recording

FILES = (*RECORDINGS, "from")  # the options that name one
SILENT = 1e-4  # peak; 16-bit dither lies below it


def read_client_files(
    options: Mapping[str, Any], seconds: float
) -> tuple[dict[str, Recording], Origin | None]:
    """For a client on this machine, which cannot know the folder that the bridge runs in."""
    for name in FILES:
        if (path := options.get(name)) and not path.is_absolute():
            raise CueLatchError(f"The {name} option takes a full path, not {str(path)!r:.200}.")
    return read_files(options, seconds)


def read_files(
    options: Mapping[str, Any], seconds: float | None
) -> tuple[dict[str, Recording], Origin | None]:
    """For a take of `seconds`, or else as long as its origin."""
    origin = read_origin(options, seconds)
    return read_sounds(options, seconds or (origin.seconds if origin else None)), origin


def read_sounds(options: Mapping[str, Any], seconds: float | None) -> dict[str, Recording]:
    """By lane. A sketch is read only as far as the take lasts, if that is known."""
    if not any(map(options.get, RECORDINGS)):
        return {}
    from engine.recording import read_recording

    sounds = {}
    if path := options.get("sketch"):
        if (covered := options.get("sketch_seconds")) is not None:
            check_range("The length of the sketch", min(covered, MAX_SECONDS), MIN_SECONDS, MAX_SECONDS, " s")
            seconds = min(covered, seconds or covered)
        speed = options.get("sketch_rate")
        sounds["sketch"] = read_recording(
            path,
            options.get("sketch_start") or 0.0,
            seconds,
            1.0 if speed is None else speed,
            bool(options.get("sketch_keeps_pitch")),
        )
    if path := options.get("timbre"):
        sounds["timbre"] = read_recording(path)
    for lane, sound in sounds.items():
        if sound.audio.max() - sound.audio.min() < 2 * SILENT:
            raise CueLatchError(f"The {lane} is silent: {sound.name} has no sound in the part that was read.")
    return sounds
