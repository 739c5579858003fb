"""The files of a take, and putting them in place whole."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

from engine.cue import SOUNDS
from engine.files import place_new, rename_over, scratch_file, write_through


def record_path(take: Path) -> Path:
    return take.with_suffix(".json")


def plot_path(take: Path) -> Path:
    return take.with_suffix(".png")


def recording_path(take: Path, lane: str) -> Path:
    return take.with_suffix(f".{lane}.wav")


def publish(wav: bytes, record: bytes, recordings: Mapping[str, bytes], names: Iterator[Path]) -> Path:
    """Put a whole take under the first free name.

    No file gets a name before all are written. The record's comes first, and claims the take's against other
    writers; the WAV's comes last.
    """
    path = next(names)
    with ExitStack() as scratch, ExitStack() as undo:

        def written(data: bytes) -> Path:
            write_through(file := scratch.enter_context(scratch_file(path)), data)
            return file

        audio, facts = written(wav), written(record)
        sounds = {lane: written(data) for lane, data in recordings.items()}
        while _is_taken(path) or not place_new(facts, record_path(path)):
            path = next(names)
        undo.callback(record_path(path).unlink)
        for lane, file in sounds.items():
            rename_over(file, recording_path(path, lane))
            undo.callback(recording_path(path, lane).unlink)
        rename_over(audio, path)
        undo.pop_all()
    return path


def _is_taken(path: Path) -> bool:
    family = [path, record_path(path), plot_path(path), *(recording_path(path, lane) for lane in SOUNDS)]
    return any(map(os.path.lexists, family))
