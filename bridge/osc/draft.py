"""A cue as its messages arrive."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

from bridge.changes import changed_request
from bridge.lanes import Lanes, Request, expect_notes
from bridge.options import client_setting
from bridge.origin import Origin
from bridge.osc.link import Arrivals
from bridge.osc.protocol import Message
from bridge.readers.midi_events import Channel, Event, Key, play
from bridge.readers.performance import performed_lanes
from bridge.readers.sounds import FILES, read_client_files
from bridge.readers.timeline import Timeline
from engine.cue import Note, check_range, check_rows, check_seconds
from engine.errors import CueLatchError
from engine.recording import Recording


class Draft:
    def __init__(self) -> None:
        self._parts: dict[str, list[list[tuple[Any, ...]]]] = defaultdict(list)  # by lane, rows per message
        self._sizes: Counter[str] = Counter()
        self._options: dict[str, Any] = {}
        self._arrivals = Arrivals()

    def add(self, message: Message) -> None:
        if message.name == "cue/set":
            self._options.update([client_setting(message.fields["name"], message.fields["setting"])])
        elif message.name == "link/recording":
            self._arrivals.add(message.fields)
        elif message.rows:
            lane = message.name.removeprefix("cue/")
            self._sizes[lane] += len(message.rows)
            check_rows(lane, self._sizes[lane])
            self._parts[lane].append(message.rows)

    def request(self, prompt: str, seconds: float, local: bool) -> Request:
        if seconds or "from" not in self._options:
            check_seconds(seconds)
        sounds, origin = self._files(seconds, local)
        seconds = seconds or (origin.seconds if origin else 0.0)
        events = [_event(*row) for row in self._rows("midi")]
        notes = [Note(*row) for row in self._rows("notes")]
        keys = [Key(note.start, note.end, note.end, note.pitch, note.velocity) for note in notes]
        end = max([seconds, *(event.time for event in events)])
        channels = play(events, end)
        if keys:  # under the wheel and the controllers of the first melodic channel, if events came too
            melodic = next((channel for channel in channels if not channel.drums), Channel())
            channels.append(replace(melodic, keys=keys))
        found = performed_lanes(channels, 0.0, seconds)
        asked = Lanes(
            volume=tuple(self._rows("volume")),
            hits=tuple(time for (time,) in self._rows("hits")),
            beats=tuple(time for (time,) in self._rows("beats")),
            brightness=tuple(self._rows("brightness")),
        ).with_sounds(sounds)
        if bpm := self._options.get("bpm"):
            asked = replace(asked, beats=Timeline(bpm).beats(0.0, seconds))
        request = changed_request(origin, prompt, seconds, found, asked, self._options)
        if keys or any(event.strikes for event in events):
            return expect_notes(request, found, f"none of the notes falls from 0 to {seconds:g} s")
        return request

    def _files(self, seconds: float, local: bool) -> tuple[dict[str, Recording], Origin | None]:
        if local:
            return read_client_files(self._options, seconds)
        sounds = self._arrivals.recordings()
        if any(name in self._options and name not in sounds for name in FILES):
            raise CueLatchError(
                "This bridge serves other machines and opens no recording; use a relay, with --remote."
            )
        return sounds, self._arrivals.origin(self._options)

    def _rows(self, lane: str) -> list[tuple[Any, ...]]:
        """Messages in time order, so that a jump split across two survives their swapping places."""
        parts = sorted(self._parts[lane], key=lambda rows: (rows[0][0], rows[-1][0]))
        return [row for rows in parts for row in rows]


def _event(time: float, status: int, first: int, second: int) -> Event:
    check_range("A MIDI status byte", status, 128, 255)
    for byte in (first, second):
        check_range("A MIDI data byte", byte, 0, 127)
    return Event(time, status, first, second)
