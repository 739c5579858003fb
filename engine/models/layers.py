"""The bidirectional RoPE transformer that the built-in denoiser and the heads are both made of."""

from __future__ import annotations

from functools import cache, lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

HEAD_SIZE = 64
CHUNK = 256  # frames that attend in one call; longer latents go chunk by chunk, so cost stays linear
TIME_FEATURES = 64
SHARPNESS = 0.2  # scales the logits of normalised queries and keys


def rms_norm(x: Tensor) -> Tensor:
    return F.rms_norm(x, x.shape[-1:], eps=1e-5)


@cache
def _frequencies(decades: float, count: int, device: torch.device) -> Tensor:
    return 10 ** torch.linspace(0, decades, count, device=device)  # Apple GPUs have no logspace


def time_features(t: Tensor) -> Tensor:
    """Fourier features of diffusion times from 0 to 1, [..., TIME_FEATURES]."""
    angles = t[..., None] * _frequencies(2, TIME_FEATURES // 2, t.device)
    return torch.cat([angles.cos(), angles.sin()], -1)


@lru_cache(maxsize=8)
def _positions(
    frames: int, reach: int, device: torch.device, dtype: torch.dtype
) -> tuple[Tensor, Tensor, Tensor]:
    """Rotary cosines and signed sines, and the mask that limits attention to `reach` frames each way."""
    angles = torch.arange(frames, device=device)[:, None] * _frequencies(-2.5, HEAD_SIZE // 2, device)
    cos, sin = angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], 1)
    index = torch.arange(min(frames, CHUNK + 2 * reach), device=device)
    mask = torch.where((index - index[:, None]).abs() <= reach, 0.0, -torch.inf)
    return cos.to(dtype), sin.to(dtype), mask.to(dtype)


def _attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor, reach: int) -> Tensor:
    frames = q.shape[2]
    if frames == len(mask):
        return F.scaled_dot_product_attention(q, k, v, mask, scale=SHARPNESS)
    parts = []
    for start in range(0, frames, CHUNK):
        stop, low, high = (
            min(start + CHUNK, frames),
            max(start - reach, 0),
            min(start + CHUNK + reach, frames),
        )
        seen = mask[start - low : stop - low, : high - low]
        parts.append(
            F.scaled_dot_product_attention(
                q[:, :, start:stop], k[:, :, low:high], v[:, :, low:high], seen, scale=SHARPNESS
            )
        )
    return torch.cat(parts, 2)


class GatedMlp(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.up = nn.Linear(width, 2 * hidden, bias=False)
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        gate, value = self.up(x).chunk(2, -1)
        return self.down(F.silu(gate) * value)


class Block(nn.Module):
    def __init__(self, width: int, hidden: int, reach: int) -> None:
        super().__init__()
        self.reach = reach
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.out = nn.Linear(width, width, bias=False)
        self.mlp = GatedMlp(width, hidden)
        # Scale, shift and gate for each half, to which the conditioning is added.
        self.style = nn.Parameter(torch.tensor([[[value] * width] for value in (1.0, 0.0, 0.3) * 2]))

    def forward(self, x: Tensor, style: Tensor, cos: Tensor, sin: Tensor, mask: Tensor) -> Tensor:
        scale, shift, gate, mlp_scale, mlp_shift, mlp_gate = (style + self.style).unbind(1)
        qkv = self.qkv(torch.addcmul(shift, rms_norm(x), scale))
        qk, v = qkv.unflatten(2, (3, -1, HEAD_SIZE)).permute(2, 0, 3, 1, 4).split([2, 1])
        qk = rms_norm(qk).to(v.dtype)
        q, k = torch.addcmul(qk * cos, qk.roll(HEAD_SIZE // 2, -1), sin)
        x = torch.addcmul(x, gate, self.out(_attend(q, k, v[0], mask, self.reach).transpose(1, 2).flatten(2)))
        return torch.addcmul(x, mlp_gate, self.mlp(torch.addcmul(mlp_shift, rms_norm(x), mlp_scale)))


class Transformer(nn.Module):
    """[batch, frames, inputs] and a [batch, style_size] conditioning to [batch, frames, outputs]."""

    def __init__(
        self, inputs: int, outputs: int, *, width: int, hidden: int, depth: int, reach: int, style_size: int
    ) -> None:
        super().__init__()
        self.reach = reach
        self.read = nn.Linear(3 * inputs, width)
        self.modulate = nn.Linear(style_size, 7 * width)
        self.blocks = nn.ModuleList(Block(width, hidden, reach) for _ in range(depth))
        self.write = nn.Linear(width, outputs)
        for layer in (self.modulate, self.write):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, x: Tensor, conditioning: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs, and the hidden state after half of the blocks."""
        dtype = self.read.weight.dtype
        x = F.pad(x.to(dtype), (0, 0, 1, 1))
        x = self.read(torch.cat([x[:, :-2], x[:, 1:-1], x[:, 2:]], 2))
        style = self.modulate(F.silu(conditioning.to(dtype))).unflatten(1, (7, 1, -1))
        positions = _positions(x.shape[1], self.reach, x.device, x.dtype)
        x = (x + style[:, 6]).to(dtype)  # under autocast, this keeps the residual stream in full precision
        for number, block in enumerate(self.blocks):
            if number == len(self.blocks) // 2:
                hidden = x
            x = block(x, style[:, :6], *positions)
        return self.write(rms_norm(x)).float(), hidden
