"""Plays takes, through a stream that stays open so that each starts at once."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from bridge.perform import devices
from engine.files import explained

ECHO = 0.3  # s for which a room rings on


class Speaker:
    def __init__(self, wanted: str | None) -> None:
        device = devices.sound_device("output", wanted)
        self._name = device["name"]
        self._channels = min(device["max_output_channels"], 2)
        self._waiting: deque[np.ndarray] = deque(maxlen=1)
        self._rest = np.zeros((0, self._channels), "float32")
        self._stream = devices.open_stream("output", device, self._channels, self._fill)
        self._asked = math.inf  # when the device last wanted sound

    def start(self) -> None:
        with devices.stream_faults(self._name):
            self._stream.start()

    def close(self) -> None:
        devices.close_stream(self._stream)

    def play(self, takes: Sequence[Path]) -> float:
        """One after another, turned down if they would clip. Gives the time when the room is quiet again."""
        parts = []
        for path in takes:
            with explained(f"play {path}"), path.open("rb") as file:
                audio, rate = soundfile.read(file, dtype="float32", always_2d=True)
            parts.append(soxr.resample(audio, rate, self._stream.samplerate))
        audio = np.concatenate(parts)
        if audio.shape[1] > self._channels:
            audio = audio.mean(1, keepdims=True)
        self._waiting.append(audio / max(np.abs(audio).max(), 1))
        return (
            time.perf_counter() + devices.latency(self._stream) + len(audio) / self._stream.samplerate + ECHO
        )

    def hush(self) -> None:
        self._waiting.append(self._rest[:0])

    def complaint(self) -> str | None:
        if time.perf_counter() - self._asked > devices.STALLED:
            return f"The output {self._name!r} has stopped, so takes are saved but not played."
        return None

    def _fill(self, out: np.ndarray, count: int, times: Any, status: Any) -> None:
        self._asked = time.perf_counter()
        if self._waiting:
            self._rest = self._waiting.pop()
        part, self._rest = self._rest[:count], self._rest[count:]
        out[: len(part)] = part
        out[len(part) :] = 0
