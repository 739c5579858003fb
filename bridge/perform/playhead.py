"""Where the DAW's transport is, and when it rolled."""

from __future__ import annotations

import heapq
import math
import statistics
from collections import deque
from dataclasses import dataclass, field

from bridge.perform.phrases import Phrase

JUMP = 0.25  # s between where the playhead is and where it should be, which starts another pass
CLOCKS = 24  # in a quarter note
WHOLE_TEMPO = 0.1  # BPM within which a measured tempo is taken for a whole number
NEARBY = 50  # timecodes
REMEMBERED = 64  # passes


@dataclass
class Pass:
    """One run of the transport, without a jump."""

    phrase: Phrase
    located: float | None  # s on the timeline where it was said to start
    quarters: float | None  # or that in quarter notes
    fixes: list[tuple[float, float]] = field(default_factory=list)  # when each timecode came, and its s
    clocks: list[float] = field(default_factory=list)
    began: float = field(init=False)

    def __post_init__(self) -> None:
        self.began = self.phrase.begin  # which moves on, if the phrase is rendered in parts

    def position(self, time: float, tempo: float | None) -> float | None:
        """By the best evidence: running timecode, then the MIDI clock, then the last locate."""
        if self.fixes:  # only those nearby, since the DAW's clock drifts from ours
            near = heapq.nsmallest(NEARBY, self.fixes, key=lambda fix: abs(fix[0] - time))
            return time + statistics.median(seconds - at for at, seconds in near)
        if self.quarters is not None and len(self.clocks) > 1 and self.clocks[-1] > self.clocks[0]:
            slope, first = statistics.linear_regression(range(len(self.clocks)), self.clocks)
            measured = 60 / (slope * CLOCKS)
            whole = round(measured) if abs(measured - round(measured)) < WHOLE_TEMPO else 0
            return (self.quarters + (time - first) / slope / CLOCKS) * 60 / (tempo or whole or measured)
        return None if self.located is None else self.located + time - self.began


class Playhead:
    def __init__(self, phrases: deque[Phrase] | None, tempo: float | None = None) -> None:
        """Each pass is added to `phrases`, if given."""
        self._phrases, self._tempo = phrases, tempo
        self._passes: deque[Pass] = deque(maxlen=REMEMBERED)
        self._rolling: Pass | None = None
        self._located: float | None = None
        self._quarters: float | None = None

    def roll(self, now: float) -> None:
        if not self._rolling:
            self._rolling = Pass(Phrase(now), self._located, self._quarters)
            self._located = None
            self._passes.append(self._rolling)
            if self._phrases is not None:
                self._phrases.append(self._rolling.phrase)

    def stop(self, now: float) -> None:
        if self._rolling:
            self._rolling.phrase.close(now)
            self._rolling = None

    def locate(self, now: float, seconds: float) -> None:
        """Where the playhead is, rolling or not."""
        if self._rolling:
            self.timecode(now, seconds)
        else:
            self._located = seconds

    def timecode(self, now: float, seconds: float) -> None:
        if self._rolling and self._rolling.fixes:
            then, before = self._rolling.fixes[-1]
            if abs(seconds - before - (now - then)) > JUMP:
                self.stop(now)
        self.roll(now)
        assert self._rolling
        self._rolling.fixes.append((now, seconds))

    def song_position(self, now: float, quarters: float) -> None:
        rolling = self._rolling
        if rolling and not rolling.clocks:
            rolling.quarters = quarters
        self._quarters = quarters
        if rolling and rolling.clocks and not rolling.fixes:
            self.stop(now)
            self.roll(now)

    def clock(self, now: float) -> None:
        if self._rolling:
            self._rolling.clocks.append(now)
            if self._quarters is not None:  # `continue` may come with no new position
                self._quarters += 1 / CLOCKS

    def position(self, begin: float, end: float) -> float | None:
        """Where on the timeline a phrase began, by the pass that holds most of it."""

        def shared(one: Pass) -> float:
            return min(end, math.inf if one.phrase.end is None else one.phrase.end) - max(begin, one.began)

        best = max(self._passes, key=shared, default=None)
        return best.position(begin, self._tempo) if best and shared(best) > 0 else None
