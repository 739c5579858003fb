"""Carrying gradients of any size through a frozen float16 network, whose range is narrow."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

PEAK = 2**-4  # of a take's gradient as it enters the network: far from both ends of float16


class _Lift(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scale: Tensor, *results: Tensor) -> tuple[Tensor, ...]:
        ctx.scale = scale
        ctx.set_materialize_grads(False)  # layers above an unused result then cost nothing
        return tuple(result.clone() for result in results)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        peaks = torch.stack([g.abs().amax((1, 2), keepdim=True) for g in gradients if g is not None])
        ctx.scale.copy_(peaks.amax(0).clamp_min(1e-30) / PEAK)
        return None, *(None if gradient is None else gradient / ctx.scale for gradient in gradients)


def rescaled(work: Callable[[Tensor], tuple[Tensor, ...]], source: Tensor) -> tuple[Tensor, ...]:
    """`work(source)`, all float32 [batch, :, :]. Only `source` gets a true gradient; weights would not."""
    if not (source.requires_grad and torch.is_grad_enabled()):
        return work(source)
    source, scale = source.view_as(source), source.new_ones(len(source), 1, 1)
    source.register_hook(lambda gradient: gradient * scale)
    return _Lift.apply(scale, *work(source))
