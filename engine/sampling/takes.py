"""From a cue to the decoder's audio: targets, a start, guided sampling, a decode."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from engine.controls import steering
from engine.controls.control import Canvas
from engine.cue import Cue
from engine.errors import CueLatchError
from engine.models.backbone import Backbone, randn, seeded, stated_window
from engine.palette.adapter import Palette
from engine.palette.contours import contours, is_tune
from engine.palette.lanes import lane_signals
from engine.palette.signals import SIZES, without
from engine.prompts import natural_fall
from engine.sampling.guidance import Guided
from engine.sampling.readers import Reader
from engine.sampling.recipes import Recipe, Rough
from engine.sampling.register import register
from engine.sampling.sampler import Told, prompted, sample, schedule


class Batch(NamedTuple):
    audio: Tensor  # [takes, audio channels, samples]
    latent: Tensor  # of that audio
    effort: Tensor | float  # how far guidance moved it


def sampled_frames(backbone: Backbone, recipe: Recipe, frames: int) -> int:
    """The length of the latent that holds `frames` of sound."""
    return max(frames, recipe.window) if recipe.window else backbone.latent_frames(frames)


class Plan:
    """All that the takes of one cue have in common."""

    def __init__(
        self, backbone: Backbone, read: Reader, recipe: Recipe, cue: Cue, palette: Palette | None = None
    ) -> None:
        self.backbone, self.read, self.recipe, self.cue = backbone, read, recipe, cue
        canvas = _canvas(backbone, cue)
        with torch.no_grad():
            self.canvas = replace(
                canvas, contours=contours(cue, canvas, partial(register, backbone, cue.prompt))
            )
        self.frames = sampled_frames(backbone, recipe, self.canvas.frames)
        self.controls = steering(cue)
        usual = backbone.habits.cfg if cue.avoid and recipe.cfg == 1 else recipe.cfg  # 1 would ignore it
        self.scale = usual if cue.text_scale is None else cue.text_scale
        self.told = self._told(palette) if palette else None
        self.steered = [control for control in self.controls.values() if recipe.terms.keys() & control.TERMS]
        self.goals = {
            name: (distance, cue.follow[control.LANE])
            for control in self.steered
            for name, distance in control.distances(cue, self.canvas).items()
        }
        # A lane followed at less than full strength starts from less of the rough sound.
        starts = [
            Rough(1 - (1 - rough.start) * min(cue.follow[self.controls[name].LANE], 1), rough.own_timbre)
            for name, rough in recipe.rough.items()
            if name in self.controls and self.controls[name].ROUGH
        ]
        self.rough = min(starts, key=lambda rough: rough.start, default=Rough(1.0, False))

    def drops_a_tune(self) -> bool:
        lanes = self.cue.follow.keys() & {"sketch", "notes"}
        return lanes == {"sketch"} and "pitch" not in self.canvas.contours and is_tune(self.cue, self.canvas)

    def _told(self, palette: Palette) -> Told | None:
        """Nothing, then the dynamics, then the timbre as well."""
        cue, usual = self.cue, self.recipe.dynamics
        whole = lane_signals(cue, self.canvas, cue.follow.keys() & self.recipe.adapted)
        whole = F.pad(
            without(whole, *SIZES.keys() - palette.knows).mT, (0, self.frames - whole.shape[1]), "replicate"
        ).mT
        dynamics = without(whole, "timbre")
        steps = [(torch.full_like(whole, math.nan), 0.0)]
        if dynamics.isfinite().any():
            strength = max(
                (cue.follow[lane] for lane in ("sketch", "brightness") if lane in cue.follow), default=1
            )
            steps.append((dynamics, usual * strength if cue.dynamics_scale is None else cue.dynamics_scale))
        if "timbre" in cue.follow:
            steps.append(
                (whole, usual * cue.follow["timbre"] if cue.timbre_scale is None else cue.timbre_scale)
            )
        return Told(palette.adapter, steps) if len(steps) > 1 or palette.always else None

    @torch.no_grad()
    def sample(
        self, seeds: Sequence[int], progress: Callable[[float], None] = lambda fraction: None
    ) -> Batch:
        backbone, recipe, cue, kept = self.backbone, self.recipe, self.cue, self.canvas.frames
        generators = seeded(backbone.device, seeds)
        seconds = kept * backbone.hop / backbone.rate
        plain = prompted(
            backbone, [cue.prompt] * len(seeds), cue.avoid, self.scale, seconds, self.frames, self.told
        )
        times = schedule(backbone, recipe.steps, self.frames, self.rough.start)
        latent = randn([self.frames, backbone.channels], generators)
        if self.rough.start < 1:
            rough = self.rough_latent
            if self.rough.own_timbre:  # what holds still in a latent is mostly its timbre
                shift = (plain(latent, 1.0).clean - rough)[:, :kept].mean(1, keepdim=True)
                rough = rough + F.pad(shift.expand(-1, kept, -1), (0, 0, 0, self.frames - kept))
            alpha, sigma = backbone.scales(times[0])
            latent = alpha * rough + sigma * latent

        heard = sorted({name for control in self.steered for name in control.LISTENS})
        guided = Guided(plain, backbone, self.read, self.goals, recipe, times, generators, kept, heard)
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
        )[:, :kept]
        return Batch(backbone.decode(latent, generators), latent, guided.effort)

    @cached_property
    def rough_latent(self) -> Tensor:
        """The lanes as a crude sound, and silence for the rest of the window."""
        backbone, canvas = self.backbone, self.canvas
        audio = np.zeros(canvas.frames * backbone.hop)
        for control in self.controls.values():
            audio = control.rough(self.cue, canvas, audio)
        silence = min(self.frames - canvas.frames, 2 * backbone.margin + 1)
        latent = backbone.encode(canvas.tensor(np.pad(audio, (0, silence * backbone.hop)))[None, None])
        quiet = latent[:, -1 - min(silence, backbone.margin)]  # out of reach of both the sound and the edge
        return torch.cat([latent, quiet.expand(1, self.frames - latent.shape[1], -1)], 1)


def _canvas(backbone: Backbone, cue: Cue) -> Canvas:
    needed = math.ceil((cue.seconds + cue.tail) * backbone.rate / backbone.hop)
    if cue.seconds * backbone.rate > backbone.max_frames * backbone.hop:
        raise CueLatchError(
            f"The model {backbone.name} makes up to {stated_window(backbone)}, and this take lasts "
            f"{cue.seconds:g} s; select less, or use --model built-in."
        )
    frames = min(max(needed + backbone.margin, backbone.min_frames), backbone.max_frames)
    fall = backbone.fall(cue.prompt) if cue.follow else 0.0
    return Canvas(
        frames,
        backbone.rate,
        backbone.hop,
        backbone.device,
        natural_fall(cue.prompt) if fall is None else fall,
    )
