"""For one control: the strength, window and rough start that follow it best and keep the prompt's sound."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean, median
from typing import Any

from engine.controls import CONTROLS
from engine.cue import Cue
from engine.evaluation.rows import ROWS
from engine.models.backbone import Backbone
from engine.preparation.profile import YARDSTICKS, Outcome
from engine.preparation.search import LOST, Axis, descend
from engine.preparation.trials import Take, Trials, quality_lost, ticker, trial_cues
from engine.sampling.recipes import Recipe, Rough, Term
from engine.sampling.sampler import position
from engine.sampling.window import sampled_frames

TOLERANCE = 0.1  # of quality; a loss that is over this by a standard error does not hold
OVERDRIVE = 1.5  # nor does a latent whose RMS is this many times the largest unguided or encoded one
QUALITY_PRICE, BETTER = 0.5, 0.2  # among settings that hold, and counting gains of up to this over unguided
MISS_GOAL, TIMING_SHARE = 4.0, 0.2  # ms, and how much of the cost is for missing it
HEADS_PRICE = 0.02  # for their time, where an adapter might do without them
BRANCH_PRICE = 0.01  # for the time of each branch of guidance
SCALED_ON = ("notes", "hits", "sketch")
RESHAPING = ("sketch", "brightness", "timbre")  # they ask for an unusual sound, so quality only has its price
ALWAYS_TOLD = (*RESHAPING, "chords")
ROUGH_RATIOS = (0.1, 0.2, 0.3, 0.5, 0.8, 1.4)  # of signal to noise at a rough start
# The paper guides a fifth of its steps, down to this ratio. A flow's first fifth is still pure noise.
PAPER_SHARE, PAPER_RATIO = 0.2, 0.325
PROBE_WEIGHT, USUAL_EFFORT = 1e-3, 4.0  # fixed steps start from the weight that moves a latent this far


def calibrate(
    trials: Trials, recipe: Recipe, control: str, count: int, progress: Callable[[float], None]
) -> tuple[Recipe, Outcome]:
    """`recipe` with the control's settings added, and how it then does on `count` further cues."""
    start = _with(recipe, control, weight=0.0)
    asked, held_out = control_cues(trials, start, control, count)
    free = _unguided(trials, recipe)
    if recipe.scaled:
        axes, strides, expected = _scaled_axes(trials, recipe, control), (1, 1), 24
    else:
        axes, strides, expected = _fixed_axes(trials, start, control, asked[0]), (2, 1), 10
    run = partial(trials.run, control=control, tick=ticker(expected * count, progress))
    base = run(free, asked)
    if CONTROLS[control].ROUGH:  # notes may need larger latents than the model picks by itself
        spreads = (trials.rough_spread(free, cue) for cue in asked)
        base = [take._replace(spread=max(take.spread, x)) for take, x in zip(base, spreads, strict=True)]

    def cost(**setting: Any) -> float:
        value = _cost(base, run(_with(start, control, **setting), asked), control)
        if setting["weight"]:
            return value + HEADS_PRICE * bool(trials.palette)
        # Without heads the other axes do nothing, so a search must not shelter there unless it works.
        return value if value < LOST or trials.palette else math.inf

    setting = descend(axes, cost, strides)
    best = _with(start, control, **setting) if cost(**setting) < 1 else start
    (unguided_error, unguided_quality), (error, quality) = (
        (fmean(take.error for take in takes), fmean(take.quality for take in takes))
        for takes in (run(one, held_out) for one in (free, best))
    )
    progress(1.0)
    return best, Outcome(unguided_error, error, unguided_quality, quality)


def control_cues(trials: Trials, recipe: Recipe, control: str, count: int) -> tuple[list[Cue], list[Cue]]:
    """To search on, and to report on. They hold other lanes too, as far as `recipe` already follows those."""
    ready = {CONTROLS[name].LANE for name in CONTROLS if name == control or means(recipe, name)}
    rows = [row for row in YARDSTICKS[control].rows if ready >= set(ROWS[row].lanes)]
    cues = trial_cues(trials.backbone, rows, 2 * count)
    return cues[:count], cues[count:]


def choose_scales(trials: Trials, recipe: Recipe, count: int, progress: Callable[[float], None]) -> Recipe:
    """`recipe` with the scales of text and dynamics at which the adapter alone does best."""
    usual, free = trials.backbone.habits.cfg, _unguided(trials, recipe)
    pairs = dict.fromkeys([(min(usual, 2), min(usual, 2)), (usual, usual), (usual, 1.0), (1.0, 1.0)])
    run = partial(trials.run, tick=ticker((len(pairs) + 1) * len(SCALED_ON) * count, progress))

    def cost(pair: tuple[float, float]) -> float:
        total = 0.0
        for control in SCALED_ON:
            told = replace(free, cfg=pair[0], dynamics=pair[1], adapted=(control,))
            asked = trial_cues(trials.backbone, YARDSTICKS[control].rows, count)
            total += _cost(run(free, asked, control), run(told, asked, control), control)
        branches = (pair[0] != 1) + (pair[0] != pair[1]) + 1
        return total / len(SCALED_ON) + BRANCH_PRICE * branches

    cfg, dynamics = min(pairs, key=cost)
    progress(1.0)
    return replace(recipe, cfg=cfg, dynamics=dynamics)


def _unguided(trials: Trials, recipe: Recipe) -> Recipe:
    return replace(recipe, terms={}, rough={}, adapted=(), cfg=trials.backbone.habits.cfg, dynamics=1.0)


def means(recipe: Recipe, control: str) -> list[str]:
    """By which the recipe follows the control."""
    used = {
        "adapter": CONTROLS[control].LANE in recipe.adapted,
        "decoder" if recipe.reader == "decoder" else "heads": recipe.terms.keys() & CONTROLS[control].TERMS,
        "rough start": control in recipe.rough,
    }
    return [name for name, is_used in used.items() if is_used]


def _cost(base: Sequence[Take], takes: Sequence[Take], control: str) -> float:
    """Over 1 for no guidance, lower as the lane is met, and highest where quality does not hold."""
    lost, doubt = quality_lost(base, takes)
    swell = max(take.spread for take in takes) / max(take.spread for take in base)
    if (lost - doubt > TOLERANCE and control not in RESHAPING) or swell > OVERDRIVE:
        return 1.1 + max(lost, 0) + max(swell / OVERDRIVE - 1, 0)
    before, after = (
        math.log(2 + fmean(take.error for take in one) / YARDSTICKS[control].goal) for one in (base, takes)
    )
    missed, misses = (
        math.log(max(median(take.miss for take in one), MISS_GOAL) / MISS_GOAL) for one in (base, takes)
    )
    price = QUALITY_PRICE * max(lost + BETTER, 0)
    timing = TIMING_SHARE * bool(missed)
    return (1 - timing) * after / before + timing * misses / (missed or 1) + price


def _with(
    recipe: Recipe,
    control: str,
    weight: float,
    begin: float = 0.0,
    end: float = 1.0,
    cap: float = Term.cap,
    start: float = 1.0,
    own_timbre: bool = False,
    adapted: bool = False,
    skip: str | None = None,
) -> Recipe:
    """`recipe` with these settings for the control. Chords go to an adapter when notes do."""
    names, lane = CONTROLS[control].TERMS, CONTROLS[control].LANE
    terms = {name: term for name, term in recipe.terms.items() if name not in names}
    rough = {name: one for name, one in recipe.rough.items() if name != control}
    return replace(
        recipe,
        terms=terms | {name: Term(weight, (begin, end), cap) for name in names if weight and name != skip},
        rough=rough | ({control: Rough(start, own_timbre)} if start < 1 else {}),
        adapted=tuple(
            sorted(set(recipe.adapted) - {control} | ({lane} if adapted and lane == control else set()))
        ),
    )


def _scaled_axes(trials: Trials, recipe: Recipe, control: str) -> dict[str, Axis]:
    """With a weight of 0 the adapter or the rough start works alone, which serves where a head fails."""
    starts = [1.0, *(_position(trials.backbone, recipe, ratio) for ratio in ROUGH_RATIOS)]
    rough = {"own_timbre": Axis((False, True), 1), "start": Axis(starts, 3, whole=True)}
    axes = {
        **(rough if CONTROLS[control].ROUGH else {}),
        "cap": Axis((0.03, 0.06, 0.125, 0.25, 0.5, 1.0), 3),
        "weight": Axis((0.0, 0.5, 1.0, 1.5, 2.0, 3.0), 2),
        "end": Axis((0.2, 0.5, 0.8, 1.0), 2),
        "begin": Axis((0.0, 0.2, 0.5), 0),
    }
    if not trials.palette:
        return axes
    # The adapter does the early work, and heads may put right what it leaves.
    return {
        "adapted": Axis(
            (True,) if control in ALWAYS_TOLD else (False, True), int(control not in ALWAYS_TOLD)
        ),
        "skip": Axis(("pitch", None) if control == "notes" else (None,), 0),
        "weight": Axis((0.0, 1.0, 2.0), 1),
        "begin": Axis((0.0, 0.3, 0.6), 1),
        "end": Axis((0.8, 1.0), 1),
        "cap": axes["cap"]._replace(first=2),
        **(
            {"own_timbre": Axis((True,), 0), "start": Axis(starts[::3], 0)} if CONTROLS[control].ROUGH else {}
        ),
    }


def _fixed_axes(trials: Trials, recipe: Recipe, control: str, cue: Cue) -> dict[str, Axis]:
    """The paper's strengths lie orders of magnitude apart between controls and models, so one take probes."""
    end = round(1 - _position(trials.backbone, recipe, PAPER_RATIO), 2)
    begin = max(round(end - PAPER_SHARE, 2), 0.0)
    (probe,) = trials.run(_with(replace(recipe, terms={}), control, PROBE_WEIGHT, begin, end), [cue], control)
    guess = PROBE_WEIGHT * USUAL_EFFORT / probe.effort if 0 < probe.effort < math.inf else 1.0
    weights = [float(f"{guess * 2**power:.2g}") for power in range(-6, 7)]
    return {"weight": Axis(weights, 6), "begin": Axis([begin], 0), "end": Axis([end], 0)}


def _position(backbone: Backbone, recipe: Recipe, ratio: float) -> float:
    """Where in the schedule the signal is `ratio` times the noise."""
    frames = sampled_frames(backbone, recipe, backbone.min_frames)
    return position(backbone, frames, math.atan2(1, ratio) * 2 / math.pi)
