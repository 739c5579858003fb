"""A warped clip's markers as times in its file, or as a start and a play rate."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import pairwise

from bridge.readers.live.open_set import OpenCue, read_open_timeline
from engine.errors import CueLatchError

TOLERANCE = 0.005  # s by which a steady rate may miss what Live plays
PROBES = 256  # across the span, to catch a change of tempo between markers


def warping(markers: Sequence[tuple[float, ...]]) -> Callable[[float], float]:
    """Each marker ties a position in the set to a time in the file. Past the outer ones their pace holds."""
    if len(markers) < 2 or any(a >= b for pair in pairwise(markers) for a, b in zip(*pair, strict=True)):
        raise CueLatchError("A warped clip needs two or more warp markers, in order.")
    positions = [position for position, _ in markers]

    def in_file(position: float) -> float:
        index = bisect_right(positions, position, 1, len(markers) - 1)
        (since, first), (until, last) = markers[index - 1 : index + 1]
        return first + (last - first) * (position - since) / (until - since)

    return in_file


def steady_play(cue: OpenCue, markers: Sequence[tuple[float, ...]]) -> tuple[float, float]:
    in_file, timeline = warping(markers), read_open_timeline(cue)
    start, origin = in_file(cue.first), timeline.time(cue.first)
    rate = (in_file(cue.last) - start) / (timeline.time(cue.last) - origin)
    probes = [cue.first + (cue.last - cue.first) * n / PROBES for n in range(PROBES)]
    for position in probes + [position for position, _ in markers if cue.first < position < cue.last]:
        if abs((in_file(position) - start) / rate - (timeline.time(position) - origin)) > TOLERANCE:
            raise CueLatchError(
                "The sketch is warped unevenly, by its markers or by the tempo; consolidate it first."
            )
    return round(start, 9), round(rate, 9)
