"""One run of the sampler, over as much of a take as the model holds at once."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from types import ModuleType
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from engine.controls import steering
from engine.controls.control import Canvas
from engine.cue import Cue
from engine.models.backbone import Backbone, randn
from engine.palette.adapter import Palette
from engine.palette.lanes import lane_signals
from engine.palette.signals import SIZES, without
from engine.sampling.anchor import Anchor
from engine.sampling.context import Given, held, looped
from engine.sampling.guidance import Guided
from engine.sampling.readers import Reader
from engine.sampling.recipes import Recipe, Rough
from engine.sampling.sampler import Denoiser, Told, noisiness, prompted, sample, schedule


class Method(NamedTuple):
    """What samples, and how."""

    backbone: Backbone
    read: Reader
    recipe: Recipe
    palette: Palette | None


def sampled_frames(backbone: Backbone, recipe: Recipe, frames: int) -> int:
    """The length of the latent that holds `frames` of sound."""
    return max(frames, recipe.window) if recipe.window else backbone.latent_frames(frames)


def steered(recipe: Recipe, cue: Cue) -> list[ModuleType]:
    """The cue's controls that the recipe follows by their distances."""
    return [control for control in steering(cue).values() if recipe.terms.keys() & control.TERMS]


def text_scale(backbone: Backbone, recipe: Recipe, cue: Cue) -> float:
    usual = backbone.habits.cfg if cue.avoid and recipe.cfg == 1 else recipe.cfg  # 1 would ignore it
    return usual if cue.text_scale is None else cue.text_scale


class Window:
    def __init__(
        self, method: Method, cue: Cue, canvas: Canvas, seconds: float, period: int | None = None
    ) -> None:
        """The model is told that the sound lasts `seconds`. It repeats after `period` frames."""
        self.method, self.cue, self.canvas, self.seconds = method, cue, canvas, seconds
        backbone, _, recipe, palette = method
        self.frames = sampled_frames(backbone, recipe, canvas.frames)
        self.period = min(period or self.frames, self.frames)
        self.controls = steering(cue)
        self.told = self._told(palette) if palette else None
        self.steered = steered(recipe, cue)
        self.goals = {
            name: (distance, cue.follow[control.LANE])
            for control in self.steered
            for name, distance in control.distances(cue, canvas).items()
        }
        # A lane followed at less than full strength starts from less of the rough sound.
        starts = [
            Rough(1 - (1 - rough.start) * min(cue.follow[self.controls[name].LANE], 1), rough.own_timbre)
            for name, rough in recipe.rough.items()
            if name in self.controls and self.controls[name].ROUGH
        ]
        self.rough = min(starts, key=lambda rough: rough.start, default=Rough(1.0, False))

    def _told(self, palette: Palette) -> Told | None:
        """Nothing, then the dynamics, then the timbre as well."""
        cue, recipe = self.cue, self.method.recipe
        usual, whole = recipe.dynamics, lane_signals(cue, self.canvas, cue.follow.keys() & recipe.adapted)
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

    def sample(
        self,
        generators: Sequence[torch.Generator],
        given: Given | None,
        anchor: Anchor | None,
        progress: Callable[[float], None],
    ) -> tuple[Tensor, Tensor | float]:
        """The latent of the canvas, and how far guidance moved it."""
        (backbone, read, recipe, _), kept = self.method, self.canvas.frames
        denoise = self._denoiser(len(generators))
        start = min(self.rough.start, float(given.freedom.max()) if given else 1.0)
        times = schedule(backbone, recipe.steps, self.frames, start)
        latent = randn([self.frames, backbone.channels], generators)
        if start < 1:
            alpha, sigma = backbone.scales(times[0])
            latent = alpha * self._first_guess(lambda: denoise(latent, 1.0).clean, given) + sigma * latent

        def keeping(denoise: Denoiser) -> Denoiser:
            return held(denoise, backbone, given, times, start) if given else denoise

        if anchor and given:
            fixed = (given.freedom[:, :kept].mT == 0).float()
            denoise = anchor.pulling(keeping(denoise), fixed, self.cue, self.canvas)
        heard = sorted({name for control in self.steered for name in control.LISTENS})
        guided = Guided(keeping(denoise), backbone, read, self.goals, recipe, times, generators, kept, heard)
        denoise = keeping(guided)
        if self.period < self.frames:
            denoise = looped(denoise, self.period, self.frames, backbone.device)
        latent = sample(
            backbone,
            denoise,
            latent[:, : self.period],
            times,
            generators,
            eta=recipe.eta,
            recurrence=recipe.recurrence,
            recur_at=guided.chosen,
            progress=progress,
        )
        return latent.tile(1, math.ceil(kept / self.period), 1)[:, :kept], guided.effort

    def _denoiser(self, takes: int) -> Denoiser:
        (backbone, _, recipe, _), cue, told = self.method, self.cue, self.told

        def scaled(scale: float, told: Told | None) -> Denoiser:
            return prompted(backbone, [cue.prompt] * takes, cue.avoid, scale, self.seconds, self.frames, told)

        strong = scaled(text_scale(backbone, recipe, cue), told)
        low, high = recipe.contrast
        if (low, high) == (0, 1):
            return strong
        # A scale under 1 holds something back, which the other steps must not let in.
        steps = [(signals, min(scale, 1.0)) for signals, scale in told.steps] if told else []
        plain = scaled(min(text_scale(backbone, recipe, cue), 1.0), told and told._replace(steps=steps))
        return lambda latent, t: (strong if low <= noisiness(backbone, t) <= high else plain)(latent, t)

    def _first_guess(self, expected: Callable[[], Tensor], given: Given | None) -> Tensor:
        """What sampling starts from. A frame that is freer than the rough start turns toward that sound."""
        if given and self.rough.start >= given.freedom.max():
            return given.latent
        rough, kept = self.rough_latent, self.canvas.frames
        if self.rough.own_timbre:  # what holds still in a latent is mostly its timbre
            shift = (expected() - rough)[:, :kept].mean(1, keepdim=True)
            rough = rough + F.pad(shift.expand(-1, kept, -1), (0, 0, 0, self.frames - kept))
        if not given:
            return rough
        return given.latent.lerp(
            rough, ((given.freedom - self.rough.start) / (1 - self.rough.start)).clamp(0)
        )

    @cached_property
    def rough_latent(self) -> Tensor:
        """The lanes as a crude sound."""
        audio = np.zeros(self.canvas.frames * self.canvas.hop)
        for control in self.controls.values():
            audio = control.rough(self.cue, self.canvas, audio)
        return self.encoded(audio[:, None])

    def encoded(self, audio: np.ndarray) -> Tensor:
        """Of [samples, channels] that fill the canvas, and silence for the rest of the window."""
        backbone, canvas = self.method.backbone, self.canvas
        silence = min(self.frames - canvas.frames, 2 * backbone.margin + 1)
        latent = backbone.encode(canvas.tensor(np.pad(audio.T, ((0, 0), (0, silence * backbone.hop))))[None])
        quiet = latent[:, -1 - min(silence, backbone.margin)]  # out of reach of both the sound and the edge
        return torch.cat([latent, quiet.expand(1, self.frames - latent.shape[1], -1)], 1)
