"""Training clips that the soundfont plays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from mido import Message

from engine import soundfont
from engine.cue import Note
from engine.soundfont import DRUM_CHANNEL, RATE
from engine.training.data.scores import Hit

Events = list[soundfont.Event]

BEND_RANGE = 12  # semitones
GAP = 0.25  # seconds between clips, which are all played in one run


def instrument(program: int, bend_range: int) -> Events:
    """The events that choose a program, and the semitones that its wheel spans each way."""
    range_set = ((101, 0), (100, 0), (6, bend_range))  # RPN 0
    controls = (Message("control_change", control=control, value=value) for control, value in range_set)
    return [(0.0, message) for message in (Message("program_change", program=program), *controls)]


def note_events(notes: Sequence[Note], program: int, force: float) -> Events:
    """`force` is in dB. Notes that overlap must share one tuning, since they share the wheel."""
    events = instrument(program, BEND_RANGE)
    for note in sorted(notes, key=lambda note: note.start):
        key, velocity = round(note.pitch), min(round(note.velocity * 10 ** (force / 40)), 127)
        for time, depth in ((note.start, 0.0), *note.bend):
            events.append(
                (time, Message("pitchwheel", pitch=round((note.pitch - key + depth) * 8192 / BEND_RANGE)))
            )
        events.append((note.start, Message("note_on", note=key, velocity=velocity)))
        events.append((note.end - 1e-3, Message("note_off", note=key)))
    return events


def drum_events(hits: Sequence[Hit], kit: int) -> Events:
    strikes = [
        (time, Message("note_on", channel=DRUM_CHANNEL, note=key, velocity=force))
        for time, key, force in hits
    ]
    return [(0.0, Message("program_change", channel=DRUM_CHANNEL, program=kit)), *strikes]


def play_all(clips: Sequence[Events], samples: int) -> list[np.ndarray]:
    if not clips:
        return []
    seconds, slot = samples / RATE, samples + round(GAP * RATE)
    events: Events = []
    for index, clip in enumerate(clips):
        start = index * slot / RATE
        events += [(start + min(time, seconds), message) for time, message in clip]
        for channel in (0, DRUM_CHANNEL):
            events.append((start + seconds + 0.05, Message("control_change", channel=channel, control=120)))
    audio = soundfont.play(events, len(clips) * slot / RATE)
    return [audio[index * slot :][:samples] for index in range(len(clips))]
