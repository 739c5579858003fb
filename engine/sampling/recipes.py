"""Recipes: every setting of sampling and guidance. Calibration supplies what depends on the model."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from engine.models.backbone import Habits

ADAPTED = "adapted"  # what `fast` becomes with an adapter, which has a calibration of its own
PAPER_STEPS = 100
GUIDED_STEPS = 10  # about how many of its steps `fast` guides, however many it takes


@dataclass(frozen=True)
class Term:
    """How one distance steers."""

    weight: float = 1.0
    window: tuple[float, float] = (0.0, 1.0)  # the part of the steps on which it does
    cap: float = 0.25  # the most that a scaled step moves any frame, as an RMS, before the weight


@dataclass(frozen=True)
class Rough:
    """Sampling that starts from a crude rendering of the cue."""

    start: float  # the position in the schedule
    own_timbre: bool  # whether the rendering's average over time gives way to the prompt's


@dataclass(frozen=True)
class Recipe:
    steps: int
    eta: float
    cfg: float
    mean: float  # mu: the step on the clean estimate
    iterations: int  # of that step
    reader: str = "latch-b"  # what reads the features: latch-b, latch-f, readouts or decoder
    variance: float = 0.0  # rho: the step on the noisy latent, through the model
    noise: float = 0.0  # gamma: the variance of noise added to the clean estimate before it is read
    recurrence: int = 1
    scaled: bool = False  # each distance sizes its own steps, in place of the paper's fixed ones
    stride: int = 1  # only every so many steps are guided
    listens: tuple[float, ...] = ()  # how far through the steps the estimate is decoded, to correct the heads
    window: int | None = None  # frames to sample, where fewer than the makers' were shown to do
    terms: dict[str, Term] = field(default_factory=dict)  # by distance; one that is missing does not steer
    rough: dict[str, Rough] = field(default_factory=dict)  # by control
    adapted: tuple[str, ...] = ()  # the lanes that an adapter is told of, beside those that it always is
    contrast: tuple[float, float] = (0.0, 1.0)  # the least and the most noisiness at which CFG runs
    dynamics: float = 1.0  # the scale of the adapter's signals against the text alone

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Recipe:
        """The inverse of `dataclasses.asdict`, also after a trip through JSON."""
        terms = {name: Term(**{**x, "window": tuple(x["window"])}) for name, x in fields["terms"].items()}
        rough = {name: Rough(**x) for name, x in fields["rough"].items()}
        return cls(
            **{
                **fields,
                "terms": terms,
                "rough": rough,
                **{name: tuple(fields[name]) for name in ("listens", "contrast", "adapted")},
            }
        )


def outline(name: str, habits: Habits, window: int | None = None) -> Recipe:
    """A recipe's structure, with no lane steering yet."""
    steps, cfg, eta = habits
    stride = max(steps // GUIDED_STEPS, 1)
    paper = Recipe(PAPER_STEPS, 1.0, cfg, mean=0.03, iterations=4, variance=0.03, noise=0.3, window=window)
    fast = Recipe(steps, eta, cfg, 1.0, 2, scaled=True, stride=stride, listens=(0.7, 0.9), window=window)
    return {
        "fast": fast,
        ADAPTED: fast,
        "paper": paper,
        "latch-f": replace(paper, reader="latch-f"),
        "readouts": replace(paper, reader="readouts", mean=0.0, variance=0.1, noise=0.0),
        "end-to-end": replace(paper, reader="decoder", noise=1.5),
    }[name]
