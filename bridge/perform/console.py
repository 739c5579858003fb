"""The terminal during a performance: lines that stay, above a meter that is drawn over itself."""

from __future__ import annotations

import math
import sys
import time

REDRAW = 0.05  # s


class Console:
    def __init__(self) -> None:
        self._width = 0  # of the meter now shown
        self._drawn = -math.inf
        self._said: set[str] = set()

    @property
    def due(self) -> bool:
        return sys.stderr.isatty() and time.perf_counter() - self._drawn > REDRAW

    def draw(self, line: str) -> None:
        print(f"\r{line:{self._width}}\r", end="", file=sys.stderr, flush=True)
        self._width, self._drawn = len(line), time.perf_counter()

    def clear(self) -> None:
        if self._width:
            self.draw("")

    def say(self, line: str) -> None:
        self.clear()
        print(line, flush=True)

    def warn(self, line: str) -> None:
        self.clear()
        print(line, file=sys.stderr, flush=True)

    def warn_once(self, line: str | None) -> None:
        if line and line not in self._said:
            self._said.add(line)
            self.warn(line)
