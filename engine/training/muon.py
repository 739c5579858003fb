"""Muon, on all matrices of one shape at once. torch's own takes them one by one, which starves a GPU."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

from engine.devices import fast_dtype

MOMENTUM, DECAY = 0.95, 0.03
QUINTIC, ROUNDS = (3.4445, -4.775, 2.0315), 5  # Keller Jordan's Newton-Schulz iteration


class Muon(torch.optim.Optimizer):
    """Its steps have about the RMS of AdamW's, so one learning rate serves both."""

    def __init__(self, matrices: Iterable[Tensor]) -> None:
        super().__init__(matrices, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        alike = defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is not None:
                alike[matrix.shape].append(matrix)
        for shape, matrices in alike.items():
            gradients = torch.stack([matrix.grad for matrix in matrices])
            state = self.state[matrices[0]]
            state["mean"] = gradients.lerp(state.get("mean", gradients.new_zeros(())), MOMENTUM)
            steps = _orthogonal(gradients.lerp(state["mean"], MOMENTUM))
            torch._foreach_mul_(matrices, 1 - group["lr"] * DECAY)
            torch._foreach_add_(matrices, steps.unbind(), alpha=-group["lr"] * 0.2 * max(shape) ** 0.5)


def _orthogonal(matrices: Tensor) -> Tensor:
    tall = matrices.shape[1] > matrices.shape[2]
    x = (matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)).to(fast_dtype(matrices.device))
    x = x.mT if tall else x
    for _ in range(ROUNDS):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=QUINTIC[1], alpha=QUINTIC[2]), x, beta=QUINTIC[0])
    return (x.mT if tall else x).to(torch.float32, memory_format=torch.contiguous_format)
