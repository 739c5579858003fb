"""The model in a process of its own, so that the time and memory of a take are the model's alone."""

from __future__ import annotations

import multiprocessing
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from engine.cue import Cue
from engine.errors import CueLatchError
from engine.evaluation.memory import with_peak
from engine.marks import mark

if TYPE_CHECKING:
    from engine.render import Renderer

T = TypeVar("T")


class Take(NamedTuple):
    audio: np.ndarray  # [samples] or [samples, channels], at the cue's rate
    costs: dict[str, float]  # `seconds` and `memory_gb`, where a model made it


class Model(NamedTuple):
    name: str
    device: str
    weights: dict[str, str]  # hashes
    recipes: tuple[str, ...]  # those it is prepared for


class Player:
    def __init__(
        self, load: Callable[..., Renderer], model: str | None, device: str | None, adapter: str | None = None
    ) -> None:
        """`load(model, device, adapter)` is called in the other process."""
        self._source = self._given = (load, model, device, adapter)
        self._pool: ProcessPoolExecutor | None = None
        self.model = self._call(_describe)

    def play(self, cues: Sequence[Cue], with_adapter: bool = True) -> Iterator[Take]:
        source = self._given if with_adapter else (*self._given[:3], "none")
        if source != self._source:  # so that two models are never held at once
            self.close()
            self._source = source
        for cue in cues:
            yield self._call(_take, cue)
        if self.model.device == "cpu":  # a process keeps freed memory, which the next would count
            self.close()

    def close(self) -> None:
        """End the process. The next take starts another."""
        if self._pool:
            self._pool.shutdown()
            self._pool = None

    def _call(self, task: Callable[..., T], *arguments: Cue) -> T:
        self._pool = self._pool or ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), _end_quietly_on_interrupt
        )
        try:
            return self._pool.submit(_run, self._source, task, *arguments).result()
        except BrokenProcessPool as error:
            self.close()
            raise CueLatchError("The model's process ended, perhaps for want of memory.") from error
        except CueLatchError:
            self.close()
            raise


def _end_quietly_on_interrupt() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _run(source: tuple, task: Callable[..., T], *arguments: Cue) -> T:
    return task(_loaded(*source), *arguments)


@cache
def _loaded(load: Callable[..., Renderer], *arguments: str | None) -> Renderer:
    return load(*arguments)


@cache
def _warm(renderer: Renderer) -> None:
    renderer.warm_up()


def _describe(renderer: Renderer) -> Model:
    """Each recipe gets a hash of its own, since the whole calibration's changes when another is added."""
    weights = {name: value for name, value in renderer.hashes.items() if name != "calibration"}
    weights.setdefault("adapter", "none")
    for name, tuned in renderer.recipes.items():
        weights[f"recipe {name}"] = mark(tuned)
    return Model(str(renderer.model), str(renderer.device), weights, tuple(renderer.recipes))


def _take(renderer: Renderer, cue: Cue) -> Take:
    _warm(renderer)
    start = time.perf_counter()
    rendering, peak = with_peak(lambda: renderer.render(cue), str(renderer.device))
    return Take(rendering.takes[0].audio, {"seconds": time.perf_counter() - start, "memory_gb": peak / 1e9})
