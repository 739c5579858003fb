"""Notes as one line."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.cue import Note

ROLL_STEP = 0.08  # s; held notes that start this close together are one chord
ROLL_SPAN = 0.35  # s from a rolled chord's first note to its last
LEGATO = (0.08, 0.3)  # s; an overlap is slight up to half the new note's length, kept within these bounds


@dataclass(frozen=True)
class Melody:
    notes: tuple[Note, ...]  # in time order, never overlapping; each starts with an attack
    had_chords: bool

    @property
    def starts(self) -> list[float]:
        """When each note is struck. One held into the take sounds from its start."""
        return [max(note.start, 0) for note in self.notes]

    def pitch_at(self, times: np.ndarray) -> np.ndarray:
        """MIDI pitch with bend at each of the ascending `times`; NaN in a rest."""
        pitch = np.full(len(times), np.nan)
        for note in self.notes:
            span = slice(*np.searchsorted(times, (note.start, note.end)))
            bends = np.array([0.0, *(value for _, value in note.bend)])
            pitch[span] = note.pitch + bends[np.searchsorted([t for t, _ in note.bend], times[span], "right")]
        return pitch


def melody(notes: Sequence[Note]) -> Melody:
    """The top voice of `notes`. A note that starts under a held one is left out altogether."""
    line: list[Note] = []
    had_chords = False
    struck = 0.0  # the latest start in the chord that line[-1] tops
    for note in sorted(notes, key=lambda note: (note.start, -note.pitch)):
        if line and note.start < line[-1].end and not hands_over(line[-1], note):
            top = line[-1]
            had_chords |= note.pitch != top.pitch
            if note.start - struck <= ROLL_STEP and note.start - top.start <= ROLL_SPAN:
                struck = note.start
                if (note.pitch, note.end) > (top.pitch, top.end):
                    line[-1] = replace(note, start=top.start)
                continue
            if note.pitch < top.pitch:
                continue
        if line and note.start < line[-1].end:
            line[-1] = replace(line[-1], end=note.start)
        line.append(note)
        struck = note.start
    return Melody(tuple(line), had_chords)


def hands_over(old: Note, new: Note) -> bool:
    """Whether `old` runs into `new` as in legato playing, rather than sounding with it."""
    overlap = old.end - new.start
    slight = min(max((new.end - new.start) / 2, LEGATO[0]), LEGATO[1])
    if old.pitch - new.pitch > 12:  # more likely a bass note coming in than a leap of the tune
        slight = LEGATO[0]
    return old.end < new.end and overlap <= slight and overlap < new.start - old.start
