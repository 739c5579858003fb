"""A cue's lanes cut, repeated or stretched in time. Its recordings are left to the caller."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from operator import itemgetter

from engine.cue import Cue, Curve, Note

NEVER = 1e5  # seconds; a lane with nothing to play still asks for silence, through a row that never comes


@dataclass(frozen=True)
class Rows:
    """The lanes that are written, each in time order."""

    volume: Curve = ()
    notes: tuple[Note, ...] = ()
    hits: tuple[float, ...] = ()
    beats: tuple[float, ...] = ()
    brightness: Curve = ()

    @classmethod
    def of(cls, cue: Cue) -> Rows:
        return cls(cue.volume, cue.notes, cue.hits, cue.beats, cue.brightness)

    def mapped(self, when: Callable[[float], float]) -> Rows:
        def curve(points: Curve) -> Curve:
            return tuple((when(time), value) for time, value in points)

        notes = (Note(when(n.start), when(n.end), n.pitch, n.velocity, curve(n.bend)) for n in self.notes)
        hits, beats = (tuple(map(when, times)) for times in (self.hits, self.beats))
        return Rows(curve(self.volume), tuple(notes), hits, beats, curve(self.brightness))

    def cut(self, start: float, end: float) -> Rows:
        """What sounds in that span. A note that is held into it starts with it."""
        notes = (
            replace(note, start=max(note.start, start), end=min(note.end, end))
            for note in self.notes
            if note.start < end - 1e-6 and note.end > start + 1e-6
        )
        hits, beats = (
            times[bisect_left(times, start - 1e-6) : bisect_left(times, end - 1e-6)]
            for times in (self.hits, self.beats)
        )
        volume, brightness = (_cut(curve, start, end) for curve in (self.volume, self.brightness))
        return Rows(volume, tuple(notes), hits, beats, brightness)

    def excerpt(self, start: float, seconds: float, period: float | None = None) -> Rows:
        """That span, with times from its start. With a `period`, the lanes come round again and again."""
        turns = range(math.floor(start / period), math.ceil((start + seconds) / period)) if period else [0]

        def part(origin: float) -> Rows:
            first, last = start - origin, start + seconds - origin
            if period:
                first, last = max(first, 0), min(last, period)
            return self.cut(first, last).mapped(lambda time: round(time + origin - start, 9))

        parts = [vars(part(turn * (period or 0))).values() for turn in turns]
        return Rows(*(tuple(chain(*lane)) for lane in zip(*parts, strict=True)))

    def stretched(self, factor: float) -> Rows:
        """As a tape that runs so many times slower would play them, lower as well as longer."""
        slow, drop = self.mapped(lambda time: time * factor), 12 * math.log2(factor)
        return replace(
            slow,
            notes=tuple(replace(note, pitch=min(max(note.pitch - drop, 0), 127)) for note in slow.notes),
        )

    def filling(self, whole: Rows) -> Rows:
        """With a row in each lane that `whole` has rows in."""
        return replace(
            self,
            notes=self.notes or (Note(NEVER, NEVER + 1, 60),) * bool(whole.notes),
            hits=self.hits or (NEVER,) * bool(whole.hits),
            beats=self.beats or (NEVER,) * bool(whole.beats),
        )


def value_at(curve: Curve, time: float, search: Callable[..., int] = bisect_right) -> float:
    """At a jump, the value after it, or with `bisect_left` the one before."""
    index = search(curve, time, key=itemgetter(0))
    (early, low), (late, high) = curve[max(index - 1, 0)], curve[min(index, len(curve) - 1)]
    return low + (high - low) * (time - early) / (late - early) if late > early else high


def _cut(curve: Curve, start: float, end: float) -> Curve:
    if not curve:
        return ()
    first, last = bisect_right(curve, start, key=itemgetter(0)), bisect_left(curve, end, key=itemgetter(0))
    return ((start, value_at(curve, start)), *curve[first:last], (end, value_at(curve, end, bisect_left)))


def running_on(beats: Sequence[float], seconds: float) -> tuple[float, ...]:
    """The beats, and more at their last pace, up to the first that is not before `seconds`."""
    if len(beats) < 2:
        return tuple(beats)
    pace = beats[-1] - beats[-2]
    more = math.ceil((seconds - beats[-1]) / pace - 1e-3)
    return (*beats, *(beats[-1] + pace * count for count in range(1, more + 1)))
