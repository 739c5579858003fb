"""The soundfont playing a cue: what the meters give to a performance that is known to be right."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from random import Random

import numpy as np
from mido import Message

from engine.cue import Cue, Note
from engine.evaluation import lanes
from engine.evaluation.gain import ride_gain, trim
from engine.evaluation.sources import Source, source_of
from engine.soundfont import DRUM_CHANNEL, Event, play
from engine.training.data.general_midi import instrument

KICK, SIDE_STICK, SNARE, CLOSED_HAT, OPEN_HAT, RIDE, COWBELL, WOOD_BLOCK = 36, 37, 38, 42, 46, 51, 56, 76
STAND_IN_KEYS = {"footsteps": KICK, "impact metal": COWBELL, "impact wood": WOOD_BLOCK}
STAND_IN_PROGRAM = 126  # applause, a steady noise
BEND_RANGE = 24  # semitones


def perform(cue: Cue) -> np.ndarray:
    """Mono audio at the soundfont's rate. A sound that the font lacks is played by a stand-in."""
    audio = play(_events(cue, source_of(cue.prompt), Random(cue.seed)), cue.seconds)
    if "volume" not in cue.follow:
        return audio
    return trim(cue, audio) if len(cue.volume) == 1 else ride_gain(cue, audio)


def groove(beats: Sequence[float], rng: Random) -> Iterator[Event]:
    """Kick and snare on the beats, with a cymbal on eighths or sixteenths and some kicks off the beat."""
    cymbal, division = rng.choice((CLOSED_HAT, CLOSED_HAT, OPEN_HAT, RIDE)), rng.choice((2, 2, 4))
    for n, (beat, following) in enumerate(pairwise((*beats, 2 * beats[-1] - beats[-2]))):
        yield _strike(beat, SNARE if n % 2 else KICK, rng.randint(95, 120))
        for part in range(division):
            yield _strike(beat + (following - beat) * part / division, cymbal, rng.randint(60, 90))
        if rng.random() < 0.25:
            yield _strike((beat + following) / 2, KICK, rng.randint(75, 100))


def _events(cue: Cue, source: Source, rng: Random) -> Iterator[Event]:
    if source.kind == "drums" and not cue.hits:
        yield from groove(cue.beats or lanes.grid(rng), rng)
    elif source.kind == "drums":
        yield from (_strike(hit, rng.choice((KICK, SNARE))) for hit in cue.hits)
    elif source.kind == "impact" and source.program is None:
        key = STAND_IN_KEYS.get(source.name, SIDE_STICK)
        yield from (_strike(hit, key) for hit in cue.hits or lanes.grid(rng))
    else:
        yield from instrument(STAND_IN_PROGRAM if source.program is None else source.program, BEND_RANGE)
        for note in cue.notes or _own_notes(cue, source, rng):
            yield from _sound(note)


def _own_notes(cue: Cue, source: Source, rng: Random) -> Sequence[Note]:
    """What to play when the cue gives no notes."""
    if source.kind == "impact":
        return [Note(a, b, 60) for a, b in pairwise((*(cue.hits or lanes.scattered_hits(rng)), cue.seconds))]
    if source.family == "instruments" and not cue.follow:
        return lanes.tune(rng, source.compass, rests=0.1)
    return [Note(0.0, cue.seconds, rng.randint(*source.compass))]


def _sound(note: Note) -> Iterator[Event]:
    for time, semitones in ((note.start, 0.0), *note.bend):
        if time < note.end:
            yield time, Message("pitchwheel", pitch=round(8191 * np.clip(semitones / BEND_RANGE, -1, 1)))
    yield note.start, Message("note_on", note=round(note.pitch), velocity=round(note.velocity))
    yield note.end - 1e-6, Message("note_off", note=round(note.pitch))  # before the next, despite rounding


def _strike(time: float, key: int, velocity: int = 110) -> Event:
    return time, Message("note_on", channel=DRUM_CHANNEL, note=key, velocity=velocity)
