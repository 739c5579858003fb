"""Meters that say how well decoded audio follows a cue. None shares code with a head's teacher."""

from __future__ import annotations

import numpy as np

from engine.cue import Cue
from engine.meters import brightness, grid, hits, notes, sketch, timbre, volume
from engine.meters.reading import Reading
from engine.meters.sound import Sound

__all__ = ["Reading", "measure"]

METERS = {
    "volume": volume.read,
    "notes": notes.read,
    "hits": hits.read,
    "grid": grid.read,
    "sketch": sketch.read,
    "brightness": brightness.read,
    "timbre": timbre.read,
}


def measure(cue: Cue, audio: np.ndarray, rate: int) -> list[Reading]:
    """A reading for each followed lane. `audio` is [samples] or [samples, channels]; a tail is ignored."""
    sound = Sound(audio, rate, cue.seconds)
    return [METERS[lane](cue, sound) for lane in METERS if lane in cue.follow]
