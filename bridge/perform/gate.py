"""Tells a performer from the room, by level."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import deque

FRAME = 0.01  # s that one level stands for
MEMORY = 1500  # frames; a sound that never lets up for this long has become the room
LEARNING = 40  # frames before the gate may open
QUIET_SHARE = 0.05  # of the frames lie under the room's level
MARGIN = 15.0  # dB over the room at which the gate opens
HYSTERESIS = 6.0  # dB under that at which it closes
LOWEST = -60.0  # dBFS; for inputs that are digitally silent between sounds


class Gate:
    def __init__(self, threshold: float | None = None) -> None:
        self._fixed = threshold
        self._recent: deque[float] = deque()
        self._ranked: list[float] = []
        self._open = False

    @property
    def ready(self) -> bool:
        return len(self._recent) >= LEARNING

    @property
    def threshold(self) -> float:
        if self._fixed is not None:
            return self._fixed
        return (
            max(self._ranked[int(QUIET_SHARE * len(self._ranked))] + MARGIN, LOWEST)
            if self._ranked
            else LOWEST
        )

    def hears(self, level: float, learn: bool = True) -> bool:
        """Whether the next frame, with this RMS level in dBFS, is part of a sound."""
        if learn:
            self._recent.append(level)
            insort(self._ranked, level)
            if len(self._recent) > MEMORY:
                del self._ranked[bisect_left(self._ranked, self._recent.popleft())]
        self._open = self.ready and level > self.threshold - HYSTERESIS * self._open
        return self._open
