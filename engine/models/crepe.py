"""CREPE's pitch salience. Of torchcrepe only the tiny weights are read, since its code needs torchaudio."""

from __future__ import annotations

import math
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from engine.devices import mixed_precision
from engine.errors import CueLatchError

RATE, WINDOW, BINS = 16000, 1024, 360
SILENCE = 3e-4  # CREPE hears pitch in anything, however faint
ZEROS, ROLLOFF = 6, 0.99  # of the resampler's sinc: its crossings each way, and its share of the band
AT_ONCE = {"cuda": 4096, "cpu": 256, "mps": 256}  # windows


@cache
def load(device: torch.device) -> dict[str, Tensor]:
    spec = find_spec("torchcrepe")
    path = Path(spec.origin).parent / "assets" / "tiny.pth" if spec and spec.origin else None
    if not (path and path.is_file()):
        raise CueLatchError("Hearing pitch needs CREPE's weights: pip install --no-deps torchcrepe.")
    return torch.load(path, device, weights_only=True)


def salience(audio: Tensor, rate: int, times: Tensor) -> Tensor:
    """[batch, len(times), BINS] of mono `audio`. Gradients pass through it."""
    weights = load(audio.device)
    padded = F.pad(resample(audio, rate), (WINDOW // 2, WINDOW // 2))
    span, parts = torch.arange(WINDOW, device=audio.device), []
    for starts in (times * RATE).round().long().split(max(AT_ONCE[audio.device.type] // len(audio), 1)):
        windows = padded[:, starts[:, None] + span].flatten(0, 1)
        variance, mean = torch.var_mean(windows, 1, keepdim=True)
        windows = (windows - mean) / (variance + 1e-18).sqrt()
        with mixed_precision(audio.device):
            heard = forward(weights, windows)
        parts.append((heard.float() * (variance / SILENCE**2).clamp(max=1)).unflatten(0, (len(audio), -1)))
    return torch.cat(parts, 1)


def resample(audio: Tensor, rate: int) -> Tensor:
    """[batch, samples] to RATE, through a Hann-windowed sinc with a filter for each phase."""
    if rate == RATE:
        return audio
    old, new = (one // math.gcd(rate, RATE) for one in (rate, RATE))
    band = ROLLOFF * min(old, new)
    reach = math.ceil(ZEROS * old / band)
    taps, phases = torch.arange(-reach, reach + old).double() / old, torch.arange(new).double() / new
    x = ((taps - phases[:, None]) * band).clamp(-ZEROS, ZEROS)
    filters = (x.sinc() * (x * math.pi / ZEROS / 2).cos() ** 2 * band / old).to(audio.dtype).to(audio.device)
    phased = F.conv1d(F.pad(audio, (reach, reach + old))[:, None], filters[:, None], stride=old)
    return phased.mT.flatten(1)[:, : math.ceil(audio.shape[1] * new / old)]


def forward(weights: dict[str, Tensor], windows: Tensor) -> Tensor:
    """What torchcrepe's model gives, several times sooner on a CPU: time runs along rows, not columns."""
    x = F.pad(windows, (254, 254)).unfold(1, 512, 4)
    for number in range(1, 7):
        weight, bias = weights[f"conv{number}.weight"], weights[f"conv{number}.bias"]
        if number == 1:
            x = F.linear(x, weight.flatten(1), bias).mT[:, :, None]
        else:
            x = F.conv2d(F.pad(x, (31, 32)).contiguous(memory_format=torch.channels_last), weight.mT, bias)
        mean, variance, gain, shift = (
            weights[f"conv{number}_BN.{name}"] for name in ("running_mean", "running_var", "weight", "bias")
        )
        x = F.max_pool2d(F.batch_norm(x.relu(), mean, variance, gain, shift, eps=1e-3), (1, 2))
    features = x.permute(0, 3, 1, 2).flatten(1)
    return F.linear(features, weights["classifier.weight"], weights["classifier.bias"]).sigmoid()
