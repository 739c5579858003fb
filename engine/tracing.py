"""Lanes traced from a recording, so that another sound can take its place."""

from __future__ import annotations

import numpy as np
import soxr

from engine.cue import DB_RANGE, MAX_SECONDS, UNITY_DBFS, Curve
from engine.recording import Recording, to_mono, usable_rate

STEP, SPAN = 0.1, 1.2  # seconds between the points of a level, and over which each is taken
FLOOR_DBFS = -90.0


def mono_sketch(sound: Recording) -> Recording:
    rate = usable_rate(sound.rate)
    audio = soxr.resample(to_mono(sound.audio), sound.rate, rate)
    return Recording(audio[: round(MAX_SECONDS * rate)], rate, sound.name)


def level_lane(sound: Recording) -> Curve:
    step, window = round(STEP * sound.rate), np.hanning(round(SPAN / STEP) + 1)
    power = np.add.reduceat(np.square(sound.audio), np.arange(0, len(sound.audio), step)).mean(1) / step

    def summed(values: np.ndarray) -> np.ndarray:
        return np.convolve(values, window)[len(window) // 2 :][: len(values)]

    level = 10 * np.log10(summed(power) / summed(np.ones(len(power))) + 10 ** (FLOOR_DBFS / 10)) - UNITY_DBFS
    return tuple(
        (round((n + 0.5) * STEP, 3), round(x, 2)) for n, x in enumerate(level.clip(*DB_RANGE).tolist())
    )
