"""A MIDI instrument as the input: keys, pads, wheels and pedals."""

from __future__ import annotations

import io
import math
import time
from collections import deque
from collections.abc import Iterator

import mido

from bridge.lanes import Lanes
from bridge.perform.ports import Ports
from bridge.perform.source import Moment, Performance, bar
from bridge.readers.midi_events import (
    BEND,
    CONTROL,
    DATA,
    DATA_FINE,
    DRUM_CHANNEL,
    NOTE_OFF,
    NOTE_ON,
    NOTES_OFF,
    NRPN_HIGH,
    NRPN_LOW,
    PEDAL,
    RPN_HIGH,
    RPN_LOW,
    SOUND_OFF,
    Event,
    play,
)
from bridge.readers.performance import performed_lanes
from engine.cue import Note

TICKS = 10_000  # in a second of the file, which is two quarter notes at MIDI's default tempo


class Controls:
    """The events that are still in force: keys that are down, and each controller's last value."""

    def __init__(self) -> None:
        self.events: dict[tuple[object, ...], Event] = {}

    def add(self, event: Event) -> None:
        kind, channel = event.status & 0xF0, event.status & 0x0F
        key = (NOTE_ON | channel if event.releases else event.status), 0 if kind == BEND else event.first
        self.events.pop(key, None)
        held = event.strikes and channel != DRUM_CHANNEL  # pads may send no release
        if kind == CONTROL and (event.first == SOUND_OFF or event.first >= NOTES_OFF):
            self.events = {key: kept for key, kept in self.events.items() if key[0] != NOTE_ON | channel}
        elif kind == CONTROL and event.first in (DATA, DATA_FINE):
            self._set_parameter(event)
        elif kind in (CONTROL, BEND) or held:
            self.events[key] = event

    def _set_parameter(self, entry: Event) -> None:
        """A value, such as the bend range, is kept behind the events that chose its parameter."""
        keys = {(entry.status, number) for number in (NRPN_LOW, NRPN_HIGH, RPN_LOW, RPN_HIGH)}
        events = [*(event for key, event in self.events.items() if key in keys), entry]
        parameter = entry.first, tuple((event.first, event.second) for event in events[:-1])
        for event in events:
            self.events.pop(key := (event.status, event.first, parameter), None)
            self.events[key] = event

    @property
    def velocity(self) -> int:
        return max((event.second for event in self.events.values() if event.strikes), default=0)

    @property
    def pedal(self) -> bool:
        return any(
            e.status & 0xF0 == CONTROL and e.first == PEDAL and e.second >= 64 for e in self.events.values()
        )


class Keyboard:
    suffix, acoustic = ".mid", False

    def __init__(self, ports: Ports, wanted: str, latency: float | None) -> None:
        self._latency = latency or 0.0
        self._arrived: deque[Event] = deque()
        self._events: deque[Event] = deque()
        self._before, self._now = Controls(), Controls()  # at either end of those
        self._sounding = False
        self.heard = self.deaf_until = -math.inf
        self._name = ports.listen(wanted, self._receive)

    def start(self) -> str:
        list(self.read())
        return f"Listening to {self._name}."

    def read(self) -> Iterator[Moment]:
        now = time.perf_counter() - self._latency
        while self._arrived:
            event = self._arrived.popleft()
            self._events.append(event)
            self._now.add(event)
            yield Moment(event.time, self._sounding or event.strikes)
            self._sounding = bool(self._now.velocity) or (
                (self._sounding or event.strikes) and self._now.pedal
            )
            yield Moment(event.time, self._sounding)
        self.heard = now
        yield Moment(now, self._sounding)

    def cut(self, begin: float, end: float, name: str) -> Performance:
        self.forget(begin)
        played = (*self._before.events.values(), *(event for event in self._events if event.time < end))
        events = [event._replace(time=round(max(event.time - begin, 0) * TICKS) / TICKS) for event in played]
        seconds = round(end - begin, 4)
        found = performed_lanes(play(events, seconds), 0.0, seconds)
        fault = None if found.notes or found.hits else "The phrase is silent: no note was played."
        return Performance(seconds, _as_file(events, seconds), found, Lanes(), fault=fault)

    def forget(self, before: float) -> None:
        while self._events and self._events[0].time < before:
            self._before.add(self._events.popleft())

    def rehearsal(self) -> Performance:
        return Performance(1.0, b"", Lanes(((0, -6), (1, 0)), (Note(0, 1, 60),)), Lanes())

    def meter(self) -> str:
        return f"{bar(self._now.velocity / 127)} {self._now.velocity:3}"

    def complaint(self) -> None:
        return None

    def _receive(self, now: float, message: mido.Message) -> None:
        status, *data = message.bytes()
        if status & 0xF0 in (NOTE_OFF, NOTE_ON, CONTROL, BEND):
            self._arrived.append(Event(now - self._latency, status, *data))


def _as_file(events: list[Event], seconds: float) -> bytes:
    song, last = mido.MidiFile(type=0, ticks_per_beat=TICKS // 2), 0
    track = song.add_track()
    for event in events:
        tick = max(round(event.time * TICKS), last)
        track.append(mido.Message.from_bytes(event[1:], time=tick - last))
        last = tick
    track.append(mido.MetaMessage("end_of_track", time=max(round(seconds * TICKS) - last, 0)))
    song.save(file=(file := io.BytesIO()))
    return file.getvalue()
