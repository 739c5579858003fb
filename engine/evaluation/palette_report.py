"""The Audio Palette paper's two tables, and what each guidance scale moves."""

from __future__ import annotations

from statistics import fmean, pstdev

from engine.evaluation.report import scores_table, section
from engine.evaluation.rows import PUBLISHED_METRICS, SCALE_ENDS, SCALED, SCALES
from engine.evaluation.targets import Results

SIGNALS = {
    "unguided": "text only",
    "no-timbre": "+ loudness, pitch and centroid",
    "no-sketch": "+ timbre only",
    "fast": "all signals",
}
QUALITY = ("frechet", "class_heard", *PUBLISHED_METRICS)
ERRORS = ("sketch.loudness_db", "sketch.centroid_st", "sketch.pitch_st", "timbre.error_db")
# For each scale, its own measure: the score, its heading, and 1 where more is better.
MEASURES = {
    "text": ("class_odds", "probability of the class", 1),
    "dynamics": ("sketch.error", "sketch error", -1),
    "timbre": ("timbre.error_db", "timbre error, dB", -1),
}


def signals_report(results: Results) -> str:
    lines = {
        (words,): results["signals", one].scores
        for one, words in SIGNALS.items()
        if ("signals", one) in results
    }
    ends = {key: scores for key, scores in lines.items() if key[0] in (SIGNALS["unguided"], SIGNALS["fast"])}
    cost = scores_table("The cost of control", ("signals",), ends, (*QUALITY, "seconds"))
    return cost + "\n" + scores_table("Each set of signals", ("signals",), lines, (*QUALITY, *ERRORS))


def scales_report(results: Results) -> str:
    """A move is in standard deviations of the measure over all the row's takes, and positive for better."""
    takes = {method: results["scales", method].takes for method in SCALED if ("scales", method) in results}

    def values(name: str, *methods: str) -> list[float]:
        return [float(take[name]) for method in methods for take in takes[method]]

    lines = []
    for scale in SCALES:
        ends = [f"{scale}-{end}" for end in SCALE_ENDS]
        if not takes.keys() >= set(ends):
            continue
        cells, moves = [], {}
        for owner, (name, _, sign) in MEASURES.items():
            low, high = (fmean(values(name, end)) for end in ends)
            moves[owner] = sign * (high - low) / (pstdev(values(name, *takes)) or 1)
            cells.append(f"{low:.2f} to {high:.2f} ({moves[owner]:+.2f})")
        most = moves.pop(scale) > max(map(abs, moves.values()))
        lines.append([scale, *cells, "yes" if most else "**no**"])
    title = "Each scale from {} to {}".format(*SCALE_ENDS)
    header = ["scale", *(words for _, words, _ in MEASURES.values()), "its own most"]
    return section(title, header, lines) if lines else ""
