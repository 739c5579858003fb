"""The brightness lane. Its feature is the spectral centroid."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

from engine.controls.control import power_spectra

FEATURE, SIZE, LOGITS = "centroid", 2, False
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
