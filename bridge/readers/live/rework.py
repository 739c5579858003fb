"""An audio clip in Live as the original of a take: the set's positions in its file's own time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from bridge.readers.live.open_set import OpenCue, read_open_timeline
from bridge.readers.live.warp import TOLERANCE, warping
from engine.cue import check_range

SAME = 0.001  # s within which two lengths differ only by Live's rounding
SPEEDS = (0.01, 100)


class Part(NamedTuple):
    """What the clip plays of its file."""

    start: float
    seconds: float
    speed: float  # unless it is warped
    resized: float  # whether the result lasts the cue's span, and not `seconds`
    redo_first: float
    redo_last: float


class Rework:
    def __init__(self, cue: OpenCue, part: Part, markers: Sequence[tuple[float, ...]]) -> None:
        check_range("A clip's speed", part.speed, *SPEEDS)
        self._cue, self._part, self._markers = cue, part, markers
        self._warp = warping(markers) if markers else None
        self._timeline = read_open_timeline(cue)
        self._start = self._timeline.time(cue.first)
        self.seconds = self._in_result(cue.last) if part.resized else part.seconds
        self.kept = part.seconds if self.seconds > part.seconds + SAME else self.seconds

    def settings(self) -> dict[str, str | float]:
        part = self._part
        settings: dict[str, str | float] = {"from-start": part.start, "from-seconds": self.kept}
        if part.redo_last > part.redo_first:
            first, last = (min(self._in_result(at), self.seconds) for at in (part.redo_first, part.redo_last))
            settings["redo"] = f"{first:.9f}-{last:.9f}"
        return settings

    def beats(self) -> tuple[float, ...]:
        span = self._timeline.time(self._cue.last) - self._start
        positions = (
            self._timeline.position(self._start + at) for at in self._timeline.beats(self._start, span)
        )
        return tuple(round(self._in_result(position), 6) for position in positions)

    def lies_at(self, ties: Sequence[tuple[float, ...]]) -> bool:
        """Whether the clip plays at its own speed, and each second of the file at the position tied to it."""
        if not self._warp and self._part.speed != 1:
            return False
        return all(
            abs(self._timeline.time(position) - self._start - (second - self._part.start)) <= TOLERANCE
            for position, second in (*ties, *self._markers)
        )

    def _in_result(self, position: float) -> float:
        if self._warp:
            seconds = self._warp(position) - self._part.start
        else:
            seconds = (self._timeline.time(position) - self._start) * self._part.speed
        return max(0.0, round(seconds, 9))
