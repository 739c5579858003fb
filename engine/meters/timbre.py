"""Timbre: the RMS gap in dB between two mean spectral shapes, each drawn by 13 MFCCs."""

from __future__ import annotations

from functools import lru_cache

import librosa
import numpy as np
from scipy import fft

from engine.cue import Cue
from engine.gesture import gesture
from engine.meters import frames
from engine.meters.reading import Reading
from engine.meters.sound import RATE, Sound
from engine.recording import Recording

BANDS, TOP_HZ = 64, 16_000
COEFFICIENTS = 13  # after the one that holds the level
RANGE_DB = 60.0  # under a frame's strongest band


def read(cue: Cue, sound: Sound) -> Reading:
    assert cue.timbre
    asked, heard = _asked(cue.timbre), mean_shape(sound)
    error = float(np.sqrt(np.mean((heard - asked) ** 2)))
    return Reading("timbre", {"error_db": error}, f"timbre: error {error:.1f} dB", asked, heard)


def band_centres() -> np.ndarray:
    """In Hz."""
    return librosa.mel_frequencies(BANDS + 2, fmax=TOP_HZ)[1:-1]


def mean_shape(sound: Sound) -> np.ndarray:
    """dB in each mel band, about their mean. A frame that sounds counts by its amplitude."""
    bands = librosa.filters.mel(sr=RATE, n_fft=frames.FRAME, n_mels=BANDS, fmax=TOP_HZ)
    decibels = 10 * np.log10(np.hstack([bands @ block**2 for block in frames.spectra(sound)]) + 1e-20)
    cepstra = librosa.feature.mfcc(S=decibels.clip(decibels.max(0) - RANGE_DB), n_mfcc=COEFFICIENTS + 1)
    levels = frames.levels(sound)
    mean = np.average(cepstra[1:], axis=1, weights=10 ** (levels / 20) * frames.sounding(levels))
    return fft.idct(np.pad(mean, (1, 0)), n=BANDS, norm="ortho")


@lru_cache(maxsize=4)
def _asked(recording: Recording) -> np.ndarray:
    return mean_shape(Sound(gesture(recording, RATE, literal=1.0), RATE, recording.seconds))
