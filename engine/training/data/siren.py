"""Sirens for the training clips. A real one is an oscillator in a horn, and few are openly recorded."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from scipy import signal

from engine.models.builtin.spectra import RATE


def siren(rng: Generator, samples: int) -> np.ndarray:
    """A wail, a yelp, two tones or a free sweep, heard in a street."""
    times = np.arange(samples) / RATE
    start = rng.random()
    shapes = (
        lambda: np.abs(np.sin(np.pi * (times / rng.uniform(2.5, 9) + start))),
        lambda: (
            0.5
            + 0.5 * signal.sawtooth(2 * np.pi * (times * rng.uniform(2, 4) + start), rng.uniform(0.4, 0.8))
        ),
        lambda: rng.uniform(0.25, 0.45) * ((times * rng.uniform(0.6, 1.3) + start) % 1 < 0.5),
        lambda: np.interp(times, np.sort(rng.uniform(-2, 10, 5)), rng.uniform(-0.6, 1.4, 5)),
    )
    octaves = rng.uniform(0.7, 1.3) * shapes[rng.choice(4, p=(0.4, 0.15, 0.15, 0.3))]()
    hertz = (rng.uniform(380, 750) * 2**octaves).astype(np.float32)
    phase = (2 * np.pi * (np.cumsum(hertz / RATE, dtype=np.float64) % 1)).astype(np.float32)
    even, slope = rng.uniform(0.1, 1), rng.uniform(0.7, 1.6)
    wave = sum(
        np.sin(k * phase) * (k * hertz < 14000) * ((1 if k % 2 else even) / k**slope) for k in range(1, 13)
    )
    horn = signal.butter(1, (rng.uniform(300, 900), rng.uniform(2000, 5000)), "bandpass", fs=RATE)
    dry = signal.lfilter(*horn, wave).astype(np.float32)
    echoes = rng.standard_normal(RATE) * np.logspace(0, -3, RATE) * (rng.random(RATE) < 0.01)
    wet = signal.oaconvolve(dry, (echoes / np.linalg.norm(echoes)).astype(np.float32))[:samples]
    traffic = signal.lfilter([0.05], [1, -0.97], rng.standard_normal(samples)) * 10 ** rng.uniform(-3, -1.2)
    return (dry + rng.uniform(0, 0.4) * wet + traffic).astype(np.float32)
