"""A stock Oobleck VAE that keeps pitch after minutes of training, since its outer layers are set by hand.

The encoder's strided layers compute a log spectrum and the decoder's sum sinusoids, one at each multiple
of the frame rate. Only the small spectral autoencoder between them is learnt, so latents carry no phase.
The hand-set gains need float32.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .clips import HOP

CHANNELS = 64
FILTERS, PHASES = 128, 3  # a filter's magnitude is the sum of its rectified phases
KNEES = 0.2 / 4 ** torch.arange(6.0)  # magnitudes at which units saturate; their mean is about a logarithm
LINES, UNITS = HOP // 2 - 1, 768
LOW_LINES, LOW_WINDOW, HIGH_WINDOW = 25, 680, 500  # long windows for bass notes, short ones for attacks
FADE, DELAY = 200, 90  # samples
OFFSET, SHARP = 4.0, 1e6  # ELU is linear above a large offset, and a rectifier under a large gain
LOUDEST = 0.25  # a unit's amplitude where ELU turns from exponential to linear
WHITENING, LATENT_NOISE, POSTERIOR_SPREAD = 0.15, 0.25, 0.02

CONFIG: dict[str, Any] = {
    "encoder": {
        "type": "oobleck",
        "config": {
            "in_channels": 2,
            "channels": 2,
            "c_mults": [FILTERS * PHASES // 2, FILTERS * len(KNEES) // 2],
            "strides": [HOP // 2, 2],
            "latent_dim": 2 * CHANNELS,
        },
    },
    "decoder": {
        "type": "oobleck",
        "config": {
            "out_channels": 2,
            "channels": 2,
            "c_mults": [UNITS // 2 + 1],
            "strides": [HOP],
            "latent_dim": CHANNELS,
            "final_tanh": False,
        },
    },
    "bottleneck": {"type": "vae"},
    "latent_dim": CHANNELS,
    "downsampling_ratio": HOP,
    "io_channels": 2,
}


class Core(nn.Module):
    """Log spectrum to latent to the sinusoids' amplitudes, frame by frame."""

    def __init__(self, spectra: Tensor, amplitudes: Tensor) -> None:
        super().__init__()
        # The encoder starts as the leading principal components, partly whitened and evenly mixed.
        variances, axes = torch.linalg.eigh(spectra.T.cov())
        self.basis = axes * variances**-WHITENING
        self.basis /= (spectra @ self.basis).std()
        rotation = nn.init.orthogonal_(torch.empty(CHANNELS, CHANNELS))
        self.mix = nn.Parameter(F.pad(rotation, (0, 0, FILTERS - CHANNELS, 0)) * 4)
        self.norm = nn.BatchNorm1d(CHANNELS, affine=False, momentum=0.01)
        self.units = nn.Linear(CHANNELS, UNITS)
        nn.init.constant_(self.units.bias, -9.0)
        shapes = F.normalize(amplitudes[amplitudes.norm(dim=1) > 0.01], dim=1)
        templates = torch.cat([torch.eye(LINES), shapes[torch.randperm(len(shapes))[: UNITS - LINES]]])
        self.log_templates = nn.Parameter((templates + 1e-4).log())

    def encode(self, spectra: Tensor) -> Tensor:
        return self.norm(spectra @ self.basis @ self.mix)

    def loss(self, spectra: Tensor, wanted: Tensor) -> Tensor:
        latents = self.encode(spectra)
        drive = self.units(latents + LATENT_NOISE * torch.rand(len(latents), 1) * torch.randn_like(latents))
        made = LOUDEST * (F.elu(drive) + 1) @ self.log_templates.exp()
        made_level, level = (x.norm(dim=1, keepdim=True) + 3e-4 for x in (made, wanted))
        shape = ((made / level + 3e-3).sqrt() - (wanted / level + 3e-3).sqrt()).square().sum(1)
        return (shape + 1e-3).sqrt().mean() + 2 * (made_level / level).log().abs().mean()


def amplitudes(audio: Tensor) -> Tensor:
    """What the decoder should play for mono audio, [frames, LINES]."""
    parts = []
    for length, lines in ((LOW_WINDOW, slice(LOW_LINES)), (HIGH_WINDOW, slice(LOW_LINES, None))):
        window = torch.hann_window(length)
        frames = F.pad(audio, ((length - HOP) // 2,) * 2).unfold(0, length, HOP) * window
        spectrum = torch.fft.rfft(frames, 2 * HOP)[:, 2:-2:2].abs()
        parts.append(spectrum[:, lines] * 2 / (HOP * window.square().sum()).sqrt())
    return torch.cat(parts, 1)


@torch.no_grad()
def wire_front(autoencoder: Any) -> Callable[[Tensor], Tensor]:
    """Set the encoder's filter bank. Returns it as a function of mono audio, to [frames, FILTERS]."""
    for name, parameter in autoencoder.named_parameters():
        parameter.fill_(1.0 if name.endswith("weight_v") else 0.0)  # residual units now pass their input on
    entry, first, second, _, _ = autoencoder.encoder.layers
    bank, knees = first.layers[-1], second.layers[-1]

    mix = torch.zeros(2, 2, 7)
    mix[0, :, 3] = 0.5
    _set(entry, mix, OFFSET)

    window = torch.hann_window(HOP)
    cycles = torch.outer((torch.arange(FILTERS) + 1) / (2 * FILTERS + 2), torch.arange(HOP))
    waves = torch.cos(2 * math.pi * (cycles + torch.arange(PHASES)[:, None, None] / PHASES)).flatten(0, 1)
    waves *= SHARP * 2 * window / window.sum()
    _set(bank, torch.stack([waves, -waves], 1), 0.0)

    sums = torch.kron(-1 / (SHARP * KNEES[:, None]), torch.eye(FILTERS).repeat(1, PHASES))
    _set(knees, sums[:, :, None] * torch.tensor([0, 0.5, 0.5, 0]), 0.0)

    def spectra(audio: Tensor) -> Tensor:
        steps = F.elu(knees(F.elu(bank(entry(audio.expand(1, 2, -1))))))
        return steps[0].unflatten(0, (len(KNEES), FILTERS)).mean(0).T

    return spectra


@torch.no_grad()
def wire_core(autoencoder: Any, core: Core) -> None:
    """Write the trained core, and the sinusoids that it drives, into the stock layers."""
    corners = core.eval().encode(F.pad(torch.eye(FILTERS), (0, 0, 1, 0)))
    shift, projection = corners[0], corners[1:] - corners[0]
    means = torch.zeros(2 * CHANNELS, FILTERS * len(KNEES), 3)
    means[:CHANNELS, :, 1] = projection.T.repeat(1, len(KNEES)) / len(KNEES)
    _set(autoencoder.encoder.layers[-1], means, F.pad(shift, (0, CHANNELS), value=math.log(POSTERIOR_SPREAD)))

    entry, block, _, last, _ = autoencoder.decoder.layers
    drives = torch.zeros(UNITS + 2, CHANNELS, 7)
    drives[:UNITS, :, 3] = core.units.weight
    _set(entry, drives, F.pad(core.units.bias, (0, 2), value=1.0))

    samples = torch.arange(2 * HOP)
    fade = torch.sin(math.pi / 2 * ((HOP / 2 - (samples - HOP - DELAY).abs()) / FADE + 0.5).clamp(0, 1)) ** 2
    cycles = torch.outer(torch.arange(1, LINES + 1), samples) % HOP / HOP + torch.rand(LINES, 1)
    grains = LOUDEST * core.log_templates.exp() @ (torch.cos(2 * math.pi * cycles) * fade)
    kernels = torch.zeros(UNITS + 2, 2, 2 * HOP)
    kernels[:UNITS, 0] = grains
    kernels[UNITS, 0] = grains.sum(0)  # a unit that is always 1 cancels the -1 of the idle ones
    _set(block.layers[1], kernels, OFFSET)

    difference = torch.zeros(2, 2, 7)
    difference[:, :, 3] = torch.tensor([1.0, -1.0])
    _set(last, difference, 0.0)


def _set(layer: Any, weight: Tensor, bias: Tensor | float) -> None:
    """Give a weight-normalised layer these weights."""
    norms = weight.flatten(1).norm(dim=1)[:, None, None]
    layer.weight_g.copy_(norms)
    layer.weight_v.copy_(torch.where(norms > 0, weight, 1.0))
    if layer.bias is not None:
        layer.bias[:] = bias
