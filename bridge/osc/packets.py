"""Reads an OSC packet, in time that keeps step with its size.

python-osc's reader takes quadratic time over a long message and never ends on a negative size. It also skips
a value of a type that it lacks and pads a float that was cut short, and either would give a wrong take.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import Any

from pythonosc.osc_message import OscMessage

from engine.errors import CueLatchError

MAX_PACKET = 64_000_000  # bytes, by TCP or mailbox
MAX_MESSAGES = 250_000  # in one packet, bundles included
MAX_VALUES = 4_000_000  # in one packet
MAX_DEPTH = 16  # of bundles
MAX_STRING = 16_000  # bytes
LARGE = 65_536  # bytes; no datagram has more, and a packet that has may take a while

BUNDLE = b"#bundle\0"
TIME_TAG = 8  # bytes
CONSTANTS = {b"T": True, b"F": False, b"N": None}
RUNS = re.compile(rb"([ihfd]{1,4096})|(.)", re.DOTALL)  # short enough to let other threads in between
INT64 = bytes.maketrans(b"h", b"q")


class _Message(OscMessage):
    def __init__(self, dgram: bytes, address: str, values: list[Any]) -> None:
        self._bytes, self._address, self._values = dgram, address, values

    @property
    def address(self) -> str:
        return self._address

    @property
    def dgram(self) -> bytes:
        return self._bytes

    @property
    def size(self) -> int:
        return len(self._bytes)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)


def unpack(packet: bytes) -> list[OscMessage]:
    """All the messages of a packet in order, or none. Time tags are ignored."""
    try:
        return list(_Walk(packet).messages(0, len(packet), depth=0))
    except (ValueError, struct.error) as error:
        raise CueLatchError("A packet could not be read as OSC with UTF-8 strings.") from error


def check_size(size: int) -> None:
    _limit(size, MAX_PACKET, "bytes")


class _Walk:
    def __init__(self, packet: bytes) -> None:
        self._packet = packet
        self._elements = self._values = 0

    def messages(self, at: int, end: int, depth: int) -> Iterator[OscMessage]:
        self._elements += 1
        _limit(self._elements, MAX_MESSAGES, "messages")
        if not self._packet.startswith(BUNDLE, at, end):
            yield self._message(self._packet[at:end])
            return
        _limit(depth + 1, MAX_DEPTH, "bundles inside one another")
        at += len(BUNDLE) + TIME_TAG
        while at < end:
            first, at = _sized(self._packet, at, end)
            yield from self.messages(first, at, depth + 1)
        if at > end:
            raise ValueError("a bundle cut short")

    def _message(self, dgram: bytes) -> OscMessage:
        if not dgram.startswith(b"/"):
            raise ValueError("neither a message nor a bundle")
        address, at = _string(dgram, 0)
        values: list[Any] = []
        if at < len(dgram):  # some senders leave out the tags of no values
            if not dgram.startswith(b",", at):
                raise ValueError("no type tags")
            last = dgram.index(0, at)
            self._values += last - at - 1
            _limit(self._values, MAX_VALUES, "values")
            values, at = _values(dgram, dgram[at + 1 : last], _aligned(last + 1))
        if at != len(dgram):
            raise ValueError("tags and values that do not match")
        return _Message(dgram, address, values)


def _values(dgram: bytes, tags: bytes, at: int) -> tuple[list[Any], int]:
    values: list[Any] = []
    for run in RUNS.finditer(tags):
        numbers, tag = run.groups()
        if numbers:
            layout = struct.Struct(b">" + numbers.translate(INT64))
            values += layout.unpack_from(dgram, at)
            at += layout.size
        elif tag == b"s":
            text, at = _string(dgram, at)
            values.append(text)
        elif tag == b"b":
            first, last = _sized(dgram, at, len(dgram))
            values.append(dgram[first:last])
            at = _aligned(last)
        elif tag in CONSTANTS:
            values.append(CONSTANTS[tag])
        else:
            raise CueLatchError(f"The bridge reads no OSC values of type {chr(tag[0])!r}.")
    return values, at


def _string(dgram: bytes, at: int) -> tuple[str, int]:
    last = dgram.index(0, at)
    _limit(last - at, MAX_STRING, "bytes in one string")
    return dgram[at:last].decode(), _aligned(last + 1)


def _sized(data: bytes, at: int, end: int) -> tuple[int, int]:
    """Where the bytes that follow their own count begin and end."""
    last = at + 4 + int.from_bytes(data[at : at + 4], "big")
    if last > end:
        raise ValueError("a size that runs past the end")
    return at + 4, last


def _aligned(at: int) -> int:
    return at + -at % 4


def _limit(found: int, most: int, what: str) -> None:
    if found > most:
        raise CueLatchError(f"A packet may hold no more than {most:,} {what}.")
