"""A CURVE: `time:value` pairs, one value, or a table file."""

from __future__ import annotations

import csv
import math
import os
import re
from pathlib import Path

from engine.cue import Curve
from engine.errors import CueLatchError
from engine.files import read_limited

MAX_BYTES = 16_000_000
SEPARATORS = ";\t|, :"  # where two fit equally the earlier wins, which leaves decimal commas alone
TIME_HEADING = re.compile(r"(time|timestamp|sec|secs|seconds?|position|t|s|ms)(\b|_)", re.IGNORECASE)
VALUE_HEADINGS = {"dB": "db|volume|vol|level|gain", "Hz": "hz|brightness|centroid|frequency|freq"}
EXAMPLES = {"dB": "0:-30,4:0", "Hz": "0:4000,4:500"}
MILLISECONDS = re.compile(r"(\b|_)(ms|milliseconds?)\b", re.IGNORECASE)
COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/?[AV]\b)")  # but not a spreadsheet's #VALUE! or #N/A
MINUS_SIGNS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}", "--")

Row = tuple[int, list[str]]  # line number, cells


def read_curve(text: str, unit: str = "dB") -> Curve:
    if os.path.exists(text):  # noqa: PTH110 (Path.exists raises on pairs too long for a file name)
        return _table(Path(text), unit)
    if (level := _number(text)) is not None and "," not in text:
        return ((0.0, level),)
    points = []
    for pair in re.split(r"[,;]", text.strip(",; ")):
        time, value = map(_number, pair.partition(":")[::2])
        if time is None or value is None:
            raise CueLatchError(
                f"{pair.strip()!r} is neither a file nor a time:value pair, as in {EXAMPLES[unit]}."
            )
        points.append((time, value))
    return tuple(points)


def _table(path: Path, unit: str) -> Curve:
    lines = read_limited(path, MAX_BYTES).decode("utf-8-sig", errors="replace").splitlines()
    if any("\0" in line for line in lines):
        raise CueLatchError(f"{path} is not a table in UTF-8 text; save it as CSV.")
    try:
        separator = max(SEPARATORS, key=lambda each: _fit(_rows(lines[:200], each)))
        rows = _rows(lines, separator)
    except csv.Error as error:
        raise CueLatchError(f"{path} is not a table: {error}.") from error

    heading, rows = _split_heading(rows)
    if not rows:
        raise CueLatchError(f"{path} has no rows of a time and a value.")
    used = [i for i, cell in enumerate(heading or rows[0][1]) if cell]
    times = [i for i in used if heading and TIME_HEADING.match(heading[i])] or used[:1]
    values = [i for i in used if i != times[0]]
    if len(values) > 1 and heading:
        named = re.compile(rf"(\b|_)({VALUE_HEADINGS[unit]}|value)(\b|_)", re.IGNORECASE)
        values = [i for i in values if named.search(heading[i])]
    if len(values) != 1:
        raise CueLatchError(
            f"{path} needs a time and a value in each row; with more columns, head those time and {unit}."
        )
    per_second = 1000 if heading and MILLISECONDS.search(heading[times[0]]) else 1

    points = []
    for line, cells in rows:
        if cells == heading:
            continue
        padded = cells + [""] * (used[-1] + 1)
        time, value = _time(padded[times[0]]), _number(padded[values[0]])
        if time is None or value is None or not math.isfinite(time + value) or len(cells) > used[-1] + 1:
            raise CueLatchError(f"Line {line} of {path} is not two finite numbers: {lines[line - 1][:60]!r}.")
        points.append((time / per_second, value))
    return tuple(points)


def _rows(lines: list[str], separator: str) -> list[Row]:
    """The lines that hold something, without comments and trailing empty cells."""
    rows = []
    for number, line in enumerate(lines, 1):
        cells = [
            cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not COMMENT.match(line):
            rows.append((number, cells))
    return rows


def _fit(rows: list[Row]) -> int:
    return sum(_numbers(cells) >= 2 for _, cells in rows)


def _split_heading(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The row that names the columns, if any, and the rows below it. Titles above either are dropped."""
    first = next((i for i, (_, cells) in enumerate(rows) if _numbers(cells) >= 2), len(rows))
    for i in reversed(range(first)):
        cells = rows[i][1]
        if len(cells) > 1 and not _numbers(cells) and any(map(TIME_HEADING.match, cells)):
            return cells, rows[i + 1 :]
    # A row that is half numbers is a slip of the hand, not a title, and is kept to be reported.
    first = next((i for i, (_, cells) in enumerate(rows) if _numbers(cells) >= len(cells) / 2), first)
    return [], rows[first:]


def _numbers(cells: list[str]) -> int:
    return sum(_time(cell) is not None or _number(cell) is not None for cell in cells)


def _time(text: str) -> float | None:
    """Seconds, or a clock time such as 1:02.5."""
    if clock := re.fullmatch(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)", text):
        return 3600 * float(clock[1] or 0) + 60 * float(clock[2]) + float(clock[3].replace(",", "."))
    return _number(text)


def _number(text: str) -> float | None:
    bare = text.strip().lower().removesuffix("db").removesuffix("hz").removesuffix("s")
    try:
        return float(bare.translate(MINUS_SIGNS).replace(",", "."))
    except ValueError:
        return None
