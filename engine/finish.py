"""What is done to a take after the decoder, unless it is raw."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import scipy

from engine.controls.control import Canvas
from engine.controls.volume import LOWEST_DB, SPAN, asked_level, from_units, sounding, span
from engine.cue import UNITY_DBFS, Cue
from engine.curves import lane_at, since, until

STEP = 64  # samples between points of the gain curve
BLOCK = 2**18  # samples whose gain is worked out at once
GLIDE = 0.005  # seconds that a jump in the lane takes, so that it does not click
TRIM_DB = 6.0  # the most that gain makes up for the sound's own error, on a model that follows the lane
LEAD, RING_OUT = 0.04, 0.2  # seconds before and after a gesture, past which a take is silent
LOUDEST_DBFS, MOMENT = -12.0, 0.05  # the most that steering may drive so many seconds to, if no lane asks
EDGES = (0.0005, 0.005)  # seconds of fade at the two ends


def finish(audio: np.ndarray, rate: int, cue: Cue, canvas: Canvas, usual_error: float = 0.0) -> np.ndarray:
    """`audio` is [samples, channels]. Gain supplies what is left of the volume lane, or a sketch's silence.

    It supplies more for a model that is known to leave more: `usual_error`, in dB².
    """
    curves: list[tuple[Any, Any]] = []
    if not cue.loop:
        end = (len(audio) - 1) / rate
        curves += [((0, EDGES[0]), (0, 1)), ((end - EDGES[1], end), (1, 0))]
    if "volume" in cue.follow:
        grid, decibels = _missing_level(audio, rate, cue, canvas.fall, max(TRIM_DB, 3 * usual_error**0.5))
        curves.append((grid, 10 ** (decibels * min(cue.follow["volume"], 1) / 20)))
    if "loudness" in canvas.contours:
        grid, opened = _gestures(canvas, cue.seconds if cue.loop else None)
        curves.append((grid, 1 - min(cue.follow["sketch"], 1) * (1 - opened)))
    if cue.follow and not cue.follow.keys() & {"volume", "sketch"}:
        allowed = max(
            10 ** (LOUDEST_DBFS / 10), _loudest(cue.source.audio, cue.source.rate) if cue.source else 0
        )
        curves.append(((0,), (min(allowed / (_loudest(audio, rate) + 1e-20), 1) ** 0.5,)))
    done = audio.astype(np.float32)
    for start in range(0, len(done), BLOCK):
        times = np.arange(start, min(start + BLOCK, len(done))) / rate
        done[start : start + BLOCK] *= np.prod([np.interp(times, *curve) for curve in curves], 0)[..., None]
    return done


def _loudest(audio: np.ndarray, rate: int) -> float:
    step = round(MOMENT * rate)
    return float(np.add.reduceat(np.square(audio), np.arange(0, len(audio), step)).mean(1).max()) / step


def _gestures(canvas: Canvas, loop: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Times, and a gain that is 1 while a sketch sounds and closes in the silence between."""
    loudness = canvas.contours["loudness"]
    times = canvas.times(loudness.shape[2])
    if loop:
        times *= loop / (times[0] + times[-1])
    sounds = times[from_units(loudness).flatten().cpu().numpy() > LOWEST_DB]
    if loop:
        sounds = np.concatenate([sounds - loop, sounds, sounds + loop])
    apart = np.minimum(since(sounds, times) / RING_OUT, until(sounds.tolist(), times) / LEAD)
    return times, (2 - 2 * apart).clip(0, 1)


def _missing_level(
    audio: np.ndarray, rate: int, cue: Cue, fall: float, most: float
) -> tuple[np.ndarray, np.ndarray]:
    """Times, and the gain in dB at each: the lane's fast moves, its depths, and a trim of the slow error."""
    starts = np.arange(0, len(audio), STEP)
    times = starts / rate
    power = np.add.reduceat(np.square(audio), starts).mean(1, dtype=np.float64) / STEP

    def smooth(values: np.ndarray, seconds: float) -> np.ndarray:
        size, mode = round(seconds * rate / STEP / 2) | 1, "wrap" if cue.loop else "reflect"
        mean = partial(scipy.ndimage.uniform_filter1d, size=size, mode=mode)
        return mean(mean(values))

    asked = asked_level(cue, times)
    fast = asked - smooth(asked, span(fall))
    applies = sounding(cue, times, fall).astype(float)
    if not fall:  # a model may have made some of those moves itself; in a decay they cannot be told apart
        lacking = -10 * applies * np.log10(smooth(power * 10 ** (-asked / 10), MOMENT / 2).clip(1e-6))
        lacking -= smooth(lacking.clip(-most, most), SPAN)
        bound = 2.5 * np.abs(fast)
        fast = np.where(applies, lacking.clip(-bound, bound), fast)
    ratio = smooth(applies * power * 10 ** ((fast - asked) / 10), SPAN).clip(0)
    # Where the lane does not apply, as in a rest, the trim relaxes to nothing.
    trim = -10 * np.log10((ratio + 1e-3) / (smooth(applies, SPAN).clip(0) + 1e-3))
    depths = lane_at(cue.volume, times) + UNITY_DBFS - asked
    return times, smooth(fast + depths, 2 * GLIDE) + trim.clip(-most, most)
