"""Latent control heads: small transformers that read the controls' features off a latent."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from engine.devices import fast_dtype
from engine.errors import CueLatchError
from engine.models.backbone import Backbone
from engine.models.layers import TIME_FEATURES, Transformer, time_features
from engine.models.weights import read_weights, write_weights

LARGE_MODEL = 100_000_000  # parameters


class Features(dict[str, Tensor]):
    """By name, each [batch, frames, values in a frame]. One is worked out when it is first asked for."""

    def __init__(self, read: Callable[[str], dict[str, Tensor]]) -> None:
        self.read = read

    def __missing__(self, name: str) -> Tensor:
        self.update(self.read(name))
        return self[name]


class Trunk(nn.Module):
    def __init__(self, inputs: int, sizes: dict[str, int], width: int, depth: int) -> None:
        super().__init__()
        self.sizes = sizes
        self.time = nn.Linear(TIME_FEATURES, 64)
        self.body = Transformer(
            inputs,
            sum(sizes.values()),
            width=width,
            hidden=width // 24 * 64,
            depth=depth,
            reach=32,
            style_size=64,
        )

    def forward(self, x: Tensor, t: Tensor) -> dict[str, Tensor]:
        outputs, _ = self.body(x, self.time(time_features(t)))
        return dict(zip(self.sizes, outputs.split(list(self.sizes.values()), 2), strict=True))


class Heads(nn.Module):
    """A trunk for each of `groups`, which give the sizes of the features that share it."""

    def __init__(self, inputs: int, groups: list[dict[str, int]], width: int, depth: int) -> None:
        super().__init__()
        self.shape = {"inputs": inputs, "groups": groups, "width": width, "depth": depth}
        self.trunks = nn.ModuleList(Trunk(inputs, sizes, width, depth) for sizes in groups)
        self.places = {name: index for index, sizes in enumerate(groups) for name in sizes}

    def forward(self, x: Tensor, t: Tensor) -> Features:
        """The features of the audio that sampling will end in, given what is known of it at time `t`."""
        return Features(lambda name: self.trunks[self.places[name]](x, t))


def new_heads(backbone: Backbone, inputs: int, sizes: dict[str, int]) -> Heads:
    """7 M parameters for each feature, as in the paper; a small model is outweighed by that, and gets 2 M."""
    if backbone.size < LARGE_MODEL:
        return Heads(inputs, [sizes], width=192, depth=4)
    return Heads(inputs, [{name: size} for name, size in sizes.items()], width=320, depth=6)


def save_heads(path: Path, heads: Heads, backbone: Backbone) -> None:
    write_weights(path, heads.state_dict(), compact=True, shape=heads.shape, model=backbone.hashes)


def load_heads(path: Path, backbone: Backbone) -> Heads:
    tensors, notes = read_weights(path)
    if notes.get("model") != backbone.hashes:
        raise CueLatchError(f"The heads in {path} were made for other weights than {backbone.name}.")
    try:
        with torch.device("meta"):  # a shared file may claim any size
            heads = Heads(**notes["shape"])
        heads.load_state_dict(tensors, assign=True)
    except (KeyError, TypeError, RuntimeError) as error:
        raise CueLatchError(f"{path} does not hold control heads.") from error
    heads.float().to(backbone.device).eval().requires_grad_(False)
    for module in heads.modules():
        if isinstance(module, Transformer):
            module.to(fast_dtype(backbone.device))
    return heads
