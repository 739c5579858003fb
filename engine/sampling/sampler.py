"""DDIM over any denoiser. Guidance is a wrapper around the denoiser, so nothing here knows of it.

With no fresh noise it is Euler's method on a rectified flow, and with all of it, ping-pong sampling.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Sequence
from itertools import pairwise

import torch
from torch import Tensor

from engine.models.backbone import Backbone, Estimate, randn

Denoiser = Callable[[Tensor, float], Estimate]


def schedule(backbone: Backbone, steps: int, frames: int, start: float = 1.0) -> list[float]:
    """The times of evenly spaced positions from `start` down to 0."""
    return [backbone.warp(start * (1 - step / steps), frames) for step in range(steps + 1)]


def prompted(
    backbone: Backbone, prompts: Sequence[str], avoid: str, scale: float, seconds: float, frames: int
) -> Denoiser:
    """Classifier-free guidance, with both halves in one batch. A scale of 1 needs only the first."""
    count = len(prompts)
    conditioning = backbone.condition([*prompts, *[avoid] * count * (scale != 1)], seconds, frames)

    def push(both: Tensor) -> Tensor:
        return both[count:].lerp(both[:count], scale)

    def denoise(latent: Tensor, t: float) -> Estimate:
        if scale == 1:
            return backbone.denoise(latent, t, conditioning)
        clean, noise, _, hidden = backbone.denoise(latent.repeat(2, 1, 1), t, conditioning)
        return Estimate(push(clean), push(noise), hidden=None if hidden is None else hidden[:count])

    return denoise


def sample(
    backbone: Backbone,
    denoise: Denoiser,
    latent: Tensor,
    times: Sequence[float],
    generators: Sequence[torch.Generator],
    *,
    eta: float,
    recurrence: int = 1,
    recur_at: Container[float] = (),
    progress: Callable[[float], None] = lambda fraction: None,
) -> Tensor:
    """Walk `latent` through `times`. `eta` is the share of fresh noise, from 0 (none) to 1 (ancestral).

    Steps that start at a time in `recur_at` are taken `recurrence` times, with a noising back in between.
    """
    for index, (t, later) in enumerate(pairwise(times)):
        (alpha, sigma), (next_alpha, next_sigma) = backbone.scales(t), backbone.scales(later)
        kept = alpha / next_alpha
        lost = math.sqrt(sigma**2 - (kept * next_sigma) ** 2)  # the forward process's noise over this step
        fresh = next_sigma if backbone.distilled else eta * next_sigma * lost / sigma
        for repeat in range(recurrence if t in recur_at else 1):
            if repeat:
                latent = kept * latent + lost * randn(latent.shape[1:], generators)
            clean, noise, nudge, _ = denoise(latent, t)
            latent = next_alpha * clean + math.sqrt(max(next_sigma**2 - fresh**2, 0)) * noise + nudge
            if fresh:
                latent = latent + fresh * randn(latent.shape[1:], generators)
        progress((index + 1) / (len(times) - 1))
    return latent
