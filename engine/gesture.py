"""A sketch without its microphone: at a set level, and silent between gestures."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import scipy  # its parts load when first used, and take most of a second
import soxr

from engine.cue import UNITY_DBFS
from engine.errors import CueLatchError
from engine.recording import Recording

RUMBLE = 45.0  # Hz
STEP = 0.005  # seconds
SILENT_DBFS, FAINT_DBFS = -100.0, -50.0
WHOLE_DB = 55.0  # under the loudest moment, where a sketch that is taken literally ends
ROOM_DB = (15.0, 42.0)  # under the loudest moment: the nearest and farthest that the gate may lie
MARGIN_DB = 7.0  # of the gate over the room's noise
STEADY_SECONDS = 0.15  # that a room's noise is heard for, in all
HIGHEST_DBFS = -8.0  # of any moment


@lru_cache(maxsize=4)
def gesture(sketch: Recording, rate: int, literal: float = 0.0) -> np.ndarray:
    """Mono float32 at `rate`, with its loud parts at 0 dB of the volume lane.

    Taken wholly literally, none of it counts as the room.
    """
    audio = soxr.resample(sketch.audio.astype(np.float64), sketch.rate, rate)
    sections = scipy.signal.butter(2, RUMBLE, "highpass", fs=rate, output="sos")
    audio = scipy.signal.sosfilt(sections, np.pad(audio, (0, 1)) - np.median(sketch.audio))[
        : max(len(audio), 1)
    ]
    step = round(STEP * rate)
    power = np.add.reduceat(audio**2, np.arange(0, len(audio), step)) / step
    power = scipy.ndimage.uniform_filter1d(power, 5).clip(1e-30)
    level = 10 * np.log10(power)
    if level.max() < SILENT_DBFS:
        raise CueLatchError(f"{sketch.name} is silent; check the microphone, and record it again.")
    if literal < 1 and level.max() < min(FAINT_DBFS, np.percentile(level, 20) + MARGIN_DB):
        raise CueLatchError(
            f"{sketch.name} holds only faint, steady noise here; select a part with a sound in it, "
            "or use --literal 1 if that noise is the sound."
        )
    gate = _gate(level) if literal < 1 else level.max() - WHOLE_DB
    # It opens early, so that attacks stay whole, and closes over 30 ms, so that decays do not click.
    opened = scipy.ndimage.uniform_filter1d(scipy.ndimage.maximum_filter1d(level > gate, 7).astype(float), 5)
    loud = 10 * np.log10(power[level > level.max() - 15].mean())
    gain = 10 ** (min(UNITY_DBFS - loud, HIGHEST_DBFS - level.max()) / 20)
    curve = np.interp(np.arange(len(audio)) / step - 0.5, np.arange(len(opened)), gain * opened.clip(0))
    return (audio * curve).astype(np.float32)


def _gate(level: np.ndarray) -> float:
    """A little over the room's noise, which is the quietest level that the recording stays at."""
    nearest, farthest = (level.max() - depth for depth in ROOM_DB)
    slow = scipy.ndimage.median_filter(level, 15)
    quiet = np.sort(slow[(slow > farthest - 3 * MARGIN_DB) & (slow < nearest + 3)])
    here, above = (
        np.diff(np.searchsorted(quiet, (quiet + step, quiet + step + 3)), axis=0)[0] for step in (0, 4)
    )
    # A sound that fades spends as long at one level as at the next; a room does not.
    (rooms,) = np.nonzero((here >= STEADY_SECONDS / STEP) & (here > 2 * above) & (quiet < nearest - 4))
    if not len(rooms):
        return farthest
    room = np.median(quiet[rooms[0] :][: here[rooms[0]]])
    return float(np.clip(room + MARGIN_DB, farthest, nearest))
