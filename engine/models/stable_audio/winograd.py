"""A convolution of 7 taps in 25 products for 12 outputs, where the plain way takes 84."""

from __future__ import annotations

import math
from functools import cache

import torch
from torch import Tensor

TAPS, OUTPUTS = 7, 12
INPUTS = OUTPUTS + TAPS - 1
ROOTS = INPUTS - 2


def _evaluation(size: int) -> Tensor:
    """[25, size]: a polynomial's values at the roots of unity, at 0 and at infinity, as real numbers.

    Points on the unit circle keep rounding errors small. A complex value is given as its shadows on three
    axes, since three products of those make up a complex product.
    """
    pairs = [(root, axis) for root in range(1, ROOTS // 2) for axis in range(3)]
    roots, axes = torch.tensor([(0, 0), (ROOTS // 2, 0), *pairs], dtype=torch.float64).T[..., None]
    circle = (math.pi * (2 * roots * torch.arange(size) / ROOTS + axes / 3)).cos()
    return torch.cat([circle, torch.eye(size)[[0, -1]]])


@cache
def _transforms() -> tuple[Tensor, Tensor, Tensor]:
    """Those of the taps, the inputs and the outputs. The second is solved for, given the other two."""
    taps, outputs = _evaluation(TAPS), _evaluation(OUTPUTS)
    products = (outputs[:, :, None] * taps[:, None]).flatten(1)
    read = torch.nn.functional.one_hot((torch.arange(OUTPUTS)[:, None] + torch.arange(TAPS)).flatten())
    inputs = torch.linalg.pinv(products.T) @ read.double()
    return taps.float(), inputs.float(), outputs.T.float()


class Winograd:
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        """`weight` is [output channels, input channels, TAPS]."""
        taps, self.spread, self.gather = _transforms()
        self.weights, self.bias = torch.tensordot(taps, weight.permute(2, 1, 0), 1), bias

    def __call__(self, tiles: Tensor) -> Tensor:
        """From [INPUTS, tiles, channels] to [OUTPUTS, tiles, channels]."""
        products = torch.tensordot(self.spread, tiles, 1) @ self.weights
        products[0] += self.bias  # the value at 1, which goes whole into every output
        return torch.tensordot(self.gather, products, 1)
