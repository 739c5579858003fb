"""Notes: the share of note frames that pYIN hears within 50 cents, and of chord tones that stand out."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from engine.cue import Cue
from engine.harmony import harmony
from engine.melody import melody
from engine.meters.chroma import strongest_classes
from engine.meters.events import inside, median_miss
from engine.meters.pitch import BLOCK, HOP, LIMITS, track_block
from engine.meters.reading import Chords, Reading
from engine.meters.sound import RATE, Sound

TRIM = 0.04  # seconds left out at each end of a note or chord
TOLERANCE = 0.5  # semitones
SLURRED_MS = 150.0  # an attack that is further from a start is another note's
REACH = 14  # semitones searched past the asked notes, so that a wrong octave is heard as one
BIN = 0.2  # semitones; with this width, 50 cents from a note is an edge between two of pYIN's bins
PHRASES = {
    "pitch_accuracy": "{:.0%} on pitch",
    "tuning_cents": "median error {:.0f} cents",
    "chord_tones": "{:.0%} of chord tones heard",
    "miss_ms": "median miss of starts {:.0f} ms",
}


def read(cue: Cue, sound: Sound) -> Reading:
    line, whole = melody(cue.notes), harmony(cue.notes)
    times = np.arange(0, len(sound.mono), HOP) / RATE
    classes = whole.classes_at(times)
    in_chord = classes.any(axis=1)
    asked = np.where(in_chord, np.nan, line.pitch_at(times))
    heard = np.where(in_chord, np.nan, track_pitch(sound.mono, asked))
    scored = np.zeros(len(times), bool)
    for note in line.notes:
        span = (max(note.start, 0) + TRIM, min(note.end, cue.seconds) - TRIM)
        scored[slice(*np.searchsorted(times, span))] = True
    steady = _steady(classes)
    errors = np.abs(heard - asked)[scored & steady & ~in_chord]
    chords = Chords(classes, strongest_classes(sound.mono, classes.sum(axis=1))) if in_chord.any() else None
    scores = {}
    if len(errors):
        scores["pitch_accuracy"] = float(np.mean(errors <= TOLERANCE))
    if not np.isnan(errors).all():
        scores["tuning_cents"] = 100 * float(np.nanmedian(errors))
    if chords and classes[steady].any():
        scores["chord_tones"] = float(chords.heard[classes & steady[:, None]].mean())
    scores |= median_miss(inside(whole.starts, cue.seconds), sound.attacks.times)
    parts = [PHRASES[name].format(value) for name, value in scores.items()]
    if scores.get("miss_ms", 0) > SLURRED_MS:
        parts[-1] = "most starts have no attack to time them by"
    if not scores.keys() - {"miss_ms"}:
        parts.insert(0, "none is long enough to score its pitch")
    return Reading("notes", scores, f"notes: {', '.join(parts)}", asked, heard, times, chords)


def _steady(classes: np.ndarray) -> np.ndarray:
    """Frames more than `TRIM` from any start, change or end of a chord."""
    size = 2 * round(TRIM * RATE / HOP) + 1
    ever = ndimage.maximum_filter1d(classes, size, axis=0, mode="constant")
    return (ever == ndimage.minimum_filter1d(classes, size, axis=0, mode="constant")).all(axis=1)


def track_pitch(mono: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """MIDI pitch every `HOP` samples, NaN where unvoiced. `asked` sets only the range that is searched."""
    heard = np.full(len(asked), np.nan)
    for start in range(0, len(asked), BLOCK):
        wanted = asked[start : start + BLOCK]
        if np.isnan(wanted).all():
            continue
        floor, ceiling = LIMITS
        low = np.clip(np.floor(np.nanmin(wanted)) - REACH, floor, ceiling - 2 * REACH)
        high = np.clip(np.ceil(np.nanmax(wanted)) + REACH, low + 2 * REACH, ceiling)
        heard[start : start + BLOCK] = track_block(mono, start, low, high, BIN)[: len(wanted)]
    return heard
