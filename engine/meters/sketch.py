"""Sketch: mean absolute gaps in loudness, centroid and pitch where the sketch sounds, and its timing."""

from __future__ import annotations

from functools import lru_cache
from statistics import fmean

import numpy as np

from engine.cue import OWN_COLOUR, Cue
from engine.gesture import gesture
from engine.meters import frames, pitch
from engine.meters.events import median_miss
from engine.meters.reading import Contour, Reading
from engine.meters.sound import RATE, Sound
from engine.recording import Recording

COMPASS = (33, 105)  # MIDI pitch searched, from a growl to a whistle
BIN = 0.5  # semitones
VOICED_ODDS = 0.1  # without a least probability, pYIN hears pitches in noise
PITCHED_SHARE = 0.2  # a take voiced in less of the sketch's voiced frames is of a sound that has no pitch
ERRORS = ("loudness_db", "centroid_st", "pitch_st")
PHRASES = {
    "loudness_db": "loudness error {:.1f} dB",
    "centroid_st": "centroid {:.1f} st",
    "pitch_st": "pitch {:.2f} st",
    "voiced_share": "{:.0%} voiced",
    "miss_ms": "median miss {:.0f} ms",
    "gap_dbfs": "gaps at {:.0f} dBFS",
}


def read(cue: Cue, sound: Sound) -> Reading:
    assert cue.sketch
    sketch = performed(cue.sketch, cue.seconds, cue.literal)
    asked, heard = frames.levels(sketch), frames.levels(sound)
    silent = np.isclose(asked, frames.FLOOR_DBFS)
    sounds = frames.sounding(asked) & ~silent
    semitones = (cue.transpose or 0.0) - cue.sketch.detune
    contours: dict[str, Contour] = {}
    scores: dict[str, float] = {}
    if "volume" not in cue.follow:
        contours["loudness_db"] = Contour(np.where(sounds, asked, np.nan), heard)
        if silent.any():
            scores["gap_dbfs"] = 10 * float(np.log10(np.mean(10 ** (heard[silent] / 10))))
    if "brightness" not in cue.follow and cue.literal >= OWN_COLOUR and sounds.any():
        wanted, found = np.where(
            sounds, (frames.centroids(sketch) + semitones, frames.centroids(sound)), np.nan
        )
        if cue.transpose is None:
            wanted += np.nanmedian(found - wanted)
        contours["centroid_st"] = Contour(wanted, found)
    if "notes" not in cue.follow:
        wanted = np.where(sounds, sung(cue.sketch, cue.seconds, cue.literal) + semitones, np.nan)
        if (voiced := ~np.isnan(wanted)).any():
            found = _track(sound, voiced, semitones)
            scores["voiced_share"] = float(np.mean(~np.isnan(found[voiced])))
            if cue.transpose is not None:
                contours["pitch_st"] = Contour(wanted, found)
            elif scores["voiced_share"] >= PITCHED_SHARE:
                contours["pitch_st"] = Contour(
                    wanted + 12 * np.round(np.nanmedian(found - wanted) / 12), found
                )
    for name, contour in contours.items():
        if not np.isnan(gaps := np.abs(contour.heard - contour.asked)).all():
            scores[name] = float(np.nanmean(gaps))
    if "volume" not in cue.follow or not cue.follow.keys() & {"notes", "hits"}:
        scores |= median_miss(sketch.attacks.times, sound.attacks.times)
    if errors := [scores[name] for name in ERRORS if name in scores]:
        scores["error"] = fmean(errors)
    said = ", ".join(phrase.format(scores[name]) for name, phrase in PHRASES.items() if name in scores)
    summary = f"sketch: {said or 'nothing of it is left to score'}"
    return Reading("sketch", scores, summary, asked, heard, frames.times(sound), contours=contours)


@lru_cache(maxsize=1)
def performed(sketch: Recording, seconds: float, literal: float = Cue.literal) -> Sound:
    """The sound that a sketch asks for."""
    return Sound(gesture(sketch, RATE, literal), RATE, seconds)


@lru_cache(maxsize=64)
def sung(sketch: Recording, seconds: float, literal: float = Cue.literal) -> np.ndarray:
    """Its MIDI pitch in each frame, NaN where it has none."""
    sound = performed(sketch, seconds, literal)
    return _track(sound, sound.mono[:: pitch.HOP] != 0, 0.0)


def _track(sound: Sound, wanted: np.ndarray, semitones: float) -> np.ndarray:
    """Pitch in the blocks that hold a `wanted` frame, searched so many semitones above the compass."""
    low, high = np.clip(np.add(COMPASS, round(semitones)), *pitch.LIMITS)
    found = np.full(len(wanted), np.nan)
    for start in range(0, len(wanted), pitch.BLOCK):
        if wanted[block := slice(start, start + pitch.BLOCK)].any():
            found[block] = pitch.track_block(sound.mono, start, low, high, BIN, VOICED_ODDS)
    return found
