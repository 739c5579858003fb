"""Training heads on a model's own sampling trajectories (LatCH-B)."""

from __future__ import annotations

import random
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from engine.controls import CONTROLS
from engine.models.backbone import Backbone, Estimate, randn
from engine.models.heads import Heads, save_heads
from engine.models.weights import read_weights
from engine.sampling.sampler import prompted, sample, schedule
from engine.training.loop import Report, checkpoint_path, fit

FRAMES = 128
KEPT_STEPS = 8  # clean estimates kept from each trajectory, the last one among them


def train_heads(
    backbone: Backbone, *, trajectories: int, minutes: float, start_from: Path | None, report: Report
) -> None:
    """Write heads for `backbone`. Run again after a kill, it carries on from its checkpoint."""
    torch.manual_seed(0)
    heads = Heads(backbone.channels, {control.FEATURE: control.SIZE for control in CONTROLS.values()})
    if start_from:
        heads.load_state_dict(read_weights(start_from / backbone.heads_path.name)[0])
    batch = 16 if backbone.device.type == "cpu" else 256
    parts = []
    for first in range(0, trajectories, batch):
        parts.append(_trajectories(backbone, range(first, min(first + batch, trajectories))))
        report("trajectories", min((first + batch) / trajectories, 1), "")
    data = [torch.cat(part) for part in zip(*parts, strict=True)]
    del parts
    fit(
        "heads",
        heads.to(backbone.device),
        partial(_draw, data, 2 * batch),
        partial(_loss, heads),
        minutes=minutes,
        learning_rate=3e-3,
        folder=backbone.heads_path.parent,
        report=report,
    )
    save_heads(heads, backbone)
    checkpoint_path(backbone.heads_path.parent, "heads").unlink()


@torch.no_grad()
def _trajectories(backbone: Backbone, seeds: range) -> list[Tensor]:
    """Clean estimates along the way, their times, and each teacher's reading of the finished audio."""
    rng = random.Random(seeds[0])
    generators = [torch.Generator(backbone.device).manual_seed(seed) for seed in seeds]
    denoise = prompted(
        backbone, rng.choices(backbone.examples, k=len(seeds)), "", rng.uniform(1, 3.5), 6, FRAMES
    )
    path: dict[float, Tensor] = {}

    def watched(latent: Tensor, t: float) -> Estimate:
        estimate = denoise(latent, t)
        path[t] = estimate.clean.half()
        return estimate

    noise = randn([FRAMES, backbone.channels], generators)
    latent = sample(
        backbone,
        watched,
        noise,
        schedule(backbone, rng.randint(KEPT_STEPS + 2, 20), FRAMES),
        generators,
        eta=rng.random(),
    )
    audio = backbone.decode(latent, generators).mean(1)
    *earlier, last = path
    times = [*rng.sample(earlier, KEPT_STEPS - 1), last]
    return [
        torch.stack([path[t] for t in times], 1),
        latent.new_tensor(times).expand(len(seeds), -1),
        *(control.teach(audio, backbone.rate, backbone.hop).half() for control in CONTROLS.values()),
    ]


def _draw(data: list[Tensor], count: int) -> tuple[Tensor, ...]:
    estimates, times, *truths = data
    rows = torch.randint(len(times), (count,), device=times.device)
    steps = torch.randint_like(rows, KEPT_STEPS)
    return estimates[rows, steps], times[rows, steps], *(truth[rows] for truth in truths)


def _loss(heads: Heads, clean: Tensor, t: Tensor, *truths: Tensor) -> Tensor:
    # Heads that look past small changes cannot be satisfied by them, so guidance must make real ones.
    shake = 0.4 * torch.rand(len(t), 1, 1, device=t.device) * torch.randn(clean.shape, device=t.device)
    guesses = heads(clean + shake, t)
    pairs = zip(CONTROLS.values(), truths, strict=True)
    return torch.stack(
        [control.head_loss(guesses[control.FEATURE], truth.float()) for control, truth in pairs]
    ).sum()
