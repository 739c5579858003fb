"""One track of a Standard MIDI File, with the file's tempo and meter."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import mido
from mido.midifiles import meta

from bridge.readers.midi_events import DRUM_CHANNEL, Event, play
from bridge.readers.timeline import Timeline
from bridge.readers.tracks import Track, choose_track
from engine.errors import CueLatchError
from engine.files import read_limited

MAX_BYTES = 16_000_000
END_OF_TRACK = b"\xff\x2f\x00"
CHANNEL_MESSAGES = ("note_on", "note_off", "control_change", "pitchwheel")

# mido refuses a file for one bad key signature or SMPTE offset, and drops the delta time of a meta event that
# it does not know. Have it keep every kind that is not needed here as plain bytes.
for _kind in set(range(256)) - {*range(0x01, 0x08), 0x21, 0x2F, 0x51, 0x58}:
    meta.add_meta_spec(type(f"MetaSpec_{_kind}", (meta.MetaSpec_sequencer_specific,), {"type_byte": _kind}))


class MetaSpec_time_signature(meta.MetaSpec_time_signature):  # mido takes the event's name from the class
    """Some programs leave out the two bytes about the metronome."""

    def decode(self, message: Any, data: list[int]) -> None:
        super().decode(message, [*data, 0, 0, 0, 0])


meta.add_meta_spec(MetaSpec_time_signature)


@dataclass(frozen=True)
class _Part:
    """What a user calls a track: a chunk that holds notes, or one channel of a type 0 file."""

    name: str
    chunk: int
    channels: frozenset[int]


def read_midi(path: Path, wanted: str | None) -> Track:
    """The track that `wanted` names or numbers; it may be left out where there is no choice."""
    song = _open(path)
    parts = list(_parts(song))
    if parts or wanted is not None:
        part = parts[choose_track([part.name for part in parts], wanted, path.name)]
    else:  # a tempo map or controllers alone
        part = _Part("", 0, frozenset(range(16)))

    chunks = [song.tracks[part.chunk]] if song.type == 2 else song.tracks  # type 2 tracks are separate songs
    timeline = Timeline()

    def seconds(tick: int) -> float:
        if song.ticks_per_beat > 0:
            return timeline.time(tick / song.ticks_per_beat)
        frames, ticks_per_frame = -(song.ticks_per_beat >> 8), song.ticks_per_beat & 0xFF
        return tick / ticks_per_frame / (30 / 1.001 if frames == 29 else frames)

    changes = [(tick, message) for chunk in chunks for tick, message in _ticked(chunk) if message.is_meta]
    for tick, message in sorted(changes, key=lambda change: change[0]):
        if message.type == "set_tempo" and message.tempo:
            timeline.set_tempo(timeline.position(seconds(tick)), message.tempo / 1e6)
        elif message.type == "time_signature" and message.numerator and message.denominator <= 64:
            timeline.set_meter(timeline.position(seconds(tick)), message.numerator, message.denominator)

    # DAWs export every track on one channel, so another track's controllers count only if it has no notes.
    own = song.tracks[part.chunk]
    sources = [c for c in chunks if c is own or (not _note_channels(c) and _port(c) == _port(own))]
    events = [
        Event(seconds(tick), *message.bytes())
        for chunk in sources
        for tick, message in _ticked(chunk)
        if message.type in CHANNEL_MESSAGES and message.channel in part.channels
    ]
    end = seconds(max(sum(message.time for message in chunk) for chunk in sources))
    markers = [seconds(tick) for tick, message in changes if message.type in ("marker", "cue_marker")]
    return Track(part.name, play(events, end), timeline, markers)


def _open(path: Path) -> mido.MidiFile:
    data = read_limited(path, MAX_BYTES)
    start = data.find(b"MThd", 0, 1024)  # past a RIFF or MacBinary wrapper
    if start < 0:
        raise CueLatchError(f"{path} is not a MIDI file.")
    try:
        return mido.MidiFile(file=io.BytesIO(_tidy(data[start:])), clip=True)
    except (EOFError, OSError, ValueError, IndexError, struct.error) as error:
        raise CueLatchError(f"{path} is a damaged or incomplete MIDI file; export it again.") from error


def _tidy(data: bytes) -> bytes:
    """The file without what mido trips on: foreign chunks, padding, a wrong count of tracks."""
    size, kind, count, division = struct.unpack_from(">LHHh", data, 4)
    if division == 0 or (division < 0 and division & 0xFF == 0):
        raise ValueError("no time division")
    tracks = []
    at = 8 + size
    while at + 8 <= len(data):
        name, size = struct.unpack_from(">4sL", data, at)
        body = data[at + 8 : at + 8 + size]
        at += 8 + size
        if name == b"MTrk":
            if (unpadded := body.rstrip(b"\0") + b"\0").endswith(END_OF_TRACK):
                body = unpadded
            elif len(body) < size:
                raise EOFError
            tracks.append(name + struct.pack(">L", len(body)) + body)
    if not tracks or (len(tracks) < count and at != len(data)):
        raise EOFError
    return struct.pack(">4sLHHh", b"MThd", 6, kind, len(tracks), division) + b"".join(tracks)


def _parts(song: mido.MidiFile) -> Iterator[_Part]:
    for index, chunk in enumerate(song.tracks):
        channels = _note_channels(chunk)
        if song.type == 0 and len(channels) > 1:
            for number in sorted(channels):
                name = f"channel {number + 1}" + (" drums" if number == DRUM_CHANNEL else "")
                yield _Part(name, index, frozenset([number]))
        elif channels:
            name = chunk.name.encode("latin1").decode(errors="replace")
            yield _Part("".join(filter(str.isprintable, name)).strip(), index, channels)


def _ticked(chunk: mido.MidiTrack) -> Iterator[tuple[int, Any]]:
    return zip(accumulate(message.time for message in chunk), chunk, strict=True)


def _note_channels(chunk: mido.MidiTrack) -> frozenset[int]:
    return frozenset(message.channel for message in chunk if message.type == "note_on" and message.velocity)


def _port(chunk: mido.MidiTrack) -> int:
    return next((message.port for message in chunk if message.type == "midi_port"), 0)
