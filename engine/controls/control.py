"""What a control's file holds, and the tools they share.

LANE             the lane that it follows
FEATURE, SIZE    the name of its head's output, and how many values that has in a latent frame
teach            audio, [batch, channels, samples], to that feature; end-to-end guidance needs its gradient
LOGITS           whether the head gives logits of what `teach` gives
head_loss        how the head learns it, as a mean over the batch
LISTENS          the features whose teachers correct their heads while it steers
distances, TERMS its lane to distances on the heads' outputs, and all their names
rough, ROUGH     adds its lane to a crude sound, and whether that is enough for sampling to start from

The sketch has no feature of its own. A control's score comes from the meter of its lane,
which shares nothing with `teach`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from engine.cue import Note
from engine.harmony import Harmony, harmony
from engine.melody import Melody, melody
from engine.models.heads import Features

Distance = Callable[[Features], Tensor]  # [batch]; 0 when the heads read what was asked


@dataclass(frozen=True)
class Canvas:
    """The latent that a take is drawn on."""

    frames: int
    rate: int
    hop: int
    device: torch.device
    fall: float = 0.0  # dB a second that the prompt's sound loses by itself; 0 if it sustains
    contours: dict[str, Tensor] = field(default_factory=dict)  # what recordings and a brightness lane ask for

    def times(self, steps: int = 1) -> np.ndarray:
        """The middle, in seconds, of each of `steps` equal parts of every frame."""
        return (np.arange(self.frames * steps) + 0.5) * self.hop / (self.rate * steps)

    def count(self, seconds: float) -> int:
        return round(seconds * self.rate / self.hop)

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(
            values, dtype=torch.long if values.dtype.kind == "i" else torch.float32, device=self.device
        )


@lru_cache(maxsize=1)
def played(notes: tuple[Note, ...]) -> tuple[Melody, Harmony]:
    return melody(notes), harmony(notes)


def power_spectra(audio: Tensor, size: int, step: int) -> Tensor:
    """[batch, samples / step, bins], centred on each step. A full-scale sine reads 1."""
    window = torch.hann_window(size, device=audio.device) * 4 / size
    spectrum = torch.fft.rfft(F.pad(audio.mean(1), ((size - step) // 2,) * 2).unfold(1, size, step) * window)
    return spectrum.real.square() + spectrum.imag.square()


@cache
def mel_bands(rate: int, size: int, count: int, device: torch.device) -> Tensor:
    import librosa

    weights = librosa.filters.mel(sr=rate, n_fft=size, n_mels=count, fmax=min(12000, rate / 2))
    return torch.from_numpy(weights).to(device)


def together(*distances: Distance) -> Distance:
    """Distances that share one step, and so one pass back through the heads."""
    return lambda features: torch.stack([distance(features) for distance in distances]).sum(0)


def overshoot(excess: Tensor) -> Tensor:
    """0 below zero, then a square that turns into a line, so that one bad frame cannot take a whole step."""
    return F.huber_loss(excess.clamp(min=0), torch.zeros_like(excess), reduction="none")
