"""Notes as chords."""

from __future__ import annotations

import heapq
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from engine.cue import Note
from engine.melody import ROLL_SPAN, ROLL_STEP, Melody, hands_over, melody

HEIRS = 8  # a note may hand over to one of this many last attacks within it, which keeps the time linear


@dataclass(frozen=True, eq=False)
class Harmony:
    """Without chords, it says what the melody says."""

    voices: tuple[Melody, ...]  # every note, with rolls struck at once and legato overlaps cut
    starts: list[float]  # each attack, a chord counting as one; a note held into the take is struck at 0
    changes: np.ndarray  # ascending times
    sounding: np.ndarray  # bool [len(changes) + 1, 12]: the pitch classes held before each change, then none

    @property
    def has_chords(self) -> bool:
        return bool((self.sounding.sum(axis=1) > 1).any())

    def classes_at(self, times: np.ndarray) -> np.ndarray:
        """Bool [len(times), 12], from C: the pitch classes of the chord, and none where no chord sounds."""
        classes = self._sounding_at(times)
        return classes & (classes.sum(axis=1, keepdims=True) > 1)

    def held_at(self, times: np.ndarray) -> np.ndarray:
        """Whether any note sounds."""
        return self._sounding_at(times).sum(axis=1) > 0

    def _sounding_at(self, times: np.ndarray) -> np.ndarray:
        return self.sounding[np.searchsorted(self.changes, times, "right")]


def harmony(notes: Sequence[Note]) -> Harmony:
    """A chord is two or more pitch classes held together. Octaves and legato overlaps are not chords."""
    line = melody(notes)
    if line.had_chords:
        strikes = _strikes(notes)
        played = list(_without_legato(strikes))
        starts = sorted({max(strike[0].start, 0) for strike in strikes})
        whole = Harmony(_voices(played), starts, *_timeline(played))
        if whole.has_chords:
            return whole
    return Harmony((line,) if notes else (), line.starts, *_timeline(line.notes))


def _strikes(notes: Sequence[Note]) -> list[list[Note]]:
    """The notes of each attack, top first, all moved to its start."""
    groups: list[list[Note]] = []
    for note in sorted(notes, key=lambda note: (note.start, -note.end, note.pitch)):
        if groups and _rolls_on(groups[-1], note):
            groups[-1].append(note)
        else:
            groups.append([note])
    return [
        sorted((replace(note, start=group[0].start) for note in group), key=lambda note: -note.pitch)
        for group in groups
    ]


def _rolls_on(group: Sequence[Note], note: Note) -> bool:
    first, last = group[0], group[-1]
    soon = note.start - last.start <= ROLL_STEP and note.start - first.start <= ROLL_SPAN
    return soon and note.start < last.end and not hands_over(last, note)


def _without_legato(strikes: Sequence[Sequence[Note]]) -> Iterator[Note]:
    tops = [strike[0] for strike in strikes]
    starts = [top.start for top in tops]
    for index, strike in enumerate(strikes):
        for note in strike:
            stop = bisect_left(starts, note.end)
            heir = next(
                (top for top in tops[max(index + 1, stop - HEIRS) : stop] if hands_over(note, top)), None
            )
            yield replace(note, end=heir.start) if heir else note


def _voices(notes: Sequence[Note]) -> tuple[Melody, ...]:
    """Each note, in time order, goes to the line that has been free longest."""
    lines: list[list[Note]] = []
    free: list[tuple[float, int]] = []  # a heap of each line's end and index
    for note in notes:
        if free and free[0][0] <= note.start:
            _, index = heapq.heappop(free)
        else:
            index = len(lines)
            lines.append([])
        lines[index].append(note)
        heapq.heappush(free, (note.end, index))
    return tuple(Melody(tuple(line), had_chords=False) for line in lines)


def _timeline(notes: Sequence[Note]) -> tuple[np.ndarray, np.ndarray]:
    spans = np.array([span for note in notes for span in _class_spans(note)]).reshape(-1, 3)
    changes, classes = np.unique(spans[:, :2]), spans[:, 2].astype(int)
    steps = np.zeros((len(changes) + 1, 12), np.int32)
    for column, step in ((0, 1), (1, -1)):
        np.add.at(steps, (np.searchsorted(changes, spans[:, column], "right"), classes), step)
    return changes, steps.cumsum(axis=0) > 0


def _class_spans(note: Note) -> Iterator[tuple[float, float, int]]:
    """Start, end and nearest pitch class of each stretch of the note's bend."""
    for (start, bend), (end, _) in pairwise(((note.start, 0.0), *note.bend, (note.end, 0.0))):
        if (start := max(start, note.start)) < (end := min(end, note.end)):
            yield start, end, round(note.pitch + bend) % 12
