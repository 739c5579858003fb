"""Measure loops, long cues and changed takes on the decoded audio, and print a table.

python -m benchmarks.changes [CHECK...] [--corpus FOLDER]
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bridge.options import add_model_options
from engine.evaluation.scoring import Scores, average
from engine.render import Renderer

from . import checks
from .bench import Bench


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help="plain, loops, long, again, vary, redo, extend, restyle")
    parser.add_argument("--cues", type=int, default=3, help="for each lane")
    parser.add_argument("--split", choices=("tune", "test"), default="test")
    parser.add_argument("--seconds", type=float, default=300, help="of a long cue")
    parser.add_argument("--corpus", type=Path, help="held-out recordings to restyle")
    add_model_options(parser)
    args = parser.parse_args()
    simple = (checks.plain, checks.loops, checks.again, checks.vary, checks.redo, checks.extend)
    known: dict[str, Callable[[Bench], checks.Results]] = {check.__name__: check for check in simple}
    known["long"] = partial(checks.long, seconds=args.seconds)
    if args.corpus:
        known["restyle"] = partial(checks.restyle, corpus=args.corpus)
    bench = Bench(Renderer(args.model, args.device, args.adapter), args.split, args.cues)
    for check in args.checks or known:
        rows: dict[str, list[Scores]] = {}
        for name, scores in known[check](bench):
            rows.setdefault(name, []).append(scores)
        means = {name: average(takes) for name, takes in rows.items()}
        columns = sorted({column for scores in means.values() for column in scores})
        print(f"\n| {check} | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
        for name, scores in means.items():
            cells = (f"{scores[column]:.2f}" if column in scores else "" for column in columns)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
