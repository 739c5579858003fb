"""The little of OSC that the script needs. Addresses are given without their /cuelatch/."""

from __future__ import annotations

import struct
from typing import Any, Iterable, Iterator

PREFIX = "/cuelatch/"
NUMBERS = {"i": ">i", "h": ">q", "f": ">f", "d": ">d"}


def message(name: str, *values: str | float) -> bytes:
    tags = "".join("s" if isinstance(value, str) else "d" for value in values)
    data = (_text(value) if isinstance(value, str) else struct.pack(">d", value) for value in values)
    return _text(PREFIX + name) + _text("," + tags) + b"".join(data)


def flat(rows: Iterable[Iterable[float]]) -> Iterator[float]:
    return (value for row in rows for value in row)


def bundle(messages: Iterable[bytes]) -> bytes:
    return b"#bundle\0" + struct.pack(">Q", 1) + b"".join(map(sized, messages))


def sized(packet: bytes) -> bytes:
    return struct.pack(">I", len(packet)) + packet


def read(packet: bytes) -> tuple[str, list[Any]]:
    address, at = _read_text(packet, 0)
    tags, at = _read_text(packet, at)
    values = []
    for tag in tags[1:]:
        if tag == "s":
            value, at = _read_text(packet, at)
        else:
            (value,) = struct.unpack_from(NUMBERS[tag], packet, at)
            at += struct.calcsize(NUMBERS[tag])
        values.append(value)
    return address[len(PREFIX) :], values


def _text(text: str) -> bytes:
    data = text.replace("\0", "").encode(errors="replace")
    return data + bytes(4 - len(data) % 4)


def _read_text(packet: bytes, at: int) -> tuple[str, int]:
    end = packet.index(0, at)
    return packet[at:end].decode(), end + 4 - end % 4
