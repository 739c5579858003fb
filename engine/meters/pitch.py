"""Pitch by librosa's pYIN."""

from __future__ import annotations

import librosa
import numpy as np

from engine.meters.sound import RATE

HOP = 441
LIMITS = (12, 127)  # MIDI pitch that can be searched
MIN_FRAME = 2048
BLOCK, OVERLAP = 1000, 20  # frames tracked at once, which bounds memory, and frames of context around them


def track_block(
    mono: np.ndarray, start: int, low: float, high: float, width: float, least_odds: float = 0.0
) -> np.ndarray:
    """MIDI pitch from `low` to `high` of up to `BLOCK` frames from the frame `start`; NaN where unvoiced.

    pYIN's bins are `width` semitones wide. A frame less likely than `least_odds` to be voiced is not.
    """
    lead, count = min(start, OVERLAP), min(BLOCK, -(-len(mono) // HOP) - start)
    audio = mono[(start - lead) * HOP : (start + BLOCK + OVERLAP) * HOP]
    fmin, fmax = float(librosa.midi_to_hz(low)), float(librosa.midi_to_hz(high))
    frame = max(MIN_FRAME, 2 * int(RATE / fmin) + 4)  # two of the longest period
    hertz, _, odds = librosa.pyin(
        audio,
        fmin=fmin,
        fmax=fmax,
        sr=RATE,
        frame_length=frame,
        hop_length=HOP,
        resolution=width,
        max_transition_rate=200,  # octaves a second: a leap of an octave may take one frame
    )
    coarse = np.where(odds >= least_odds, librosa.hz_to_midi(hertz), np.nan)
    # pYIN's time grows with the square of its bins, so they are wide and plain YIN reads within the bin.
    fine = librosa.hz_to_midi(
        librosa.yin(audio, fmin=fmin, fmax=fmax, sr=RATE, frame_length=frame, hop_length=HOP)
    )
    return np.where(np.abs(fine - coarse) <= width / 2, fine, coarse)[lead : lead + count]
