"""Cues cut from real MIDI files, each given an instrument and the lanes that a user would add."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

import numpy as np

from engine.cue import Cue, Note
from engine.errors import CueLatchError
from engine.evaluation import lanes
from engine.evaluation.rows import ROWS, Row, seed_for
from engine.evaluation.sources import Source
from engine.harmony import harmony
from engine.melody import melody
from engine.meters.events import nearest
from engine.retiming import Rows

SIXTEENTH = 0.13  # seconds: one at 120 BPM, loosely played
ON_THE_BEAT = 0.03  # seconds
MOMENTS = np.arange(0, lanes.SECONDS, 0.05)


class Excerpt(NamedTuple):
    track: str  # the file and the track's number
    start: float
    cue: Cue  # as `render --midi` reads it
    meters: frozenset[int]  # the numbers of beats in its bars


class Session(NamedTuple):
    cue: Cue
    notes: dict[str, float | str]  # where it was cut, and what was done to it


def _starts(cue: Cue) -> np.ndarray:
    """Each attack, or failing those each beat. Strokes that fall together count as one."""
    times = np.array(cue.hits or harmony(cue.notes).starts or cue.beats)
    return times[np.diff(times, prepend=-1) > ON_THE_BEAT]


# A row's cues show these in turn, as far as the files allow. A `ramp` is drawn over any excerpt.
TRAITS: dict[str, Callable[[Excerpt], bool]] = {
    "fast": lambda excerpt: int(np.sum(np.diff(_starts(excerpt.cue)) <= SIXTEENTH)) >= 8,
    "slow": lambda excerpt: len(_starts(excerpt.cue)) <= 16,
    "bends": lambda excerpt: any(abs(depth) >= 0.5 for note in excerpt.cue.notes for _, depth in note.bend),
    "odd meter": lambda excerpt: bool(excerpt.meters & {5, 7}),
    "tempo change": lambda excerpt: len(beats := excerpt.cue.beats) > 2 and np.ptp(np.diff(beats)) > 0.02,
    "ramp": lambda excerpt: True,
}


def sessions(row: str, excerpts: Sequence[Excerpt], count: int) -> list[Session]:
    """The row's first `count` cues. No excerpt comes twice while another is unused."""
    if ROWS[row].part == "tempo":
        excerpts = [
            one._replace(cue=Cue(one.track, one.cue.seconds, beats=one.cue.beats)) for one in excerpts
        ]
    suited = [excerpt for excerpt in excerpts if _suits(excerpt.cue, ROWS[row])]
    if not suited:
        raise CueLatchError(f"The MIDI files hold no {lanes.SECONDS:g} s that suit the row {row}.")
    unused: list[Excerpt] = []
    found = []
    for n in range(count):
        rng, trait = Random(f"{row}/{n}"), list(TRAITS)[n % len(TRAITS)]
        unused = unused or list(suited)
        choices = [excerpt for excerpt in unused if TRAITS[trait](excerpt)] or unused
        track = rng.choice(sorted({excerpt.track for excerpt in choices}))  # long tracks get no more turns
        excerpt = rng.choice([excerpt for excerpt in choices if excerpt.track == track])
        unused.remove(excerpt)
        cue = _ramped(excerpt.cue, rng) if trait == "ramp" else excerpt.cue
        shown = [name for name in TRAITS if (name == trait or name != "ramp") and TRAITS[name](excerpt)]
        notes: dict[str, float | str] = {"track": track, "start": excerpt.start, "traits": ", ".join(shown)}
        found.append(Session(_arranged(cue, ROWS[row], rng, drawn=n % 2 == 0), notes))
    return found


def _suits(cue: Cue, row: Row) -> bool:
    if row.part == "tempo":
        return len(cue.beats) >= 8
    if row.part == "drums":
        return not cue.notes and _marks_the_beats(cue)
    if cue.hits or not cue.notes or not _players(cue.notes, row):
        return False
    played = harmony(cue.notes)
    if row.part == "chords":
        return played.classes_at(MOMENTS).any(axis=1).mean() >= 0.6
    if melody(cue.notes).had_chords:
        return False
    return _marks_the_beats(cue) if "grid" in row.lanes else played.held_at(MOMENTS).mean() >= 0.6


def _marks_the_beats(cue: Cue) -> bool:
    """A part may add no attack of its own, so one that skips most beats cannot show a grid."""
    starts, beats = _starts(cue), np.array(cue.beats)
    if not len(starts) or len(beats) < 8:
        return False
    return bool(np.mean(np.abs(nearest(beats, starts) - beats) <= ON_THE_BEAT) >= 0.85)


def _players(notes: Sequence[Note], row: Row) -> list[tuple[Source, int]]:
    """Each of the row's instruments whose range holds the notes, and the least move by octaves that takes."""
    low, high = min(note.pitch for note in notes), max(note.pitch for note in notes)
    found = []
    for source in row.sources:
        moves = [n for n in range(-60, 61, 12) if source.compass[0] - low <= n <= source.compass[1] - high]
        if moves:
            found.append((source, min(moves, key=abs)))
    return found


def _arranged(cue: Cue, row: Row, rng: Random, drawn: bool) -> Cue:
    """A part's own dynamics steer as they do in `render`, unless a lane is drawn over them."""
    source, move = rng.choice(_players(cue.notes, row)) if cue.notes else (rng.choice(row.sources), 0)
    draw = "volume" in row.lanes and (drawn or "volume" not in cue.follow)
    return replace(
        cue,
        prompt=rng.choice(source.prompts("test")),
        seed=seed_for("test", rng),
        notes=tuple(replace(note, pitch=note.pitch + move) for note in cue.notes),
        volume=lanes.drawn_volume(rng) if draw else cue.volume,
        follow=cue.follow | dict.fromkeys(row.lanes, 1.0),
        raw=True,
    )


def _ramped(cue: Cue, rng: Random) -> Cue:
    """Under a tempo that falls from the file's own, or rises to it, by a factor of 1.2 to 1.4."""
    first, last = rng.sample((1.0, rng.uniform(1.2, 1.4)), 2)

    def at(time: float) -> float:
        return time * (first + (last - first) * time / (2 * cue.seconds))

    moved = Rows.of(cue).mapped(at)
    kept = moved.cut(0, cue.seconds)
    return replace(cue, notes=kept.notes, volume=moved.volume, hits=kept.hits, beats=kept.beats)
