"""Where an adapter plugs into the library's transformer."""

from __future__ import annotations

from typing import Any

from engine.models.backbone import Fused, Sockets

# The equal parts of each projection's output, in plain attention and in differential attention.
LAYOUTS = {"to_qkv": ("qkv", "qkvqk"), "to_q": ("q", "qq"), "to_kv": ("kv", "kkv")}


def sockets(transformer: Any) -> Sockets:
    """The latent is embedded before any token is put in front of it, so signals line up with its frames."""
    projections = [
        _fused(getattr(attention, name), layouts[attention.differential])
        for block in transformer.layers
        for attention in (block.self_attn, getattr(block, "cross_attn", None))
        for name, layouts in LAYOUTS.items()
        if attention is not None and hasattr(attention, name)
    ]
    return Sockets(transformer.project_in, projections)


def _fused(layer: Any, layout: str) -> Fused:
    size = layer.out_features // len(layout)
    return Fused(
        layer, tuple(slice(i * size, (i + 1) * size) for i, kind in enumerate(layout) if kind != "k")
    )
