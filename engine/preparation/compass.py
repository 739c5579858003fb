"""The range of notes that a model plays in tune."""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

import numpy as np

from engine.cue import Cue, Note
from engine.meters import measure
from engine.meters.notes import TOLERANCE
from engine.preparation.trials import SECONDS, Trials
from engine.sampling.recipes import Recipe

PITCHES = np.arange(21, 109)  # a piano's
PROMPTS = ("a piano line", "an organ")  # one of them is enough, since no instrument spans every pitch
NOTES = 8  # in a take


def compass(trials: Trials, recipe: Recipe, progress: Callable[[float], None]) -> tuple[int, int] | None:
    """The run of pitches that gains most from counting each one in tune for it and each other against it."""
    shares, length = np.zeros(len(PITCHES)), SECONDS / NOTES
    takes = list(product(PROMPTS, range(0, len(PITCHES), NOTES)))
    for seed, (prompt, first) in enumerate(takes):
        run = PITCHES[first : first + NOTES].tolist()
        notes = tuple(Note(n * length, (n + 0.9) * length, pitch) for n, pitch in enumerate(run))
        cue = Cue(prompt, SECONDS, seed, notes=notes, follow={"notes": 1.0})
        (reading,) = measure(cue, trials.render(recipe, cue)[0], trials.backbone.rate)
        right = np.abs(reading.heard - reading.asked) <= TOLERANCE
        shares[first : first + NOTES] += [
            right[reading.asked == pitch].mean() / len(PROMPTS) for pitch in run
        ]
        progress((seed + 1) / len(takes))
    totals = np.concatenate([[0], np.cumsum(shares - 0.4)])
    stop = int(np.argmax(totals - np.minimum.accumulate(totals)))
    return (int(PITCHES[np.argmin(totals[:stop])]), int(PITCHES[stop - 1])) if stop else None
