"""Time and peak memory. Each side has a process of its own, so neither has the other's memory or settings."""

from __future__ import annotations

import gc
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import torch
from stable_audio_models import real_text_model

from benchmarks.speed import sides
from benchmarks.speed.rows import Row
from bridge.cli import main as command
from engine.evaluation.memory import with_peak
from engine.models import graphs
from engine.render import Renderer

T = TypeVar("T")
COLUMNS = ("Work", "Time", "Processor time", "Peak memory", "Against the library")


class Cost(NamedTuple):
    seconds: float
    processor: float
    peak: int

    def cells(self) -> list[str]:
        return [f"{self.seconds:.2f} s", f"{self.processor:.2f} s", f"{self.peak / 1e9:.1f} GB"]


class Job(NamedTuple):
    folder: Path
    config: dict[str, Any]
    device: torch.device
    steps: int | None
    repeats: int


def table(
    job: Job, seconds: int, kinds: Sequence[str], prepare_options: Sequence[str]
) -> Iterator[list[str]]:
    theirs = _apart(_library, job, Row("unguided", seconds))
    best = min(cost.seconds for cost in theirs.values())
    ours = _apart(_cuelatch, job, [Row(kind, seconds) for kind in kinds if kind != "prepare"])
    for work, cost in (theirs | ours).items():
        yield [f"{seconds} s, {work}", *cost.cells(), f"{cost.seconds / best:.2f}"]
    if "prepare" in kinds:
        yield [" ".join(["`prepare`", *prepare_options]), *_apart(_prepare, job, prepare_options).cells(), ""]


def _apart(work: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def _cost(work: Callable[[], object], device: torch.device) -> Cost:
    """`work` ends with a file on disk, so the device has finished too."""
    gc.collect()
    wall, processor = time.perf_counter(), time.process_time()
    _, peak = with_peak(work, str(device))
    return Cost(time.perf_counter() - wall, time.process_time() - processor, peak)


def _best(job: Job, side: sides.Side, row: Row) -> Cost:
    """The first run warms up. The peak is that of any run, since a graph allocates as it is captured."""
    costs = [_cost(partial(side, row.cue(repeat)), job.device) for repeat in range(job.repeats)]
    return min(costs)._replace(peak=max(cost.peak for cost in costs))


def _library(job: Job, row: Row) -> dict[str, Cost]:
    model = real_text_model(job.folder, job.config)
    side = sides.library(job.folder, model, job.config, job.device, job.steps)
    costs = {"stable-audio-tools": _best(job, side, row)}
    if job.device.type == "cuda":
        for block in model.model.model.transformer.layers:  # what its ENABLE_TORCH_COMPILE does
            block.compile()
        costs["stable-audio-tools, compiled"] = _best(job, side, row)
    return costs


def _cuelatch(job: Job, rows: Sequence[Row]) -> dict[str, Cost]:
    sides.prepare_at_random(job.folder, job.steps)
    gc.collect()
    side = sides.cuelatch(job.folder, Renderer(str(job.folder), str(job.device)))
    costs: dict[str, Cost] = {}
    for switch, remark in [("0", ""), ("1", ", graphs")][: 2 if job.device.type == "cuda" else 1]:
        os.environ[graphs.SWITCH] = switch
        costs |= {f"{row}{remark}": _best(job, side, row) for row in rows}
    return costs


def _prepare(job: Job, options: Sequence[str]) -> Cost:
    os.environ["CUELATCH_DATA"] = str(job.folder / "prepared")

    def work() -> None:
        with redirect_stdout(sys.stderr):
            if command(["prepare", str(job.folder), "--device", str(job.device), *options]):
                raise RuntimeError("cuelatch prepare failed.")

    return _cost(work, job.device)
