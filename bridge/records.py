"""A take's record: all that is needed to make it again."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from bridge.take_files import recording_path
from engine.cue import RECORDINGS, SOUNDS, Cue
from engine.errors import CueLatchError
from engine.recording import Recording, read_recording, read_source

FORMAT = 1


def cue_fields(cue: Cue) -> dict[str, Any]:
    return {
        **{field.name: getattr(cue, field.name) for field in fields(cue)},
        "notes": [vars(note) for note in cue.notes],
        **{name: sound.summary() for name, sound in cue.sounds().items()},
    }


def kept_sounds(take: Path, record: Mapping[str, Any]) -> dict[str, Recording]:
    """Those of a take's recordings that lie beside it."""
    sounds = {}
    for name in SOUNDS:
        if (facts := record["cue"][name]) and (path := recording_path(take, name)).exists():
            kept = read_recording(path) if name in RECORDINGS else read_source(path, 0, facts["seconds"])[0]
            sounds[name] = Recording(kept.audio, kept.rate, facts["name"], facts["detune"])
            if sounds[name].digest != facts["digest"]:
                raise CueLatchError(f"{kept.name} has been changed since the take was made.")
    return sounds


def recorded_cue(take: Path, record: Mapping[str, Any]) -> Cue:
    sounds = kept_sounds(take, record)
    if lost := [name for name in SOUNDS if record["cue"][name] and name not in sounds]:
        raise CueLatchError(f"{recording_path(take, lost[0]).name} is missing.")
    return Cue.from_dict({**record["cue"], **sounds})


def parse_record(data: bytes, name: str) -> dict[str, Any] | None:
    """None for a file of some other program's."""
    with sound_record(name):
        record = json.loads(data)
    if not (isinstance(record, dict) and {"format", "cue", "hashes"} <= record.keys()):
        return None
    if record["format"] != FORMAT:
        raise CueLatchError(f"The record of {name} is in a format that this version of cuelatch cannot read.")
    return record


@contextmanager
def sound_record(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise CueLatchError(
            f"The record of {name} is damaged; move it away to use the audio alone."
        ) from error


def as_json(record: dict[str, Any]) -> bytes:
    """A line for each field, so that long lanes do not bury the rest."""
    encode = json.JSONEncoder(ensure_ascii=False).iterencode  # `dumps` would hold up the bridge's replies
    lines = (f'  "{name}": ' + "".join(encode(value)) for name, value in record.items())
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode(errors="replace")
