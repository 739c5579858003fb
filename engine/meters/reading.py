"""What a meter reports."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class Chords(NamedTuple):
    """Pitch classes as bool [times, 12], from C."""

    asked: np.ndarray
    heard: np.ndarray


class Contour(NamedTuple):
    """Curves over a reading's times, NaN where there is none."""

    asked: np.ndarray
    heard: np.ndarray


@dataclass(frozen=True, eq=False)
class Reading:
    """`asked` and `heard` are curves over `times`, NaN where there is none, or else times of events.

    Those of the timbre lane are dB in each mel band.
    """

    lane: str
    scores: dict[str, float]  # finite; a score that has nothing to measure is left out
    summary: str
    asked: np.ndarray
    heard: np.ndarray
    times: np.ndarray | None = None
    chords: Chords | None = None  # of the notes lane, where it holds any
    contours: dict[str, Contour] = field(default_factory=dict)  # loudness_db, centroid_st and pitch_st
