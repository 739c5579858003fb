"""Measures of one sound: mono audio at the meters' rate. NaN means that there was nothing to measure."""

from __future__ import annotations

import librosa
import numpy as np
from scipy import ndimage, signal

from engine.meters import notes
from engine.meters.sound import RATE

RISE_SPAN = RATE // 8  # samples before a peak in which its attack lies
VIBRATO_HZ = (3.5, 9.0)
MIN_VIBRATO_CENTS = 3.0  # a shallower one has no rate to speak of
FLOOR_DB = -120.0


def rise_ms(audio: np.ndarray) -> float:
    """The median time that the loud events take from a tenth of their rise in amplitude to seven tenths."""
    size = np.pad(np.abs(audio), (RISE_SPAN, 1))
    envelope = ndimage.maximum_filter1d(size, RATE // 2)
    peaks, _ = signal.find_peaks(np.where(size == envelope, size, 0), size.max() / 3, distance=RATE // 4)
    times = []
    for peak in peaks:
        climb = np.maximum.accumulate(size[peak - RISE_SPAN : peak + 1])
        before = climb[RISE_SPAN // 5]  # what still rings from the last event
        if climb[-1] > 2 * before:
            times.append(np.ptp(np.searchsorted(climb, before + np.array((0.1, 0.7)) * (climb[-1] - before))))
    return 1000 * float(np.median(times)) / RATE if times else np.nan


def vibrato(audio: np.ndarray, pitch: float) -> tuple[float, float]:
    """A held note's depth, in cents to either side, and rate in Hz."""
    heard = notes.track_pitch(audio, np.full(len(audio) // notes.HOP, pitch))
    good, frame_rate = np.flatnonzero(np.abs(heard - pitch) < 1.5), RATE / notes.HOP
    if len(good) < 0.6 * frame_rate:
        return np.nan, np.nan
    cents = 100 * np.interp(np.arange(good[0], good[-1]), good, heard[good])
    hertz, power = signal.periodogram(cents, frame_rate, "hann", 4096, "linear")
    band = (hertz >= VIBRATO_HZ[0]) & (hertz <= VIBRATO_HZ[1])
    depth = float(np.sqrt(2 * power[band].sum() * hertz[1]))
    return depth, float(hertz[band][power[band].argmax()]) if depth >= MIN_VIBRATO_CENTS else np.nan


def breath_db(audio: np.ndarray, pitch: float) -> float:
    """The power in the middle third between a held note's first eight partials, against its whole power."""
    hertz, power = _spectra(audio, 4096)
    partial = hertz / librosa.midi_to_hz(pitch)
    between = (np.abs(partial % 1 - 0.5) < 1 / 6) & (partial > 1) & (partial < 8)
    return float(np.median(_decibels(power[between].sum(axis=0) / power.sum(axis=0))))


def ringing_db(audio: np.ndarray) -> float:
    """How far the top 1% of frequencies stand above their neighbours, over a quarter of a second."""
    hertz, power = _spectra(audio, 2048)
    levels = _decibels(ndimage.uniform_filter1d(power[(hertz > 200) & (hertz < 8000)], 10)[:, 5::10])
    return (
        float(np.percentile(levels - ndimage.median_filter(levels, (21, 1)), 99)) if levels.size else np.nan
    )


def brightness(audio: np.ndarray, pitch: float) -> float:
    """Semitones from a note to the centroid of its spectrum's top 50 dB, so that hiss does not count."""
    hertz, power = _spectra(audio, 4096)
    size = np.sqrt(power.mean(axis=1))
    return float(librosa.hz_to_midi(np.average(hertz, weights=size * (size >= size.max() / 316)))) - pitch


def short_levels(audio: np.ndarray) -> np.ndarray:
    """The level of each 50 ms, in dB from the loudest."""
    power = np.square(audio[: len(audio) - len(audio) % (RATE // 20)]).reshape(-1, RATE // 20).mean(axis=1)
    return _decibels(power / max(power.max(initial=0), 1e-30))


def _spectra(audio: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies, and the power at each in the frames within 20 dB of the loudest."""
    power = np.abs(librosa.stft(audio, n_fft=size, hop_length=size // 2)).astype(float) ** 2 + 1e-30
    total = power.sum(axis=0)
    return librosa.fft_frequencies(sr=RATE, n_fft=size), power[:, total >= total.max() / 100]


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, 10 ** (FLOOR_DB / 10)))
