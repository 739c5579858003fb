"""CREPE's pitch salience, from torchcrepe's tiny model."""

from __future__ import annotations

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from engine.devices import mixed_precision
from engine.errors import CueLatchError

RATE, WINDOW, BINS = 16000, 1024, 360
SILENCE = 3e-4  # CREPE hears pitch in anything, however faint


@cache
def load(device: torch.device) -> Any:
    try:
        import torchcrepe
    except (ImportError, OSError) as error:
        raise CueLatchError(
            "Teaching pitch needs torchcrepe (pip install '.[train]') and a torchaudio "
            f"of the same build as torch: {error}."
        ) from error
    torchcrepe.load.model(device, "tiny")
    return torchcrepe.infer.model.requires_grad_(False)


def salience(audio: Tensor, rate: int, times: Tensor) -> Tensor:
    """[batch, len(times), BINS] of mono `audio`. Gradients pass through it."""
    model = load(audio.device)
    from torchaudio.functional import resample

    padded = F.pad(resample(audio, rate, RATE), (WINDOW // 2, WINDOW // 2))
    places = (times * RATE).round().long()[:, None] + torch.arange(WINDOW, device=audio.device)
    windows = padded[:, places].flatten(0, 1)
    variance, mean = torch.var_mean(windows, 1, keepdim=True)
    windows = (windows - mean) / (variance + 1e-18).sqrt()
    with mixed_precision(audio.device):
        parts = [forward(model, part) for part in windows.split(4096 if audio.is_cuda else 256)]
    return (torch.cat(parts).float() * (variance / SILENCE**2).clamp(max=1)).unflatten(0, (len(audio), -1))


def forward(model: Any, windows: Tensor) -> Tensor:
    """What `model(windows)` gives, several times sooner on a CPU: time runs along rows, not columns."""
    spans = F.pad(windows, (254, 254)).unfold(1, 512, 4)
    x = F.linear(spans, model.conv1.weight.flatten(1), model.conv1.bias).mT[:, :, None]
    for number in range(1, 7):
        if number > 1:
            layer = getattr(model, f"conv{number}")
            x = F.conv2d(
                F.pad(x, (31, 32)).contiguous(memory_format=torch.channels_last), layer.weight.mT, layer.bias
            )
        x = F.max_pool2d(getattr(model, f"conv{number}_BN")(x.relu()), (1, 2))
    return model.classifier(x.permute(0, 3, 1, 2).flatten(1)).sigmoid()
