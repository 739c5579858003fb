"""Brightness: the gap between the spectral centroid and the lane, over half a second of sound."""

from __future__ import annotations

import librosa
import numpy as np
from scipy import ndimage

from engine.cue import Cue
from engine.curves import lane_at
from engine.meters import frames
from engine.meters.reading import Contour, Reading
from engine.meters.sound import Sound

SPAN = 51  # frames


def read(cue: Cue, sound: Sound) -> Reading:
    times, sounds = frames.times(sound), frames.sounding(frames.levels(sound))
    asked = _mean_nearby(librosa.hz_to_midi(lane_at(cue.brightness, times)), sounds)
    heard = _mean_nearby(frames.centroids(sound), sounds)
    error = float(np.nanmean(np.abs(heard - asked)))
    summary, contours = f"brightness: error {error:.1f} st", {"centroid_st": Contour(asked, heard)}
    return Reading("brightness", {"error_st": error}, summary, asked, heard, times, contours=contours)


def _mean_nearby(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """At each counted frame, over the counted frames within the span; NaN at the others."""
    total, count = ndimage.uniform_filter1d(
        np.stack([values, np.ones(len(values))]) * counted, SPAN, mode="constant"
    )
    return total / np.where(counted, count, np.nan)
