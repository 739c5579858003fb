"""Training the built-in model's autoencoder."""

from __future__ import annotations

import math
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from engine.models.builtin.autoencoder import COMPRESSION, STRIDE, Autoencoder
from engine.models.builtin.spectra import FLOOR, SPECTRUM_SIZE, Spectra
from engine.training.data.dynamics import NEPERS_PER_DB
from engine.training.loop import Report, fit

CROP = 24 * STRIDE  # frames of spectra
QUIET = 3e-4  # amplitudes far below this hardly count in the loss
BAND = 16  # bins whose summed power is compared too, which keeps noise at its level


def train_autoencoder(model: Autoencoder, pool: Tensor, minutes: float, folder: Path, report: Report) -> None:
    octaves = (Spectra().frequencies.clamp(min=40) / 500).log2().to(pool.device)
    draw = partial(_draw, pool, 768 if pool.is_cuda else 48)
    loss = partial(_loss, model, octaves)
    fit("autoencoder", model, draw, loss, minutes=minutes, learning_rate=2e-3, folder=folder, report=report)


def _draw(pool: Tensor, count: int) -> tuple[Tensor, ...]:
    """Crops, some for the autoencoder to mix, and random numbers for their tone and noise."""
    clips = torch.randint(len(pool), (count, 1), device=pool.device)
    starts = (torch.randint_like(clips, pool.shape[1] - CROP + 61) - 60).clamp(min=0)  # many start the clip
    frames = pool[clips, starts + torch.arange(CROP, device=pool.device)]
    return frames, torch.randn(count, 1, 4, device=pool.device), torch.rand(count, 1, 2, device=pool.device)


def _loss(model: Autoencoder, octaves: Tensor, frames: Tensor, normal: Tensor, even: Tensor) -> Tensor:
    (gain, tilt, height, place), (mixing, shaking) = normal.split(1, 2), even.split(1, 2)
    tone = 3 * gain + 0.8 * tilt * octaves + 3 * height * (-((octaves - 1 - 2 * place) ** 2)).exp()
    amplitude = F.relu(frames.float().exp() - 1.01 * FLOOR) * (tone * NEPERS_PER_DB).exp()
    # Some clips are mixed with another, so that sounds outside the training set survive too.
    target = (
        0.5 * (amplitude.square() + (mixing < 0.06) * 0.4 * amplitude.roll(1, 0).square() + FLOOR**2).log()
    )
    latent = model.encode(target)
    # Noise keeps the decoder calm beside the latents it knows, which is where sampling lands.
    guess = model.decode(latent + 0.35 * shaking**2 * torch.randn_like(latent)).clamp(max=3)

    weights = (1 + F.relu(octaves)) ** -0.5
    loss = guess.new_zeros(())
    for part, share in ((slice(SPECTRUM_SIZE), 1.0), (slice(SPECTRUM_SIZE, None), 0.6)):
        wanted, got = ((COMPRESSION * x[..., part]).exp() for x in (target, guess))
        # Judged against the frame's own level and its clip's, so that quiet passages count too.
        power = (wanted.square() * weights[part]).mean(2, keepdim=True)
        norm = (power * power.mean(1, keepdim=True)).sqrt() + QUIET ** (2 * COMPRESSION)
        squared = ((got - wanted).square() * weights[part] / norm).mean()
        loss = loss + share * (squared + 0.08 * _log_gap(guess[..., part], target[..., part], 8))
    got, wanted = (
        0.5 * (2 * x[..., :SPECTRUM_SIZE]).unflatten(2, (-1, BAND)).logsumexp(3) for x in (guess, target)
    )
    return 10 * (loss + 0.06 * _log_gap(got, wanted, 10))


def _log_gap(guess: Tensor, target: Tensor, depth: float) -> Tensor:
    """Between log amplitudes, down to `depth` nepers under each frame's peak."""
    floor = target.amax(2, keepdim=True).clamp(min=math.log(QUIET)) - depth
    return (torch.logaddexp(guess, floor) - torch.logaddexp(target, floor)).abs().mean()
