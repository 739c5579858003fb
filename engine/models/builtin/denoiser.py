"""The built-in diffusion transformer."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from engine.models.builtin.autoencoder import CHANNELS
from engine.models.layers import TIME_FEATURES, Transformer, time_features

TEXT_SIZE = 384
TIME_SIZE, STYLE_SIZE = 256, 128
MAX_SOUNDS = 128


class DiffusionTransformer(nn.Module):
    """A sentence embedding conditions it twice: as it is, and as a soft choice among the sounds it knows.

    The choice is needed because embeddings of "violin" and "flute" lie so close together that the diffusion
    loss alone is slow to tell them apart.
    """

    chooser: Tensor  # a linear classifier, fitted before training: weights, then the bias
    falls: Tensor  # how fast each sound dies away in the training clips, in dB a second

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.register_buffer("chooser", torch.zeros(TEXT_SIZE + 1, MAX_SOUNDS))
        self.register_buffer("falls", torch.zeros(MAX_SOUNDS))
        self.sounds = nn.Parameter(0.7 * torch.randn(MAX_SOUNDS, STYLE_SIZE))
        self.text = nn.Linear(TEXT_SIZE, STYLE_SIZE, bias=False)
        self.time = nn.Linear(TIME_FEATURES, TIME_SIZE)
        self.body = Transformer(
            CHANNELS,
            CHANNELS,
            width=width,
            hidden=width // 24 * 64,
            depth=6,
            reach=64,
            style_size=TIME_SIZE + STYLE_SIZE,
        )

    def choose(self, embedding: Tensor) -> Tensor:
        return (embedding @ self.chooser[:-1] + self.chooser[-1]).softmax(1) * embedding.any(1, keepdim=True)

    def style(self, embedding: Tensor) -> Tensor:
        """Unit sentence embeddings, or zeros for no prompt, as the conditioning that `forward` takes."""
        return self.choose(embedding) @ self.sounds + self.text(8 * embedding)

    def forward(self, latent: Tensor, t: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
        """The v-prediction, and the hidden state halfway up."""
        return self.body(latent, torch.cat([self.time(time_features(t)).expand(len(style), -1), style], 1))
