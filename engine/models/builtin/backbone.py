"""The built-in model as a Backbone."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from engine.devices import fast_dtype, mixed_precision
from engine.models.backbone import Estimate, Habits, randn, v_estimate, v_scales
from engine.models.builtin.autoencoder import CHANNELS, LATENT_HOP
from engine.models.builtin.denoiser import TEXT_SIZE
from engine.models.builtin.files import load_autoencoder, load_transformer, weight_hashes
from engine.models.builtin.spectra import RATE, Spectra
from engine.models.builtin.text import embed
from engine.splice import splice

PIECE, OVERLAP, REACH = 256, 3, 5  # frames that are decoded at once, that two pieces share, and around those
FAMILIAR = 0.6  # the cosine to some known wording below which a prompt counts as unknown


def _embed(prompt: str) -> Tensor:
    return torch.from_numpy(embed(prompt))


class BuiltIn:
    rate = RATE
    hop = LATENT_HOP
    channels = CHANNELS
    audio_channels = 1
    min_frames, max_frames, margin = 64, 448, 2
    fixed_window = distilled = False
    habits = Habits(steps=8, cfg=3.0, eta=0.4)

    def __init__(self, name: str, folder: Path, device: torch.device) -> None:
        self.name, self.device = name, device
        self.folder: Path | None = folder
        self.spectra = Spectra().to(device)
        self.autoencoder = load_autoencoder(folder).to(device)
        transformer, wordings, self.wording_embeddings = load_transformer(folder)
        self.transformer = transformer.to(device)
        self.transformer.body.to(fast_dtype(device))
        self.size = sum(p.numel() for p in transformer.parameters())
        self.sound_names = list(wordings.values())
        self.hashes = weight_hashes(folder)
        self.sockets = transformer.sockets()
        counts = Counter(self.sound_names)
        self.examples: Sequence[str] = [
            wording for wording, sound in wordings.items() for _ in range(math.ceil(12 / counts[sound]))
        ]

    def scales(self, t: float) -> tuple[float, float]:
        return v_scales(t)

    def warp(self, position: float, frames: int) -> float:
        return position

    def latent_frames(self, frames: int) -> int:
        return frames

    def encode(self, audio: Tensor) -> Tensor:
        frames = self.spectra.analyse(audio.mean(1))
        with mixed_precision(self.device):
            return self.autoencoder.encode(frames)

    def decode(self, latent: Tensor, generators: Sequence[torch.Generator]) -> Tensor:
        """A long latent goes in pieces. Each has its own phases, so they are spliced where they meet."""
        if latent.shape[1] <= self.max_frames:
            return self._decode(latent, generators)
        audio = latent.new_empty(len(latent), 1, latent.shape[1] * self.hop)
        for start in range(0, latent.shape[1] - REACH - OVERLAP, PIECE):
            first = max(start - REACH, 0)
            piece = self._decode(latent[:, first : start + PIECE + OVERLAP + REACH], generators)
            piece, join = piece[..., (start - first) * self.hop :], OVERLAP * self.hop
            rest = audio[..., start * self.hop :]
            if start:
                piece[..., :join] = splice(rest[..., :join], piece[..., :join])
            rest[..., : piece.shape[2]] = piece
        return audio

    def _decode(self, latent: Tensor, generators: Sequence[torch.Generator]) -> Tensor:
        with mixed_precision(self.device):
            frames = self.autoencoder.decode(latent)
        return self.spectra.synthesise(frames, randn([latent.shape[1] * self.hop], generators))[:, None]

    def condition(self, prompts: Sequence[str], seconds: float, frames: int) -> Tensor:
        embeddings = [_embed(prompt) if prompt.strip() else torch.zeros(TEXT_SIZE) for prompt in prompts]
        return self.transformer.style(torch.stack(embeddings).to(self.device))

    def denoise(self, latent: Tensor, t: float, conditioning: Tensor) -> Estimate:
        return self.estimate(latent, t, *self.predict(latent, latent.new_full((1,), t), conditioning))

    def predict(self, latent: Tensor, times: Tensor, conditioning: Tensor) -> tuple[Tensor, Tensor]:
        return self.transformer(latent, times[:1], conditioning)

    def estimate(self, latent: Tensor, t: float, output: Tensor, hidden: Tensor) -> Estimate:
        return v_estimate(latent, t, output, hidden)

    def check(self) -> None:
        """It stands on no other library, so the tests leave nothing to prove."""

    def fall(self, prompt: str) -> float:
        choice = self.transformer.choose(_embed(prompt)[None].to(self.device))
        return float(self.transformer.falls[choice.argmax()])

    def doubts(self, prompt: str) -> list[str]:
        closeness, order = (self.wording_embeddings @ _embed(prompt)).sort(descending=True)
        if closeness[0] >= FAMILIAR:
            return []
        first, second, third = list(dict.fromkeys(self.sound_names[index] for index in order.tolist()))[:3]
        return [
            "The prompt is far from every sound that the built-in model knows; "
            f"the nearest are {first}, {second} and {third}."
        ]
