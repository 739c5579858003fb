"""A model's denoiser, replayed as a CUDA graph: one launch for a step, in place of hundreds.

It has never run on a GPU, so it is off unless CUELATCH_CUDA_GRAPHS is 1.
"""

from __future__ import annotations

import os
import warnings
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from engine.models.backbone import Backbone, Estimate

SWITCH = "CUELATCH_CUDA_GRAPHS"
MOST_GRAPHS = 4  # of a model; each keeps the memory of one step
MOST_FRAMES = 4096  # in a batch; the launches of a larger one cost little beside its work
SYNCS = {"item", "tolist", "numpy", "nonzero", "__bool__", "__float__", "__int__", "__index__"}

Prediction = tuple[Tensor, Tensor]


class Adapter(Protocol):
    def applied(self, added: Tensor) -> AbstractContextManager[None]: ...


_graphs: weakref.WeakKeyDictionary[Backbone, OrderedDict[object, _Graph | None]] = weakref.WeakKeyDictionary()


def is_on(device: torch.device) -> bool:
    return device.type == "cuda" and os.environ.get(SWITCH) == "1"


def denoiser(
    model: Backbone, conditioning: Any, adapter: Adapter | None = None, added: Tensor | None = None
) -> Callable[[Tensor, float], Estimate]:
    """`model.denoise` with this conditioning, and with the adapter applied to add `added`."""

    def applied(added: Any) -> AbstractContextManager[None]:
        return adapter.applied(added) if adapter else nullcontext()

    def plain(latent: Tensor, t: float) -> Estimate:
        with applied(added):
            return model.denoise(latent, t, conditioning)

    if not is_on(model.device):
        return plain
    given, layout = pytree.tree_flatten((conditioning, added))
    kind = (adapter, str(layout), *map(_kind, given))
    graphs = _graphs.setdefault(model, OrderedDict())

    def predict(latent: Tensor, times: Tensor, given: list[Any]) -> Prediction:
        conditioning, added = pytree.tree_unflatten(given, layout)
        with applied(added):
            return model.predict(latent, times, conditioning)

    def replayed(latent: Tensor, t: float) -> Estimate:
        if torch.is_grad_enabled() or latent.shape[0] * latent.shape[1] > MOST_FRAMES:
            return plain(latent, t)
        key = (kind, _kind(latent), torch.is_inference_mode_enabled())
        if key not in graphs:
            if len(graphs) == MOST_GRAPHS:
                graphs.popitem(last=False)
            try:
                graphs[key] = _Graph(predict, latent, t, given)
            except RuntimeError as error:
                graphs[key] = None
                warnings.warn(
                    f"A step runs without a CUDA graph, since capture failed: {error}", stacklevel=2
                )
        graphs.move_to_end(key)
        graph = graphs[key]
        return model.estimate(latent, t, *graph(latent, t, given)) if graph else plain(latent, t)

    return replayed


def _kind(value: Any) -> Hashable:
    """All that a graph fixes about an input."""
    return (value.shape, value.dtype) if isinstance(value, Tensor) else value


class _Graph:
    """A replay reads and writes the addresses that were captured, so inputs are copied in and results out."""

    def __init__(
        self,
        predict: Callable[[Tensor, Tensor, list[Any]], Prediction],
        latent: Tensor,
        t: float,
        given: list[Any],
    ) -> None:
        self.latent, self.times = latent.clone(), latent.new_full((len(latent),), t)
        self.given, self.source = pytree.tree_map_only(Tensor, Tensor.clone, given), given
        with _Survey() as survey:
            predict(self.latent, self.times, self.given)
        # What outlives the run, such as a table in a model's cache, must outlive the graph too.
        self.read = [storage for reference in survey.storages if (storage := reference()) is not None]
        self.replay, self.results = capture(
            lambda: predict(self.latent, self.times, self.given), latent.device
        )

    def __call__(self, latent: Tensor, t: float, given: list[Any]) -> Prediction:
        if given is not self.source:
            for own, value in zip(self.given, given, strict=True):
                if isinstance(own, Tensor):
                    own.copy_(value)
            self.source = given
        self.latent.copy_(latent)
        self.times.fill_(t)
        self.replay()
        output, hidden = self.results
        return output.clone(), hidden.clone()


class _Survey(TorchFunctionMode):
    """Notes the memory that a run reads. It stops one that waits for the device, as no capture may."""

    def __init__(self) -> None:
        super().__init__()
        self.storages: list[weakref.ref[torch.UntypedStorage]] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in SYNCS:
            raise RuntimeError(f"the model calls {func.__name__}, which waits for the device")
        leaves = pytree.tree_leaves((args, kwargs))
        self.storages += [weakref.ref(leaf.untyped_storage()) for leaf in leaves if isinstance(leaf, Tensor)]
        return func(*args, **(kwargs or {}))


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    """One for all captures, since cuBLAS keeps a workspace for each stream."""
    return torch.cuda.Stream(device)


def capture(work: Callable[[], Prediction], device: torch.device) -> tuple[Callable[[], None], Prediction]:
    """A way to do `work` again, and the tensors that its results then appear in."""
    graph, side, usual = torch.cuda.CUDAGraph(), _stream(device), torch.cuda.current_stream(device)
    side.wait_stream(usual)
    with torch.cuda.device(device), torch.cuda.stream(side):
        work()  # libraries set themselves up on a stream's first use, which cannot be captured
        with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
            results = work()
    usual.wait_stream(side)
    return graph.replay, results
