"""`cuelatch train`"""

from __future__ import annotations

import argparse
from pathlib import Path

from bridge.cli import prepare
from bridge.places import full_path
from engine.cue import check_range

HELP = "rebuild the built-in model, its adapter and its heads, from recordings and a soundfont"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="FOLDER", help="where the weights go; render takes it as --model")
    parser.add_argument(
        "--corpus", type=full_path, required=True, metavar="FOLDER", help="recordings and corpus.csv"
    )
    parser.add_argument(
        "--clips", type=int, default=4096, metavar="N", help="clips to make, 0.4 MB each (4096)"
    )
    parser.add_argument(
        "--autoencoder-minutes", type=float, default=60.0, metavar="M", help="0 skips it (60)"
    )
    parser.add_argument(
        "--transformer-minutes", type=float, default=120.0, metavar="M", help="0 skips it (120)"
    )
    parser.add_argument(
        "--width", type=int, choices=(128, 256, 448), default=448, help="of a new transformer (448)"
    )
    parser.add_argument("--start-from", type=full_path, metavar="FOLDER", help="a model to train further")
    prepare.add_order_options(parser)


def run(args: argparse.Namespace) -> None:
    check_range("--clips", args.clips, 1, 1_000_000)
    check_range("--autoencoder-minutes", args.autoencoder_minutes, 0.0, 100_000.0)
    check_range("--transformer-minutes", args.transformer_minutes, 0.0, 100_000.0)
    order = prepare.read_order(args, redo=None)

    from bridge.stages import stage_bars
    from engine.training.builtin import train_builtin
    from engine.training.loop import training_device

    with stage_bars() as report:
        train_builtin(
            args.corpus,
            Path(args.model),
            clips=args.clips,
            autoencoder_minutes=args.autoencoder_minutes,
            transformer_minutes=args.transformer_minutes,
            width=args.width,
            start_from=args.start_from,
            device=training_device(args.device),
            report=report,
        )
    prepare.carry_out(args.model, order, args.device, into=Path(args.model))
