"""Whether one sound holds a copy of another: the best match between half seconds of their spectrograms."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from engine.evaluation import judge
from engine.meters.sound import RATE
from engine.training.data.arranging import repitch

FRAMES = 24  # of 20 ms
RANGE_DB = 50.0
SHIFTS = np.arange(-4, 4.01, 0.5)  # semitones


def patches(sounds: Iterable[np.ndarray], stride: int = FRAMES // 3) -> Tensor:
    """Unit vectors of the loud patches, less the mean spectrum and the envelope, which a class shares."""
    rows = []
    for audio in sounds:
        heard = np.pad(repitch(audio, 12 * np.log2(RATE / judge.RATE)), (FRAMES * judge.HOP // 2, 0))
        found = judge.mel_decibels(heard).unfold(1, FRAMES, stride).transpose(0, 1)
        peaks = found.amax((1, 2), keepdim=True)
        found = (found - peaks).clamp_min(-RANGE_DB)[peaks.flatten() > peaks.max() - 20]
        found = found - found.mean(2, keepdim=True)
        rows.append(functional.normalize((found - found.mean(1, keepdim=True)).flatten(1)))
    return torch.cat(rows)


def likeness(audio: np.ndarray, known: Tensor) -> float:
    """The highest cosine between a patch of `audio`, moved by any of `SHIFTS`, and one of the `known`."""
    return max(float((patches([repitch(audio, shift)], 1) @ known.T).max()) for shift in SHIFTS)
