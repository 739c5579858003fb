"""The XML of an .als file, unpacked and parsed as a stream, without the bulk that holds no lanes."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn
from xml.etree.ElementTree import Element, SubElement
from xml.parsers import expat

from bridge.readers.values import LARGEST, Damaged, number
from engine.errors import CueLatchError
from engine.files import explained

MAX_BYTES = 512_000_000  # packed or unpacked
MAX_DEPTH = 200
MAX_ELEMENTS = 12_000_000
MAX_KEPT = 4_000_000  # elements and attributes, outside what is not read
MAX_TAG = 8_000_000  # bytes; expat scans an unfinished tag again with each chunk
CHUNK = 1 << 20
GZIP = b"\x1f\x8b"

UNREAD = {"ClipSlotList", "TakeLanes", "FreezeSequencer", "GroovePool", "Sample", "Scenes", "Sends"}
RACKS = {"InstrumentGroupDevice", "MidiEffectGroupDevice"}  # other devices are kept without their contents


def read_set(path: Path) -> Element:
    """The LiveSet element."""
    root = Element("file")
    opened = [root]
    skipped = 0  # levels open inside an element that is not read
    seen = kept = fed = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal skipped, seen, kept
        seen += 1
        if skipped + len(opened) > MAX_DEPTH:
            raise CueLatchError(f"{path} nests deeper than the limit of {MAX_DEPTH} levels.")
        if skipped:
            skipped += 1
            return
        kept += 1 + len(attributes)
        element = SubElement(opened[-1], tag, attributes)
        if tag in UNREAD or (opened[-1].tag == "Devices" and tag not in RACKS):
            skipped = 1
        else:
            opened.append(element)

    def end(_: str) -> None:
        nonlocal skipped
        if skipped:
            skipped -= 1
        else:
            opened.pop()

    def refuse(*_: object) -> NoReturn:
        raise CueLatchError(f"{path} is not a Live set.")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.StartDoctypeDeclHandler = refuse  # Live writes none, and its entities could expand without limit
    try:
        for chunk in _unpacked(path):
            parser.Parse(chunk)
            fed += len(chunk)
            for count, limit, what in (
                (seen, MAX_ELEMENTS, "elements"),
                (kept, MAX_KEPT, "elements and attributes in its tracks"),
                (fed - parser.CurrentByteIndex, MAX_TAG, "bytes in one tag"),
            ):
                if count > limit:
                    raise CueLatchError(f"{path} has more than the limit of {limit:,} {what}.")
        parser.Parse(b"", True)
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two for an unknown encoding
        if root.find("Ableton") is None:
            refuse()
        raise Damaged(f"its XML breaks off at line {parser.ErrorLineNumber}") from error
    live_set = root.find("Ableton/LiveSet")
    if live_set is None:
        refuse()
    return live_set


def _unpacked(path: Path) -> Iterator[bytes]:
    with explained(f"read {path}"), path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP) else file
        try:
            while chunk := stream.read(CHUNK):
                if max(stream.tell(), file.tell()) > MAX_BYTES:
                    raise CueLatchError(
                        f"{path} unpacks to more than the limit of {MAX_BYTES // 1_000_000} MB."
                    )
                yield chunk
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise Damaged("it cannot be unpacked") from error


def text(element: Element, path: str, attribute: str = "Value") -> str | None:
    found = element.find(path)
    return None if found is None else found.get(attribute)


def value(
    element: Element, path: str, default: float | None = None, low: float = -LARGEST, high: float = LARGEST
) -> float:
    found = text(element, path)
    return default if found is None and default is not None else number(found, path, low, high)
