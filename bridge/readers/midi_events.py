"""What a General MIDI instrument would play, given raw channel events."""

from __future__ import annotations

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import itemgetter
from typing import NamedTuple

NOTE_OFF, NOTE_ON, CONTROL, BEND = 0x80, 0x90, 0xB0, 0xE0
DATA, VOLUME, EXPRESSION, DATA_FINE, PEDAL = 6, 7, 11, 38, 64
NRPN_LOW, NRPN_HIGH, RPN_LOW, RPN_HIGH = 98, 99, 100, 101
SOUND_OFF, RESET, NOTES_OFF = 120, 121, 123
BEND_RANGE, FINE_TUNING, COARSE_TUNING = (0, 0), (0, 1), (0, 2)
RESET_CONTROLS = {EXPRESSION: 127, PEDAL: 0, RPN_HIGH: 127, RPN_LOW: 127}

MAX_EVENTS = 1_000_000  # on one track, with its loops unrolled
DRUM_CHANNEL = 9
SHORTEST = 0.01  # s; a trigger of no length is still an attack
SILENCE_DB = -100.0

Steps = list[tuple[float, float]]  # (time, value), each held until the next


class Event(NamedTuple):
    time: float
    status: int
    first: int
    second: int

    @property
    def strikes(self) -> bool:
        return self.status & 0xF0 == NOTE_ON and self.second > 0

    @property
    def releases(self) -> bool:
        return self.status & 0xF0 in (NOTE_ON, NOTE_OFF) and not self.strikes


@dataclass(slots=True)
class Key:
    """One press of a key. It is `released`, and may then ring under the pedal until it is `damped`."""

    start: float
    released: float
    damped: float
    pitch: float
    velocity: float


@dataclass
class Channel:
    keys: list[Key] = field(default_factory=list)
    bend: Steps = field(default_factory=lambda: [(-math.inf, 0.0)])  # semitones, tuning included
    gain: Steps = field(default_factory=lambda: [(-math.inf, 0.0)])  # dB from CC7 and CC11
    drums: bool = False
    end: float = 0.0  # of the performance


def decibels(share: float) -> float:
    """The General MIDI law for velocity, volume and expression."""
    return max(40 * math.log10(share), SILENCE_DB) if share > 0 else SILENCE_DB


def play(events: Iterable[Event], end: float) -> list[Channel]:
    """Each channel's keys, bend and gain. Keys still down at `end` are released there.

    Those under a pedal that is never lifted are damped at infinity, so they ring through any selection.
    """
    by_number = defaultdict(list)
    for event in sorted(events, key=itemgetter(0)):
        by_number[event.status & 0x0F].append(event)
    return [_Player(own, number == DRUM_CHANNEL).play(end) for number, own in sorted(by_number.items())]


class _Player:
    """The state of one channel as its events go by."""

    def __init__(self, events: list[Event], drums: bool) -> None:
        self.events = events
        self.channel = Channel(drums=drums)
        self.held: dict[int, deque[Key]] = defaultdict(deque)
        self.ringing: list[Key] = []
        self.controls = {VOLUME: 100, **RESET_CONTROLS}
        self.parameters = {BEND_RANGE: [2, 0], FINE_TUNING: [64, 0], COARSE_TUNING: [64, 0]}
        self.wheel = 0.0
        keyed = [event for event in events if event.status & 0xF0 in (NOTE_ON, NOTE_OFF)]
        self.missing_offs = Counter(event.first for event in keyed if event.strikes)
        self.missing_offs.subtract(Counter(event.first for event in keyed if not event.strikes))

    def play(self, end: float) -> Channel:
        for event in self.events:
            time, status, first, second = event
            if status & 0xF0 == CONTROL:
                self.control(time, first, second)
            elif status & 0xF0 == BEND:
                self.wheel = (second * 128 + first) / 8192 - 1
                self.retune(time)
            elif event.strikes:
                self.strike(event)
            elif event.releases:
                self.release(time, first)
        self.release_all(end, struck_before=math.inf)
        self.control(math.inf, PEDAL, 0)
        self.channel.end = end
        return self.channel

    def strike(self, event: Event) -> None:
        # Notes of one pitch may overlap, and end in the order they began, unless their note-offs are missing.
        if self.held[event.first] and self.missing_offs[event.first] > 0:
            self.missing_offs[event.first] -= 1
            self.release(event.time, event.first)
        key = Key(event.time, math.inf, math.inf, event.first, event.second)
        self.held[event.first].append(key)
        self.channel.keys.append(key)

    def release(self, time: float, pitch: int) -> None:
        if self.held[pitch]:
            key = self.held[pitch].popleft()
            key.released = key.damped = time if time > key.start else key.start + SHORTEST
            if self.controls[PEDAL] >= 64:
                self.ringing.append(key)

    def release_all(self, time: float, struck_before: float) -> None:
        for pitch, keys in self.held.items():
            while keys and keys[0].start < struck_before:
                self.release(time, pitch)

    def control(self, time: float, number: int, value: int) -> None:
        self.controls[number] = value
        if number == RESET:
            self.controls.update(RESET_CONTROLS)
            self.wheel = 0.0
        elif number in (NRPN_LOW, NRPN_HIGH):
            self.controls.update({RPN_HIGH: 127, RPN_LOW: 127})
        elif number in (DATA, DATA_FINE):
            if parameter := self.parameters.get((self.controls[RPN_HIGH], self.controls[RPN_LOW])):
                parameter[0 if number == DATA else 1] = value
        elif number == SOUND_OFF or number >= NOTES_OFF:
            self.release_all(time, struck_before=time)  # set-up messages may follow a note on its own tick

        if number == SOUND_OFF or self.controls[PEDAL] < 64:
            for key in self.ringing:
                key.damped = max(time, key.released)
            self.ringing.clear()
        if number in (VOLUME, EXPRESSION, RESET):
            share = self.controls[VOLUME] / 100 * self.controls[EXPRESSION] / 127
            _step(self.channel.gain, time, decibels(share))
        if number in (DATA, DATA_FINE, RESET):
            self.retune(time)

    def retune(self, time: float) -> None:
        semitones, cents = self.parameters[BEND_RANGE]
        high, low = self.parameters[FINE_TUNING]
        tuning = self.parameters[COARSE_TUNING][0] - 64 + (high * 128 + low) / 8192 - 1
        _step(self.channel.bend, time, self.wheel * (semitones + cents / 100) + tuning)


def _step(steps: Steps, time: float, value: float) -> None:
    if steps[-1][0] == time:
        steps.pop()
    if steps[-1][1] != value:
        steps.append((time, value))
