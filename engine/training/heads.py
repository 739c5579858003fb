"""Training heads. The paper's three kinds differ only in their examples."""

from __future__ import annotations

import math
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from engine.controls import TEACHERS
from engine.errors import CueLatchError
from engine.marks import mark
from engine.models.backbone import Backbone
from engine.models.heads import Heads, new_heads, save_heads
from engine.models.weights import read_weights, write_weights
from engine.sampling.recipes import Recipe
from engine.training import examples
from engine.training.examples import Recording, Shard
from engine.training.loop import Report, fit, team

BATCH = {"cuda": 128, "cpu": 32, "mps": 32}
SHAKE = 0.4  # the most noise added to a trajectory's inputs
RESERVE = 1e9  # bytes of disk kept for checkpoints and the heads


@dataclass(frozen=True)
class Budget:
    audio_minutes: float  # of examples
    steps: int
    disk: float  # bytes that the examples may take


def train_heads(
    backbone: Backbone,
    recipe: Recipe,
    recordings: Sequence[Recording],
    budget: Budget,
    work: Path,
    report: Report,
) -> Path:
    """Heads for the recipe's reader, in the folder `work`. Run again after a kill, it carries on."""
    store = work / f"{recipe.reader}-{mark(recordings, 8)}"
    path = work / f"{store.name}-{budget.audio_minutes:g}-{budget.steps}.safetensors"
    if path.exists():
        return path
    forward = recipe.reader == "latch-f"
    make = (
        partial(examples.recorded, backbone, recordings)
        if forward
        else partial(examples.trajectories, backbone, recipe)
    )
    shards = _shards(backbone, make, budget, store, report)
    torch.manual_seed(0)
    sizes = {control.FEATURE: control.SIZE for control in TEACHERS.values()}
    heads = new_heads(backbone, shards[0]["inputs"].shape[-1], sizes).to(backbone.device)
    draw = partial(_draw, backbone, shards, forward)
    fit(
        "heads",
        heads,
        draw,
        partial(_loss, heads),
        steps=budget.steps,
        learning_rate=3e-3,
        folder=store,
        report=report,
    )
    shards.clear()  # Windows deletes no file that is mapped
    processes = team(backbone.device)
    processes.wait_for_everyone()
    if processes.is_main_process:
        save_heads(path, heads, backbone)
        shutil.rmtree(store, ignore_errors=True)
    return path


def _shards(
    backbone: Backbone, make: Callable[[int], Shard], budget: Budget, store: Path, report: Report
) -> list[Shard]:
    """The processes make them in turns, and then each reads them all."""
    processes = team(backbone.device)

    def path(number: int) -> Path:
        return store / f"{number}.safetensors"

    report("examples", 0, "")
    with processes.main_process_first():
        if not path(0).exists():
            write_weights(path(0), make(0))
    stretches, _, frames, _ = read_weights(path(0))[0]["inputs"].shape
    minutes, size = stretches * frames * backbone.hop / backbone.rate / 60, path(0).stat().st_size
    count = max(min(math.ceil(budget.audio_minutes / minutes), int(budget.disk // size)), 1)
    missing = [number for number in range(count) if not path(number).exists()]
    needed, free = len(missing) * size + RESERVE, shutil.disk_usage(store).free
    if missing and needed > free:
        raise CueLatchError(
            f"Training heads needs {needed / 1e9:.1f} GB in {store}, and {free / 1e9:.1f} GB is free; "
            "make room, or lower --disk."
        )
    remark = f"{count * minutes:.0f} minutes of audio, {count * size / 1e9:.1f} GB"
    for done, number in enumerate(missing, 1):
        if number % processes.num_processes == processes.process_index:
            write_weights(path(number), make(number))
            report("examples", done / len(missing), remark)
    processes.wait_for_everyone()
    return [read_weights(path(number))[0] for number in range(count)]


def _draw(backbone: Backbone, shards: Sequence[Shard], forward: bool) -> tuple[Tensor, ...]:
    count = BATCH[backbone.device.type]
    bounds = (len(shards), *shards[0]["times"].shape)
    picks = list(zip(*(torch.randint(bound, (count,)).tolist() for bound in bounds), strict=True))
    inputs, t, *truths = (
        torch.stack(rows).to(backbone.device).float()
        for rows in (
            *([shards[n][name][row, step] for n, row, step in picks] for name in ("inputs", "times")),
            *([shards[n][control.FEATURE][row] for n, row, _ in picks] for control in TEACHERS.values()),
        )
    )
    noise = torch.randn_like(inputs)
    if forward:
        times = [backbone.warp(position, inputs.shape[1]) for position in torch.rand(count).tolist()]
        alpha, sigma = t.new_tensor([backbone.scales(time) for time in times]).T[..., None, None]
        return alpha * inputs + sigma * noise, t.new_tensor(times), *truths
    # Heads that look past small changes cannot be satisfied by them, so guidance must make real ones.
    return inputs + SHAKE * torch.rand_like(t)[:, None, None] * noise, t, *truths


def _loss(heads: Heads, inputs: Tensor, t: Tensor, *truths: Tensor) -> Tensor:
    guesses = {name: values for trunk in heads.trunks for name, values in trunk(inputs, t).items()}
    pairs = zip(TEACHERS.values(), truths, strict=True)
    return torch.stack([control.head_loss(guesses[control.FEATURE], truth) for control, truth in pairs]).sum()
