"""The project's targets, checked against the results of `fast`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from engine.evaluation.rows import GENERATED_ROWS, MIDI_ROWS, ROWS
from engine.evaluation.scoring import Result, Scores, average
from engine.evaluation.sources import FAMILIES

Results = Mapping[tuple[str, str], Result]  # by row and method

# The rows whose takes are pooled.
GROUPS = {
    "MIDI cues": MIDI_ROWS,
    "generated cues": tuple(
        name for name in GENERATED_ROWS if "paper" in ROWS[name].methods and not name.startswith("flat")
    ),
}


class Target(NamedTuple):
    words: str
    limit: float | None  # None where only the soundfont or `paper` sets one
    share: bool = False  # a score up to 1, whose error is what it lacks; otherwise the score is the error


TARGETS = {
    "volume.sustained_db2": Target("volume error on sustained sounds, dB²", 0.35),
    "volume.drawn_db2": Target("volume error under drawn lanes alone, dB²", 0.35),
    "notes.pitch_accuracy": Target("pitch accuracy", None, share=True),
    "notes.tuning_cents": Target("tuning error, cents", 8),
    "notes.miss_ms": Target("miss of note starts, ms", 5),
    "notes.struck_ms": Target("miss of struck notes alone, ms", 5),
    "notes.chord_tones": Target("chord tones heard", 0.85, share=True),
    "hits.onset_f": Target("onset F", None, share=True),
    "hits.miss_ms": Target("miss of hits, ms", 5),
    "grid.drums_f": Target("beat F of drums", 0.98, share=True),
    "grid.lines_f": Target("beat F of melodies", None, share=True),
}
SKETCH_TARGETS = {
    "sketch.loudness_db": ("loudness error, dB", 1.8),
    "sketch.centroid_st": ("centroid error, st", 2.2),
    "sketch.pitch_st": ("pitch error, st", 0.7),
    "sketch.miss_ms": ("miss of onsets, ms", 10),
}
CLASS_ALLOWANCE = 0.1  # below text alone, for the class heard under a sketch
ALLOWANCE = 0.02  # below the soundfont, for scores on which it falls well short of 1
SHAPE_SCORES = (
    ("flat-pluck", "no-volume", "short_fall_db", "fall within short plucks"),
    ("flat-pluck", "no-volume", "long_fall_db", "fall within long plucks"),
    ("flat-steps", "unguided", "gap_db", "depth of gaps between footsteps"),
)
KEPT_SHARE = 0.5  # of a decay or a gap, in dB, for it to count as kept


class Check(NamedTuple):
    measure: str
    value: float  # NaN when a row or method that it needs was not run
    limit: float
    at_most: bool
    ceiling: float = math.nan  # the soundfont's own figure

    @property
    def met(self) -> bool:
        return self.value <= self.limit if self.at_most else self.value >= self.limit


def pooled(results: Results, rows: Sequence[str], method: str, beside: str | None = None) -> Scores:
    """A method's scores over all its takes in `rows`, or in those of them that `beside` played too."""
    played = [
        results[row, method] for row in rows if {(row, method), (row, beside or method)} <= results.keys()
    ]
    takes = [take for result in played for take in result.takes]
    scores = average({k: v for k, v in take.items() if not isinstance(v, str)} for take in takes)
    distances = [result.scores["frechet"] for result in played if "frechet" in result.scores]
    return (
        scores
        | ({"cues": len(takes)} if takes else {})
        | ({"frechet": fmean(distances)} if distances else {})
    )


def checks(results: Results) -> list[Check]:
    """Every check that the rows and methods in `results` allow."""
    found = [
        check._replace(measure=f"{group}: {check.measure}")
        for group, rows in GROUPS.items()
        for check in _steering(results, rows)
    ]
    found.append(
        _near_ceiling(results, ["notes-fast"], "notes.pitch_accuracy", "pitch accuracy of sixteenths")
    )
    found += [*_sound(results), *_sketches(results, "recorded"), *_sketches(results, "voices")]
    return [check for check in found if not math.isnan(check.value + check.limit)]


def _pair(results: Results, rows: Sequence[str], name: str, other: str) -> list[float]:
    """A score of `fast` and of another method, on the cues that both played."""
    return [
        pooled(results, rows, *methods).get(name, math.nan) for methods in (("fast", other), (other, "fast"))
    ]


def _near_ceiling(results: Results, rows: Sequence[str], name: str, words: str) -> Check:
    ours, ceiling = _pair(results, rows, name, "ceiling")
    return Check(words, ours, ceiling - ALLOWANCE, False, ceiling)


def _steering(results: Results, rows: Sequence[str]) -> Iterator[Check]:
    fast = pooled(results, rows, "fast")
    for name in ("notes.pitch_accuracy", "grid.lines_f"):
        yield _near_ceiling(results, rows, name, TARGETS[name].words)
    for name, (words, limit, share) in TARGETS.items():
        if limit is not None:
            yield Check(
                words, fast.get(name, math.nan), limit, not share, _pair(results, rows, name, "ceiling")[1]
            )
    for name, (words, _, share) in TARGETS.items():
        errors = [1 - score if share else score for score in _pair(results, rows, name, "paper")]
        yield Check(f"error over that of paper, in {words.split(',')[0]}", _ratio(*errors), 0.5, True)
    ours, unguided = _pair(results, rows, "class_heard", "unguided")
    yield Check("class heard, against unguided", ours, unguided, False)
    ours, unguided = _pair(results, rows, "frechet", "unguided")
    yield Check("Fréchet, against unguided", ours, unguided, True)
    yield Check("seconds for an 8 s take", fast.get("seconds", math.nan), 1, True)


def _sound(results: Results) -> Iterator[Check]:
    for row, against, name, words in SHAPE_SCORES:
        kept = _ratio(*_pair(results, [row], name, against))
        yield Check(f"{words} under a flat lane, over {against}", kept, KEPT_SHARE, False)
    if {("classes", "unguided"), ("classes", "recordings")} <= results.keys():
        for family in FAMILIES:
            rates = (results["classes", one].scores[f"{family}_heard"] for one in ("unguided", "recordings"))
            yield Check(f"{family}: class heard, over that of recordings", _ratio(*rates), 0.8, False)


def _sketches(results: Results, row: str) -> Iterator[Check]:
    fast = pooled(results, [row], "fast")
    for name, (words, limit) in SKETCH_TARGETS.items():
        yield Check(f"{row}: {words}", fast.get(name, math.nan), limit, True)
    ours, unguided = _pair(results, [row], "class_heard", "unguided")
    yield Check(f"{row}: class heard, against unguided", ours, round(unguided - CLASS_ALLOWANCE, 9), False)


def _ratio(value: float, base: float) -> float:
    if base == 0:
        return value * math.inf if value else 0.0
    return value / base
