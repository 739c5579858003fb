"""Reading, vetting and identifying the tensors of a checkpoint."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from engine.errors import CueLatchError

SAMPLE = 128  # values of each tensor that are hashed


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    """Tensors mapped from the file, under the names of an unwrapped model. No code in the file is run."""
    try:
        if path.suffix == ".safetensors":
            tensors = load_file(path)
        else:
            saved = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
            tensors = saved.get("state_dict", saved)
    except pickle.UnpicklingError as error:
        raise CueLatchError(
            f"{path} holds Python objects besides tensors, and loading those could run code; "
            "export it with unwrap_model.py of stable-audio-tools."
        ) from error
    except (OSError, RuntimeError, SafetensorError) as error:
        raise CueLatchError(f"{path} is damaged or was not wholly downloaded.") from error
    # A training checkpoint holds the model and, if there is one, a moving average of its transformer.
    unwrapped = _moved(tensors, "diffusion.", "") | _moved(tensors, "diffusion_ema.ema_model.", "model.")
    return unwrapped or tensors


def _moved(tensors: Mapping[str, Tensor], old: str, new: str) -> dict[str, Tensor]:
    return {new + name.removeprefix(old): tensor for name, tensor in tensors.items() if name.startswith(old)}


def require_fit(path: Path, tensors: Mapping[str, Tensor], wanted: Mapping[str, Tensor]) -> None:
    faults = {
        "missing": [name for name in wanted if name not in tensors],
        "of another shape": [n for n in wanted if n in tensors and tensors[n].shape != wanted[n].shape],
        "left over": [name for name in tensors if name not in wanted],
    }
    found = [f"{len(names)} {fault}, such as {names[0]}" for fault, names in faults.items() if names]
    if found:
        raise CueLatchError(f"The tensors in {path} do not fit its config: {'; '.join(found)}.")


def fingerprints(tensors: Mapping[str, Tensor]) -> dict[str, str]:
    """Hashes of names, shapes and an even sample of each tensor: training moves all of a tensor or none."""
    digests = {"autoencoder": hashlib.sha256(), "transformer": hashlib.sha256()}
    for name, tensor in sorted(tensors.items()):
        sample = tensor.detach().flatten()[:: tensor.numel() // SAMPLE | 1].float()
        digest = digests["autoencoder" if name.startswith("pretransform.") else "transformer"]
        digest.update(f"{name}{list(tensor.shape)}".encode() + sample.numpy().tobytes())
    return {part: digest.hexdigest() for part, digest in digests.items()}
