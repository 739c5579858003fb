"""Captions from a table, as spreadsheets and library managers save one."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import charset_normalizer

from engine.errors import CueLatchError
from engine.files import read_limited
from engine.training.captions import tidy

MAX_BYTES = 200_000_000
SEPARATORS = ",\t;|"
HEADINGS = ("caption", "prompt", "description", "text", "label", "title")  # the best first


class _Names:
    """Finds files by what a table calls them: a name with or without its suffix, or a path from anywhere."""

    def __init__(self, paths: Sequence[Path], folder: Path) -> None:
        self.ends: dict[str, list[Path]] = defaultdict(list)
        self.inside = {_endings(str(path.relative_to(folder)))[0]: [path] for path in paths}
        for path in paths:
            for end in (*_endings(str(path)), *_endings(str(path.with_suffix("")))):
                self.ends[end].append(path)

    def find(self, cell: str) -> list[Path]:
        ends = _endings(cell)
        return self.ends.get(ends[0]) or next((self.inside[end] for end in ends if end in self.inside), [])


def _endings(name: str) -> list[str]:
    parts = re.split(r"[\\/]+", tidy(name).casefold())
    return ["/".join(parts[first:]) for first in range(len(parts))]


def table_captions(table: Path, paths: Sequence[Path], folder: Path) -> tuple[dict[Path, str], int]:
    """The captions, and how many rows name no file of `paths`."""
    text = charset_normalizer.from_bytes(
        read_limited(table, MAX_BYTES), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    names = _Names(paths, folder)
    try:
        readings = [(_rows(str(text or ""), separator), separator) for separator in SEPARATORS]
    except csv.Error as error:
        raise CueLatchError(f"{table} is not a table ({error}); save it as CSV.") from error
    (files, matches), rows, separator = max(
        ((_file_column(rows, names), rows, separator) for rows, separator in readings),
        key=lambda one: one[0][1],
    )
    if not matches:
        raise CueLatchError(
            f"No row of {table} names a file in {folder}; it needs file names and captions, as CSV."
        )
    top = next(number for number, row in enumerate(rows) if row[files:] and names.find(row[files]))
    column, heading = _caption_column(table, rows[:top], rows[top:], files)
    captions: dict[Path, str] = {}
    given: dict[str, str] = {}
    missing = 0
    for row in rows[rows.index(heading) + 1 if heading else top :]:
        found = names.find(row[files]) if row[files:] else []
        missing += not found and row != heading
        # Separators in the last column are often left unquoted.
        last = column > files and column >= len(heading) - 1 and bool(heading)
        caption = tidy(f"{separator} ".join(row[column : None if last else column + 1]))
        for path in found if caption else ():
            if len(found) > 1 and given.setdefault(row[files], caption) != caption:
                raise CueLatchError(
                    f"{table} gives {row[files]} two captions, and {len(found)} files have that name; "
                    "put its folder before each."
                )
            captions.setdefault(path, caption)
    return captions, missing


def _rows(text: str, separator: str) -> list[list[str]]:
    rows = []
    for cells in csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True):
        while cells and not cells[-1].strip():
            cells.pop()
        if len(cells) > 1:
            rows.append([cell.strip() for cell in cells])
    return rows


def _file_column(rows: list[list[str]], names: _Names) -> tuple[int, int]:
    """The column that names the most files, and how many. A suffix counts, as a caption may equal a name."""
    votes: Counter[int] = Counter()
    for row in rows:
        votes.update(
            {place: 1 + ("." in cell) for place, cell in enumerate(row) if cell and names.find(cell)}
        )
    return votes.most_common(1)[0] if votes else (0, 0)


def _caption_column(
    table: Path, above: list[list[str]], rows: list[list[str]], files: int
) -> tuple[int, list[str]]:
    """Its place, and the row of headings if one names it."""
    for word in HEADINGS:
        for row in reversed(above):
            for place, cell in enumerate(row):
                if place != files and re.fullmatch(rf"(\w+[ _])?{word}s?([ _]?\d)?", cell, re.IGNORECASE):
                    return place, row
    worded = {place for row in rows for place, cell in enumerate(row) if re.search(r"[^\W\d_]{2}", cell)} - {
        files
    }
    if len(worded) != 1:
        raise CueLatchError(f'It is not clear which column of {table} holds the captions; head it "caption".')
    return worded.pop(), []
