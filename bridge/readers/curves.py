"""A CURVE: `time:value` pairs, one value, or a table file."""

from __future__ import annotations

import csv
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from engine.cue import BRIGHTNESS_RANGE, MAX_ROWS, MAX_SECONDS, Curve
from engine.errors import CueLatchError
from engine.files import read_limited

MAX_BYTES = 16_000_000
MAX_LINE = 10_000  # characters
TOP = 100  # lines from which the separator and the headings are found
SEPARATORS = ";\t|, :"  # where two fit equally the earlier wins, which leaves decimal commas alone
EXAMPLES = {"dB": "0:-30,4:0", "Hz": "0:4000,4:500"}

# What may follow a number or stand in its heading, and the power of ten that it means.
UNITS = {
    "s": {"s": 0, "sec": 0, "ms": -3, "msec": -3, "millisecond": -3, "milliseconds": -3},
    "dB": {"db": 0},
    "Hz": {"hz": 0, "k": 3, "khz": 3},
}
OTHER_UNITS = {
    "s": {"min", "mins", "minutes", "bar", "bars", "beat", "beats", "ticks", "samples", "frames"},
    "dB": {"%", "percent", "linear"},
    "Hz": {"%", "percent", "midi", "mel", "semitones"},
}
LARGEST = {"s": MAX_SECONDS, "dB": 0.0, "Hz": BRIGHTNESS_RANGE[1]}  # that thousands could be meant up to

TIME_HEADING = re.compile(r"(time|timestamp|sec|secs|seconds?|position|t|s|ms)(\b|_)", re.IGNORECASE)
VALUE_HEADINGS = {
    "dB": {"value", "db", "volume", "vol", "level", "gain"},
    "Hz": {"value", "hz", "khz", "brightness", "centroid", "frequency", "freq"},
}
COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/?[AV]\b)")  # but not a spreadsheet's #VALUE! or #N/A
CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)")
GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
PLAIN = str.maketrans("\N{MINUS SIGN}\N{EN DASH},", "--.")
LETTERS = "abcdefghijklmnopqrstuvwxyz"

Line = tuple[int, str]  # with its number
Row = tuple[Line, list[str]]


def read_curve(text: str, unit: str = "dB") -> Curve:
    if os.path.exists(text):  # noqa: PTH110 (Path.exists raises on pairs too long for a file name)
        return _table(Path(text), unit)
    if (level := _number(text, UNITS[unit])) is not None and "," not in text:
        return ((0.0, level),)
    # Commas are decimal ones where semicolons or spaces alone keep the pairs apart.
    splits = (re.split(between, text.strip(",; ")) for between in (";", r"[,;]?\s+"))
    pairs = next((s for s in splits if s[1:] and all(p.count(":") == 1 for p in s)), None)
    points = []
    for pair in pairs or re.split("[,;]", text.strip(",; ")):
        left, _, right = pair.partition(":")
        time, value = _number(left, UNITS["s"]), _number(right, UNITS[unit])
        if time is None or value is None:
            raise CueLatchError(
                f"{pair.strip()!r} is neither a file nor a time:value pair, as in {EXAMPLES[unit]}."
            )
        points.append((time, value))
    return tuple(points)


def _table(path: Path, unit: str) -> Curve:
    lines = _lines(path)
    separator = max(SEPARATORS, key=lambda each: _fit(_rows(lines[:TOP], each)))
    heading, top = _split_heading(list(_rows(lines[:TOP], separator)))
    if not top:
        raise CueLatchError(f"{path} has no rows of a time and a value.")
    used = [i for i, cell in enumerate(heading or top[0][1]) if cell]
    when, what = _columns(path, heading, used, unit)
    time_power, value_power = (
        _power(path, heading[column], kind) if heading else 0 for column, kind in ((when, "s"), (what, unit))
    )

    points, times, values = [], [], []
    for (number, line), cells in _rows(lines[lines.index(top[0][0]) :], separator):
        if cells == heading:
            continue
        cells += [""] * (used[-1] + 1 - len(cells))
        time, value = _time(cells[when], time_power), _number(cells[what], UNITS[unit], value_power)
        if time is None or value is None or not math.isfinite(time + value) or len(cells) > used[-1] + 1:
            raise CueLatchError(f"Line {number} of {path} is not two finite numbers: {line[:60]!r}.")
        points.append((time, value))
        times.append(cells[when])
        values.append(cells[what])
    _check_grouping(path, times, LARGEST["s"] / 10**time_power)
    _check_grouping(path, values, LARGEST[unit] / 10**value_power)
    return tuple(points)


def _lines(path: Path) -> list[Line]:
    """Those that hold something, without comments."""
    text = read_limited(path, MAX_BYTES).decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise CueLatchError(f"{path} is not a table in UTF-8 text; save it as CSV.")
    numbered = enumerate(text.splitlines(), 1)
    filled = ((n, line) for n, line in numbered if line.strip(SEPARATORS) and not COMMENT.match(line))
    lines = list(islice(filled, MAX_ROWS + TOP + 1))
    if len(lines) > MAX_ROWS + TOP:
        raise CueLatchError(f"{path} has more than the limit of {MAX_ROWS:,} rows; thin it out.")
    for number, line in lines:
        if len(line) > MAX_LINE:
            raise CueLatchError(
                f"Line {number} of {path} is longer than the limit of {MAX_LINE:,} characters."
            )
    return lines


def _rows(lines: Iterable[Line], separator: str) -> Iterator[Row]:
    """Without trailing empty cells. Each line is read alone, so that a stray quote cannot hide the next."""
    dialect = csv.reader([], delimiter=separator, skipinitialspace=True).dialect
    for line in lines:
        cells = [cell.strip() for cell in next(csv.reader(line[1:], dialect))]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells


def _fit(rows: Iterable[Row]) -> int:
    return sum(_numbers(cells) >= 2 for _, cells in rows)


def _split_heading(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The row that names the columns, if any, and the rows below it. Titles above either are dropped."""
    first = next((i for i, (_, cells) in enumerate(rows) if _numbers(cells) >= 2), len(rows))
    for i in reversed(range(first)):
        cells = rows[i][1]
        if len(cells) > 1 and not _numbers(cells) and any(map(TIME_HEADING.match, cells)):
            return cells, rows[i + 1 :]
    # A row that is half numbers is a slip of the hand, not a title, and is kept to be reported.
    start = next((i for i, (_, cells) in enumerate(rows) if _numbers(cells) >= len(cells) / 2), first)
    if 0 < start < len(rows) and len(above := rows[start - 1][1]) == len(rows[start][1]) == 2 and all(above):
        return above, rows[start:]  # headings in other words may still name a unit
    return [], rows[start:]


def _columns(path: Path, heading: list[str], used: list[int], unit: str) -> tuple[int, int]:
    """Those of the time and of the value."""
    named = [i for i in used if heading and _words(heading[i]) & VALUE_HEADINGS[unit]]
    times = [i for i in used if heading and TIME_HEADING.match(heading[i])]
    when = (times or [i for i in used if i not in named] or used)[0]
    values = [i for i in used if i != when]
    if len(values) > 1 and heading:
        values = [i for i in values if i in named]
    if len(values) != 1:
        raise CueLatchError(
            f"{path} needs a time and a value in each row; with more columns, head those time and {unit}."
        )
    return when, values[0]


def _words(heading: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|%", heading.lower()))


def _power(path: Path, heading: str, unit: str) -> int:
    """Of ten, for the unit that a heading names."""
    words = _words(heading)
    powers = [power for word, power in UNITS[unit].items() if word in words]
    if not powers and words & OTHER_UNITS[unit]:
        raise CueLatchError(
            f"The column {heading[:60]!r} of {path} is not in {unit}; convert it, and say so there."
        )
    return max(powers, key=abs, default=0)


def _check_grouping(path: Path, cells: Sequence[str], largest: float) -> None:
    """1,500 ms may be a second and a half. It is a decimal only where some other cell can be nothing else."""
    marked = [cell for cell in cells if "." in cell or "," in cell]
    numbers = (cell.lower().rstrip(LETTERS).strip() for cell in marked)
    if marked and all(GROUPED.fullmatch(n) and int(n[:-4] + n[-3:]) <= largest for n in numbers):
        raise CueLatchError(
            f"It is not clear whether {marked[0]!r} in {path} has decimals or thousands; "
            "write it with no thousands separator, or with fewer decimals."
        )


def _numbers(cells: list[str]) -> int:
    return sum(
        bool(CLOCK.fullmatch(cell)) or any(_number(cell, units) is not None for units in UNITS.values())
        for cell in cells
    )


def _time(text: str, power: int) -> float | None:
    """Seconds, or a clock time such as 1:02.5."""
    if clock := CLOCK.fullmatch(text):
        return 3600 * float(clock[1] or 0) + 60 * float(clock[2]) + float(clock[3].translate(PLAIN))
    return _number(text, UNITS["s"], power)


def _number(text: str, units: Mapping[str, int], power: int = 0) -> float | None:
    """Its own unit outweighs `power`, which is its column's."""
    text = text.strip().lower()
    digits = text.rstrip(LETTERS)
    if (unit := text[len(digits) :]) in units:
        text, power = digits, units[unit]
    try:
        value = float(text.translate(PLAIN))
    except ValueError:
        return None
    return value * 10**power if power >= 0 else value / 10**-power
