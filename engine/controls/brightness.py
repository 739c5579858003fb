"""The brightness lane. Its feature is the spectral centroid."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from engine.controls import volume
from engine.controls.control import Canvas, Distance, overshoot, power_spectra
from engine.cue import Cue
from engine.models.heads import Features

LANE, TERMS = "brightness", ("brightness",)
FEATURE, SIZE, LOGITS = "centroid", 2, False
LISTENS, ROUGH = (FEATURE,), False
SPAN = 0.5  # seconds over which a drawn lane is met, so that attacks stay brighter than decays
WINDOW = 0.0464  # seconds
CENTRE = 2000.0  # Hz; the head works in octaves from here


def teach(audio: Tensor, rate: int, hop: int) -> Tensor:
    size = 2 * max(round(WINDOW * rate / 2), hop // SIZE)
    amplitude = (power_spectra(audio, size, hop // SIZE) + 1e-18).sqrt()
    hertz = torch.linspace(0, rate / 2, amplitude.shape[2], device=audio.device)
    centroid = (amplitude * hertz).sum(2) / amplitude.sum(2)
    return (centroid.clamp(min=20) / CENTRE).log2().unflatten(1, (-1, SIZE))


def head_loss(guess: Tensor, truth: Tensor) -> Tensor:
    return 0.5 * F.smooth_l1_loss(guess, truth, beta=0.1)


def as_asked(canvas: Canvas, reach: int) -> Distance:
    """Wherever there is sound, its centroid over `reach` frames each way is the contour's."""

    def distance(features: Features) -> Tensor:
        counts, error = volume.audible(features), (features[FEATURE] - canvas.contours[FEATURE]).mean(2)
        mean = volume.local_mean(error, counts, reach)
        return (overshoot(2 * mean.abs()) * counts).sum(1)

    return distance


def distances(cue: Cue, canvas: Canvas) -> dict[str, Distance]:
    return {"brightness": as_asked(canvas, canvas.count(SPAN / 2))}


def rough(cue: Cue, canvas: Canvas, audio: np.ndarray) -> np.ndarray:
    return audio
