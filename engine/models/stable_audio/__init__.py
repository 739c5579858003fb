"""Stable Audio Open, Stable Audio 3 and their fine-tunes, run by stable-audio-tools."""

from __future__ import annotations

import torch

from engine.models.stable_audio.backbone import StableAudio
from engine.models.stable_audio.files import NAMES, is_stable_audio, locate
from engine.models.stable_audio.library import build, require_library

__all__ = ["NAMES", "StableAudio", "is_stable_audio", "load_stable_audio"]


def load_stable_audio(model: str, device: torch.device, dtype: torch.dtype | None = None) -> StableAudio:
    """`model` is one of `NAMES`, a hub id or a folder. Precision is half on CUDA and full elsewhere."""
    require_library()  # before any download
    dtype = dtype or (torch.float16 if device.type == "cuda" else torch.float32)
    config, weights = locate(model)
    network, hashes = build(config, weights, device, dtype)
    return StableAudio(model, network, config["sample_size"], hashes)
