"""Training an adapter on a frozen model, from a library of sounds or from the model's own takes."""

from __future__ import annotations

import random
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from itertools import accumulate
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from engine.errors import CueLatchError
from engine.files import data_folder
from engine.marks import mark
from engine.models.backbone import Backbone, Estimate
from engine.models.heads import LARGE_MODEL
from engine.models.weights import file_hash
from engine.palette.adapter import Adapter, Palette, load_palette
from engine.palette.signals import PLACES, SIZES
from engine.preparation.shelf import find_adapter, find_profile
from engine.prompts import varied_prompts
from engine.sampling.recipes import Recipe, outline
from engine.sampling.sampler import schedule
from engine.sampling.window import sampled_frames
from engine.training import lessons
from engine.training.lessons import Lesson, Source, draw_lesson, own_take
from engine.training.loop import Course, Report, optimise

STAGE = "adapter"
ROWS = 8  # in a step. They pass one by one, each with its own length and time.
REHEARSED = 0.25  # the share of rows that keep up what the model and its adapter could do before
UNPROMPTED = 0.1
PLAIN_OWN, PLAIN_RECORDED = 0.2, 0.6  # the share of rows that take a sound as it is
PADDING_WEIGHT = 0.1  # in the loss, of the silence that fills the window
LOSS_SCALE = 1024.0  # keeps gradients within the range of float16
WARM_UP = 20
LEARNING_RATES = {"large": 5e-4, "further": 1e-3, "new": 4e-3}  # the last two for a small model's adapter
AUDIBLE = [name for name in SIZES if name != "beats"]  # the signals that audio alone can teach


def work_folder(backbone: Backbone) -> Path:
    """Of lessons and unfinished runs. All of it can be made again."""
    return data_folder() / "finetune" / mark((backbone.hashes, lessons.FORMAT, lessons.PIECE, PLACES), 12)


def own_takes(backbone: Backbone, count: int, report: Report) -> list[Source]:
    prompts = list(backbone.examples) or varied_prompts()
    random.Random(0).shuffle(prompts)
    recipe, folder, takes = _recipe(backbone), work_folder(backbone) / "takes", []
    for seed in range(count):
        takes.append(own_take(backbone, recipe, prompts[seed % len(prompts)], seed, folder))
        report("own takes", len(takes) / count, "")
    return takes


def finetune(
    backbone: Backbone,
    library: Sequence[Source],
    takes: Sequence[Source],
    minutes: float,
    steps: float,
    report: Report,
) -> tuple[Palette, Path]:
    """The adapter, and the folder from which a run on the same sounds and captions would carry on."""
    path = find_adapter(backbone)
    run = mark((library, takes, path and file_hash(path)), 12)
    torch.manual_seed(0)
    earlier = load_palette(path, backbone) if path else None
    adapter = Adapter(backbone.sockets).to(backbone.device)
    if earlier:
        adapter.load_state_dict(earlier.adapter.state_dict())
    school = _School(backbone, adapter, earlier.adapter if earlier else None, library, takes)
    rate = LEARNING_RATES["large" if backbone.size >= LARGE_MODEL else "further" if earlier else "new"]
    folder = work_folder(backbone) / f"unfinished-{run}"
    optimise(STAGE, adapter, school.learn, Course(rate, minutes, steps, WARM_UP), folder, report)
    family, knows = (earlier.family, earlier.knows) if earlier else (run, AUDIBLE)
    return Palette(adapter, family, knows, always=bool(library)), folder


def _recipe(backbone: Backbone) -> Recipe:
    """With the window that takes are sampled in."""
    found = find_profile(backbone)
    return outline("fast", backbone.habits, found[1].window if found else None)


class _School:
    def __init__(
        self,
        backbone: Backbone,
        adapter: Adapter,
        earlier: Adapter | None,
        library: Sequence[Source],
        takes: Sequence[Source],
    ) -> None:
        self.backbone, self.adapter, self.earlier = backbone, adapter, earlier
        self.library, self.takes, self.recipe = library, takes, _recipe(backbone)
        self.odds = list(accumulate(source.pieces**0.5 for source in library))
        with torch.no_grad():
            reach = 2 * backbone.margin + 1
            quiet = backbone.encode(torch.zeros(1, 1, 2 * reach * backbone.hop, device=backbone.device))
        self.silence = quiet[:, reach, None]

    def learn(self, step: int) -> Tensor:
        """The step's number decides all that is drawn, so a run that is resumed ends as it would have."""
        torch.manual_seed(step)
        rng = random.Random(step)
        losses = [self._row(*self._draw(rng), (row + rng.random()) / ROWS) for row in range(ROWS)]
        loss = torch.stack(losses).mean()
        if not loss.isfinite():
            raise CueLatchError(f"Training the {STAGE} diverged at step {step}.")
        for parameter in self.adapter.parameters():
            if parameter.grad is not None:
                parameter.grad.nan_to_num_(0, 0, 0).div_(LOSS_SCALE)
        return loss

    def _draw(self, rng: random.Random) -> tuple[Lesson, bool]:
        """A lesson, and whether its answer is the one that the model gave before."""
        rehearsed = rng.random() < REHEARSED
        if self.library and not rehearsed:
            (source,) = rng.choices(self.library, cum_weights=self.odds)
            lesson, anchored = draw_lesson(self.backbone, source, PLAIN_RECORDED, rng), False
        else:
            # Its own takes hold CFG already, which would count twice if the text alone learned them.
            lesson = draw_lesson(self.backbone, rng.choice(self.takes), PLAIN_OWN, rng)
            anchored = lesson.bare or (rehearsed and self.earlier is not None)
        return lesson._replace(caption="") if rng.random() < UNPROMPTED else lesson, anchored

    def _row(self, lesson: Lesson, anchored: bool, position: float) -> Tensor:
        """Its loss, whose gradient is added to the adapter's. It lies in the window as a take does."""
        backbone, kept = self.backbone, lesson.latent.shape[1]
        frames = sampled_frames(backbone, self.recipe, kept)
        clean = torch.cat([lesson.latent, self.silence.expand(1, frames - kept, -1)], 1)
        signals = F.pad(lesson.signals.mT, (0, frames - kept), "replicate").mT
        t = self._time(position, frames)
        alpha, sigma = backbone.scales(t)
        truth = Estimate(clean, torch.randn_like(clean))
        conditioning = backbone.condition([lesson.caption], kept * backbone.hop / backbone.rate, frames)
        denoise = partial(backbone.denoise, alpha * truth.clean + sigma * truth.noise, t, conditioning)
        if anchored:
            earlier = self.earlier
            with torch.no_grad(), earlier.applied(earlier.project(signals)) if earlier else nullcontext():
                truth = denoise()
        weights = torch.where(torch.arange(frames, device=clean.device) < kept, 1.0, PADDING_WEIGHT)
        with self.adapter.applied(self.adapter.project(signals)):  # the backward pass may run blocks again
            guess = denoise()
            # This is the squared error of the network's own output, be that v or a flow's velocity.
            errors = ((guess.clean - truth.clean) ** 2 + (guess.noise - truth.noise) ** 2) / (
                alpha**2 + sigma**2
            )
            loss = (errors.mean((0, 2)) * weights).sum() / weights.sum()
            (loss * LOSS_SCALE / ROWS).backward()
        return loss.detach()

    def _time(self, position: float, frames: int) -> float:
        """A distilled model is only ever asked at the times of its few steps."""
        if self.backbone.distilled:
            times = schedule(self.backbone, self.recipe.steps, frames)
            return times[int(position * self.recipe.steps)]
        return self.backbone.warp(position**0.75, frames)  # more at high noise, where signals say the most
