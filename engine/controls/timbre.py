"""The timbre lane. Its feature is the 13 MFCCs after the one that holds the level."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

from engine.controls.control import mel_bands, power_spectra

FEATURE, SIZE, LOGITS = "timbre", 13, False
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
