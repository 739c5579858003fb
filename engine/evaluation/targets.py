"""The project's targets, checked against the results of `fast`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from engine.evaluation.rows import ROWS

Table = Mapping[tuple[str, str], Mapping[str, float]]  # (row, method) -> scores

MAIN_SCORES = {
    "volume": "volume.error_db2",
    "notes": "notes.pitch_accuracy",
    "chords": "notes.chord_tones",
    "hits": "hits.onset_f",
    "grid": "grid.beat_f",
}
SHAPE_SCORES = (
    ("flat-pluck", "no-volume", "short_fall_db", "fall within short plucks"),
    ("flat-pluck", "no-volume", "long_fall_db", "fall within long plucks"),
    ("flat-steps", "unguided", "gap_db", "depth of gaps between footsteps"),
)
KEPT_SHARE = 0.5  # of a decay or a gap, in dB, for it to count as kept
STEERING_ROWS = [row for row in ROWS if row != "classes" and not row.startswith("flat")]


class Check(NamedTuple):
    measure: str
    value: float  # NaN when a row or method that it needs was not run
    limit: float
    at_most: bool

    @property
    def met(self) -> bool:
        return self.value <= self.limit if self.at_most else self.value >= self.limit


def checks(table: Table) -> list[Check]:
    """Every check that the rows and methods in `table` allow."""
    return [check for check in _checks(table) if not math.isnan(check.value)]


def _checks(table: Table) -> Iterator[Check]:
    def get(row: str, name: str, method: str = "fast") -> float:
        return table.get((row, method), {}).get(name, math.nan)

    def error(row: str, lane: str, method: str = "fast") -> float:
        value = get(row, MAIN_SCORES[lane], method)
        return value if lane == "volume" else 1 - value

    yield Check("volume error, dB²", error("volume", "volume"), 1.4, True)
    yield Check("pitch accuracy", get("notes", MAIN_SCORES["notes"]), 0.88, False)
    yield Check("beat F", get("grid", MAIN_SCORES["grid"]), 0.9, False)
    yield Check("beat F under a tempo ramp", get("grid-ramp", MAIN_SCORES["grid"]), 0.9, False)
    for row in STEERING_ROWS:
        for lane in ROWS[row].lanes if "+" in row else ():
            growth = _ratio(error(row, lane), error(lane, lane))
            yield Check(f"{row}: {lane} error over that of the lane alone", growth, 2, True)
    for row, against, name, words in SHAPE_SCORES:
        kept = _ratio(get(row, name), get(row, name, against))
        yield Check(f"{words} under a flat lane, over {against}", kept, KEPT_SHARE, False)
    yield Check("class heard, unguided, every class", get("classes", "class_heard", "unguided"), 0.7, False)

    def pooled(name: str, method: str, also: str) -> float:
        """The mean over the steering rows that both methods played."""
        values = [
            get(row, name, method) for row in STEERING_ROWS if {(row, method), (row, also)} <= table.keys()
        ]
        return sum(values) / len(values) if values else math.nan

    yield Check("class heard, mean of rows", pooled("class_heard", "fast", "fast"), 0.7, False)
    lost = pooled("class_heard", "unguided", "fast") - pooled("class_heard", "fast", "unguided")
    yield Check("class heard, unguided minus fast", lost, 0.1, True)
    for row in STEERING_ROWS:
        if "+" not in row:
            lane = row if row in MAIN_SCORES else ROWS[row].lanes[0]
            excess = error(row, lane) - error(row, lane, "paper")
            yield Check(f"{row}: error of fast minus that of paper", excess, 0, True)
    speed_up = pooled("seconds", "paper", "fast") / pooled("seconds", "fast", "paper")
    yield Check("time of paper over that of fast", speed_up, 5, False)
    yield Check("seconds for an 8 s take", pooled("seconds", "fast", "fast"), 3, True)


def _ratio(value: float, base: float) -> float:
    if base == 0:
        return value * math.inf if value else 1.0
    return value / base
