"""Check takes for what a listener would notice, beside real recordings. Figures are medians.

python -m benchmarks.sound_checks CORPUS [--checks attacks,vibrato] [--sheet FILE.png --classes cello,rain]
"""

from __future__ import annotations

import argparse
import math
from pathlib import Path

from bridge.options import add_model_options, some_of
from engine.evaluation.report import section
from engine.evaluation.sources import SOURCES, sources
from engine.render import Renderer

from .checks import CHECKS
from .material import Material
from .sheet import draw_sheet

SHOWN = "piano,violin,flute,singing voice,drums,rain,dog,footsteps"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("corpus", type=Path)
    add("--checks", type=some_of([*CHECKS, "none"]), default="all", help=f"none, or of {', '.join(CHECKS)}")
    add("--takes", type=int, default=4, metavar="N", help="takes behind each figure (default: 4)")
    add("--sheet", type=Path, metavar="FILE", help="also draw spectrograms of takes and recordings")
    add("--classes", type=some_of([one.name for one in SOURCES]), default=SHOWN, help="on the sheet")
    add_model_options(parser)
    args = parser.parse_args()
    material = Material(Renderer(args.model, args.device), args.corpus, args.takes)
    for name in (name for name in args.checks if name in CHECKS):
        lines = list(CHECKS[name](material))
        cells = (
            [source.name, *("" if math.isnan(value) else f"{value:.2f}" for value in figures.values())]
            for source, figures in lines
        )
        print(
            section(name, ["class", *lines[0][1]], cells),
            CHECKS[name].__doc__,
            sep="\n",
            end="\n\n",
            flush=True,
        )
    if args.sheet:
        draw_sheet(args.sheet, material, sources(*args.classes))


if __name__ == "__main__":
    main()
