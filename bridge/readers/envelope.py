"""Automation: points joined by lines or curves, and the volume lane that they trace."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from bridge.readers.midi_events import SILENCE_DB
from engine.cue import DB_RANGE, MAX_ROWS, Curve, check_rows

TOLERANCE = 0.02  # dB between a traced lane and the host's curve
FINEST = 0.001  # s between traced points
BRIEF = 0.02  # s; a shorter stretch, as in recorded automation, is probed at two places only
BESIDE = 1e-7  # s from a corner at which each side of it is read

Handles = tuple[float, float, float, float]  # x1, y1, x2, y2 of a cubic Bezier


class Point(NamedTuple):
    """`handles` have x as a share of the way to the next point, and y as a value."""

    x: float
    y: float
    hold: bool = False
    handles: Handles | None = None


class Envelope:
    """At least one point, in order. A repeated x is a jump, and the end values hold beyond the ends."""

    def __init__(self, points: Iterable[Point]) -> None:
        self.points = list(points)
        self._xs = [point.x for point in self.points]

    def at(self, x: float) -> float:
        index = bisect_right(self._xs, x)
        point = self.points[max(index - 1, 0)]
        if point.hold or index in (0, len(self.points)) or x == point.x:
            return point.y
        following = self.points[index]
        share = (x - point.x) / (following.x - point.x)
        if not point.handles:
            return point.y + share * (following.y - point.y)
        x1, y1, x2, y2 = point.handles
        low, high = 0.0, 1.0
        for _ in range(24):
            middle = (low + high) / 2
            low, high = (middle, high) if _cubic(0, x1, x2, 1, middle) < share else (low, middle)
        return _cubic(point.y, y1, y2, following.y, (low + high) / 2)

    def corners(self, since: float, until: float) -> list[float]:
        return self._xs[bisect_left(self._xs, since) : bisect_right(self._xs, until)]

    def ramps(self) -> Iterator[tuple[Point, Point]]:
        """The pairs of points between which the value glides."""
        return ((a, b) for a, b in pairwise(self.points) if not a.hold and a.x < b.x and a.y != b.y)

    def changes(self, lane: str, grid: float, since: float, until: float) -> list[float]:
        """Where to read a stepped copy: `since`, each corner, and each multiple of `grid` on a ramp."""
        xs = [since, *self.corners(since, until)]
        for a, b in self.ramps():
            first, last = math.ceil(max(a.x, since) / grid), math.ceil(min(b.x, until) / grid)
            check_rows(lane, len(xs) + last - first)
            xs += (step * grid for step in range(first, last))
        return sorted(set(xs))


def _cubic(a: float, b: float, c: float, d: float, t: float) -> float:
    s = 1 - t
    return s * s * (s * a + 3 * t * b) + t * t * (3 * s * c + t * d)


def gain_to_db(gain: float) -> float:
    return max(20 * math.log10(gain), SILENCE_DB) if gain > 0 else SILENCE_DB


class Volume(NamedTuple):
    """A track's volume automation, in seconds on the project's timeline."""

    lane: Callable[[float, float], Curve]  # of a start and a length
    end: float  # it holds still from here on


def trace(level: Callable[[float], float], corners: Iterable[float], start: float, seconds: float) -> Curve:
    """Straight lines that keep to `level` (dB), which may turn or jump at `corners`. Times from `start`."""

    def read(time: float) -> float:
        return min(max(level(time), SILENCE_DB), DB_RANGE[1])

    times = list(islice(corners, MAX_ROWS + 1))
    check_rows("volume", len(times))
    edges = {round(time - start, 6): time for time in times} | {
        0.0: start,
        round(seconds, 6): start + seconds,
    }
    points: list[tuple[float, float]] = []
    for since, until in pairwise(sorted(edges.values())):
        first, last = (since, read(since + BESIDE)), (until, read(until - BESIDE))
        for time, value in (first, *_between(read, first, last), last):
            point = round(time - start, 6), round(value, 3) + 0.0
            if points and points[-1][0] == point[0] and abs(points[-1][1] - point[1]) < TOLERANCE:
                continue
            if len(points) > 1 and points[-2][1] == points[-1][1] == point[1]:
                points.pop()
            points.append(point)
        check_rows("volume", len(points))
    return tuple(points)


def _between(
    read: Callable[[float], float], a: tuple[float, float], b: tuple[float, float]
) -> list[tuple[float, float]]:
    span, rise = b[0] - a[0], b[1] - a[1]
    if span > FINEST:
        for share in (0.3, 0.7) if span < BRIEF else (0.5, 0.1, 0.3, 0.7, 0.9):
            if abs(read(a[0] + share * span) - a[1] - share * rise) > TOLERANCE:
                middle = a[0] + span / 2, read(a[0] + span / 2)
                return [*_between(read, a, middle), middle, *_between(read, middle, b)]
    return []
