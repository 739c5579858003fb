"""Level, spectral centroid and spectral shape, in frames of 46 ms centred every 10 ms."""

from __future__ import annotations

from collections.abc import Iterator

import librosa
import numpy as np

from engine.cue import BRIGHTNESS_RANGE
from engine.meters.pitch import BLOCK, HOP
from engine.meters.sound import RATE, Sound
from engine.meters.volume import frame_levels

FRAME = 2048
FLOOR_DBFS = -90.0
SOUNDING_DB = 40.0  # under the loudest frame


def times(sound: Sound) -> np.ndarray:
    return np.arange(0, len(sound.channels), HOP) / RATE


def levels(sound: Sound) -> np.ndarray:
    """RMS dBFS."""
    return frame_levels(sound, FRAME, HOP, FLOOR_DBFS)


def sounding(decibels: np.ndarray) -> np.ndarray:
    """Never empty: a take that is all silence is scored whole, so that it cannot escape a meter."""
    return decibels > decibels.max() - SOUNDING_DB


def centroids(sound: Sound) -> np.ndarray:
    """As MIDI pitch. Silence is as dark as a lane can ask for."""
    hertz = [librosa.feature.spectral_centroid(S=block, sr=RATE)[0] for block in spectra(sound)]
    return librosa.hz_to_midi(np.concatenate(hertz).clip(BRIGHTNESS_RANGE[0]))


def spectra(sound: Sound) -> Iterator[np.ndarray]:
    """Magnitudes, [bins, frames], a block at a time."""
    padded = np.pad(sound.mono, (FRAME // 2, FRAME // 2 - 1))
    for start in range(0, len(sound.mono), BLOCK * HOP):
        block = padded[start : start + (BLOCK - 1) * HOP + FRAME]
        yield np.abs(librosa.stft(block, n_fft=FRAME, hop_length=HOP, center=False))
