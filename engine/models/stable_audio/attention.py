"""The library's attention, given what is the same at every step: text keys and values, and rotations."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Text(NamedTuple):
    """The text as one block sees it."""

    tokens: Tensor
    projected: Tensor  # by the model's own weights, to which an adapter adds
    keys: Tensor  # which no adapter changes


class Recalling(nn.Linear):
    """A layer that may be handed its own result. Its hooks run all the same, and so do adapters."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer.in_features, layer.out_features, bias=False, device="meta")
        self.weight = layer.weight

    def forward(self, x: Tensor, known: Tensor | None = None) -> Tensor:
        return super().forward(x) if known is None else known


def is_usual(transformer: Any) -> bool:
    """Whether the classes here cover its options, as they do for all of Stability's models."""
    if not transformer.rotary_pos_emb or transformer.cross_attn_rotary_pos_emb:
        return False
    turned = 2 * len(transformer.rotary_pos_emb.inv_freq)
    return all(
        block.cross_attend
        and not (block.causal or block.self_attn.feat_scale or block.self_attn.qk_norm == "l2")
        and block.dim_heads % turned == 0
        for block in transformer.layers
    )


def rotations(transformer: Any, positions: int) -> tuple[Tensor, Tensor]:
    """Cosines and signed sines, [positions, groups, 2, pairs]. Only a head's first group turns."""
    angles, _ = transformer.rotary_pos_emb.forward_from_seq_len(positions)
    groups = transformer.layers[0].dim_heads // angles.shape[1]
    angles = F.pad(angles.view(positions, 1, 2, -1), (0, 0, 0, 0, 0, groups - 1))
    return angles.cos(), torch.stack([-angles[:, :, 0].sin(), angles[:, :, 1].sin()], 2)


class _Attention(nn.Module):
    """Queries and keys are [sets, batch, heads, positions, size]; differential attention has two sets."""

    def __init__(self, inner: Any) -> None:
        super().__init__()
        self.inner = inner
        self.sets = 2 if inner.differential else 1

    def heads(self, projected: Tensor, parts: int) -> Tensor:
        return projected.unflatten(2, (parts, -1, self.inner.dim_heads)).permute(2, 0, 3, 1, 4)

    def normed(self, x: Tensor, norm: str) -> Tensor:
        return x if self.inner.qk_norm == "none" else getattr(self.inner, norm)(x).to(x.dtype)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, options: dict[str, Any]) -> Tensor:
        heard = self.inner.apply_attn(queries[0], keys[0], values, **options)
        if self.inner.differential:
            heard = heard - self.inner.apply_attn(queries[1], keys[1], values, **options)
        return self.inner.to_out(heard.transpose(1, 2).flatten(2))


class SelfAttention(_Attention):
    def forward(self, x: Tensor, rotary_pos_emb: tuple[Tensor, Tensor], **options: Any) -> Tensor:
        parts = self.heads(self.inner.to_qkv(x), 2 * self.sets + 1)  # q, k, v, and perhaps q and k again
        cos, sin = (table[: x.shape[1]] for table in rotary_pos_emb)

        def turned(part: Tensor) -> Tensor:
            pairs = part.unflatten(-1, cos.shape[1:])
            return torch.addcmul(pairs * cos, pairs.flip(-2), sin).flatten(-3).to(part.dtype)

        queries, keys = turned(self.normed(parts[::3], "q_norm")), turned(self.normed(parts[1::3], "k_norm"))
        return self.attend(queries, keys, parts[2], options)


class CrossAttention(_Attention):
    def __init__(self, inner: Any) -> None:
        inner.to_kv = Recalling(inner.to_kv)
        super().__init__(inner)

    def read(self, tokens: Tensor) -> Text:
        projected = self.inner.to_kv.forward(tokens)  # past the hooks
        return Text(tokens, projected, self.normed(self.heads(projected, self.sets + 1)[:-1], "k_norm"))

    def forward(self, x: Tensor, context: Text, **options: Any) -> Tensor:
        queries = self.normed(self.heads(self.inner.to_q(x), self.sets), "q_norm")
        values = self.heads(self.inner.to_kv(context.tokens, context.projected), self.sets + 1)[-1]
        return self.attend(queries, context.keys, values, options)
