"""A folder of MIDI files, cut at bar lines into the cues that `render --midi` would make of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

from bridge.lanes import Lanes, make_request
from bridge.readers.midi_file import read_midi
from bridge.readers.performance import last_sound, performed_lanes
from bridge.readers.tracks import Track
from engine.errors import CueLatchError
from engine.evaluation.lanes import SECONDS
from engine.evaluation.sessions import Excerpt

LATEST = 600.0  # seconds of a file that are cut


def midi_files(folder: Path) -> list[Path]:
    files = sorted(path for path in folder.glob("*") if path.suffix.lower() in (".mid", ".midi"))
    if not files:
        raise CueLatchError(f"There are no MIDI files in {folder}.")
    return files


def read_excerpts(folder: Path) -> list[Excerpt]:
    return [
        excerpt
        for path in midi_files(folder)
        for number, track in enumerate(_tracks(path), 1)
        for excerpt in _cut(f"{path.name} {number}", track)
    ]


def _tracks(path: Path) -> Iterator[Track]:
    yield read_midi(path, "1")
    for number in count(2):
        try:
            yield read_midi(path, str(number))
        except CueLatchError:  # the file is sound, so this is past its last track
            return


def _cut(name: str, track: Track) -> Iterator[Excerpt]:
    """Excerpts that do not overlap."""
    timeline, end, bar = track.timeline, min(last_sound(track.channels), LATEST), 1
    while (start := timeline.bar_time(bar)) + SECONDS <= end:
        meters = set()
        while (since := timeline.bar_time(bar)) < start + SECONDS - 1e-6:
            bar += 1
            meters.add(len(timeline.beats(since, timeline.bar_time(bar) - since)))
        found = replace(performed_lanes(track.channels, start, SECONDS), beats=timeline.beats(start, SECONDS))
        if found.notes or found.hits:
            cue = make_request(name, SECONDS, found, Lanes(), {"seed": 0}).cue
            yield Excerpt(name, start, cue, frozenset(meters))
