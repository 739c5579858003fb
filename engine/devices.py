"""Which device runs the models, and in what precision."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from engine.errors import CueLatchError


def pick_device(name: str | None = None) -> torch.device:
    """The named device, or else the fastest one present."""
    present = ["cpu"]
    if torch.backends.mps.is_available():
        present = ["mps", *present]
    if torch.cuda.is_available():
        present = ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count())), *present]
    if name in (None, "auto"):
        return torch.device(present[0])
    if name not in present:
        raise CueLatchError(f"There is no device {name!r} here; the choices are {', '.join(present)}.")
    return torch.device(name)


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies in it, since emulating it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16)


@contextmanager
def enough_memory(device: torch.device, advice: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # on Apple GPUs it has no class of its own
        if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
            raise
        raise CueLatchError(f"The {device} device ran out of memory; {advice}.") from error
