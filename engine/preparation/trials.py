"""Rendering cues with one setting, and measuring the decoded audio. No take is made twice, kill or not."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np
import soxr
from torch.nn import functional as F

from engine.controls import CONTROLS
from engine.cue import Cue
from engine.evaluation import judge
from engine.evaluation.rows import cues
from engine.evaluation.sources import source_of
from engine.files import explained, write_whole
from engine.marks import mark
from engine.meters import METERS
from engine.meters.sound import Sound
from engine.models.backbone import Backbone, window_seconds
from engine.palette.adapter import Palette
from engine.preparation.profile import YARDSTICKS
from engine.sampling.readers import Reader
from engine.sampling.recipes import Recipe
from engine.sampling.takes import Plan

SECONDS = 4.0  # of a cue
OUTLINE = (16, 16)  # bands and times
OUTLINE_RANGE_DB = 50.0


class Take(NamedTuple):
    error: float  # of the control; 0 where there is none
    quality: float  # the judge's belief in the prompt's class
    spread: float  # the latent's RMS
    effort: float
    outline: list[float]  # a coarse spectrogram in dB, of an unguided take
    miss: float = 0.0  # ms, from the starts of notes, hits or gestures


def trial_cues(backbone: Backbone, rows: Sequence[str], number: int) -> list[Cue]:
    """The start of the evaluation's tuning cues, which neither the heads nor its test split have seen."""
    seconds = min(SECONDS, window_seconds(backbone))
    in_turn = zip(*(cues(row, "tune", math.ceil(number / len(rows))) for row in rows), strict=True)
    return [replace(cue, seconds=seconds) for turn in in_turn for cue in turn][:number]


def ticker(expected: int, progress: Callable[[float], None]) -> Callable[[], None]:
    """Reports progress through about `expected` takes, and never the end."""
    done = count(1)
    return lambda: progress(min(next(done) / expected, 0.98))


def quality_lost(base: Sequence[Take], takes: Sequence[Take]) -> tuple[float, float]:
    """The mean over cues, and its standard error."""
    losses = [before.quality - after.quality for before, after in zip(base, takes, strict=True)]
    return fmean(losses), stdev(losses) / math.sqrt(len(losses))


class Trials:
    def __init__(
        self, backbone: Backbone, read: Reader, journal: Path, palette: Palette | None = None
    ) -> None:
        self.backbone, self.read, self.journal, self.judge = backbone, read, journal, judge.Judge.load()
        self.palette = palette
        text = journal.read_text("utf-8") if journal.exists() else ""
        lines = text.split("\n")[:-1]  # a kill may cut the last
        self.done = dict(map(json.loads, lines))
        write_whole(journal, "".join(f"{line}\n" for line in lines).encode())

    def run(
        self,
        recipe: Recipe,
        asked: Sequence[Cue],
        control: str | None = None,
        tick: Callable[[], None] = lambda: None,
    ) -> list[Take]:
        """`tick` is called after each take."""
        takes = []
        for cue in asked:
            key = mark((recipe, cue, control), 24)
            if key not in self.done:
                self.done[key] = self._take(recipe, cue, control)
                with explained(f"write {self.journal}"), self.journal.open("a", encoding="utf-8") as file:
                    print(json.dumps([key, self.done[key]]), file=file)
            takes.append(Take(*self.done[key]))
            tick()
        return takes

    def render(self, recipe: Recipe, cue: Cue) -> tuple[np.ndarray, float, float]:
        """Audio as [samples, channels], the latent's RMS, and the effort. One that blew up is silent."""
        asked = cue if recipe.terms or recipe.rough or recipe.adapted else replace(cue, follow={})
        plan = Plan(self.backbone, self.read, recipe, asked, self.palette)
        audio, latent, effort, _ = plan.sample([cue.seed])
        kept = audio[0].T[: round(cue.seconds * self.backbone.rate)].cpu().numpy()
        if not np.abs(kept).max() < 1e4:
            return np.zeros_like(kept), math.inf, math.inf
        return kept, float(latent.square().mean().sqrt()), float(effort)

    def rough_spread(self, recipe: Recipe, cue: Cue) -> float:
        """The RMS of a latent that is known to be sound: that of the cue's crude rendering."""
        plan = Plan(self.backbone, self.read, recipe, cue)
        window = plan.window(plan.spans[0])
        return float(window.rough_latent[:, : window.canvas.frames].square().mean().sqrt())

    def _take(self, recipe: Recipe, cue: Cue, control: str | None) -> Take:
        audio, spread, effort = self.render(recipe, cue)
        rate = self.backbone.rate
        quality = self.judge.belief(audio, rate, source_of(cue.prompt).name)
        if control is None:
            return Take(0.0, quality, spread, effort, _outline(audio, rate))
        stick, meter = YARDSTICKS[control], METERS[CONTROLS[control].LANE]
        reading = meter(cue, Sound(audio, rate, cue.seconds))
        error, miss = stick.error(reading.scores.get(stick.score, 0.0)), reading.scores.get("miss_ms", 0.0)
        return Take(error, quality, spread, effort, [], miss)


def _outline(audio: np.ndarray, rate: int) -> list[float]:
    decibels = judge.mel_decibels(soxr.resample(audio.mean(1), rate, judge.RATE))
    coarse = 10 * F.adaptive_avg_pool2d(10 ** (decibels[None] / 10), OUTLINE).log10()
    return (coarse - coarse.max()).clamp(min=-OUTLINE_RANGE_DB).flatten().double().round(decimals=1).tolist()
