"""What is done to a take after the decoder, unless it is raw."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from engine.controls.volume import SPAN, asked_level, sounding, span
from engine.cue import UNITY_DBFS, Cue
from engine.curves import lane_at

STEP = 64  # samples between points of the gain curve
GLIDE = 0.005  # seconds that a jump in the lane takes, so that it does not click
TRIM_DB = 6.0  # the most that gain makes up for the sound's own error, on a model that follows the lane
EDGES = (0.0005, 0.005)  # seconds of fade at the two ends


def finish(audio: np.ndarray, rate: int, cue: Cue, fall: float, usual_error: float = 0.0) -> np.ndarray:
    """`audio` is [samples, channels]. Gain supplies what guidance left of the volume lane.

    It supplies more for a model that is known to leave more: `usual_error`, in dB².
    """
    times = np.arange(len(audio)) / rate
    gain = np.minimum(np.minimum(times / EDGES[0], times[::-1] / EDGES[1]), 1)
    if "volume" in cue.follow:
        grid, decibels = _missing_level(audio, rate, cue, fall, max(TRIM_DB, 3 * usual_error**0.5))
        gain *= np.interp(times, grid, 10 ** (decibels * min(cue.follow["volume"], 1) / 20))
    return (audio * gain[:, None]).astype(np.float32)


def _missing_level(
    audio: np.ndarray, rate: int, cue: Cue, fall: float, most: float
) -> tuple[np.ndarray, np.ndarray]:
    """Times, and the gain in dB at each: the lane's fast moves, its depths, and a trim of the slow error."""
    starts = np.arange(0, len(audio), STEP)
    times = starts / rate
    power = np.add.reduceat(np.square(audio, dtype=np.float64).mean(1), starts) / STEP

    def smooth(values: np.ndarray, seconds: float) -> np.ndarray:
        size = round(seconds * rate / STEP / 2) | 1
        return ndimage.uniform_filter1d(ndimage.uniform_filter1d(values, size), size)

    asked = asked_level(cue, times)
    fast = asked - smooth(asked, span(fall))
    applies = sounding(cue, times, fall).astype(float)
    ratio = smooth(applies * power * 10 ** ((fast - asked) / 10), SPAN).clip(0)
    # Where the lane does not apply, as in a rest, the trim relaxes to nothing.
    trim = -10 * np.log10((ratio + 1e-3) / (smooth(applies, SPAN).clip(0) + 1e-3))
    depths = lane_at(cue.volume, times) + UNITY_DBFS - asked
    return times, smooth(fast + depths, 2 * GLIDE) + trim.clip(-most, most)
