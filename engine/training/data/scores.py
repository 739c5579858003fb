"""Random music for the training clips: beats, lines, chords and grooves."""

from __future__ import annotations

from dataclasses import replace
from itertools import cycle, pairwise

import numpy as np
from numpy.random import Generator

from engine.cue import Note

KICK, SNARE, HAT, OPEN_HAT, TOM, CRASH, RIDE = 36, 38, 42, 46, 45, 49, 51
SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 4, 5, 7, 9, 11), (0, 3, 5, 7, 10), tuple(range(12)))
# Steps of the scale above a chord's lowest note.
CHORDS = (
    (0, 2, 4),
    (0, 2, 4),
    (0, 2, 5),
    (0, 3, 5),
    (0, 4, 9),
    (0, 2, 4, 6),
    (0, 4, 7, 9),
    (0, 7, 9, 11, 13),
    (0, 2),
    (0, 5),
)
CELLS = ((0,), (0, 0.5), (0, 0.75), (0, 0.5, 0.75), (0, 0.25, 0.5, 0.75), (0, 1 / 3, 2 / 3), (0.5,), ())

OFF_GRID = ("long", "free")

Hit = tuple[float, int, int]  # time, General MIDI drum key, velocity


def beats(rng: Generator, seconds: float) -> np.ndarray:
    """Beat times from about 0 to past `seconds`, at a steady or a ramping tempo."""
    first = np.exp(rng.uniform(np.log(58), np.log(180)))
    last = np.clip(first * rng.uniform(0.6, 1.6), 55, 190) if rng.random() < 0.3 else first
    times = [0.0 if rng.random() < 0.6 else rng.uniform(0, 0.7)]
    while times[-1] < seconds:
        times.append(times[-1] + 60 / np.interp(times[-1], (0, seconds), (first, last)))
    return np.array(times)


def rhythm(rng: Generator, seconds: float, pace: str, grid: np.ndarray) -> np.ndarray:
    """Start times. "pulse" (the beat, perhaps divided), "figured" and "run" lie on the `grid`.

    "long" and "free" do not.
    """
    if pace in OFF_GRID:
        usual = rng.uniform(1.5, 6) if pace == "long" else np.exp(rng.uniform(np.log(0.15), np.log(1.5)))
        gaps = 0.06 + usual * rng.lognormal(0, 0.6, 200)
        times = np.cumsum(gaps) - gaps[0] + rng.choice((0, rng.uniform(0, 1.2)))
    else:
        odds = rng.dirichlet((1.5, 1.0, 0.2, 0.3, 0.3, 0.1, 0.2, 0.7))
        if pace != "figured":
            odds = np.eye(len(CELLS))[0 if pace == "pulse" else 4] * 4 + odds * rng.choice((0, 0, 2))
        figure = rng.choice(len(CELLS), rng.choice((4, 8, 32)), p=odds / odds.sum())  # it comes round again
        cells = (a + (b - a) * np.array(CELLS[n]) for (a, b), n in zip(pairwise(grid), cycle(figure)))
        times = np.concatenate(list(cells))
    return times[times < seconds] if (times < seconds).any() else np.zeros(1)


def line(
    rng: Generator, compass: tuple[int, int], starts: np.ndarray, seconds: float, short: bool, chords: bool
) -> list[Note]:
    """A melody with leaps, rests and some bends, or a chord on each of its notes."""
    key, scale = rng.integers(12), SCALES[0 if chords else rng.integers(len(SCALES))]
    pitches = [pitch for pitch in range(compass[0], compass[1] + 1) if (pitch - key) % 12 in scale]
    degrees = max(len(pitches) - 7 * chords, 1)
    degree = int(rng.beta(1.15, 1.15) * degrees)
    resting, bending = rng.choice((0, 0, 0.1, 0.3)), rng.random() < 0.15 and not chords
    moves = cycle(rng.laplace(0, rng.uniform(0.8, 3.5), rng.choice((4, 8, 100))).round().astype(int))
    held = rng.uniform(0.3, 0.6) if short else rng.choice((1.0, 1.0, 0.95, rng.uniform(0.6, 1)))
    pause = rng.uniform(0.5, seconds) + np.array([0, rng.uniform(1, 4)]) if rng.random() < 0.15 else (0, 0)
    unevenness, detune = rng.uniform(0, 10), rng.normal(0, 0.25) * (rng.random() < 0.2)
    notes: list[Note] = []
    for start, end in pairwise([*starts, seconds + 0.1]):
        degree = abs(degree + next(moves))
        degree = max(min(degree, 2 * (degrees - 1) - degree), 0)
        if notes and (rng.random() < resting or pause[0] < start < pause[1]):
            continue
        end = start + max((end - start) * held, 0.05)
        bend = _bend(rng, start, end) if bending and rng.random() < 0.5 else ()
        force = float(np.clip(rng.normal(90, unevenness), 20, 127))
        steps = CHORDS[rng.integers(len(CHORDS))] if chords else (0,)
        chord = [pitches[degree + step] for step in steps if degree + step < len(pitches)]
        notes += [Note(start, end, pitch + detune, force, bend) for pitch in chord]
    return notes


def pedalled(rng: Generator, notes: list[Note]) -> list[Note]:
    """Each note rings on to the end of its group, as in a broken chord."""
    size = rng.choice((3, 4, 4, 6))
    return [replace(note, end=notes[n - n % size :][:size][-1].end, bend=()) for n, note in enumerate(notes)]


def sung(rng: Generator, notes: list[Note]) -> list[Note]:
    """The line as a voice takes it: sliding into notes, drifting, and with a vibrato of its own."""
    slide, drift = rng.uniform(0.02, 0.15), rng.choice((0.1, 0.3, 2.0))
    rate, depth = rng.uniform(4, 7), rng.uniform(0, 0.6)
    voiced = []
    for last, note in pairwise([notes[0], *notes]):
        ages = np.arange(0, note.end - note.start, 0.01)
        corners = np.arange(0, ages[-1] + 1, rng.uniform(0.2, 1))
        depths = (
            np.clip(last.pitch - note.pitch, -5, 5) * np.exp(-ages / slide)
            + np.interp(ages, corners, rng.normal(0, drift, len(corners)))
            + depth * np.sin(2 * np.pi * rate * (note.start + ages))
        )
        bend = zip((note.start + ages).tolist(), depths.clip(-7, 7).tolist(), strict=True)
        voiced.append(replace(note, bend=tuple(bend)))
    return voiced


def _bend(rng: Generator, start: float, end: float) -> tuple[tuple[float, float], ...]:
    times = np.arange(start, end, 0.01)
    corners = np.sort(rng.uniform(start, end, 3))
    depths = rng.permutation([0, rng.uniform(-2, 2), rng.choice((-2, -1, 0, 1, 2))])
    return tuple(zip(times.tolist(), np.interp(times, corners, depths).tolist(), strict=True))


def groove(rng: Generator, seconds: float, grid: np.ndarray | None) -> list[Hit]:
    """A drum pattern that repeats each bar, with stray notes. With no `grid` it is played freely."""
    meter = rng.choice((4, 4, 4, 4, 4, 3, 5, 7))
    division = rng.choice((0, 1, 2, 2, 2, 2, 4))
    busy, four_on_floor = rng.choice((0, 0.05, 0.15, 0.25)), rng.random() < 0.3
    timekeeper, hat_force = rng.choice((HAT, HAT, HAT, RIDE)), rng.uniform(45, 95)
    bar: list[list[tuple[int, float]]] = []
    for step in range(4 * meter):
        beat, part = divmod(step, 4)
        hits: list[tuple[int, float]] = []
        if division and step % (4 // division) == 0:
            hits.append(
                (OPEN_HAT if part == 2 and rng.random() < 0.1 else timekeeper, hat_force - 15 * bool(part))
            )
        if part == 0 and beat % 2:
            hits.append((SNARE, 110))
        if (part == 0 and (four_on_floor or beat % 2 == 0)) or rng.random() < busy * (
            1 if part == 2 else 0.4
        ):
            hits.append((KICK, 95 if part else 115))
        bar.append(hits)
    if grid is None:
        times = rhythm(rng, seconds, "free", np.zeros(0))
        bar = [hits for hits in bar if hits]
    else:
        times = np.interp(np.arange(4 * (len(grid) - 1)) / 4, np.arange(len(grid)), grid)
    played = []
    for step, time in enumerate(times[times < seconds]):
        stray = [(rng.choice((SNARE, TOM, TOM, KICK, CRASH)), 70.0)] if rng.random() < busy / 4 else []
        for drum, force in bar[step % len(bar)] + stray:
            played.append((float(time), int(drum), int(np.clip(force + rng.normal(0, 6), 10, 127))))
    return played
