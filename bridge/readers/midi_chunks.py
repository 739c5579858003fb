"""The bytes of a Standard MIDI File.

mido's reader is not used: it builds an object for every event of every track, refuses a file for one bad key
signature, and misreads unknown meta events and running status after a SysEx.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bridge.readers.values import Damaged
from engine.errors import CueLatchError
from engine.files import read_limited

MAX_BYTES = 16_000_000
MAX_CHUNKS = 65_535  # all that a header can count
SYSTEM, ESCAPE, META = 0xF0, 0xF7, 0xFF
END_OF_TRACK = b"\xff\x2f\x00"
ONE_BYTE = {*range(0xC0, 0xE0)}  # program changes and channel pressure
STRAYS = {0xF1: 1, 0xF2: 2, 0xF3: 1}  # data bytes of the messages that belong on a cable, not in a file
CUT_SHORT = "it ends in the middle of a track"


class Song(NamedTuple):
    kind: int
    division: int  # ticks in a quarter note or, if negative, SMPTE time
    chunks: list[bytes]


def read_song(path: Path) -> Song:
    """Foreign chunks, padding and a wrong count of tracks are passed over."""
    data = read_limited(path, MAX_BYTES)
    start = data.find(b"MThd", 0, 1024)  # past a RIFF or MacBinary wrapper
    if start < 0:
        raise CueLatchError(f"{path} is not a MIDI file.")
    if len(data) < start + 14:
        raise Damaged("it ends in the middle of its header")
    size, kind, count, division = struct.unpack_from(">LHHh", data, start + 4)
    if division == 0 or (division < 0 and division & 0xFF == 0):
        raise Damaged("it has no time division")
    chunks = []
    at = start + 8 + size
    while at + 8 <= len(data):
        name, size = struct.unpack_from(">4sL", data, at)
        body = data[at + 8 : at + 8 + size]
        at += 8 + size
        if name == b"MTrk":
            if (unpadded := body.rstrip(b"\0") + b"\0").endswith(END_OF_TRACK):
                body = unpadded
            elif len(body) < size:
                raise Damaged(CUT_SHORT)
            chunks.append(body)
            if len(chunks) > MAX_CHUNKS:
                raise CueLatchError(f"{path} has more than the limit of {MAX_CHUNKS:,} tracks.")
    if not chunks or (len(chunks) < count and at != len(data)):
        raise Damaged("some of its tracks are missing")
    return Song(kind, division, chunks)


def messages(chunk: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Each event's tick, status and data. A meta event's data begins with its kind."""
    at = tick = running = 0
    end = len(chunk)
    try:
        while at < end:
            delta, at = (chunk[at], at + 1) if chunk[at] < 0x80 else _quantity(chunk, at)
            tick += delta
            if (status := chunk[at]) >= 0x80:
                at += 1
            elif not (status := running):
                raise Damaged("a track begins with data that belongs to no event")
            if status < SYSTEM:
                running, size = status, 1 if status in ONE_BYTE else 2
                data = chunk[at : at + size]
            elif status in (SYSTEM, ESCAPE, META):
                kind = chunk[at : at + (status == META)]
                size, at = _quantity(chunk, at + len(kind))
                data = kind + chunk[at : at + size]
            else:
                size, data = STRAYS.get(status, 0), b""
            if (at := at + size) > end:
                raise Damaged(CUT_SHORT)
            yield tick, status, data
    except IndexError:
        raise Damaged(CUT_SHORT) from None


def _quantity(chunk: bytes, at: int) -> tuple[int, int]:
    """A number of seven bits to the byte, and where it ends. The format allows four bytes; some use five."""
    value = 0
    for place in range(at, at + 5):
        value = value << 7 | chunk[place] & 0x7F
        if chunk[place] < 0x80:
            return value, place + 1
    raise Damaged("a time or a length in it is too large")
