"""One track of a Standard MIDI File, with the file's tempo and meter."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from bridge.readers.midi_chunks import META, Song, messages, read_song
from bridge.readers.midi_events import (
    BEND,
    CONTROL,
    DRUM_CHANNEL,
    MAX_EVENTS,
    NOTE_OFF,
    NOTE_ON,
    Event,
    play,
)
from bridge.readers.timeline import Timeline
from bridge.readers.tracks import Track, choose_track, printable
from bridge.readers.values import reading
from engine.errors import CueLatchError

NAME, MARKER, CUE_POINT, PORT, TEMPO, METER = 0x03, 0x06, 0x07, 0x21, 0x51, 0x58
SIZES = {NAME: 0, MARKER: 0, CUE_POINT: 0, PORT: 0, TEMPO: 3, METER: 2}  # the fewest bytes that each needs
SHORTEST_BEAT = 6  # as a power of two: a 64th note


class _Chunk(NamedTuple):
    """What is needed of every chunk. Only those that are played are read again, for their events."""

    body: bytes
    metas: list[tuple[int, int, bytes]]  # tick, kind, data
    channels: set[int]  # that have notes
    events: int
    end: int

    def first(self, wanted: int) -> bytes:
        return next((data for _, kind, data in self.metas if kind == wanted), b"")

    @property
    def port(self) -> int:
        return int.from_bytes(self.first(PORT)[:1], "big")


class _Part(NamedTuple):
    """What a user calls a track: a chunk that holds notes, or one channel of a type 0 file."""

    name: str
    chunk: _Chunk
    channels: set[int]


def read_midi(path: Path, wanted: str | None) -> Track:
    """The track that `wanted` names or numbers; it may be left out where there is no choice."""
    with reading(path):
        song = read_song(path)
        chunks = [_survey(body, path) for body in song.chunks]
    parts = list(_parts(song, chunks))
    if parts or wanted is not None:
        name, own, channels = parts[choose_track([part.name for part in parts], wanted, path.name)]
    else:  # a tempo map or controllers alone
        name, own, channels = "", chunks[0], set(range(16))
    if song.kind == 2:  # its tracks are separate songs
        chunks = [own]
    # DAWs export every track on one channel, so another track's controllers count only if it has no notes.
    port = own.port
    sources = [chunk for chunk in chunks if chunk is own or (not chunk.channels and chunk.port == port)]
    _check_events(sum(chunk.events for chunk in sources), path)

    timeline, markers = Timeline(), []

    def seconds(tick: int) -> float:
        if song.division > 0:
            return timeline.time(tick / song.division)
        frames, ticks_per_frame = -(song.division >> 8), song.division & 0xFF
        return tick / ticks_per_frame / (30 / 1.001 if frames == 29 else frames)

    for tick, kind, data in sorted(chain.from_iterable(chunk.metas for chunk in chunks), key=itemgetter(0)):
        if kind == TEMPO and (microseconds := int.from_bytes(data[:3], "big")):
            timeline.set_tempo(timeline.position(seconds(tick)), microseconds / 1e6)
        elif kind == METER and data[0] and data[1] <= SHORTEST_BEAT:
            timeline.set_meter(timeline.position(seconds(tick)), data[0], 2 ** data[1])
        elif kind in (MARKER, CUE_POINT):
            markers.append(seconds(tick))

    played = {kind | channel for kind in (NOTE_OFF, NOTE_ON, CONTROL, BEND) for channel in channels}
    events = (
        Event(seconds(tick), status, min(data[0], 127), min(data[1], 127))
        for chunk in sources
        for tick, status, data in messages(chunk.body)
        if status in played
    )
    return Track(name, play(events, seconds(max(chunk.end for chunk in sources))), timeline, markers)


def _survey(body: bytes, path: Path) -> _Chunk:
    metas, channels, count, tick = [], set(), 0, 0
    for tick, status, data in islice(messages(body), MAX_EVENTS + 1):
        count += 1
        if status & 0xF0 == NOTE_ON and data[1]:
            channels.add(status & 0x0F)
        elif status == META and data[0] in SIZES and len(data) > SIZES[data[0]]:
            metas.append((tick, data[0], data[1:]))
    _check_events(count, path)
    return _Chunk(body, metas, channels, count, tick)


def _check_events(count: int, path: Path) -> None:
    if count > MAX_EVENTS:
        raise CueLatchError(f"{path} has more than the limit of {MAX_EVENTS:,} MIDI events for one track.")


def _parts(song: Song, chunks: Sequence[_Chunk]) -> Iterator[_Part]:
    for chunk in chunks:
        if song.kind == 0 and len(chunk.channels) > 1:
            for number in sorted(chunk.channels):
                yield _Part(f"channel {number + 1}" + " drums" * (number == DRUM_CHANNEL), chunk, {number})
        elif chunk.channels:
            yield _Part(printable(chunk.first(NAME).decode(errors="replace")), chunk, chunk.channels)
