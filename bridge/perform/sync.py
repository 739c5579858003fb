"""What a DAW says about its transport with no script: MIDI timecode, clock and MMC, or REAPER's OSC."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

import mido
from pythonosc.osc_message import OscMessage

from bridge.osc.packets import unpack
from bridge.osc.transport import Send
from bridge.perform.playhead import Playhead
from engine.errors import CueLatchError

FRAME_RATES = (24, 25, 30_000 / 1001, 30)  # by the two bits above a timecode's hours
DROP_FRAME = 2
TIMECODE_STOPPED = 0.25  # s without a quarter frame
REAL_TIME, FULL_FRAME, MMC = 0x7F, (1, 1), 6
MMC_ROLLS, MMC_STOPS, MMC_LOCATE = (2, 3), (1, 9), (0x44, 6, 1)
LATEST = 86_400.0  # s on a timeline


def timecode_seconds(hours: int, minutes: int, seconds: int, frames: int) -> tuple[float, float]:
    """The time that four bytes of timecode stand for, and the length of a frame."""
    kind = hours >> 5 & 3
    minutes = 60 * (hours & 0x1F) + (minutes & 0x3F)
    count = (60 * minutes + (seconds & 0x3F)) * round(FRAME_RATES[kind]) + (frames & 0x1F)
    if kind == DROP_FRAME:
        count -= 2 * (minutes - minutes // 10)
    return count / FRAME_RATES[kind], 1 / FRAME_RATES[kind]


class Sync:
    """Messages are stamped on the threads that bring them, and move the playhead in `update`."""

    def __init__(self, playhead: Playhead) -> None:
        self.playhead = playhead
        self._arrived: deque[tuple[float, mido.Message | OscMessage]] = deque()
        self._pieces: list[int] = []  # of the timecode that quarter frames are spelling
        self._last_piece: float | None = None

    def receive(self, now: float, message: mido.Message) -> None:
        self._arrived.append((now, message))

    def handle(self, packet: bytes, send: Send) -> None:
        now = time.perf_counter()
        with suppress(CueLatchError):
            messages = [raw for raw in unpack(packet) if raw.address in ("/play", "/stop", "/pause", "/time")]
            self._arrived.extend((now, raw) for raw in messages)

    def update(self, now: float) -> None:
        while self._arrived:
            at, message = self._arrived.popleft()
            self._notice_silence(at)
            if isinstance(message, OscMessage):
                self._osc(at, message)
            else:
                self._midi(at, message)
        self._notice_silence(now)

    def _notice_silence(self, now: float) -> None:
        """Timecode has no word for stop."""
        if self._last_piece is not None and now - self._last_piece > TIMECODE_STOPPED:
            self.playhead.stop(self._last_piece)
            self._last_piece, self._pieces = None, []

    def _osc(self, now: float, raw: OscMessage) -> None:
        value = next(iter(raw), 1)
        if not isinstance(value, (int, float)) or not math.isfinite(value):
            return
        if raw.address == "/time":
            if raw.params and abs(value) < LATEST:
                self.playhead.locate(now, value)
        elif raw.address == "/play" and value:
            self.playhead.roll(now)
        elif raw.address == "/play" or value:
            self.playhead.stop(now)

    def _midi(self, now: float, message: mido.Message) -> None:
        if message.type in ("start", "songpos"):
            self.playhead.song_position(now, getattr(message, "pos", 0) / 4)
        if message.type in ("start", "continue"):
            self.playhead.roll(now)
        elif message.type == "stop":
            self.playhead.stop(now)
        elif message.type == "clock":
            self.playhead.clock(now)
        elif message.type == "quarter_frame":
            self._quarter_frame(now, message.frame_type, message.frame_value)
        elif message.type == "sysex" and len(message.data) > 3 and message.data[0] == REAL_TIME:
            self._real_time(now, tuple(message.data[2:]))

    def _quarter_frame(self, now: float, index: int, value: int) -> None:
        self.playhead.roll(now)
        self._last_piece = now
        self._pieces = [*self._pieces, value] if index == len(self._pieces) else [] if index else [value]
        if len(self._pieces) == 8:
            lows, highs = self._pieces[-2::-2], self._pieces[::-2]
            seconds, frame = timecode_seconds(
                *(low | high << 4 for low, high in zip(lows, highs, strict=True))
            )
            self.playhead.timecode(now, seconds + 7 / 4 * frame)  # it is the time of the first piece

    def _real_time(self, now: float, data: Sequence[int]) -> None:
        if data[:2] == FULL_FRAME and len(data) >= 6:
            self._pieces = []
            self.playhead.locate(now, timecode_seconds(*data[2:6])[0])
        elif data[0] == MMC and data[1:4] == MMC_LOCATE and len(data) >= 8:
            self.playhead.locate(now, timecode_seconds(*data[4:8])[0])
        elif data[0] == MMC and data[1] in MMC_ROLLS:
            self.playhead.roll(now)
        elif data[0] == MMC and data[1] in MMC_STOPS:
            self.playhead.stop(now)
