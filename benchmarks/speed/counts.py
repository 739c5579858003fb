"""What a GPU would be asked to do, counted on the CPU: launches, waits for the device, and FLOPs.

The model has all its layers, but thin ones. Each product's FLOPs are scaled up by the size of its weights
in the real model, and large products are counted and not worked out.
"""

from __future__ import annotations

import sys
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from stable_audio_models import narrowed, real_text_model, with_text_encoder
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from benchmarks.speed import sides
from benchmarks.speed.rows import Row
from engine.models.graphs import SYNCS
from engine.models.stable_audio.backbone import StableAudio
from engine.models.stable_audio.codec import Codec
from engine.models.stable_audio.library import empty_network, quiet
from engine.render import Renderer

COLUMNS = ("Work", "Launches", "In steps that graphs replay", "Host syncs", "TFLOP")
LARGE = 2e7  # FLOPs
aten = torch.ops.aten
FORMULAS = flop_registry | {
    aten._scaled_dot_product_flash_attention_for_cpu: flop_registry[aten._scaled_dot_product_flash_attention],
    aten._scaled_dot_product_flash_attention_for_cpu_backward: (
        flop_registry[aten._scaled_dot_product_flash_attention_backward]
    ),
}
FREE = {aten._unsafe_view, aten.empty, aten.empty_like, aten.new_empty, aten._local_scalar_dense}


class Syncs(TorchFunctionMode):
    """Where the host would wait for the device. By itself, it sees values that are brought to Python."""

    def __init__(self) -> None:
        super().__init__()
        self.places: Counter[str] = Counter()

    def note(self) -> None:
        for frame, line in traceback.walk_stack(sys._getframe()):
            module = frame.f_globals["__name__"]
            if module != __name__ and module.split(".")[0] != "torch":
                if frame.f_code.co_name != "warp":  # which works on the CPU, whatever the device
                    self.places[f"{module}:{line}"] += 1
                return

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in SYNCS:
            self.note()
        return func(*args, **(kwargs or {}))


def _waits(func: Any, args: Any) -> bool:
    """Whether it makes a tensor that must be uploaded, or one whose size depends on values."""
    if func is aten.lift_fresh.default:
        return args[0].dim() > 0
    if func is aten.index.Tensor:
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    return torch.Tag.dynamic_output_shape in func.tags


class Launches(TorchDispatchMode):
    def __init__(self, thin: Any, full: Any) -> None:
        super().__init__()
        self.count, self.flops, self.syncs = 0, 0.0, Syncs()
        sizes = {name.removesuffix("_v"): weight.numel() for name, weight in full.named_parameters()}
        self.by_weight = {
            weight.untyped_storage().data_ptr(): sizes.get(name, 0) / weight.numel()
            for name, weight in thin.named_parameters()
            if weight.dim() > 1 and weight.numel()
        }
        # The thin model's heads are smaller than any others, which tells its attention from theirs.
        self.by_head = {
            layer.dim_heads: full.get_submodule(name).dim / layer.dim
            for name, layer in thin.named_modules()
            if hasattr(layer, "kv_heads")
        }

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        self.count += not (func.is_view or func.overloadpacket in FREE)
        if _waits(func, args):
            self.syncs.note()
        if func.overloadpacket not in FORMULAS:
            return func(*args, **kwargs)
        hollow, options = pytree.tree_map_only(Tensor, lambda x: x.to("meta"), (args, kwargs))
        shaped = func(*hollow, **options)
        flops = FORMULAS[func.overloadpacket](*hollow, **options, out_val=shaped)
        if "attention" in func.name():
            self.flops += flops * self.by_head.get(args[0].shape[-1], 1)
        else:
            places = (x.untyped_storage().data_ptr() for x in args if isinstance(x, Tensor))
            self.flops += flops * next((self.by_weight[x] for x in places if x in self.by_weight), 1)
        if flops < LARGE:
            return func(*args, **kwargs)
        return pytree.tree_map_only(Tensor, lambda x: torch.zeros_like(x, device="cpu"), shaped)


def table(
    folder: Path, config: dict[str, Any], steps: int | None, seconds: int, kinds: Sequence[str]
) -> Iterator[list[str]]:
    thin = narrowed(config, shallow=False)
    model = real_text_model(folder, thin)
    with quiet():
        full = empty_network(with_text_encoder(folder, config))

    def counted(work: str, side: sides.Side, row: Row, network: Any) -> list[str]:
        launches, replayed = Launches(network, full), [0]
        syncs = launches.syncs

        def predict(*arguments: Any, real: Any = StableAudio.predict) -> Any:
            before, result = launches.count, real(*arguments)
            replayed[0] += 0 if torch.is_grad_enabled() else launches.count - before
            return result

        on_a_gpu = mock.patch.object(Codec, "_streams", return_value=False)
        with on_a_gpu, mock.patch.object(StableAudio, "predict", predict), syncs, launches:
            side(row.cue(0))
        print(f"Syncs of {work}: {dict(syncs.places)}", file=sys.stderr)
        counts = (launches.count, replayed[0], syncs.places.total())
        return [f"{seconds} s, {work}", *(f"{count:,}" for count in counts), f"{launches.flops / 1e12:.2f}"]

    library = sides.library(folder, model, thin, torch.device("cpu"), steps)
    yield counted("stable-audio-tools", library, Row("unguided", seconds), model)
    sides.prepare_at_random(folder, steps, sum(weight.numel() for weight in full.model.parameters()))
    renderer = Renderer(str(folder), "cpu")
    assert isinstance(renderer.backbone, StableAudio)
    for row in (Row(kind, seconds) for kind in kinds if kind != "prepare"):
        yield counted(str(row), sides.cuelatch(folder, renderer), row, renderer.backbone.network)
