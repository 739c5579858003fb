"""Results as Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from engine.evaluation.rows import PUBLISHED_METRICS, TABLE_ONE
from engine.evaluation.targets import MAIN_SCORES, Table, checks

Key = TypeVar("Key", bound=tuple[str, ...])

COLUMNS = {
    "volume.error_db2": ("volume error, dB²", ".2f"),
    "volume.scored_share": ("frames scored", ".0%"),
    "brightness_r": ("brightness r", "+.2f"),
    "notes.pitch_accuracy": ("pitch accuracy", ".1%"),
    "notes.chord_tones": ("chord tones", ".1%"),
    "notes.tuning_cents": ("tuning, cents", ".0f"),
    "notes.miss_ms": ("note miss, ms", ".0f"),
    "hits.onset_f": ("onset F", ".3f"),
    "hits.miss_ms": ("hit miss, ms", ".1f"),
    "grid.beat_f": ("beat F", ".3f"),
    "blind_beat_f": ("blind beat F", ".3f"),
    "short_fall_db": ("fall in 0.5 s, dB", ".1f"),
    "long_fall_db": ("fall in 2 s, dB", ".1f"),
    "gap_db": ("gap depth, dB", ".1f"),
    "fd_openl3": ("FD_openl3", ".2f"),
    "kl_passt": ("KL_passt", ".2f"),
    "clap": ("CLAP", ".3f"),
    "class_heard": ("class heard", ".0%"),
    "frechet": ("Fréchet", ".1f"),
    "seconds": ("seconds", ".2f"),
    "memory_gb": ("memory, GB", ".2f"),
}
TABLE_ONE_COLUMNS = (
    *(MAIN_SCORES[lane] for lane in ("volume", "notes", "grid")),
    *PUBLISHED_METRICS,
    *("class_heard", "frechet", "seconds", "memory_gb"),
)
PAPER_NAMES = {"paper": "paper (LatCH-B)"}


def table_one_report(table: Table) -> str:
    """Each method by each control and pair, as in the LatCH paper's Table 1."""
    lines = {
        (control, PAPER_NAMES.get(method, method)): scores
        for row, control in TABLE_ONE.items()
        for (name, method), scores in table.items()
        if name == row
    }
    return _scores("Table 1", ("control", "method"), lines, TABLE_ONE_COLUMNS)


def row_report(row: str, table: Table) -> str:
    lines = {(method,): scores for (name, method), scores in table.items() if name == row}
    return _scores(row, ("method",), lines, COLUMNS)


def targets_report(table: Table) -> str:
    """Empty when nothing that was run has a target."""
    lines = [
        [
            check.measure,
            f"{check.value:.3f}",
            f"{check.limit:g} or {'less' if check.at_most else 'more'}",
            "yes" if check.met else "**no**",
        ]
        for check in checks(table)
    ]
    return _section("Targets", ["measure", "result", "target", "met"], lines) if lines else ""


def _scores(
    title: str, keys: Sequence[str], lines: Mapping[Key, Mapping[str, float]], columns: Iterable[str]
) -> str:
    """A table with those of the `columns` that any line has."""
    shown = [name for name in columns if any(name in scores for scores in lines.values())]
    cells = (
        [*key, *(format(scores[name], COLUMNS[name][1]) if name in scores else "" for name in shown)]
        for key, scores in lines.items()
    )
    return _section(title, [*keys, *(COLUMNS[name][0] for name in shown)], cells)


def _section(title: str, header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    table = [header, ["---"] * len(header), *lines]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in table)
