"""Seeded synthetic clips: harmonic lines, grooves, impacts and steady noise, with words for each."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from engine.training.data import scores, sounds

RATE, HOP, FRAMES = 8000, 400, 192
LENGTH = HOP * FRAMES
SECONDS = LENGTH / RATE
TIMES = np.arange(LENGTH) / RATE
HARMONICS, TABLE = 18, 8192
SINES = np.sin(2 * np.pi * np.outer(np.arange(1, HARMONICS + 1), np.arange(TABLE) / TABLE))
LOWEST, HIGHEST = 28, 92  # MIDI pitch
LEVELS = (-54.0, -12.0)  # dBFS
DRUMS = {  # centre in Hz, and seconds to fall by 8.7 dB
    scores.KICK: (70, 0.07),
    scores.TOM: (160, 0.09),
    scores.SNARE: (900, 0.06),
    scores.HAT: (3500, 0.025),
    scores.OPEN_HAT: (3500, 0.09),
    scores.RIDE: (3000, 0.06),
    scores.CRASH: (2500, 0.2),
}


@dataclass(frozen=True)
class Sound:
    names: list[str]
    frames: tuple[str, ...]  # wordings around a name
    play: Callable[[Generator], np.ndarray]
    weight: float

    def caption(self, rng: Generator) -> str:
        return str(rng.choice(self.frames)).format(rng.choice(self.names))

    def clip(self, rng: Generator) -> np.ndarray:
        """Mono float32 under a flat or a moving level."""
        corners = np.sort(rng.uniform(-2, SECONDS + 2, rng.integers(2, 6)))
        levels = rng.uniform(*LEVELS, len(corners))
        if rng.random() < 0.4:
            levels[:] = rng.triangular(-42, -18, LEVELS[1])
        return (self.play(rng) * 10 ** (np.interp(TIMES, corners, levels) / 20)).astype(np.float32)


def all_sounds() -> list[Sound]:
    """What the built-in model has words for, each as a crude stand-in at an RMS of about 1."""
    struck = sounds.SOUND_FRAMES + sounds.PULSE_FRAMES
    phrases = sounds.PHRASE_FRAMES + sounds.LONG_FRAMES
    found = [Sound(each.names, phrases, partial(_line, each), each.weight) for each in sounds.INSTRUMENTS]
    found += [Sound(words.split(", "), struck, _groove, 2.5) for words, _ in sounds.KITS]
    for words in sounds.RECORDED.values():
        names = words.split(", ")
        if names[0] in sounds.SUSTAINED:
            found.append(Sound(names, sounds.SOUND_FRAMES, partial(_ambience, names[0]), 0.7))
        else:
            found.append(Sound(names, struck, partial(_impacts, names[0]), 0.25))
    return found


def _character(name: str) -> np.ndarray:
    """Three numbers from 0 to 1 that set a sound apart from others of its kind."""
    return np.random.default_rng(zlib.crc32(name.encode())).random(3)


def _timbre(name: str, rng: Generator) -> np.ndarray:
    """Amplitudes of the harmonics, which vary a little from one clip to the next."""
    dullness, fullness, _ = _character(name)
    numbers = np.arange(1, rng.integers(9, HARMONICS + 1) + 1)
    slope = numbers ** -(rng.uniform(0.6, 1.0) + 0.5 * dullness)
    return slope * np.where(numbers % 2, 1, 0.6 + 0.5 * fullness) * rng.lognormal(0, 0.15, len(numbers))


def _line(instrument: sounds.Instrument, rng: Generator) -> np.ndarray:
    name, audio = instrument.names[0], np.zeros(LENGTH)
    fall = 0 if instrument.sustains else 10 + 15 * _character(name)[2]  # dB a second
    timbre = _timbre(name, rng)
    pace = rng.choice(("long", "free", "pulse", "figured"), p=(0.2, 0.4, 0.25, 0.15))
    starts = scores.rhythm(rng, SECONDS, pace, scores.beats(rng, SECONDS))
    for note in scores.line(
        rng, (instrument.low, instrument.high), starts, SECONDS, rng.random() < 0.1, False
    ):
        span = slice(round(note.start * RATE), round(note.end * RATE))
        times = TIMES[span]
        bend = np.interp(times, *np.transpose(note.bend)) if note.bend else np.zeros(len(times))
        pitch = np.clip(note.pitch, LOWEST, HIGHEST)
        hertz = 440 * 2 ** ((pitch + bend - 69) / 12)
        audible = timbre[: int(RATE / 2 / hertz.max(initial=1))]
        period = audible @ SINES[: len(audible)] * 2**0.5 / np.linalg.norm(audible)
        age = times - note.start
        envelope = np.minimum(age / 0.005, (note.end - times) / 0.025).clip(0, 1) * 10 ** (-fall * age / 20)
        audio[span] = period[(np.cumsum(hertz) * TABLE / RATE).astype(int) % TABLE] * envelope
    return audio


def _noise(rng: Generator, length: int, centre: float, octaves: float) -> np.ndarray:
    hertz = np.fft.rfftfreq(length, 1 / RATE).clip(1)
    colour = 1 / (1 + (np.log2(hertz / centre) / octaves) ** 2) ** 1.5
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(length)) * colour, length)
    return noise / noise.std()


def _strike(rng: Generator, audio: np.ndarray, time: float, gain: float, centre: float, decay: float) -> None:
    burst = gain * _noise(rng, RATE, centre, 1.5) * np.exp(-TIMES[:RATE] / decay)
    room = audio[round(time * RATE) :][:RATE]
    room += burst[: len(room)]


def _groove(rng: Generator) -> np.ndarray:
    audio = np.zeros(LENGTH)
    for time, key, velocity in scores.groove(rng, SECONDS, scores.beats(rng, SECONDS)):
        _strike(rng, audio, time, 2 * (velocity / 110) ** 2, *DRUMS[key])
    return audio


def _impacts(name: str, rng: Generator) -> np.ndarray:
    (height, ring, _), audio = _character(name), np.zeros(LENGTH)
    for time in scores.rhythm(rng, SECONDS, rng.choice(("free", "pulse")), scores.beats(rng, SECONDS)):
        _strike(rng, audio, time, rng.uniform(1.4, 2), 200 * 12**height, 0.03 * 4**ring)
    return audio


def _ambience(name: str, rng: Generator) -> np.ndarray:
    height, width, _ = _character(name)
    return _noise(rng, LENGTH, 200 * 12**height * rng.lognormal(0, 0.3), 2 + 2 * width)
