"""The timbre lane. Its feature is the 13 MFCCs after the one that holds the level."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from engine.controls import volume
from engine.controls.control import Canvas, Distance, mel_bands, overshoot, power_spectra
from engine.cue import Cue
from engine.models.heads import Features

LANE, TERMS = "timbre", ("timbre",)
FEATURE, SIZE, LOGITS = "timbre", 13, False
LISTENS, ROUGH = (FEATURE,), False
SPAN = 1.0  # seconds over which the timbre is met
BANDS = 40
RANGE_DB = 60.0  # under a frame's strongest band
SPREAD_DB = 4.0  # the head works in these units


def teach(audio: Tensor, rate: int, hop: int) -> Tensor:
    power = power_spectra(audio, 2 * hop, hop) @ mel_bands(rate, 2 * hop, BANDS, audio.device).T
    level = 10 * (power + power.amax(2, keepdim=True) * 10 ** (-RANGE_DB / 10) + 1e-14).log10()
    places, orders = (torch.arange(count, device=audio.device) for count in (BANDS, SIZE))
    return level @ (torch.pi * (places[:, None] + 0.5) * (orders + 1) / BANDS).cos() / (BANDS * SPREAD_DB / 2)


def head_loss(guess: Tensor, truth: Tensor) -> Tensor:
    return 0.5 * F.smooth_l1_loss(guess, truth, beta=0.2)


def distances(cue: Cue, canvas: Canvas) -> dict[str, Distance]:
    reach = canvas.count(SPAN / 2)

    def timbre(features: Features) -> Tensor:
        counts, error = volume.audible(features)[:, None], (features[FEATURE] - canvas.contours[FEATURE]).mT
        mean = volume.local_mean(error, counts, reach)
        return (overshoot(mean.abs()) * counts).sum((1, 2))

    return {"timbre": timbre}


def rough(cue: Cue, canvas: Canvas, audio: np.ndarray) -> np.ndarray:
    return audio
