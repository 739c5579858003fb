"""Whether a model sounds the same on a shorter window, or in fewer steps, than its makers use."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean

import numpy as np

from engine.preparation.trials import SECONDS, Take, Trials, quality_lost, trial_cues
from engine.sampling.recipes import GUIDED_STEPS, outline

RECOGNISED = 0.25  # under this quality the judge does not know the model's sounds, and can vouch for nothing
TOLERANCE = 0.05  # of quality, which the loss must be under by a standard error
SAME_DB = 1.5  # between coarse spectrograms of one seed


def shortcuts(trials: Trials, count: int, progress: Callable[[float], None]) -> tuple[int, int | None]:
    """The steps, and the window in frames. Each is halved for as long as that is shown to hold."""
    backbone = trials.backbone
    recipe, asked = outline("fast", backbone.habits), trial_cues(backbone, "classes", count)
    shortest = 1.25 * SECONDS * backbone.rate / backbone.hop

    def holds(takes: list[Take], base: list[Take]) -> bool:
        return sum(quality_lost(base, takes)) <= TOLERANCE

    full = recipe
    while backbone.fixed_window and (window := (recipe.window or backbone.max_frames) // 2) >= shortest:
        base = trials.run(full, asked)
        progress(0.4)
        shorter = replace(recipe, window=window)
        if fmean(take.quality for take in base) < RECOGNISED or not holds(trials.run(shorter, asked), base):
            break
        recipe = shorter

    full = recipe
    while not (backbone.distilled or recipe.eta) and recipe.steps // 2 >= GUIDED_STEPS:
        base, fewer = trials.run(full, asked), replace(recipe, steps=recipe.steps // 2)
        progress(0.8)
        takes = trials.run(fewer, asked)
        apart = np.abs(np.subtract([take.outline for take in takes], [take.outline for take in base])).mean()
        if apart > SAME_DB or not holds(takes, base):
            break
        recipe = fewer
    progress(1.0)
    return recipe.steps, recipe.window
