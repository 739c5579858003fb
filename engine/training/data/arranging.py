"""Ways to arrange recordings into clips."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import soxr
from numpy.random import Generator

from engine.cue import Note
from engine.models.builtin.spectra import RATE
from engine.training.data.recordings import BLOCK, Recording


def repitch(audio: np.ndarray, semitones: float) -> np.ndarray:
    return soxr.resample(audio, RATE * 2 ** (semitones / 12), RATE, "MQ")


def fade(audio: np.ndarray, rise: float, fall: float) -> np.ndarray:
    """Linear fades of `rise` and `fall` seconds."""
    times = np.arange(1, len(audio) + 1, dtype=np.float32) / RATE
    return audio * np.minimum(np.minimum(times / max(rise, 1e-6), times[::-1] / fall), 1)


def mix(events: Iterable[tuple[float, np.ndarray]], samples: int) -> np.ndarray:
    clip = np.zeros(samples, np.float32)
    for time, audio in events:
        span = clip[round(time * RATE) :][: len(audio)]
        span += audio[: len(span)]
    return clip


def play_notes(
    rng: Generator, notes: Sequence[Note], takes: Sequence[Recording], sustains: bool, samples: int
) -> np.ndarray:
    """Each note from a recording of a nearby pitch, moved to it."""
    pitches = np.array([take.pitch for take in takes])
    legato, release = sustains and rng.random() < 0.6, rng.uniform(0.02, 0.07 if sustains else 0.14)
    events = []
    for note in notes:
        index = int(np.argmin(np.abs(pitches - note.pitch) + rng.uniform(0, 2.5, len(takes))))
        take, shift = takes[index], note.pitch - pitches[index]
        # A short note has no time for a slow attack, so it enters the recording further on.
        brisk = sustains and (legato or note.end - note.start < 0.3)
        skip = int(np.argmax(take.level > -8)) * BLOCK if brisk else take.start(0.12)
        length = round((note.end - note.start + release) * RATE)
        audio, reach = take.audio[skip:], max((0.1, *(depth for _, depth in note.bend)))
        if sustains:
            audio = _sustain(audio, take.level[skip // BLOCK :], round(length * 2 ** ((shift + reach) / 12)))
        audio = audio[: round(length * 2 ** ((shift + reach) / 12))]
        audio = (
            bent(audio, shift, np.array(note.bend) - (note.start, 0)) if note.bend else repitch(audio, shift)
        )
        shaped = (
            fade(audio[:length], 0.008 if brisk else 0.001, release) * np.float32(note.velocity / 100) ** 2
        )
        events.append((note.start, shaped))
    return mix(events, samples)


def _sustain(audio: np.ndarray, level: np.ndarray, samples: int) -> np.ndarray:
    """Lengthen a held note by crossfading into its steady part again."""
    steady = (int(np.flatnonzero(level > -7)[-1]) + 1) * BLOCK
    if samples <= steady or steady < RATE // 2:
        return audio
    return _chain([audio[:steady]] + [audio[steady // 4 : steady]] * (2 * samples // steady + 1), 0.15)


def _chain(pieces: Sequence[np.ndarray], overlap: float) -> np.ndarray:
    """Pieces end to end, joined by equal-power crossfades."""
    events: list[tuple[float, np.ndarray]] = []
    time = 0.0
    for piece in pieces:
        events.append((time, piece * np.sqrt(fade(np.ones_like(piece), overlap if events else 0, overlap))))
        time += len(piece) / RATE - overlap
    return mix(events, round(time * RATE))


def bent(audio: np.ndarray, shift: float, curve: np.ndarray) -> np.ndarray:
    """Repitched by `shift` plus a curve, in rows of seconds and semitones."""
    times, depths = curve.T
    blocks = round(len(audio) / 2 ** ((shift + depths.min()) / 12)) // 32 + 1
    speeds = 2 ** ((shift + np.interp(np.arange(blocks) * 32 / RATE, times, depths)) / 12)
    fine, positions = soxr.resample(audio, 1, 4, "MQ"), np.cumsum(np.repeat(4 * speeds, 32))
    positions = positions[: np.searchsorted(positions, len(fine) - 1)]
    whole = positions.astype(int)
    return fine[whole] + (fine[whole + 1] - fine[whole]) * (positions - whole).astype(np.float32)


def play_events(rng: Generator, times: np.ndarray, takes: Sequence[Recording], samples: int) -> np.ndarray:
    """One event at each time: a short recording whole, or a slice from an attack in a long one."""
    chosen = [takes[index] for index in rng.integers(len(takes), size=rng.choice((1, 3, 6)))]
    shift, unevenness, overlap = rng.normal(0, 1.5), rng.uniform(0, 3), rng.choice((0.01, 0.01, 0.05, 0.3))
    events = []
    for time, gap in zip(times, np.diff(times, append=np.inf), strict=True):
        take = chosen[rng.integers(len(chosen))]
        attacks = take.attacks if take.seconds > 2 else take.attacks[:0]
        start = take.start(
            0.15, rng.choice(attacks) if len(attacks) else int(np.argmax(take.level > -25)) * BLOCK
        )
        ends = [*attacks[attacks > start + RATE // 8][:1], len(take.audio), start + 5 * RATE]
        audio = repitch(take.audio[start : min(ends)], shift + rng.normal(0, 0.4))
        audio = audio[: round(min(gap + overlap, 6) * RATE)]
        audio = fade(audio, 0.001, max(0.25 * len(audio) / RATE, 0.005))
        events.append((time, audio * np.float32(10 ** (rng.normal(0, unevenness) / 20))))
    return mix(events, samples)


def play_through(rng: Generator, take: Recording, samples: int, longest: float, wander: float) -> np.ndarray:
    """Random stretches of one recording, end to end, at a speed that wanders by about so many semitones."""
    curve = np.stack([np.sort(rng.uniform(0, samples / RATE, 6)), rng.normal(0, wander, 6)], 1)
    shift = rng.normal(0, 1.5)
    needed = round(samples * 2 ** ((shift + curve[:, 1].max()) / 12)) + 64
    pieces: list[np.ndarray] = []
    while sum(len(piece) - RATE // 5 for piece in pieces) < needed:
        length = round(min(take.seconds, longest) * RATE * rng.uniform(0.5, 0.95))
        pieces.append(take.audio[rng.integers(len(take.audio) - length) :][:length])
    return mix([(0, bent(_chain(pieces, 0.2)[:needed], shift, curve))], samples)
