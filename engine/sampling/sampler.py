"""DDIM over any denoiser. Guidance is a wrapper around the denoiser, so nothing here knows of it.

With no fresh noise it is Euler's method on a rectified flow, and with all of it, ping-pong sampling.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Container, Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from engine.models.backbone import Backbone, Estimate, randn
from engine.models.graphs import denoiser
from engine.palette.adapter import Adapter

Denoiser = Callable[[Tensor, float], Estimate]


def schedule(backbone: Backbone, steps: int, frames: int, start: float = 1.0) -> list[float]:
    """The times of evenly spaced positions from `start` down to 0."""
    return [backbone.warp(start * (1 - step / steps), frames) for step in range(steps + 1)]


def noisiness(backbone: Backbone, t: float) -> float:
    """From 0 to 1: how far the latent has turned from clean to noise."""
    alpha, sigma = backbone.scales(t)
    return math.atan2(sigma, alpha) * 2 / math.pi


def position(backbone: Backbone, frames: int, wanted: float) -> float:
    """Where in the schedule the latent has that noisiness."""

    def past(thousandths: int) -> bool:
        return noisiness(backbone, backbone.warp(thousandths / 1000, frames)) >= wanted

    return bisect_left(range(1000), True, lo=1, key=past) / 1000


class Told(NamedTuple):
    """What an adapter is told: signals, [1, frames, size], each with the scale of its step from the last."""

    adapter: Adapter
    steps: Sequence[tuple[Tensor, float]]  # the first is blank, and its scale is unused


def prompted(
    backbone: Backbone,
    prompts: Sequence[str],
    avoid: str,
    scale: float,
    seconds: float,
    frames: int,
    told: Told | None = None,
) -> Denoiser:
    """Nested classifier-free guidance: text against `avoid`, then each step of `told` added to the last.

    That is a weighted sum of branches, which run in one batch. Equal scales cancel one, and it is not run.
    """
    count = len(prompts)
    scales = [1.0, scale, *(own for _, own in (told.steps[1:] if told else ())), 0.0]
    weights = {index: a - b for index, (a, b) in enumerate(pairwise(scales)) if a != b}
    texts = [text for index in weights for text in (prompts if index else [avoid] * count)]
    adapter = added = None
    if told:
        signals = torch.cat([told.steps[max(index - 1, 0)][0] for index in weights])
        adapter, added = told.adapter, told.adapter.project(signals).repeat_interleave(count, 0)
    step = denoiser(backbone, backbone.condition(texts, seconds, frames), adapter, added)

    def mixed(branches: Tensor) -> Tensor:
        parts = zip(branches.split(count), weights.values(), strict=True)
        return reduce(torch.add, (branch * weight for branch, weight in parts))

    def denoise(latent: Tensor, t: float) -> Estimate:
        clean, noise, _, hidden = step(latent.repeat(len(weights), 1, 1), t)
        return Estimate(mixed(clean), mixed(noise), hidden=None if hidden is None else hidden[-count:])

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
