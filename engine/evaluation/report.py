"""Results as Markdown."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from engine.evaluation.rows import METHODS, PUBLISHED_METRICS, TABLE_ONE
from engine.evaluation.targets import GROUPS, Results, checks, pooled

Key = TypeVar("Key", bound=tuple[str, ...])

COLUMNS = {
    "cues": ("cues", ".0f"),
    "volume.error_db2": ("volume error, dB²", ".2f"),
    "volume.sustained_db2": ("sustained, dB²", ".2f"),
    "volume.drawn_db2": ("sustained and drawn, dB²", ".2f"),
    "volume.stepped_db2": ("sustained and stepped, dB²", ".2f"),
    "volume.decaying_db2": ("decaying, dB²", ".2f"),
    "volume.scored_share": ("frames scored", ".0%"),
    "brightness_r": ("brightness r", "+.2f"),
    "notes.pitch_accuracy": ("pitch accuracy", ".1%"),
    "notes.chord_tones": ("chord tones", ".1%"),
    "notes.tuning_cents": ("tuning, cents", ".1f"),
    "notes.miss_ms": ("note miss, ms", ".1f"),
    "notes.struck_ms": ("struck note miss, ms", ".1f"),
    "notes.held_ms": ("held note miss, ms", ".1f"),
    "hits.onset_f": ("onset F", ".3f"),
    "hits.miss_ms": ("hit miss, ms", ".1f"),
    "grid.beat_f": ("beat F", ".3f"),
    "grid.drums_f": ("beat F, drums", ".3f"),
    "grid.lines_f": ("beat F, melodies", ".3f"),
    "blind_beat_f": ("blind beat F", ".3f"),
    "sketch.loudness_db": ("loudness error, dB", ".2f"),
    "sketch.centroid_st": ("centroid error, st", ".2f"),
    "sketch.pitch_st": ("pitch error, st", ".2f"),
    "sketch.voiced_share": ("voiced", ".0%"),
    "sketch.miss_ms": ("onset miss, ms", ".1f"),
    "sketch.gap_dbfs": ("gaps, dBFS", ".0f"),
    "brightness.error_st": ("brightness error, st", ".2f"),
    "timbre.error_db": ("timbre error, dB", ".2f"),
    "short_fall_db": ("fall in 0.5 s, dB", ".1f"),
    "long_fall_db": ("fall in 2 s, dB", ".1f"),
    "gap_db": ("gap depth, dB", ".1f"),
    "fd_openl3": ("FD_openl3", ".2f"),
    "kl_passt": ("KL_passt", ".2f"),
    "clap": ("CLAP", ".3f"),
    "class_heard": ("class heard", ".0%"),
    "instruments_heard": ("instruments", ".0%"),
    "drums_heard": ("drums", ".0%"),
    "foley_heard": ("Foley", ".0%"),
    "frechet": ("Fréchet", ".1f"),
    "seconds": ("seconds", ".2f"),
    "memory_gb": ("memory, GB", ".2f"),
}
TABLE_ONE_COLUMNS = (
    *("volume.error_db2", "notes.pitch_accuracy", "grid.beat_f"),
    *PUBLISHED_METRICS,
    *("class_heard", "frechet", "seconds", "memory_gb"),
)
# Scores that are shown again by kind of sound, and those kinds.
PARTS = {
    "volume.error_db2": ("volume.sustained_db2", "volume.decaying_db2"),
    "volume.sustained_db2": ("volume.drawn_db2", "volume.stepped_db2"),
    "notes.miss_ms": ("notes.struck_ms", "notes.held_ms"),
    "grid.beat_f": ("grid.drums_f", "grid.lines_f"),
}
PAPER_NAMES = {"paper": "paper (LatCH-B)"}


def table_one_report(results: Results) -> str:
    """Each method by each control and pair, as in the LatCH paper's Table 1."""
    lines = {
        (control, PAPER_NAMES.get(method, method)): result.scores
        for row, control in TABLE_ONE.items()
        for (name, method), result in results.items()
        if name == row
    }
    return scores_table("Table 1", ("control", "method"), lines, TABLE_ONE_COLUMNS)


def row_report(row: str, results: Results) -> str:
    """A score is shown by kind of sound only where the row has both kinds."""
    lines = {(method,): result.scores for (name, method), result in results.items() if name == row}
    present = {name for scores in lines.values() for name in scores}
    repeated = {name for parts in PARTS.values() if not present.issuperset(parts) for name in parts}
    return scores_table(row, ("method",), lines, [name for name in COLUMNS if name not in repeated])


def pooled_report(results: Results) -> str:
    """Each group of rows that has several here, over all its takes, by the methods that played them all."""
    parts = []
    for group, members in GROUPS.items():
        rows = [row for row in members if any(name == row for name, _ in results)]
        methods = [method for method in METHODS if all((row, method) in results for row in rows)]
        if len(rows) > 1 and methods:
            lines = {(method,): pooled(results, rows, method) for method in methods}
            columns = [name for name in COLUMNS if name not in ("volume.error_db2", "grid.beat_f")]
            parts.append(scores_table(f"All {group}", ("method",), lines, columns))
    return "\n".join(parts)


def targets_report(results: Results) -> str:
    """Empty when nothing that was run has a target."""
    lines = [
        [
            check.measure,
            f"{check.value:.3f}",
            f"{round(check.limit, 3):g} or {'less' if check.at_most else 'more'}",
            "" if math.isnan(check.ceiling) else f"{check.ceiling:.3f}",
            "yes" if check.met else "**no**",
        ]
        for check in checks(results)
    ]
    return section("Targets", ["measure", "result", "target", "soundfont", "met"], lines) if lines else ""


def scores_table(
    title: str, keys: Sequence[str], lines: Mapping[Key, Mapping[str, float]], columns: Iterable[str]
) -> str:
    """A table with those of the `columns` that any line has."""
    shown = [name for name in columns if any(name in scores for scores in lines.values())]
    cells = (
        [*key, *(format(scores[name], COLUMNS[name][1]) if name in scores else "" for name in shown)]
        for key, scores in lines.items()
    )
    return section(title, [*keys, *(COLUMNS[name][0] for name in shown)], cells)


def section(title: str, header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    table = [header, ["---"] * len(header), *lines]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in table)
