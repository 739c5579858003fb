"""Where phrases begin and end: by sound, or by key. The DAW's transport is in `playhead.py`."""

from __future__ import annotations

import math
import os
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from bridge.perform.source import Moment

PRE_ROLL = 0.1  # s kept before the first sound, so that its attack is whole
RELEASE = 0.2  # s kept after the last
KEY_NOISE = (0.15, 0.05)  # s after the first press and before the second, in which a microphone hears the key


@dataclass(eq=False)
class Phrase:
    begin: float
    end: float | None = None  # until it is closed, a new sound may take this back
    closed: bool = False
    over: float = math.inf  # when the performer stopped

    def close(self, now: float, early: float = 0.0) -> None:
        self.end, self.over, self.closed = now - early, now, True


class BySound:
    """A phrase gets its end as soon as it falls quiet, so that rendering can start within the pause."""

    def __init__(self, phrases: deque[Phrase], pause: float) -> None:
        self._phrases, self._pause = phrases, pause
        self._phrase: Phrase | None = None
        self._armed = True  # a sound that was there already, such as a take's echo, starts nothing

    def hear(self, moment: Moment, deaf: bool) -> None:
        phrase = self._phrase
        if phrase and phrase.end is not None and moment.time - phrase.over >= self._pause:
            phrase.closed, phrase = True, None
        if phrase and moment.sounding:
            phrase.end = None
        elif phrase and phrase.end is None:
            phrase.over, phrase.end = moment.time, moment.time + RELEASE
        elif moment.sounding and self._armed and not deaf:
            phrase = Phrase(moment.time - PRE_ROLL)
            self._phrases.append(phrase)
        self._phrase, self._armed = phrase, not moment.sounding


class ByKey:
    """Enter starts a phrase, and Enter ends it."""

    def __init__(self, phrases: deque[Phrase], acoustic: bool) -> None:
        self._phrases = phrases
        self._late, self._early = KEY_NOISE if acoustic else (0.0, 0.0)
        self.ended = False  # standard input has

    def start(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        phrase = None
        with suppress(OSError):
            while typed := os.read(0, 4096):  # a thread that waits in sys.stdin aborts Python's exit
                for _ in range(typed.count(b"\n")):
                    if phrase and not phrase.closed:
                        phrase.close(time.perf_counter(), self._early)
                    else:
                        self._phrases.append(phrase := Phrase(time.perf_counter() + self._late))
        if phrase and not phrase.closed:
            phrase.close(time.perf_counter())
        self.ended = True
