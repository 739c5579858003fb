"""Where a take came from: its record on disk, and a note that is saved with its source track."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from Live.Song import Song
    from Live.Track import Track

KEY = "cuelatch.take."  # and the name of the take's file
LANE_OPTIONS = ("follow", "bpm")


class Origin(NamedTuple):
    path: str  # of the take that has the record beside it
    row: int | None  # of the scene, in the Session
    ties: list[tuple[float, float]]  # where its lanes began and ended: position, and second of the file
    options: dict[str, str]  # those that chose the lanes


def remember(source: Track, origin: Origin) -> None:
    source.set_data(KEY + Path(origin.path).name, json.dumps(origin))


def recall(song: Song, path: Path) -> tuple[Track, Origin] | None:
    for track in song.tracks:
        note = track.get_data(KEY + path.name, "")
        if note:
            return track, Origin(*json.loads(note))
    return None


def with_record(path: Path, origin: Origin | None) -> Path:
    """Collect All and Save copies a take without its record, which stays beside the first copy."""
    if origin and not path.with_suffix(".json").exists():
        first = Path(origin.path)
        if first.exists() and first.read_bytes() == path.read_bytes():
            return first
    return path


def recorded_cue(take: Path) -> dict[str, Any]:
    """Empty for a file that is no take."""
    try:
        cue = json.loads(take.with_suffix(".json").read_bytes())["cue"]
        return {name: cue[name] for name in ("prompt", "seconds", "beats", "loop")}
    except (OSError, ValueError, LookupError, TypeError):
        return {}
