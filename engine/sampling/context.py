"""What lies around the frames being made, as wrappers around a denoiser: sound to keep, and a loop's ends."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from engine.models.backbone import Backbone, Estimate
from engine.sampling.sampler import Denoiser


class Given(NamedTuple):
    """Sound that a window starts from."""

    latent: Tensor  # [1 or takes, frames, channels]
    freedom: Tensor  # [1, frames, 1]: the position in the schedule from which a frame may change; 0 for never


def held(
    denoise: Denoiser, backbone: Backbone, given: Given, times: Sequence[float], start: float
) -> Denoiser:
    """Each frame is taken to be what was given, until it is free. `times` run from position `start`."""

    def keeping(latent: Tensor, t: float) -> Estimate:
        alpha, sigma = backbone.scales(t)
        holds = given.freedom < start * (1 - (times.index(t) + 0.5) / (len(times) - 1))
        estimate = denoise(latent, t)
        return estimate._replace(
            clean=torch.where(holds, given.latent, estimate.clean),
            noise=torch.where(holds, (latent - alpha * given.latent) / sigma, estimate.noise),
        )

    return keeping


def looped(denoise: Denoiser, period: int, frames: int, device: torch.device) -> Denoiser:
    """Denoises a latent of `period` frames by playing it round for `frames`, so that its ends meet.

    Where a frame comes more than once, the copy that is farthest from an edge counts most.
    """
    places = torch.arange(frames, device=device)
    trust = (torch.minimum(places, places.flip(0)) + 1.0).square()[None, :, None]

    def summed(values: Tensor) -> Tensor:
        return torch.nn.functional.pad(values, (0, 0, 0, -frames % period)).unflatten(1, (-1, period)).sum(1)

    def folded(values: Tensor) -> Tensor:
        return summed(values * trust) / summed(trust)

    def circling(latent: Tensor, t: float) -> Estimate:
        clean, noise, nudge, _ = denoise(latent[:, places % period], t)
        return Estimate(folded(clean), folded(noise), folded(nudge) if isinstance(nudge, Tensor) else nudge)

    return circling
