"""The text of an .rpp file as nested blocks. Lines are split only when asked for: most are plug-in state.

The libraries do not suit: rpp 0.5 reads MIDI-heavy projects at 2 to 3 MB/s, and rppxml 0.1.4 guesses each
word's type, so that the hex byte 90 comes back as ninety and a track named 007 as 7.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from bridge.readers.values import LARGEST, Damaged, number
from engine.cue import MAX_ROWS
from engine.errors import CueLatchError
from engine.files import read_limited

MAX_BYTES = 256_000_000
MAX_DEPTH = 100
MAX_BLOCKS = 1_000_000
MAX_LINES = 10_000_000
MOST_WORDS = 32  # of a line that are looked at

BOUNDARY = re.compile(r"\n[ \t]*(?:<(\S+)([^\n]*)|>[^\n]*)")
WORD = re.compile(r""""([^"]*)"|'([^']*)'|`([^`]*)`|([^ \t]+)""")  # a string takes a quote that it lacks


class Row(list[str]):
    """A line's words. The first is its key, so fields count from 1."""

    @classmethod
    def parse(cls, line: str) -> Row:
        return cls("".join(word.groups("")) for word in islice(WORD.finditer(line), MOST_WORDS))

    def number(
        self, index: int, default: float | None = None, low: float = -LARGEST, high: float = LARGEST
    ) -> float:
        if index >= len(self) and default is not None:
            return default
        return number(self[index] if index < len(self) else None, f"field {index} of {self[0]}", low, high)

    def text(self, index: int) -> str:
        return self[index] if index < len(self) else ""


@dataclass(slots=True, eq=False)
class Block:
    name: str
    heading: str = ""  # the rest of the opening line
    parts: list[str | Block] = field(default_factory=list)  # runs of lines, each after a newline, and blocks

    def blocks(self, name: str | None = None) -> list[Block]:
        return [part for part in self.parts if isinstance(part, Block) and name in (None, part.name)]

    def descendants(self, name: str) -> Iterator[Block]:
        for block in self.blocks():
            yield from [block] if block.name == name else block.descendants(name)

    @property
    def text(self) -> str:
        """Its own lines."""
        return "".join(part for part in self.parts if isinstance(part, str))

    def rows(self, key: str) -> Iterator[Row]:
        for count, line in enumerate(re.finditer(rf"\n[ \t]*({key}(?!\S).*)", self.text), 1):
            if count > MAX_ROWS:
                raise CueLatchError(
                    f"The project has more than the limit of {MAX_ROWS:,} {key} lines in a block."
                )
            yield Row.parse(line[1])

    def row(self, key: str) -> Row:
        """The first line with this key, or one with no fields."""
        return next(self.rows(key), Row([key]))


def read_blocks(path: Path) -> Block:
    with io.TextIOWrapper(io.BytesIO(read_limited(path, MAX_BYTES)), "utf-8-sig", "replace") as file:
        text = file.read()
    if not (heading := re.match(r"\s*<(REAPER_PROJECT)(?!\S)", text)):
        raise CueLatchError(f"{path} is not a REAPER project in UTF-8 text.")
    if text.count("\n") > MAX_LINES:
        raise CueLatchError(f"{path} has more than the limit of {MAX_LINES:,} lines.")
    opened, at = [Block(heading[1])], heading.end()
    for count, boundary in enumerate(BOUNDARY.finditer(text, at)):
        if boundary.start() > at:
            opened[-1].parts.append(text[at : boundary.start()])
        at = boundary.end()
        if boundary[1]:
            opened.append(Block(boundary[1], boundary[2]))
            if len(opened) > MAX_DEPTH:
                raise CueLatchError(f"{path} nests deeper than the limit of {MAX_DEPTH} levels.")
            if count > 2 * MAX_BLOCKS:
                raise CueLatchError(f"{path} has more than the limit of {MAX_BLOCKS:,} blocks.")
        else:
            closed = opened.pop()
            if not opened:
                return closed
            opened[-1].parts.append(closed)
    raise Damaged(f"it ends in the middle of <{opened[-1].name[:40]}")
