"""The sketch lane. It has no feature of its own: it steers those of volume, hits, notes and brightness."""

from __future__ import annotations

import numpy as np
from torch import Tensor

from engine.controls import brightness, hits, notes, volume
from engine.controls.control import Canvas, Distance, overshoot, together
from engine.cue import Cue
from engine.models.heads import Features

LANE, TERMS = "sketch", ("gesture", "tune", "colour")
LISTENS, ROUGH = ("level", "centroid"), True


def distances(cue: Cue, canvas: Canvas) -> dict[str, Distance]:
    asked = canvas.contours
    found: dict[str, Distance] = {}
    if "loudness" in asked:
        level = 10 * (10 ** (volume.from_units(asked["loudness"]) / 10)).mean(2).log10()
        silent = level < volume.LOWEST_DB

        def loudness(features: Features) -> Tensor:
            excess = volume.decibels(features) - level.clamp(min=volume.LOWEST_DB)
            return overshoot((excess * ~(silent & (excess < 0))).abs() / 6).sum(1)

        found["gesture"] = loudness
    if "attacks" in asked:
        times = canvas.times(hits.SIZE)[asked["attacks"].flatten().cpu().numpy() > 0.3].tolist()
        attacks = hits.attacks_at(canvas, times, hits.STRONG)
        found["gesture"] = together(attacks, hits.strokes(cue, canvas, times, alone=True))
    if "pitch" in asked:
        pitch = asked["pitch"].flatten().cpu().numpy()
        found["tune"] = notes.in_tune(np.where(pitch > 0, pitch, np.nan), canvas)
    if "centroid" in asked and "brightness" not in cue.follow:
        found["colour"] = brightness.as_asked(canvas, reach=0)
    return found


def rough(cue: Cue, canvas: Canvas, audio: np.ndarray) -> np.ndarray:
    """The sketch's loudness on a tone where it has a pitch and on noise elsewhere, so no voice is left."""
    asked = canvas.contours
    if not audio.any():  # notes and hits come first, and keep their own sound
        audio = hits.noise(len(audio))
        if "loudness" in asked and "pitch" in asked:
            pitch = asked["pitch"].flatten().cpu().numpy().repeat(canvas.hop // notes.STEPS)
            audio = np.where(pitch > 0, notes.harmonics(pitch, canvas.rate), audio)
    if "loudness" not in asked:
        return audio
    level = volume.from_units(asked["loudness"])
    times = np.arange(len(audio)) / canvas.rate
    decibels = np.interp(times, canvas.times(level.shape[2]), level.flatten().cpu().numpy())
    return audio * 10 ** ((decibels - volume.UNITY_DBFS) / 20)
