"""Changes of level and tone that make many versions of one clip."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from engine.models.builtin.spectra import RATE, Stft

# What is done to a clip whose prompt names no dynamics, and how often. The last two need a signal to ask.
UNNAMED = {"even": 0.52, "moving": 0.05, "ridden": 0.3, "performed": 0.13}
KINDS = (*UNNAMED, "soft", "loud")
NEPERS_PER_DB = math.log(10) / 20
USUAL_DB, USUAL_PEAK_DB = -20.0, -12.0  # a clip's RMS, and its loudest moment
WINDOW, HOP = 1024, 256


def draw_kinds(named: Tensor) -> Tensor:
    """Indices of KINDS, given those that the prompts name."""
    odds = torch.tensor(list(UNNAMED.values()), device=named.device)
    return torch.where(named == KINDS.index("even"), odds.multinomial(len(named), True), named)


def vary(audio: Tensor, kinds: Tensor, force: Tensor, darkening: Tensor) -> Tensor:
    """[clips, samples] under level curves, darker where quieter as in real playing, in a random tone."""
    count, device = len(audio), audio.device
    stft = Stft(WINDOW, HOP).to(device)
    spectrum = stft(audio)
    power = spectrum.abs().square()
    level = F.avg_pool1d(power.sum(2), 8).clamp(min=1e-12)
    usual = USUAL_DB - 10 * level.mean(1, keepdim=True).log10()
    headroom = F.relu(10 * level.amax(1, keepdim=True).log10() + usual - USUAL_PEAK_DB)

    octaves = (torch.fft.rfftfreq(WINDOW, 1 / RATE, device=device).clamp(min=40) / 500).log2()
    shares = power.sum(1, keepdim=True) + 1e-20
    above = octaves - (shares * octaves).sum(2, keepdim=True) / shares.sum(2, keepdim=True)

    frames, jitter = spectrum.shape[1], torch.randn(count, 1, device=device)
    moving = _ramps(count, frames, device)
    by_kind = {
        "even": 2 * jitter,
        "moving": moving,
        "ridden": moving,
        "performed": _gestures(count, frames, device),
        "soft": -9 + 4 * jitter,
        "loud": 3 + 1.5 * jitter,
    }
    rows = torch.arange(count, device=device)
    curves = torch.stack([by_kind[kind].expand(count, frames) for kind in KINDS], 1)[rows, kinds]
    ridden, performed = ((kinds == KINDS.index(kind))[:, None] for kind in ("ridden", "performed"))
    gain = usual + force[:, None] + curves - headroom + ridden * headroom.clamp(max=8)

    tilt, height, place, scatter = torch.randn(4, count, 1, 1, device=device)
    slope = curves.clamp(min=-30)[..., None] * darkening[:, None, None] * (0.2 * scatter).exp()
    sweep = performed * (2 * wander(count, 12, frames, device) + 1.2 * wander(count, 60, frames, device))
    tone = 0.4 * tilt * octaves + 1.5 * height * (-((octaves - 1 - 2 * place) ** 2)).exp()
    colour = slope * above.clamp(0, 4) + sweep[..., None] * above.clamp(-2, 3) + tone
    return stft.inverse(spectrum * ((gain[..., None] + colour) * NEPERS_PER_DB).exp()).clamp(-4, 4)


def wander(count: int, points: int, frames: int, device: torch.device) -> Tensor:
    """[count, frames] on straight lines through `points` standard normal values."""
    values = torch.randn(count, 1, points, device=device)
    return F.interpolate(values, frames, mode="linear", align_corners=True)[:, 0]


def _ramps(count: int, frames: int, device: torch.device) -> Tensor:
    """A lane in dB, as one is drawn, and sometimes with the unevenness of played velocities."""
    times = torch.rand(count, 6, device=device).mul(1.6).sub(0.3).sort(1).values
    values = 9 - 46 * torch.rand(count, 6, device=device) ** 1.4
    steps = values.diff(dim=1) * (torch.rand(count, 5, device=device) < 0.7)
    ramps = (torch.linspace(0, 1, frames, device=device) - times[:, :-1, None]) / (
        times.diff(dim=1)[..., None] + 0.01
    )
    uneven = 3 * wander(count, 24, frames, device) * (torch.rand(count, 1, device=device) < 0.2)
    return (values[:, :1] + (steps[..., None] * ramps.clamp(0, 1)).sum(1) + uneven).clamp(-48, 10)


def _gestures(count: int, frames: int, device: torch.device) -> Tensor:
    """A level in dB as a voice makes it: bursts and swells with silence between."""
    pace, edge, depth, rests = torch.rand(4, count, 1, device=device)
    wave = wander(count, 14, frames, device).lerp(wander(count, 70, frames, device), pace)
    gate = ((wave + 1 - 1.3 * rests) * 60 * 12**edge).clamp(-90, 0)
    return gate + (2 + 7 * depth) * wave.clamp(max=1.5) + 1.5 * wander(count, 200, frames, device) - 3
