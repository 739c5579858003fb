"""Work that a calibrated recipe can leave out, where its accuracy and quality are shown to hold."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean, median
from typing import Any

from engine.cue import Cue
from engine.preparation import calibration, shortcuts
from engine.preparation.profile import YARDSTICKS, Tuned
from engine.preparation.trials import Take, Trials, quality_lost, ticker, trial_cues
from engine.sampling.recipes import Recipe
from engine.sampling.window import steered

ECONOMIES: tuple[dict[str, Any], ...] = (
    {"listens": (0.7,)},
    {"contrast": (0.3, 1.0)},
    {"contrast": (0.45, 1.0)},
    {"iterations": 1},
)
WORSE = 1.15  # the most that an error with its goal added may grow, and the miss of starts likewise


def economise(trials: Trials, tuned: Tuned, count: int, progress: Callable[[float], None]) -> Tuned:
    """Each economy is tried on top of those that held, against the recipe with none."""
    backbone, recipe = trials.backbone, tuned.recipe
    cues = {name: calibration.control_cues(trials, recipe, name, count) for name in tuned.outcomes}
    asked: dict[str | None, Sequence[Cue]] = {name: both[0] for name, both in cues.items()}
    if not trials.palette:  # then this is the recipe of takes that follow no lane too
        asked[None] = trial_cues(backbone, ["classes"], 4 * count)
    tick = ticker((len(ECONOMIES) + 2) * sum(map(len, asked.values())), progress)

    def run(tried: Recipe, some: Sequence[Cue], control: str | None) -> list[Take]:
        return [trials.run(_as_used(tried, cue), [cue], control, tick)[0] for cue in some]

    base = {name: run(recipe, some, name) for name, some in asked.items()}
    before = [take for takes in base.values() for take in takes]
    unjudged = fmean(take.quality for take in before) < shortcuts.RECOGNISED
    for economy in ECONOMIES:
        if "contrast" in economy and (unjudged or recipe.cfg == recipe.dynamics == 1):
            continue
        tried, after = replace(recipe, **economy), []
        for name, some in asked.items():
            takes = run(tried, some, name)
            if name and not _holds(base[name], takes, name):
                break
            after += takes
        else:
            if sum(quality_lost(before, after)) <= shortcuts.TOLERANCE and _on_time(before, after):
                recipe = tried
    outcomes = dict(tuned.outcomes)
    for name in outcomes if recipe != tuned.recipe else ():
        takes = run(recipe, cues[name][1], name)
        error, quality = fmean(take.error for take in takes), fmean(take.quality for take in takes)
        outcomes[name] = outcomes[name]._replace(error=error, quality=quality)
    progress(1.0)
    return replace(tuned, recipe=recipe, outcomes=outcomes)


def without_economies(recipe: Recipe, outline: Recipe) -> Recipe:
    return replace(recipe, **{name: getattr(outline, name) for economy in ECONOMIES for name in economy})


def _as_used(recipe: Recipe, cue: Cue) -> Recipe:
    """Without the settings that this cue leaves unused, so that its take is made once."""
    controls = steered(recipe, cue)
    listens = recipe.listens if any(control.LISTENS for control in controls) else ()
    return replace(recipe, listens=listens, iterations=recipe.iterations * bool(controls))


def _holds(base: Sequence[Take], takes: Sequence[Take], control: str) -> bool:
    goal, (lost, doubt) = YARDSTICKS[control].goal, quality_lost(base, takes)
    ratios = [(goal + new.error) / (goal + old.error) for old, new in zip(base, takes, strict=True)]
    return fmean(map(math.log, ratios)) <= math.log(WORSE) and lost - doubt <= calibration.TOLERANCE


def _on_time(base: Sequence[Take], takes: Sequence[Take]) -> bool:
    pairs = [(old.miss, new.miss) for old, new in zip(base, takes, strict=True) if old.miss]
    goal = calibration.MISS_GOAL
    return not pairs or median((goal + new) / (goal + old) for old, new in pairs) <= WORSE
