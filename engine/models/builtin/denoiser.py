"""The built-in diffusion transformer."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from engine.models.backbone import Fused, Sockets
from engine.models.builtin.autoencoder import CHANNELS
from engine.models.layers import TIME_FEATURES, Block, Transformer, time_features

TEXT_SIZE = 384
STYLE_SIZE = 384
MAX_SOUNDS = 192
DECISIVE = 4.0  # sharpens the choice, since a blend of two sounds is like neither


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
        self.time = nn.Linear(TIME_FEATURES, STYLE_SIZE)
        self.body = Transformer(
            CHANNELS,
            CHANNELS,
            width=width,
            hidden=width // 24 * 64,
            depth=8,
            reach=64,
            style_size=STYLE_SIZE,
        )

    def choose(self, embedding: Tensor) -> Tensor:
        return (DECISIVE * (embedding @ self.chooser[:-1] + self.chooser[-1])).softmax(1) * embedding.any(
            1, keepdim=True
        )

    def style(self, embedding: Tensor) -> Tensor:
        """Unit sentence embeddings, or zeros for no prompt, as the conditioning that `forward` takes."""
        return self.choose(embedding) @ self.sounds + self.text(8 * embedding)

    def forward(self, latent: Tensor, t: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
        """The v-prediction, and the hidden state halfway up."""
        return self.body(latent, self.time(time_features(t)) + style)

    def sockets(self) -> Sockets:
        spans = (slice(0, self.width), slice(2 * self.width, 3 * self.width))
        blocks = (block for block in self.body.blocks if isinstance(block, Block))
        return Sockets(self.body.read, [Fused(block.qkv, spans) for block in blocks])
