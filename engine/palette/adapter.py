"""The adapter: signals projected onto the embedded latent, and a LoRA on queries and values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from engine.errors import CueLatchError
from engine.models.backbone import Backbone, Fused, Sockets
from engine.models.weights import read_weights, write_weights
from engine.palette.signals import SIZES, VOICES, part

FILE = "adapter.safetensors"
RANK = 16
HIDDEN = 384
LOWEST_NOTE, NOTE_BINS, BINS_PER_SEMITONE = 20, 180, 2
PITCHED = ("pitch", "notes")
INPUTS = sum(size + 1 for name, size in SIZES.items() if name not in PITCHED) + SIZES["pitch"] * NOTE_BINS + 2


class Lora(nn.Module):
    """A low-rank change to each of the named spans of a fused projection's output, and none to the rest."""

    def __init__(self, fused: Fused) -> None:
        super().__init__()
        inputs, outputs = fused.layer.in_features, fused.layer.out_features
        self.margins = [(span.start, outputs - span.stop) for span in fused.spans]
        self.a = nn.Parameter(torch.randn(inputs, RANK * len(fused.spans)) / inputs**0.5)
        self.b = nn.ParameterList(torch.zeros(RANK, span.stop - span.start) for span in fused.spans)

    def forward(self, x: Tensor, gate: Tensor | float) -> Tensor:
        up = torch.cat([F.pad(b, margins) for b, margins in zip(self.b, self.margins, strict=True)])
        return (x.to(up.dtype) @ self.a * gate).to(up.dtype) @ up


@dataclass(eq=False)
class _State:
    added: Tensor | None = None
    gate: Tensor | float = 1.0


class Adapter(nn.Module):
    """It hooks into the model once, and changes nothing outside `applied`."""

    def __init__(self, sockets: Sockets) -> None:
        super().__init__()
        self.read = nn.Linear(INPUTS, HIDDEN)
        self.write = nn.Linear(HIDDEN, sockets.entry.out_features, bias=False)
        nn.init.normal_(self.read.weight, std=0.15)  # few of the inputs are on at once
        nn.init.zeros_(self.write.weight)
        self.loras = nn.ModuleList(Lora(fused) for fused in sockets.projections)
        self.state = _State()
        self.hooks = [sockets.entry.register_forward_hook(self._add)] + [
            fused.layer.register_forward_hook(partial(self._bend, lora))
            for fused, lora in zip(sockets.projections, self.loras, strict=True)
        ]

    def project(self, signals: Tensor) -> Tensor:
        """What is added to the embedded latent."""
        given = [part(signals, name)[..., :1].isfinite().float() for name in SIZES]
        values = signals.nan_to_num()
        pitches = torch.cat([part(values, name) for name in PITCHED], 2).unflatten(2, (VOICES + 1, -1))
        bins = torch.arange(NOTE_BINS, device=signals.device)
        roll = (1 - ((pitches[..., None] - LOWEST_NOTE) * BINS_PER_SEMITONE - bins).abs()).clamp(min=0).sum(2)
        plain = [
            part(values, name) * (3 if name == "attacks" else 1) for name in SIZES if name not in PITCHED
        ]
        inputs = torch.cat([*given, *plain, 3 * roll.flatten(2).clamp(max=1)], 2)
        return self.write(F.silu(self.read(inputs.to(self.read.weight.dtype))))

    @contextmanager
    def applied(self, added: Tensor, gate: Tensor | float = 1.0) -> Iterator[None]:
        """A `gate` of 0, in [batch, 1, 1], leaves that row to the model alone."""
        self.state.added, self.state.gate = added * gate, gate
        try:
            yield
        finally:
            self.state.added, self.state.gate = None, 1.0

    def unhook(self) -> None:
        for hook in self.hooks:
            hook.remove()

    def _add(self, layer: nn.Module, inputs: Any, output: Tensor) -> Tensor:
        return output if self.state.added is None else output + self.state.added.to(output.dtype)

    def _bend(self, lora: nn.Module, layer: nn.Module, inputs: Any, output: Tensor) -> Tensor:
        return (
            output if self.state.added is None else output + lora(inputs[0], self.state.gate).to(output.dtype)
        )


@dataclass(frozen=True)
class Palette:
    """An adapter, and what its file says of it."""

    adapter: Adapter
    family: str  # shared with the adapters that are trained further from it, as its calibration is
    knows: Sequence[str]  # the signals that it was trained on
    always: bool = False  # it learned new sounds, and so applies to takes that ask for no signal too


def save_palette(path: Path, palette: Palette, hashes: dict[str, str]) -> None:
    notes = {"family": palette.family, "knows": list(palette.knows), "always": palette.always}
    write_weights(path, palette.adapter.state_dict(), model=hashes, palette=notes)


def load_palette(path: Path, backbone: Backbone) -> Palette:
    """Hooked into the model."""
    tensors, notes = read_weights(path)
    if "palette" not in notes:
        raise CueLatchError(f"{path} does not hold an adapter; cuelatch finetune makes one.")
    if notes.get("model") != backbone.hashes:
        raise CueLatchError(f"The adapter in {path} was made for other weights than {backbone.name}.")
    adapter = Adapter(backbone.sockets)
    try:
        adapter.load_state_dict(tensors)
        return Palette(adapter.to(backbone.device).eval().requires_grad_(False), **notes["palette"])
    except (TypeError, RuntimeError) as error:
        adapter.unhook()
        raise CueLatchError(f"The adapter in {path} is damaged.") from error
