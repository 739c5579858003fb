"""Finding a model by its name."""

from __future__ import annotations

from pathlib import Path

import torch

from engine.errors import CueLatchError
from engine.models.backbone import Backbone
from engine.models.builtin.backbone import BuiltIn
from engine.models.builtin.files import SHIPPED, TRANSFORMER
from engine.models.stable_audio import NAMES, is_stable_audio, load_stable_audio
from engine.settings import BUILT_IN


def load_backbone(model: str, device: torch.device) -> Backbone:
    """`model` is "built-in", a Stable Audio model's name or folder, or a folder from `cuelatch train`."""
    if model == BUILT_IN:
        return BuiltIn(BUILT_IN, SHIPPED, device)
    if Path(model, TRANSFORMER).is_file():
        return BuiltIn(model, Path(model), device)
    if is_stable_audio(model):
        return load_stable_audio(model, device)
    raise CueLatchError(
        f"There is no model {model!r}; use {BUILT_IN}, {', '.join(NAMES)}, "
        "or the folder of a fine-tune or of cuelatch train."
    )
