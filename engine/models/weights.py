"""Weights on disk: safetensors of 16 or 8 bits, with a format version and notes about them."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from engine.errors import CueLatchError
from engine.files import write_whole

FORMAT = 1
LARGE = 100_000  # values, from which a compact file stores a matrix in 8 bits
SCALES = ":scales"


def write_weights(path: Path, tensors: dict[str, Tensor], *, compact: bool = False, **notes: Any) -> None:
    halves = {name: tensor.detach().half().cpu().contiguous() for name, tensor in tensors.items()}
    for name, tensor in tensors.items():
        if compact and tensor.ndim == 2 and tensor.numel() >= LARGE:
            scales = tensor.detach().float().abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
            halves |= {name: (tensor.detach() / scales).round().char().cpu(), name + SCALES: scales.cpu()}
    write_whole(path, save(halves, {"cuelatch": json.dumps({"format": FORMAT, **notes})}))


def read_weights(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            notes = json.loads((file.metadata() or {}).get("cuelatch", "{}"))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, ValueError) as error:
        raise CueLatchError(f"The weights in {path} cannot be read: {error}.") from error
    if not isinstance(notes, dict) or notes.get("format") != FORMAT:
        raise CueLatchError(f"{path} does not hold weights in a format that this version of cuelatch reads.")
    for name in [name for name in tensors if name + SCALES in tensors]:
        tensors[name] = tensors[name] * tensors.pop(name + SCALES)
    return tensors, notes


def file_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
