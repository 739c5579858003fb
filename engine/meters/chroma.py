"""The strength of each pitch class, by a constant-Q transform."""

from __future__ import annotations

import librosa
import numpy as np
import soxr

from engine.meters.sound import RATE

LOW_RATE, HOP = 12800, 128  # a frame every 10 ms, with a hop that halves in each octave
LOWEST, OCTAVES = 36, 5  # MIDI pitch: C2 up to B6
FILTER_SCALE = 2  # puts the next semitone in a filter's first null
SILENCE = 1e-5


def strongest_classes(mono: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Bool [frames, 12], from C: the `counts[frame]` strongest pitch classes, and none in silence."""
    audio = soxr.resample(mono, RATE, LOW_RATE)
    spectrum = librosa.cqt(
        np.pad(audio, (0, LOW_RATE)),  # the longest filter must fit
        sr=LOW_RATE,
        hop_length=HOP,
        fmin=librosa.midi_to_hz(LOWEST),
        n_bins=12 * OCTAVES,
        filter_scale=FILTER_SCALE,
    )
    strength = np.abs(spectrum[:, : len(counts)]).reshape(OCTAVES, 12, -1).sum(axis=0).T
    ranks = np.argsort(np.argsort(-strength, axis=1), axis=1)
    return (ranks < counts[:, None]) & (strength > SILENCE)
