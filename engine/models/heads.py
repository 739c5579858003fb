"""Latent control heads: one small transformer that reads every control's feature off a latent."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from engine.devices import fast_dtype
from engine.errors import CueLatchError
from engine.models.backbone import Backbone
from engine.models.layers import TIME_FEATURES, Transformer, time_features
from engine.models.weights import read_weights, write_weights

Features = dict[str, Tensor]  # by name, each [batch, frames, values in a frame]


class Heads(nn.Module):
    def __init__(self, channels: int, sizes: dict[str, int]) -> None:
        super().__init__()
        self.sizes = sizes
        self.time = nn.Linear(TIME_FEATURES, 64)
        self.body = Transformer(
            channels, sum(sizes.values()), width=192, hidden=512, depth=4, reach=32, style_size=64
        )

    def forward(self, clean: Tensor, t: Tensor) -> Features:
        """The features of the audio that sampling will end in, given its clean estimate at time `t`."""
        outputs, _ = self.body(clean, self.time(time_features(t)))
        return dict(zip(self.sizes, outputs.split(list(self.sizes.values()), 2), strict=True))


def save_heads(heads: Heads, backbone: Backbone) -> None:
    write_weights(backbone.heads_path, heads.state_dict(), sizes=heads.sizes, model=backbone.hashes)


def load_heads(backbone: Backbone) -> Heads:
    remedy = f"run cuelatch prepare {backbone.name}"
    if not backbone.heads_path.is_file():
        raise CueLatchError(f"The model {backbone.name} has no control heads yet; {remedy}.")
    tensors, notes = read_weights(backbone.heads_path)
    if notes["model"] != backbone.hashes:
        raise CueLatchError(f"The heads in {backbone.heads_path} were made for other weights; {remedy}.")
    with torch.device("meta"):
        heads = Heads(backbone.channels, notes["sizes"])
    heads.load_state_dict(tensors, assign=True)
    heads.float().to(backbone.device).eval().requires_grad_(False).body.to(fast_dtype(backbone.device))
    return heads
