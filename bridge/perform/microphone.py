"""One channel of a sound input, as frames that know when they were played."""

from __future__ import annotations

import math
import statistics
import time
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import soxr

from bridge.lanes import Lanes
from bridge.perform import devices
from bridge.perform.gate import FRAME, Gate
from bridge.perform.source import Moment, Performance, Unplugged, bar
from bridge.wave_file import as_wav
from engine.cue import check_range
from engine.recording import Recording, usable_rate

SETTLING = 0.1  # s at a stream's start, which may be zeros or a thump
DEAD = 2.0  # s of nothing but zeros before that is reported
CLOCK_BLOCKS = 100  # over which the earliest arrival sets the time
FULL_SCALE = 0.99
CLIPPED = 3  # samples at full scale
METER_RANGE = 80.0  # dB
METER_FRAMES = 15


class Block(NamedTuple):
    audio: np.ndarray
    arrival: float
    latency: float  # of its last sample, as PortAudio reports it
    after_gap: bool


class Frame(NamedTuple):
    time: float
    audio: np.ndarray
    level: float
    sounding: bool
    after_gap: bool


class Microphone:
    suffix, acoustic = ".wav", True

    def __init__(
        self, wanted: str | None, channel: int, threshold: float | None, latency: float | None
    ) -> None:
        device = devices.sound_device("input", wanted)
        self._name, self._channel, self._latency = device["name"], channel, latency
        check_range(f"The input channel of {self._name!r}", channel, 1, device["max_input_channels"])
        self._gate = Gate(threshold)
        self._blocks: deque[Block] = deque()
        self._frames: deque[Frame] = deque()
        self._rest = np.zeros(0, "float32")  # less than a frame
        self._count = 0  # samples so far
        self._origins: deque[float] = deque(maxlen=CLOCK_BLOCKS)  # when the first of them was played
        self._reported: deque[float] = deque(maxlen=CLOCK_BLOCKS)
        self._gap = False
        self._arrival = self._alive = self.heard = self.deaf_until = -math.inf
        # Asked for one channel of two, some systems mix both.
        channels = max(channel, min(device["max_input_channels"], 2))
        self._stream = devices.open_stream("input", device, channels, self._receive)
        self._rate, self._nominal = round(self._stream.samplerate), devices.latency(self._stream)

    def close(self) -> None:
        devices.close_stream(self._stream)

    def start(self) -> str:
        with devices.stream_faults(self._name):
            self._stream.start()
        self._arrival = self._alive = time.perf_counter()
        self.deaf_until = self._arrival + SETTLING
        while not self._gate.ready:
            time.sleep(FRAME)
            list(self.read())
        return (
            f"Listening to {self._name}, channel {self._channel}, at {self._rate} Hz: "
            f"latency {1000 * self._delay():.0f} ms, threshold {self._gate.threshold:.0f} dBFS."
        )

    def read(self) -> Iterator[Moment]:
        if not self._blocks and time.perf_counter() - self._arrival > devices.STALLED:
            time.sleep(10 * FRAME)  # it may be this program that stood still
            if not self._blocks:
                raise Unplugged(self._name)
        while self._blocks:
            for frame in self._split(self._blocks.popleft()):
                self._frames.append(frame)
                self.heard = frame.time + len(frame.audio) / self._rate
                yield Moment(frame.time, frame.sounding)

    def cut(self, begin: float, end: float, name: str) -> Performance:
        frames = [frame for frame in self._frames if begin - FRAME < frame.time < end] or [self._frames[-1]]
        audio = np.concatenate([frame.audio for frame in frames])
        skip = round((begin - frames[0].time) * self._rate)
        audio = np.pad(audio, (max(-skip, 0), 0))[max(skip, 0) :][: round((end - begin) * self._rate)]
        notices = []
        if (clipped := np.count_nonzero(np.abs(audio) >= FULL_SCALE)) >= CLIPPED:
            notices.append(
                f"The input clipped in {clipped} samples, which flattens the accents; turn its gain down."
            )
        if any(frame.after_gap for frame in frames):
            notices.append("The computer fell behind and lost some input, so what follows that is early.")
        fault = None
        if not any(frame.sounding for frame in frames):
            fault = f"The phrase is silent: nothing rose over {self._gate.threshold:.0f} dBFS (--threshold)."
        rate = usable_rate(self._rate)
        sketch = Recording(
            audio if rate == self._rate else soxr.resample(audio, self._rate, rate), rate, name
        )
        return Performance(
            sketch.seconds, as_wav(audio, self._rate), Lanes(), Lanes(sketch=sketch), tuple(notices), fault
        )

    def forget(self, before: float) -> None:
        while len(self._frames) > METER_FRAMES and self._frames[0].time < before - FRAME:
            self._frames.popleft()

    def rehearsal(self) -> Performance:
        rate = usable_rate(self._rate)
        hum = np.hanning(rate) * np.sin(2 * np.pi * 220 * np.arange(rate) / rate) / 4
        return Performance(1.0, b"", Lanes(), Lanes(sketch=Recording(hum, rate)))

    def meter(self) -> str:
        frames = list(islice(reversed(self._frames), METER_FRAMES))
        level = max(frame.level for frame in frames)
        clipping = any(np.abs(frame.audio).max() >= FULL_SCALE for frame in frames)
        shown = bar(1 + level / METER_RANGE, 1 + self._gate.threshold / METER_RANGE)
        return f"{shown} {level:4.0f} dB{' CLIP' * clipping}"

    def complaint(self) -> str | None:
        if self.heard - self._alive < DEAD:
            return None
        return (
            f"Channel {self._channel} of {self._name!r} is completely silent; "
            "check its mute switch, --input-channel, and that this terminal may use the microphone."
        )

    def _receive(self, audio: np.ndarray, count: int, times: Any, status: Any) -> None:
        """On PortAudio's thread. Some systems leave its times at 0, and report only the stream's latency."""
        self._arrival = time.perf_counter()
        age = times.currentTime - times.inputBufferAdcTime
        latency = age - count / self._rate if 0 < age < devices.MAX_LATENCY else self._nominal
        own = np.nan_to_num(audio[:, self._channel - 1], posinf=1, neginf=-1)
        self._blocks.append(Block(own, self._arrival, latency, status.input_overflow))

    def _delay(self) -> float:
        return max(statistics.median(self._reported), 0) if self._latency is None else self._latency

    def _split(self, block: Block) -> Iterator[Frame]:
        """A block can be late but never early, so the promptest of the recent ones tells the time."""
        if block.after_gap:
            self._origins.clear()
            self._gap = True
        self._count += len(block.audio)
        self._origins.append(block.arrival - self._count / self._rate)
        self._reported.append(block.latency)
        origin, size = min(self._origins) - self._delay(), round(FRAME * self._rate)
        self._rest = np.concatenate([self._rest, block.audio])
        while len(self._rest) >= size:
            played = origin + (self._count - len(self._rest)) / self._rate
            audio, self._rest = self._rest[:size], self._rest[size:]
            level = 20 * math.log10(max(float(audio.std()), 1e-6))  # std leaves out an offset and rumble
            if audio.any():
                self._alive = played
            yield Frame(played, audio, level, self._gate.hears(level, played >= self.deaf_until), self._gap)
            self._gap = False
