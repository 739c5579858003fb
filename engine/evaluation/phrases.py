"""Real recordings, sequenced into what a take holds: lines, chords, grooves, repeated events, beds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from engine.errors import CueLatchError
from engine.evaluation.sources import CHORDAL, SOURCES, Source
from engine.training.data.recordings import usable_rows

RATE = 32000
CHORD_STEPS = (-8, -5, 3, 4, 7, 10, 12)  # semitones from a line's own note
DRUM_ODDS = {"kick": 0.3, "snare": 0.25, "hi-hat": 0.6, "tom": 0.06, "cymbal": 0.04}  # on each step


class Recording(NamedTuple):
    audio: np.ndarray  # mono at RATE, with a peak of 1
    category: str
    pitch: float
    row: dict[str, str]  # of corpus.csv


Grain = tuple[float, np.ndarray]  # start in seconds, audio


def load_recordings(corpus: Path, split: str, wanted: Sequence[Source] = ()) -> dict[str, list[Recording]]:
    """Each class's recordings in one split of a corpus, without those under a non-commercial licence."""
    rows = usable_rows(corpus, split)
    found = {}
    for source in wanted or SOURCES:
        found[source.name] = [_load(corpus, row) for row in rows if source.is_recorded_in(row)]
        if not found[source.name]:
            raise CueLatchError(f"The corpus has no {source.name} recordings in its {split} split.")
    return found


def phrase(source: Source, recordings: Sequence[Recording], seconds: float, rng: Random) -> np.ndarray:
    """`seconds` of the class, each recording repitched by a few semitones at most."""
    others = {"drums": _groove, "ambience": _bed}
    arrange = _line if source.family == "instruments" else others.get(source.kind, _events)
    audio = np.zeros(round(seconds * RATE), np.float32)
    for start, grain in arrange(source, recordings, seconds, rng):
        span = audio[round(start * RATE) :][: len(grain)]
        span += grain[: len(span)]
    return audio


def _load(corpus: Path, row: dict[str, str]) -> Recording:
    audio, rate = soundfile.read(corpus / row["file"], dtype="float32", always_2d=True)
    mono = soxr.resample(audio.mean(axis=1), rate, RATE)
    return Recording(mono / np.abs(mono).max(), row["category"], float(row["midi_note"] or "nan"), row)


def _grain(audio: np.ndarray, semitones: float, seconds: float, release: float = 0.01) -> np.ndarray:
    """Up to `seconds` of the audio, repitched by resampling, and then a fading `release`."""
    speed = 2 ** (semitones / 12)
    grain = soxr.resample(audio[: round((seconds + release) * speed * RATE)], RATE * speed, RATE, "LQ")
    fading = grain[round(seconds * RATE) :]
    fading *= np.linspace(1, 0, len(fading), dtype=np.float32) ** 3
    return grain


def _line(source: Source, notes: Sequence[Recording], seconds: float, rng: Random) -> Iterator[Grain]:
    low, high = source.compass
    notes = [note for note in notes if low - 12 <= note.pitch <= high + 12] or notes
    pace = rng.choice((0.15, 0.25, 0.35, 0.5, 1.0, 4.0))
    gate, release = rng.choice((0.7, 0.9, 1.0, 1.0)), rng.uniform(0.02, 0.4)
    skip = rng.choice((0.0, 0.0, 0.1, 0.4)) if source.kind == "held" else 0.0  # legato has no attack
    voices = rng.choice((1, 1, 1, 3, 4)) if source in CHORDAL else 1
    time, last = 0.0, rng.choice(notes)
    while time < seconds:
        last = rng.choice([note for note in notes if not abs(note.pitch - last.pitch) > 7])
        length = pace * rng.choice((1, 1, 2))
        root = last.pitch + rng.uniform(-4, 4)
        for step in (*rng.sample(CHORD_STEPS, voices - 1), 0):
            note = min(notes, key=lambda note: abs(note.pitch - root - step)) if step else last
            audio = note.audio[min(round(skip * RATE), len(note.audio) // 4) :]
            shift = np.clip(np.nan_to_num(root + step - note.pitch, nan=rng.uniform(-4, 4)), -7, 7)
            grain = _grain(audio, float(shift), min(length * gate, seconds - time), release)
            grain[:160] *= np.linspace(0 if skip else 1, 1, 160)
            yield time, grain * rng.uniform(0.5, 1)
        time += min(length, len(grain) / RATE / gate) + (pace if rng.random() < 0.08 else 0)


def _groove(source: Source, drums: Sequence[Recording], seconds: float, rng: Random) -> Iterator[Grain]:
    loops = [drum for drum in drums if drum.category not in DRUM_ODDS]
    if loops and rng.random() < 0.25:
        yield from _bed(source, loops, seconds, rng)
        return
    step = 60 / rng.uniform(70, 160) / rng.choice((1, 2, 2, 4))
    kit = [
        (name, odds) for name, odds in DRUM_ODDS.items() if name in ("kick", "snare") or rng.random() < 0.7
    ]
    for name, odds in kit:
        drum = rng.choice([drum for drum in drums if drum.category == name] or drums)
        grain = _grain(drum.audio, rng.uniform(-3, 3), rng.uniform(0.2, 1.5), 0.3)
        gain = rng.uniform(0.1, 0.5) if name in ("hi-hat", "cymbal") else rng.uniform(0.5, 1)
        for n in range(int(seconds / step) + 1):
            if rng.random() < odds or (name, n % 4) == ("kick", 0):
                yield n * step, grain * gain * rng.uniform(0.6, 1)


def _bed(source: Source, beds: Sequence[Recording], seconds: float, rng: Random) -> Iterator[Grain]:
    bed = rng.choice(beds).audio
    looped = np.resize(np.roll(bed, rng.randrange(len(bed))), round(1.2 * seconds * RATE))
    yield 0.0, _grain(looped, rng.uniform(-2.5, 2.5), seconds)


def _events(source: Source, events: Sequence[Recording], seconds: float, rng: Random) -> Iterator[Grain]:
    event, semitones, pace = rng.choice(events).audio, rng.uniform(-2.5, 2.5), rng.uniform(0.25, 1.2)
    if source.kind == "impact" and rng.random() < 0.5:  # only the loudest strike of a longer recording
        event = event[max(0, int(np.abs(event).argmax()) - RATE // 25) :][: RATE // 2]
    elif len(event) > seconds * RATE:
        loud = np.flatnonzero(np.abs(event) > 0.3)
        event = event[
            max(0, loud[rng.randrange(len(loud))] - round(rng.uniform(0.1, 0.7) * seconds * RATE)) :
        ]
    time = 0.0
    while time < seconds:
        grain = _grain(event, semitones + rng.uniform(-0.5, 0.5), seconds - time)
        yield time, grain * rng.uniform(0.5, 1)
        overlaps = source.kind == "impact" and len(event) < 2 * RATE
        time += pace * rng.uniform(0.7, 1.3) + (0 if overlaps else len(grain) / RATE)
