"""The Oobleck encoder and decoder for a CPU: the library's layers as matrix products, with no gradients.

Sound flows through all layers in blocks of [positions, channels] that fit in the cache. A layer keeps the end
of one block for the start of the next, so nothing is worked out twice, however long the sound is.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from engine.models.stable_audio.winograd import INPUTS, OUTPUTS, TAPS, Winograd

VALUES = 2**19  # in a block, unless that leaves a layer's weights too few positions to be worth reading
POSITIONS = 128
LAYERS = {"SnakeBeta", "Conv1d", "ConvTranspose1d", "Tanh", "Identity"}


def can_stream(network: nn.Module) -> bool:
    """It is so for Stability's autoencoders. A fine-tune's may have other activations, or odd strides."""
    leaves: list[Any] = [layer for layer in network.modules() if not any(True for _ in layer.children())]
    resamplers = [layer for layer in leaves if getattr(layer, "kernel_size", (1,))[0] % 2 == 0]
    return (
        type(network).__name__ in ("OobleckEncoder", "OobleckDecoder")
        and all(type(layer).__name__ in LAYERS for layer in leaves)
        and all(layer.stride[0] % 2 == 0 for layer in resamplers)
    )


class Streamed:
    def __init__(self, network: nn.Module) -> None:
        self.network = network

    @cached_property
    def stages(self) -> list[_Stage]:
        """They hold the weights again, in about three times the memory, so they wait until first used."""
        return list(_stages(self.network))

    @torch.no_grad()
    @torch.autocast("cpu", enabled=False)
    def __call__(self, take: Tensor) -> Tensor:
        """From and to [positions, channels]."""
        blocks: Iterable[Tensor] = [take]
        for stage in self.stages:
            blocks = map(stage, _recut(blocks, stage.size, stage.margin))
        return torch.cat(list(blocks))


class _Stage(Protocol):
    size: int  # the positions that it takes at once
    margin: int  # those that it reads besides, on each side

    def __call__(self, block: Tensor) -> Tensor: ...


def _stages(network: Any) -> Iterator[_Stage]:
    snake = None
    for layer in network.layers:
        kind = type(layer).__name__
        if kind == "SnakeBeta":
            snake = _Snake(layer)
        elif kind in ("Conv1d", "ConvTranspose1d"):
            yield _Convolution(snake, layer)
            snake = None
        elif kind == "ResidualUnit":
            yield _Residual(*layer.layers)
        elif kind == "Tanh":
            yield _Tanh()
        elif kind != "Identity":
            yield from _stages(layer)


def _recut(blocks: Iterable[Tensor], size: int, margin: int) -> Iterator[Tensor]:
    """Blocks of `size` and a shorter last one, each with its margins. Past both ends lie zeros."""
    held = None
    for block in blocks:
        held = F.pad(block, (0, 0, margin, 0)) if held is None else torch.cat([held, block])
        while len(held) > size + 2 * margin:
            yield held[: size + 2 * margin]
            held = held[size:]
    assert held is not None
    held = F.pad(held, (0, 0, 0, margin))
    for start in range(0, len(held) - 2 * margin, size):
        yield held[start : start + size + 2 * margin]


class _Snake:
    """It leaves zeros as they are, so padding may come before it."""

    def __init__(self, layer: Any) -> None:
        self.frequency, self.height = layer.alpha.exp(), 1 / (layer.beta.exp() + layer.no_div_by_zero)

    def ripple(self, x: Tensor) -> Tensor:
        return (x * self.frequency).sin_().square_()

    def __call__(self, x: Tensor) -> Tensor:
        ripple = self.ripple(x)
        return torch.addcmul(x, ripple, self.height, out=ripple)


class _Convolution:
    """A stride's worth of positions is taken as one row, which leaves a product for each row in reach."""

    def __init__(self, snake: _Snake | None, layer: Any) -> None:
        (stride,), (padding,) = layer.stride, layer.padding
        self.snake, self.channels = snake, layer.out_channels
        if layer.transposed:
            self.taps = layer.weight.unflatten(2, (2, stride)).permute(2, 0, 3, 1).flip(0).flatten(2)
            self.down, self.up, self.margin, self.cut = 1, stride, 1, padding
        else:
            self.taps = layer.weight.permute(2, 1, 0).reshape(-1, stride * layer.in_channels, self.channels)
            self.down, self.up, self.margin, self.cut = stride, 1, padding, 0
        self.taps = self.taps.contiguous()
        self.bias = (torch.zeros(self.channels) if layer.bias is None else layer.bias).repeat(self.up)
        self.size = self.down * max(VALUES // max(self.taps.shape[1:]), 2 * POSITIONS)

    def __call__(self, block: Tensor) -> Tensor:
        rows = (self.snake(block) if self.snake else block).reshape(-1, self.taps.shape[1])
        count = len(rows) - len(self.taps) + 1
        result = torch.addmm(self.bias, rows[:count], self.taps[0])
        for tap in range(1, len(self.taps)):
            result.addmm_(rows[tap : tap + count], self.taps[tap])
        result = result.view(-1, self.channels)
        return result[self.cut : len(result) - self.cut]


class _Residual:
    def __init__(self, first: Any, wide: Any, second: Any, mix: Any) -> None:
        self.first, self.second, self.mix = _Snake(first), _Snake(second), mix
        self.wide = Winograd(wide.weight, wide.bias)
        (self.dilation,), (self.margin,) = wide.dilation, wide.padding
        self.tile = OUTPUTS * self.dilation
        self.size = self.tile * math.ceil(max(VALUES / wide.in_channels, OUTPUTS * POSITIONS) / self.tile)

    def __call__(self, block: Tensor) -> Tensor:
        count, channels = len(block) - 2 * self.margin, block.shape[1]
        if count % self.tile:
            block = F.pad(block, (0, 0, 0, -count % self.tile))

        def tiled(x: Tensor, length: int) -> Tensor:
            """A view, as [place in a tile, tile, phase of the dilation, channels]."""
            return x.view(-1, self.dilation, channels).unfold(0, length, OUTPUTS).permute(3, 0, 1, 2)

        inputs = tiled(block, INPUTS)
        tiles = block.new_empty(inputs.shape)
        torch.addcmul(inputs, tiled(self.first.ripple(block), INPUTS), self.first.height, out=tiles)
        change = F.linear(self.second(self.wide(tiles.flatten(1, 2))), self.mix.weight[..., 0], self.mix.bias)
        result = block.new_empty(len(block) - 2 * self.margin, channels)
        kept = inputs[TAPS // 2 : TAPS // 2 + OUTPUTS]
        torch.add(kept, change.view(kept.shape), out=tiled(result, OUTPUTS))
        return result[:count]


class _Tanh:
    size, margin = VALUES, 0

    def __call__(self, block: Tensor) -> Tensor:
        return block.tanh()
