"""From a cue to the decoder's audio: targets, a start, guided sampling, a decode."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from engine.controls import CONTROLS
from engine.controls.control import Canvas
from engine.cue import Cue
from engine.models.backbone import Backbone, randn
from engine.models.heads import Heads
from engine.sampling.guidance import Guided
from engine.sampling.recipes import Recipe
from engine.sampling.sampler import prompted, sample, schedule


def sample_takes(
    backbone: Backbone,
    heads: Heads,
    cue: Cue,
    canvas: Canvas,
    recipe: Recipe,
    seeds: Sequence[int],
    progress: Callable[[float], None],
) -> Tensor:
    """[len(seeds), audio channels, samples], all in one batch."""
    generators = [torch.Generator(backbone.device).manual_seed(seed) for seed in seeds]
    followed = {lane: control for lane, control in CONTROLS.items() if cue.follow.get(lane)}
    goals = {
        name: (distance, cue.follow[lane])
        for lane, control in followed.items()
        for name, distance in control.distances(cue, canvas).items()
    }

    plain = prompted(backbone, [cue.prompt] * len(seeds), cue.avoid, recipe.cfg, cue.seconds, canvas.frames)
    latent = randn([canvas.frames, backbone.channels], generators)
    # A lane followed at less than full strength starts from less of the rough sound.
    start = 1 - max(
        [(1 - recipe.rough_start.get(lane, 1)) * min(cue.follow[lane], 1) for lane in followed], default=0
    )
    if start < 1:
        audio = np.zeros(canvas.frames * backbone.hop)
        for control in followed.values():
            audio = control.rough(cue, canvas, audio)
        alpha, sigma = backbone.scales(start)
        rough = backbone.encode(canvas.tensor(audio)[None, None])
        # What holds still in a latent is its timbre. That part comes from the prompt, not the rough sound.
        rough = rough + (plain(latent, 1.0).clean - rough).mean(1, keepdim=True)
        latent = alpha * rough + sigma * latent

    times = schedule(backbone, recipe.steps, canvas.frames, start)
    guided = Guided(plain, backbone, heads, goals, recipe, times, generators)
    latent = sample(
        backbone,
        guided,
        latent,
        times,
        generators,
        eta=recipe.eta,
        recurrence=recipe.recurrence,
        recur_at=guided.chosen,
        progress=progress,
    )
    return backbone.decode(latent, generators)
