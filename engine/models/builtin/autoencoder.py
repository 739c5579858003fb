"""The learned part of the autoencoder: four spectral frames to one latent frame, and back."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from engine.models.builtin.spectra import FRAME_SIZE, HOP, SPECTRUM_SIZE
from engine.models.layers import GatedMlp, rms_norm

STRIDE = 4
LATENT_HOP = HOP * STRIDE
CHANNELS = 64
COMPRESSION = 0.4  # amplitudes are compared after raising them to this power


class Mixer(nn.Module):
    """A residual block that sees one frame to each side."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.taps = nn.Parameter(
            torch.randn(3, 1, width) * 0.3 + torch.tensor([0.0, 1.0, 0.0])[:, None, None]
        )
        self.mlp = GatedMlp(width, 2 * width)

    def forward(self, x: Tensor) -> Tensor:
        h = F.pad(rms_norm(x), (0, 0, 1, 1))
        return x + self.mlp(h[:, :-2] * self.taps[0] + h[:, 1:-1] * self.taps[1] + h[:, 2:] * self.taps[2])


class Autoencoder(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, width: int = 512, frame_width: int = 384) -> None:
        super().__init__()
        self.read = nn.Linear(2 * FRAME_SIZE + 32, frame_width)
        self.before_merge = Mixer(frame_width)
        self.merge = nn.Linear(STRIDE * frame_width, width)
        self.after_merge = nn.Sequential(Mixer(width), Mixer(width))
        self.to_latent = nn.Linear(width, CHANNELS)
        self.from_latent = nn.Linear(CHANNELS, width)
        self.before_split = nn.Sequential(Mixer(width), Mixer(width), Mixer(width))
        self.split = nn.Linear(width, STRIDE * width)
        self.after_split = nn.Sequential(Mixer(width), Mixer(width), Mixer(width))
        self.write = nn.Linear(width, FRAME_SIZE)
        self.register_buffer("mean", torch.zeros(CHANNELS))
        self.register_buffer("scale", torch.ones(()))

    def encode(self, frames: Tensor) -> Tensor:
        """[batch, 4 n, FRAME_SIZE] to [batch, n, CHANNELS], centred and of unit variance overall."""
        level = 0.5 * (2 * frames[..., :SPECTRUM_SIZE]).logsumexp(2, keepdim=True)
        shape = 4 * (COMPRESSION * (frames - level).clamp(max=1)).exp() - 0.5
        depths = 0.2 * (frames - level).clamp(-12, 1) + 1.4  # these show the faint parts, which `shape` hides
        levels = (0.5 * (level - torch.linspace(-11, 1, 32, device=frames.device))).tanh()
        x = self.before_merge(self.read(torch.cat([shape, depths, levels], 2)))
        latent = self.to_latent(self.after_merge(self.merge(x.unflatten(1, (-1, STRIDE)).flatten(2)))).float()
        if not self.training:
            return (latent - self.mean) / self.scale
        mean = latent.mean((0, 1))
        scale = (latent - mean).square().mean().sqrt()
        self.mean.lerp_(mean.detach(), 0.02)
        self.scale.lerp_(scale.detach(), 0.02)
        return (latent - mean) / scale

    def decode(self, latent: Tensor) -> Tensor:
        x = self.split(self.before_split(self.from_latent(latent)))
        return self.write(self.after_split(x.unflatten(2, (STRIDE, -1)).flatten(1, 2))).float() - 7
