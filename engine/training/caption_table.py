"""Captions from a table, as spreadsheets and library managers save one."""

from __future__ import annotations

import csv
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from engine.errors import CueLatchError
from engine.files import read_limited
from engine.training.captions import decoded, tidy

MAX_BYTES = 100_000_000
MAX_LINES = 1_000_000
MAX_LINE = 100_000  # characters
SEPARATORS = ",\t;|"
HEADINGS = ("caption", "prompt", "description", "text", "label", "title")  # the best first
TOP = 100  # rows in which the headings are looked for
VOTES = 200  # for a column, which settle that it names the files
LINE = re.compile(r"[^\r\n]+[\r\n]*")


class _Row(NamedTuple):
    cells: list[str]  # without the empty ones at the end
    width: int  # with them

    def cell(self, place: int) -> str:
        return self.cells[place] if place < len(self.cells) else ""


class _Names:
    """Finds files by what a table calls them: a name with or without its suffix, or a path from anywhere."""

    def __init__(self, paths: Sequence[Path], folder: Path) -> None:
        self.ends: dict[str, list[Path]] = defaultdict(list)
        self.inside: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            self.inside[_key("/".join(path.parts[len(folder.parts) :]))].append(path)
            for end in _endings(_key(str(path))):
                self.ends[end].append(path)
                self.ends[end.removesuffix(path.suffix.lower())].append(path)
        self.longest = max(map(len, self.inside), default=0)

    def find(self, cell: str) -> list[Path]:
        if found := self.ends.get(key := _key(cell)):
            return found
        ends = _endings(key[-self.longest - 1 :]) if "/" in key else ()
        return next((self.inside[end] for end in ends if end in self.inside), [])


def _key(name: str) -> str:
    """macOS stores an accent apart from its letter, and Windows writes backslashes."""
    return (
        " ".join(unicodedata.normalize("NFC", name).casefold().split()).replace("\\", "/").replace("//", "/")
    )


def _endings(key: str) -> Iterator[str]:
    while key:
        yield key
        key = key.partition("/")[2]


def table_captions(table: Path, paths: Sequence[Path], folder: Path) -> tuple[dict[Path, str], int]:
    """The captions, and how many rows name no file of `paths`."""
    lines = _lines(table)
    names = _Names(paths, folder)
    columns = {each: _file_column(_rows(lines, each), names) for each in _separators(lines)}
    if not any(votes for _, votes in columns.values()):
        raise CueLatchError(
            f"No row of {table} names a file in {folder}; it needs file names and captions, as CSV."
        )
    separator = max(columns, key=lambda each: columns[each][1])
    try:
        return _captions(table, lines, separator, columns[separator][0], names)
    except csv.Error as error:
        raise CueLatchError(
            f"{table} is not a table ({error}); look for a quote that is not closed."
        ) from error


def _lines(table: Path) -> list[str]:
    text = decoded(data := read_limited(table, MAX_BYTES))
    if (data and not text) or "\0" in text:
        raise CueLatchError(f"{table} is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV.")
    lines = [line[0] for line in islice(LINE.finditer(text), MAX_LINES + 1)]
    if len(lines) > MAX_LINES or max(map(len, lines), default=0) > MAX_LINE:
        raise CueLatchError(f"{table} is past the limit of {MAX_LINES:,} lines of {MAX_LINE:,} characters.")
    return lines


def _captions(
    table: Path, lines: list[str], separator: str, files: int, names: _Names
) -> tuple[dict[Path, str], int]:
    top = list(islice(_rows(lines, separator), TOP))
    first = next((number for number, row in enumerate(top) if names.find(row.cell(files))), TOP)
    column, heading = _headed_column(top[:first], files)
    if not heading:
        named = (row for row in _rows(lines, separator) if names.find(row.cell(files)))
        column = _worded_column(table, named, files)
    captions: dict[Path, str] = {}
    given: dict[str, str] = {}
    missing = 0
    for row in islice(_rows(lines, separator), top.index(heading) + 1 if heading else first % TOP, None):
        name, caption = row.cell(files), row.cell(column)
        if _swallows_rows(row, separator, files, names):
            raise CueLatchError(f"A quote in {table} is not closed, in the row of {name[:60]!r}.")
        if not (found := names.find(name)):
            missing += row != heading
            continue
        if heading and len(row.cells) > heading.width:  # separators in a caption are often left unquoted
            if column != heading.width - 1:
                raise CueLatchError(
                    f"The row of {name!r} in {table} has too many cells; put its caption in quotes."
                )
            caption = f"{separator} ".join(row.cells[column:])
        if not (caption := tidy(caption)):
            continue
        if name not in given:
            given[name] = caption
            captions.update((path, caption) for path in found if path not in captions)
        elif len(found) > 1 and given[name] != caption:
            raise CueLatchError(
                f"{table} gives {name} two captions, and {len(found)} files have that name; "
                "put its folder before each."
            )
    return captions, missing


def _swallows_rows(row: _Row, separator: str, files: int, names: _Names) -> bool:
    """Whether a further line of one of its cells would name a file, as a row of its own."""
    inner = (line.split(separator) for cell in row.cells for line in cell.splitlines()[1:])
    return any(len(cells) > max(files, 1) and names.find(cells[files]) for cells in inner)


def _separators(lines: list[str]) -> list[str]:
    """Those that at least a tenth of the first lines hold."""
    top = lines[: 10 * TOP]
    return [each for each in SEPARATORS if 10 * sum(each in line for line in top) >= len(top)]


def _rows(lines: list[str], separator: str) -> Iterator[_Row]:
    for raw in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        cells = [cell.strip() for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if len(cells) > 1:
            yield _Row(cells, len(raw))


def _file_column(rows: Iterable[_Row], names: _Names) -> tuple[int, int]:
    """The column that names the most files, and its votes. A suffix counts, as a caption may equal a name."""
    votes: Counter[int] = Counter()
    with suppress(csv.Error):  # under the wrong separator, a quote may seem never to close
        for row in rows:
            votes.update(
                {place: 1 + ("." in cell) for place, cell in enumerate(row.cells) if names.find(cell)}
            )
            if max(votes.values(), default=0) >= VOTES:
                break
    return votes.most_common(1)[0] if votes else (0, 0)


def _headed_column(above: list[_Row], files: int) -> tuple[int, _Row | None]:
    """That of the captions, and the row of headings, if one names it."""
    for word in HEADINGS:
        for row in reversed(above):
            for place, cell in enumerate(row.cells):
                if place != files and re.fullmatch(rf"(\w+[ _])?{word}s?([ _]?\d)?", cell, re.IGNORECASE):
                    return place, row
    return 0, None


def _worded_column(table: Path, rows: Iterable[_Row], files: int) -> int:
    worded = {
        place
        for row in rows
        for place, cell in enumerate(row.cells)
        if place != files and re.search(r"[^\W\d_]{2}", cell)
    }
    if len(worded) != 1:
        raise CueLatchError(f'It is not clear which column of {table} holds the captions; head it "caption".')
    return worded.pop()
