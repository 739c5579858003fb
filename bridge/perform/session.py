"""Phrase after phrase: keep it, render it, play it."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from bridge.lanes import Request
from bridge.perform.console import Console
from bridge.perform.keeper import Keeper, take_name
from bridge.perform.phrases import PRE_ROLL, Phrase
from bridge.perform.source import Performance
from bridge.perform.stage import Stage
from bridge.takes import Destination, Take, render_takes
from engine.errors import CueLatchError

if TYPE_CHECKING:
    from engine.render import Renderer

TICK = 0.005  # s between looks at the input
SHORTEST = 0.1  # s; less is a slip of the key, or a twitch of the transport
EAGER = 30.0  # s; a longer phrase is not rendered until its end is certain


class _Resumed(Exception):
    """The performer went on, so the phrase is longer than what is being rendered."""


class _Ended(Exception):
    """By Ctrl-C, or by a fault of the input, which is then its cause."""


@dataclass
class Session:
    stage: Stage
    keeper: Keeper
    console: Console
    renderer: Renderer
    request: Callable[[Performance], Request]
    score: Callable[[Path, bool], None]
    longest: float  # s of a phrase that the model can render
    stopping: bool = False  # set by a signal
    _path: Path | None = None  # of the first phrase's performance, once it has one

    def run(self, most: int | None) -> None:
        """Until `most` phrases have had their takes. However it ends, what was recorded is kept."""
        done = 0
        try:
            while done != most and not self.stage.ended:
                self._wait(TICK)
                if self.stage.phrases and (end := self._end_of(self.stage.phrases[0])) is not None:
                    with suppress(_Resumed):
                        done += self._deal_with(self.stage.phrases[0], end)
            while self.stage.playing:
                self._wait(TICK)
        except _Ended as ended:
            if ended.__cause__:
                raise ended.__cause__ from None
        finally:
            self._rescue()
            self.console.clear()

    def _end_of(self, phrase: Phrase) -> float | None:
        """Up to where it can be rendered now."""
        heard, end, limit = self.stage.source.heard, phrase.end, phrase.begin + self.longest
        if end is None or end > limit:
            return limit if heard >= limit else None
        return end if heard >= end and (phrase.closed or SHORTEST <= end - phrase.begin < EAGER) else None

    def _deal_with(self, phrase: Phrase, end: float) -> bool:
        whole, takes = end == phrase.end, []

        def progress(fraction: float) -> None:
            """Takes are written once this returns from 1.0, so it holds them until the pause is over."""
            self._wait(0, "rendering")
            while whole and fraction >= 1 and phrase.end == end and not phrase.closed:
                self._wait(TICK)
            if whole and phrase.end != end:
                raise _Resumed

        if end - phrase.begin >= SHORTEST:
            path = self._path = self._path or self.keeper.new_path()
            begin, position = self._placed(phrase.begin, end)
            performance = self.stage.source.cut(begin, end, path.name)
            self.keeper.keep(path, performance.data, self._wait)
            try:
                takes = self._render(performance, path, position, progress)
            except CueLatchError as error:
                progress(1.0)
                self.console.warn(f"{error} The performance is kept in {path}.")
        self._path = None
        if whole:
            self.stage.phrases.popleft()
        else:
            self.console.warn(f"A take can last {self.longest:g} s, so the phrase goes on in another.")
            phrase.begin = end
        if takes:
            self._present(takes, time.perf_counter() - (phrase.over if whole else end))
        return bool(takes)

    def _placed(self, begin: float, end: float) -> tuple[float, float | None]:
        """The phrase's beginning and its position. Its pre-roll may not reach back past the timeline's 0."""
        position = self.stage.playhead.position(begin, end)
        if position is not None and -PRE_ROLL <= position < 0 and end - begin + position >= SHORTEST:
            return begin - position, 0.0
        return begin, position and round(position, 6)

    def _render(
        self, performance: Performance, path: Path, position: float | None, progress: Callable[[float], None]
    ) -> list[Take]:
        if performance.fault:
            raise CueLatchError(performance.fault)
        request = replace(self.request(performance), position=position, performance=path.name)
        takes = list(
            render_takes(self.renderer, request, Destination(path.parent, take_name(path)), progress)
        )
        for notice in takes[0].notices:
            (self.console.warn if notice in performance.notices else self.console.warn_once)(notice)
        for take in takes:
            self.score(take.path, request.plot)
        return takes

    def _present(self, takes: list[Take], waited: float) -> None:
        for take in takes:
            place = "" if take.position is None else f" at {take.position:.3f} s on the timeline"
            ready = f"ready {waited:.2f} s after the phrase"
            self.console.say(f"{take.path}: {take.seconds:.2f} s{place}, seed {take.seed}, {ready}")
        self.stage.play([take.path for take in takes])

    def _wait(self, seconds: float, doing: str | None = None) -> None:
        if seconds:
            time.sleep(seconds)
        try:
            self.stage.listen(doing)
        except CueLatchError as error:
            raise _Ended from error
        if self.stopping:
            raise _Ended

    def _rescue(self) -> None:
        source = self.stage.source
        for phrase in list(self.stage.phrases):
            end = source.heard if phrase.end is None else min(phrase.end, source.heard)
            if end - phrase.begin >= SHORTEST:
                path = self._path or self.keeper.new_path()
                self.keeper.rescue(path, source.cut(phrase.begin, end, path.name).data)
            self._path = None
