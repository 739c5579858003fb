"""The files of a take, and putting them in place whole."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from engine.cue import SOUNDS
from engine.files import scratch_file, write_through


def record_path(take: Path) -> Path:
    return take.with_suffix(".json")


def plot_path(take: Path) -> Path:
    return take.with_suffix(".png")


def recording_path(take: Path, lane: str) -> Path:
    return take.with_suffix(f".{lane}.wav")


def publish(wav: bytes, record: bytes, recordings: Mapping[str, bytes], names: Iterator[Path]) -> Path:
    """Put a whole take under the first free name. Creating the record claims a name against other writers."""
    path = next(names)
    with scratch_file(path) as scratch:
        write_through(scratch, wav)
        while _is_taken(path) or not _claim(record_path(path)):
            path = next(names)
        beside = {recording_path(path, lane): data for lane, data in recordings.items()}
        beside[record_path(path)] = record
        try:
            for other, data in beside.items():
                write_through(other, data)
            scratch.replace(path)
        except BaseException:
            for other in beside:
                other.unlink(missing_ok=True)
            raise
    return path


def _is_taken(path: Path) -> bool:
    family = [path, plot_path(path), *(recording_path(path, lane) for lane in SOUNDS)]
    return any(map(os.path.lexists, family))


def _claim(path: Path) -> bool:
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True
