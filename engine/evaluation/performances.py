"""Seeded stand-ins for what users perform and bring: sketches, brightness lanes and timbres."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from random import Random

import numpy as np
from scipy import signal

from engine.cue import Curve
from engine.evaluation.lanes import SECONDS, drawn_volume
from engine.recording import Recording

RATE = 32000
FFT = 512
REACH = 6.0  # semitones from a class's usual centroid, either way
TEXTURE_SECONDS = 2.0


def voice(pitch: np.ndarray, richness: np.ndarray | float) -> np.ndarray:
    """RMS 1, at a MIDI `pitch` for each sample. Each harmonic is `richness` times the one below."""
    phase = 2 * np.pi * np.cumsum(440 * 2 ** ((pitch - 69) / 12)) / RATE
    return np.sqrt(2 - 2 * richness**2) * np.sin(phase) / (1 - 2 * richness * np.cos(phase) + richness**2)


def noise(rng: Random, centroid: np.ndarray, ripple_db: float = 0.0) -> np.ndarray:
    """Low-passed to a `centroid` in Hz for each sample, with RMS near 1 and resonances of some depth."""
    draws, hertz = np.random.default_rng(rng.randrange(2**32)), np.fft.rfftfreq(FFT, 1 / RATE)
    ripple = np.interp(np.log1p(hertz / 700), np.linspace(0, 3.2, 8), draws.normal(0, ripple_db, 8))
    shapes = 10 ** (ripple / 20) / (1 + (hertz / np.geomspace(50, 50_000, 400)[:, None]) ** 2)
    shapes /= np.sqrt(np.mean(shapes**2, axis=1, keepdims=True))
    _, times, spectra = signal.stft(draws.normal(size=max(len(centroid), FFT)), nperseg=FFT)
    wanted = np.interp(times, np.arange(len(centroid)), centroid)
    chosen = np.searchsorted((shapes @ hertz / shapes.sum(axis=1))[:-1], wanted)
    return signal.istft(spectra * shapes[chosen].T)[1][: len(centroid)]


def curve(seconds: float, *values: float) -> np.ndarray:
    """A value for each sample, on straight lines through evenly spaced `values`."""
    return np.interp(np.linspace(0, len(values) - 1, round(seconds * RATE)), range(len(values)), values)


def shaped(audio: np.ndarray, attack: float, *decibels: float) -> np.ndarray:
    """With its level through `decibels`, after an `attack` of so many seconds and before a short release."""
    times = np.arange(len(audio)) / RATE
    edges = np.minimum(times / attack, times[::-1] / 0.03).clip(max=1)
    return audio * edges * 10 ** (curve(len(audio) / RATE, *decibels) / 20)


def bark(rng: Random, home: float) -> np.ndarray:
    seconds, top = rng.uniform(0.16, 0.34), home + rng.uniform(-1, 3)
    tone = voice(curve(seconds, top - 3, top, top - 1, top - 5), curve(seconds, 0.7, 0.8, 0.6))
    return shaped(tone + 0.12 * noise(rng, curve(seconds, 1800, 1200)), 0.012, -2, 0, -5, -18)


def burst(rng: Random, home: float) -> np.ndarray:
    seconds, hertz = rng.uniform(0.1, 0.4), 2500 * 2 ** ((home - 60 + rng.uniform(-3, 3)) / 12)
    return shaped(noise(rng, curve(seconds, hertz, 0.6 * hertz), 3), 0.002, 0, -18, -32)


def swell(rng: Random, home: float) -> np.ndarray:
    seconds, hertz = rng.uniform(0.9, 2.2), 1800 * 2 ** ((home - 60) / 12)
    rise = [-26, *rng.sample((0, -7, -12), 3), -28]
    return shaped(noise(rng, hertz * 2 ** (curve(seconds, *rise) / 30), 3), 0.05, *rise)


def hum(rng: Random, home: float) -> np.ndarray:
    seconds = rng.uniform(0.6, 1.8)
    pitch = curve(seconds, *(home + rng.uniform(-4, 4) for _ in range(rng.randint(2, 4))))
    tone = voice(pitch, curve(seconds, rng.uniform(0.55, 0.8), rng.uniform(0.55, 0.8)))
    breath = 0.03 * noise(rng, curve(seconds, 2500))
    return shaped(tone + breath, 0.03, *(rng.uniform(-10, 0) for _ in range(3)))


def hiss(rng: Random, home: float) -> np.ndarray:
    seconds = rng.uniform(0.8, 2.0)
    centroid = 4000 * 2 ** (curve(seconds, *(home - 60 + rng.uniform(-4, 4) for _ in range(3))) / 12)
    return shaped(noise(rng, centroid, 3), 0.02, *(rng.uniform(-12, 0) for _ in range(4)))


GESTURES: dict[str, Callable[[Random, float], np.ndarray]] = {
    one.__name__: one for one in (bark, burst, swell, hum, hiss)
}


def in_a_room(rng: Random, gestures: Iterable[tuple[float, np.ndarray]], seconds: float) -> np.ndarray:
    """Gestures at their start times, over a little noise, at any microphone gain."""
    audio = 10 ** (rng.uniform(-58, -48) / 20) * noise(rng, curve(seconds, 1500))
    for start, sound in gestures:
        span = audio[round(start * RATE) :][: len(sound)]
        span += sound[: len(span)]
    return audio * rng.uniform(0.05, 0.8) / np.abs(audio).max()


def performance(rng: Random, kind: str) -> Recording:
    """Gestures of one kind at uneven times and levels, in a low voice or a high one."""
    time, home, gestures = rng.uniform(0.05, 0.5), rng.uniform(50, 66), []
    while time < SECONDS - 0.3:
        gestures.append((time, GESTURES[kind](rng, home) * 10 ** (rng.uniform(-10, 0) / 20)))
        time += len(gestures[-1][1]) / RATE + rng.uniform(0.12, 0.6)
    return Recording(in_a_room(rng, gestures, SECONDS), RATE, kind)


def drawn_brightness(rng: Random, usual: float) -> Curve:
    """Shaped as a volume lane is, from up to `REACH` under the `usual` centroid to up to that over it."""
    times, levels = zip(*drawn_volume(rng), strict=True)
    ends = [side * REACH * rng.uniform(0.7, 1) for side in (-1, 1)]
    semitones = np.interp(levels, (min(levels), max(levels)), ends)
    return tuple(zip(times, (usual * 2 ** (semitones / 12)).tolist(), strict=True))


def texture(rng: Random, usual: float) -> Recording:
    """Noise with resonances of its own, and a centroid within reach of the `usual`."""
    centroid = curve(TEXTURE_SECONDS, usual * 2 ** (rng.uniform(-REACH, REACH) / 12))
    return Recording(0.1 * noise(rng, centroid, 4), RATE, "texture")
