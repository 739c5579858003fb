"""The seam between the engine and a latent diffusion model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn


class Estimate(NamedTuple):
    """What a noisy latent is thought to be made of."""

    clean: Tensor
    noise: Tensor
    nudge: Tensor | float = 0.0  # added to the next latent as it is
    hidden: Tensor | None = None  # the denoiser's state halfway up, [batch, frames, its width]


class Habits(NamedTuple):
    """How a model's makers sample it."""

    steps: int
    cfg: float
    eta: float


class Fused(NamedTuple):
    """A projection inside attention, and the spans of its output that are queries or values."""

    layer: nn.Linear
    spans: tuple[slice, ...]


class Sockets(NamedTuple):
    """Where an adapter plugs in."""

    entry: nn.Linear  # embeds the latent, to [batch, frames, its width]
    projections: list[Fused]


class Backbone(Protocol):
    """Latents are float32 [batch, frames, channels] of about unit variance. Time 1 is noise; 0 is clean."""

    name: str
    device: torch.device
    rate: int
    hop: int  # samples in a latent frame
    channels: int  # of the latent
    audio_channels: int
    size: int  # the denoiser's parameters
    min_frames: int  # of a take
    max_frames: int  # of a window
    margin: int  # frames that the decoder needs past the last one that is kept
    fixed_window: bool  # it was trained on `max_frames` only
    distilled: bool  # it was trained for few steps, each from wholly fresh noise
    habits: Habits
    hashes: dict[str, str]  # of its weights
    folder: Path | None  # where heads that came with it lie
    sockets: Sockets
    examples: Sequence[str]  # prompts that it was trained on, where known

    def __hash__(self) -> int: ...

    def scales(self, t: float) -> tuple[float, float]:
        """How much of the clean latent and of the noise are in the latent at time `t`."""

    def warp(self, position: float, frames: int) -> float:
        """The time at a position in an even schedule from 1 to 0. Both ends stay where they are."""

    def latent_frames(self, frames: int) -> int:
        """How long a latent its makers would sample for `frames` of sound; at most `max_frames`."""

    def encode(self, audio: Tensor) -> Tensor:
        """From [batch, 1 or 2, samples], with no randomness."""

    def decode(self, latent: Tensor, generators: Sequence[torch.Generator]) -> Tensor:
        """To [batch, audio_channels, frames * hop], for any length. Gradients pass through it."""

    def condition(self, prompts: Sequence[str], seconds: float, frames: int) -> Any:
        """All that `denoise` needs, worked out once, for `seconds` of sound at the start of `frames`.

        More seconds than that hold mean that the sound goes on. An empty prompt means none.
        """

    def denoise(self, latent: Tensor, t: float, conditioning: Any) -> Estimate:
        """Gradients pass through it, to `clean`, `noise` and `hidden`."""

    def predict(self, latent: Tensor, times: Tensor, conditioning: Any) -> tuple[Tensor, Tensor]:
        """The half of `denoise` that graphs replay: output and hidden state. `times` is `t` for each row."""

    def estimate(self, latent: Tensor, t: float, output: Tensor, hidden: Tensor) -> Estimate:
        """The other half."""

    def check(self) -> None:
        """Prove on the real weights what tests cannot, or raise a CueLatchError."""

    def fall(self, prompt: str) -> float | None:
        """How fast the prompt's sound dies away by nature, in dB a second: 0 if held, None if unknown."""

    def doubts(self, prompt: str) -> list[str]:
        """Sentences that tell the user why this prompt may not come out as meant."""


def v_scales(t: float) -> tuple[float, float]:
    return math.cos(t * math.pi / 2), math.sin(t * math.pi / 2)


def v_estimate(latent: Tensor, t: float, v: Tensor, hidden: Tensor) -> Estimate:
    alpha, sigma = v_scales(t)
    return Estimate(alpha * latent - sigma * v, sigma * latent + alpha * v, hidden=hidden)


def window_seconds(backbone: Backbone) -> float:
    return backbone.max_frames * backbone.hop / backbone.rate


def seeded(device: torch.device, seeds: Sequence[int]) -> list[torch.Generator]:
    return [torch.Generator(device).manual_seed(seed) for seed in seeds]


def randn(shape: Sequence[int], generators: Sequence[torch.Generator]) -> Tensor:
    """[len(generators), *shape]. Each take draws from its own generator, whatever else is in its batch."""
    return torch.stack([torch.randn(shape, generator=g, device=g.device) for g in generators])
