"""Random lanes of the kinds that musicians draw and play."""

from __future__ import annotations

from itertools import accumulate, pairwise
from random import Random

from engine.cue import Curve, Note

SECONDS = 8.0
LAST_ONSET = SECONDS - 0.15
MIN_BEND_SECONDS = 0.5
SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 3, 5, 7, 10), tuple(range(12)))
# Figures to choose from, as note lengths in beats: slow, walking and running.
RHYTHMS = (
    ((1,), (2,), (2,), (1.5, 0.5), (3,)),
    ((1,), (1,), (0.5, 0.5), (1.5, 0.5), (2,)),
    ((0.5, 0.5), (0.5, 0.5), (0.5, 0.5), (1,), (0.5, 0.25, 0.25), (0.25, 0.25, 0.25, 0.25)),
)
# Semitones above the root: major, minor, suspended and diminished triads, and three sevenths.
CHORDS = (
    (0, 4, 7),
    (0, 4, 7),
    (0, 3, 7),
    (0, 3, 7),
    (0, 5, 7),
    (0, 3, 6),
    (0, 4, 7, 10),
    (0, 4, 7, 11),
    (0, 3, 7, 10),
)
LOWEST_CHORD_NOTE = 48  # a close chord is mud below this


def drawn_volume(rng: Random) -> Curve:
    """Two to five points from -30 to +3 dB, a second or more apart, that span at least 10 dB."""
    while True:
        times = [0.0, *sorted(rng.uniform(0, SECONDS) for _ in range(rng.randint(0, 3))), SECONDS]
        levels = [rng.uniform(-30, 3) for _ in times]
        if max(levels) - min(levels) >= 10 and all(b - a >= 1 for a, b in pairwise(times)):
            return tuple(zip(times, levels, strict=True))


def flat_volume(rng: Random) -> Curve:
    return ((0.0, rng.uniform(-12, 0)),)


def grid(rng: Random, ramp: bool = False) -> tuple[float, ...]:
    """Beats at 70 to 160 BPM; a ramp changes the tempo by 20 to 50%. Half the grids start off the beat."""
    first = last = rng.uniform(70, 160)
    while ramp and not 1.2 <= max(first, last) / min(first, last) <= 1.5:
        last = rng.uniform(70, 160)
    time = rng.choice((0.0, rng.uniform(0.15, 0.85) * 60 / first))
    beats = []
    while time < SECONDS:
        beats.append(time)
        time += 60 / (first + (last - first) * time / SECONDS)
    return tuple(beats)


def changing_meter(rng: Random) -> tuple[float, ...]:
    """A bar each of 4/4, 5/4 and 7/8, over and over at 80 to 120 BPM. As in a DAW, 7/8 beats in eighths."""
    quarter, bars = 60 / rng.uniform(80, 120), rng.sample(([1.0] * 4, [1.0] * 5, [0.5] * 7), 3)
    times = accumulate((quarter * beat for bar in 2 * bars for beat in bar), initial=0.0)
    return tuple(time for time in times if time < SECONDS)


def scattered_hits(rng: Random) -> tuple[float, ...]:
    """Irregular hits, from a flurry to a few."""
    longest = rng.uniform(0.5, 1.6)
    time, hits = rng.choice((0.0, rng.uniform(0.1, 0.8))), []
    while time < LAST_ONSET:
        hits.append(time)
        time += rng.uniform(0.18, longest)
    return tuple(hits)


def marking(rng: Random, beats: tuple[float, ...]) -> tuple[float, ...]:
    """Every beat, and about a third of the eighth notes between."""
    return tuple(sorted([*beats, *((a + b) / 2 for a, b in pairwise(beats) if rng.random() < 1 / 3)]))


def tune(rng: Random, compass: tuple[int, int], rests: float) -> tuple[Note, ...]:
    """A melody in which about the share `rests` of the figures are silent and some long notes bend."""
    beat, figures = 60 / rng.uniform(70, 130), rng.choice(RHYTHMS)
    gate = rng.choice((1.0, 0.95, 0.85))
    time = rng.choice((0.0, 0.0, beat / 2))
    spans: list[tuple[float, float]] = []
    while time < LAST_ONSET:
        if len(spans) > 1 and rng.random() < rests:
            time += beat * rng.choice((0.5, 1))
        for length in rng.choice(figures):
            spans.append((time, time + max(gate * length * beat, length * beat - 0.1)))
            time += length * beat
    return _pitched(rng, compass, spans, bends=0.15)


def run(rng: Random, compass: tuple[int, int]) -> tuple[Note, ...]:
    """Sixteenth notes at 120 BPM, broken by an occasional long note, which may bend."""
    gate, figures = rng.choice((1.0, 0.95)), [[0.125] * 4] * 5 + [[0.5]]
    starts = accumulate((length for _ in range(16) for length in rng.choice(figures)), initial=0.0)
    return _pitched(rng, compass, [(a, a + gate * (b - a)) for a, b in pairwise(starts)], bends=0.5)


def line_on(rng: Random, compass: tuple[int, int], starts: tuple[float, ...]) -> tuple[Note, ...]:
    """A detached note at each of `starts`."""
    return _pitched(rng, compass, [(a, b - 0.2 * (b - a)) for a, b in pairwise((*starts, SECONDS))])


def plucks(rng: Random, compass: tuple[int, int]) -> tuple[Note, ...]:
    """Two notes of 2 s among eight of half a second, with no rests."""
    lengths = [2.0] * 2 + [0.5] * 8
    rng.shuffle(lengths)
    return _pitched(rng, compass, list(pairwise(sum(lengths[:n]) for n in range(len(lengths) + 1))))


def chords(rng: Random, compass: tuple[int, int]) -> tuple[Note, ...]:
    """A new chord every 0.5 to 2 s. In a quarter of the cues they are strummed."""
    strum, gap = rng.choice((0.0, 0.0, 0.0, 0.015)), rng.choice((0.0, 0.0, 0.08))
    time, root, notes = 0.0, rng.randrange(12), []
    while time < SECONDS - 0.5:
        length = rng.uniform(0.5, 2)
        end = min(time + length - gap, SECONDS)
        pitches = _voicing(rng, compass, [(root + step) % 12 for step in rng.choice(CHORDS)])
        notes += [Note(time + n * strum, end, pitch) for n, pitch in enumerate(pitches)]
        time, root = time + length, root + rng.choice((2, 3, 5, 5, 7, 9, 10))
    return tuple(notes)


def _voicing(rng: Random, compass: tuple[int, int], classes: list[int]) -> list[int]:
    """Any inversion, close or with its second note raised an octave, and sometimes with the root below."""
    low, high = compass
    floor = rng.randint(max(low, LOWEST_CHORD_NOTE), high - 11)
    pitches = sorted(floor + (one - floor) % 12 for one in classes)
    if rng.random() < 0.4 and pitches[1] + 12 <= high:
        pitches[1] += 12
    bass = pitches[0] - 1 - (pitches[0] - 1 - classes[0]) % 12
    return sorted([*pitches, bass] if rng.random() < 0.5 and bass >= low else pitches)


def _pitched(
    rng: Random, compass: tuple[int, int], spans: list[tuple[float, float]], bends: float = 0.0
) -> tuple[Note, ...]:
    """A walk on a scale, mostly by step, with repeated notes and leaps of up to an octave."""
    key, scale = rng.randrange(12), rng.choice(SCALES)
    pitches = [pitch for pitch in range(compass[0], compass[1] + 1) if (pitch - key) % 12 in scale]
    pitch, notes = rng.choice(pitches), []
    for start, end in spans:
        if start >= SECONDS:
            break
        bent = end - start >= MIN_BEND_SECONDS and rng.random() < bends
        notes.append(Note(start, min(end, SECONDS), pitch, bend=_bend(rng, start, end) if bent else ()))
        near, far = (5, 12) if rng.random() < 0.2 else (0, 4)
        pitch = rng.choice([other for other in pitches if near <= abs(other - pitch) <= far])
    return tuple(notes)


def _bend(rng: Random, start: float, end: float) -> Curve:
    """A glide of one or two semitones over the note's middle third."""
    depth, steps = rng.choice((-2, -1, 1, 2)), 20
    return tuple((start + (end - start) * (1 + n / steps) / 3, depth * n / steps) for n in range(steps + 1))
