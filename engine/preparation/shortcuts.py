"""Whether a model sounds the same on a shorter window, or in fewer steps, than its makers use."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from statistics import fmean

import numpy as np

from engine.preparation.trials import SECONDS, Take, Trials, quality_lost, ticker, trial_cues
from engine.sampling.recipes import GUIDED_STEPS, outline

RECOGNISED = 0.25  # under this quality the judge does not know the model's sounds, and can vouch for nothing
TOLERANCE = 0.05  # of quality, which the loss must be under by a standard error
SAME_DB = 1.5  # between coarse spectrograms of one seed


def shortcuts(trials: Trials, count: int, progress: Callable[[float], None]) -> tuple[int, int | None]:
    """The steps, and the window in frames. Each is halved for as long as that is shown to hold."""
    backbone = trials.backbone
    recipe, asked = outline("fast", backbone.habits), trial_cues(backbone, ["classes"], count)
    shortest = 1.25 * SECONDS * backbone.rate / backbone.hop

    tick = ticker(5 * count, progress)

    @cache
    def run(steps: int, window: int | None) -> list[Take]:
        return trials.run(replace(recipe, steps=steps, window=window), asked, tick=tick)

    def holds(takes: list[Take], base: list[Take]) -> bool:
        return sum(quality_lost(base, takes)) <= TOLERANCE

    steps, window = recipe.steps, None
    while backbone.fixed_window and (shorter := (window or backbone.max_frames) // 2) >= shortest:
        base = run(steps, None)
        if fmean(take.quality for take in base) < RECOGNISED or not holds(run(steps, shorter), base):
            break
        window = shorter

    while not (backbone.distilled or recipe.eta) and steps // 2 >= GUIDED_STEPS:
        base, takes = run(recipe.steps, window), run(steps // 2, window)
        apart = np.abs(np.subtract([take.outline for take in takes], [take.outline for take in base])).mean()
        if apart > SAME_DB or not holds(takes, base):
            break
        steps //= 2
    progress(1.0)
    return steps, window
