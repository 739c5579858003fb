"""A take's source as the model should hear it, and the way back to its level and its stereo image."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import soxr
import torch
from torch import Tensor

from engine.controls.control import Canvas
from engine.cue import Cue

AROUND = 5.0  # seconds on each side of the frames to make, which give the level and the image
FAINT_DBFS, MOST_GAIN_DB = -35.0, 80.0  # models take what is much fainter for silence
NARROW = 0.03  # of the amplitude; two channels that differ by less are one sound


class Source:
    def __init__(self, cue: Cue, canvas: Canvas, rate: float, free: range, channels: int) -> None:
        """`rate` is the one at which the canvas is played, and `channels` are the model's."""
        assert cue.source
        audio, samples = cue.source.audio, canvas.frames * canvas.hop
        if cue.source.rate != rate:
            audio = soxr.resample(audio, cue.source.rate, rate)
        reach = round(AROUND * rate)
        near = audio[max(free.start * canvas.hop - reach, 0) : free.stop * canvas.hop + reach]
        products = (near.T @ near).astype(float) / max(len(near), 1) + 1e-20 * np.eye(audio.shape[1])
        power = products.diagonal().mean()
        faint = FAINT_DBFS - 10 * np.log10(power) if near.any() and not cue.follow else 0.0
        self.gain = 10 ** (float(np.clip(faint, 0, MOST_GAIN_DB)) / 20)
        self.image = None
        if audio.shape[1] > channels:
            self.image = np.linalg.cholesky(products / power + 1e-6 * np.eye(2))
            audio = audio.mean(1, keepdims=True) * float(min(power / (products.mean() + 1e-20), 4) ** 0.5)
        self.frames = np.zeros((canvas.frames, canvas.hop, audio.shape[1]), np.float32)
        self.frames.reshape(samples, -1)[: len(audio)] = audio[:samples] * self.gain

    def at(self, places: Tensor) -> np.ndarray:
        """Those frames, as [samples, channels]."""
        return self.frames[places.cpu().numpy()].reshape(-1, self.frames.shape[2])

    def restored(self, decode: Callable[[], Tensor]) -> Tensor:
        """A mono model gets a wide image from two decodings, whose phases are their own."""
        audio = decode()
        if self.image is not None:
            audio = torch.cat([audio, decode() if self.image[1, 1] > NARROW else 0 * audio], 1)
            audio = audio.new_tensor(self.image) @ audio
        return audio / self.gain
