"""How alike two sounds are, and how abrupt a moment is."""

from __future__ import annotations

from collections.abc import Sequence

import librosa
import numpy as np
from scipy import fft

RATE, HOP, BANDS = 44100, 256, 48
RANGE_DB = 50.0
AROUND = 0.07  # seconds on each side of a moment, which cover a join


def decibels(audio: np.ndarray) -> np.ndarray:
    """[bands, frames], with a floor under the loudest."""
    power = librosa.feature.melspectrogram(
        y=audio.mean(1), sr=RATE, n_fft=4 * HOP, hop_length=HOP, n_mels=BANDS
    )
    return librosa.power_to_db(power, top_db=RANGE_DB)


def distance(first: np.ndarray, second: np.ndarray) -> float:
    """The mean gap in dB, moment by moment and band by band."""
    return float(np.abs(decibels(first) - decibels(second)).mean())


def likeness(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation of how the bands move, whatever their mean levels."""
    moves = [(one - one.mean(1, keepdims=True)).ravel() for one in map(decibels, (first, second))]
    return float(np.corrcoef(*moves)[0, 1])


def colour_gap(first: np.ndarray, second: np.ndarray) -> float:
    """RMS dB between the broad shapes of two mean spectra, whatever their levels."""
    shapes = [10 * np.log10((10 ** (decibels(one) / 10)).mean(1)) for one in (first, second)]
    return float(np.linalg.norm(fft.dct(shapes[0] - shapes[1], norm="ortho")[1:14]) / BANDS**0.5)


def abruptness(audio: np.ndarray, moment: float, others: Sequence[float]) -> float:
    """The share of `others` at which the spectrum changes less sharply; 0.5 if the moment is like them."""
    levels = decibels(audio)
    change = np.abs(levels[:, 2:] - levels[:, :-2]).mean(0)

    def sharpest(time: float) -> float:
        first, last = (max(round((time + side) * RATE / HOP), 0) for side in (-AROUND, AROUND))
        return float(change[first:last].max())

    return float(np.mean([np.sign(sharpest(moment) - sharpest(time)) / 2 + 0.5 for time in others]))


def step(audio: np.ndarray, moment: float, others: Sequence[float]) -> float:
    """As `abruptness`, for a change of colour from the half second before to that after."""

    def change(time: float) -> float:
        at = round(time * RATE)
        return colour_gap(audio[at - RATE // 2 : at], audio[at : at + RATE // 2])

    return float(np.mean([change(time) < change(moment) for time in others]))


def level(audio: np.ndarray) -> float:
    return float(10 * np.log10(np.square(audio).mean() + 1e-12))
