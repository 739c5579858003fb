"""Joining two renderings of one sound, whose partials need not be in phase."""

from __future__ import annotations

import torch
from torch import Tensor

STAGES = 6


def splice(before: Tensor, after: Tensor) -> Tensor:
    """Starts as `before` and ends as `after`, all [..., channels, samples].

    A plain crossfade would dip wherever the two cancel, so each frequency turns from the one's phase to the
    other's on the way.
    """
    size = before.shape[-1]
    share = (torch.arange(size, device=before.device) + 0.5) / size
    window = (torch.pi * share).sin()
    first, second = torch.fft.rfft(before * window), torch.fft.rfft(after * window)
    turn = (second * first.conj()).sum(-2, keepdim=True).angle()

    def turned(part: float) -> Tensor:
        return torch.polar(torch.ones_like(turn), part * turn)

    def stage(part: float) -> Tensor:
        if part in (0, 1):
            return after if part else before
        mixed = (1 - part) * first + part * second * turned(-1)
        return torch.fft.irfft(mixed * turned(part), size) / window

    places = STAGES * share - torch.arange(STAGES + 1, device=share.device)[:, None]
    ramps = (1 - places.abs()).clamp(min=0)
    weights = ramps**3 * (10 - 15 * ramps + 6 * ramps**2)  # they must vanish sooner than the window does
    return torch.stack([weight * stage(step / STAGES) for step, weight in enumerate(weights)]).sum(0)
