"""Results as Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from engine.evaluation.targets import Table, checks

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
    "class_heard": ("class heard", ".0%"),
    "frechet": ("Fréchet", ".1f"),
    "seconds": ("seconds", ".2f"),
}


def row_report(row: str, table: Table) -> str:
    """One row's methods, with the columns that any of them has."""
    methods = {method: scores for (name, method), scores in table.items() if name == row}
    shown = [name for name in COLUMNS if any(name in scores for scores in methods.values())]
    lines = (
        [method, *(format(scores[name], COLUMNS[name][1]) if name in scores else "" for name in shown)]
        for method, scores in methods.items()
    )
    return _section(row, ["method", *(COLUMNS[name][0] for name in shown)], lines)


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


def _section(title: str, header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    table = [header, ["---"] * len(header), *lines]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in table)
