"""Following a volume lane by gain alone. Audio is at the meters' rate, with any number of channels."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from engine.cue import Cue
from engine.meters import volume
from engine.meters.sound import RATE, Sound

PASSES = 3  # frames at the meter's floor do not answer to gain at once


def trim(cue: Cue, audio: np.ndarray) -> np.ndarray:
    """One gain for the whole take, which cancels the volume meter's mean error."""
    for _ in range(PASSES):
        audio = _amplify(audio, _shortfall(cue, audio)[1].mean())
    return audio


def ride_gain(cue: Cue, audio: np.ndarray) -> np.ndarray:
    """The trivial baseline: a gain curve that cancels the volume meter's own error."""
    for _ in range(PASSES):
        audio = _amplify(audio, np.interp(np.arange(len(audio)) / RATE, *_shortfall(cue, audio)))
    return audio


def _shortfall(cue: Cue, audio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    reading = volume.read(replace(cue, follow={"volume": 1.0}), Sound(audio, RATE, cue.seconds))
    assert reading.times is not None
    return reading.times, reading.asked - reading.heard


def _amplify(audio: np.ndarray, decibels: np.ndarray | np.floating) -> np.ndarray:
    return (audio.T * 10 ** (decibels / 20)).T.astype(np.float32)
