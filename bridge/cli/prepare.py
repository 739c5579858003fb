"""`cuelatch prepare`"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from bridge.options import some_of
from bridge.places import full_model, full_path
from engine.cue import RECIPES, check_range
from engine.errors import CueLatchError
from engine.settings import set_default_model

if TYPE_CHECKING:
    from engine.models.backbone import Backbone
    from engine.preparation.prepare import Order

HELP = "teach a model, such as Stable Audio, to follow the lanes, and make it the default"
CARRY_ON = "close other programs, and run the same command to carry on"
# The names of `engine.controls.CONTROLS`, which would import torch for every command.
CONTROLS = ("volume", "notes", "chords", "hits", "grid", "sketch", "brightness", "timbre")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "model",
        metavar="MODEL",
        help="stable-audio-open-small or another name, a hub id, a folder, or built-in",
    )
    add(
        "--heads",
        type=full_path,
        metavar="FOLDER",
        help="take over heads that were prepared on another machine",
    )
    add("--redo", choices=("heads", "calibration"), help="do this again, though it is done")
    add("--keep-default", action="store_true", help="do not make the model the default")
    add_order_options(parser)


def add_order_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--recipes", type=some_of(RECIPES), default=["fast"], help=f"any of {', '.join(RECIPES)} (fast)")
    add("--lanes", type=some_of(CONTROLS), default=CONTROLS, help=f"any of {', '.join(CONTROLS)} (all)")
    add("--audio", type=full_path, metavar="FOLDER", help="recordings that latch-f learns from")
    add(
        "--audio-minutes",
        type=float,
        default=200.0,
        metavar="M",
        help="of sound for heads to learn from (200)",
    )
    add("--head-steps", type=int, default=3000, metavar="N", help="of training (3000)")
    add(
        "--disk",
        type=float,
        default=4.0,
        metavar="GB",
        help="the most that this sound may take meanwhile (4)",
    )
    add("--cues", type=int, default=12, metavar="N", help="takes that each setting is judged on (12)")
    add_device_option(parser)


def add_device_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cuda, mps or cpu (the fastest present)")


def read_order(args: argparse.Namespace, redo: str | None) -> Order:
    check_range("--audio-minutes", args.audio_minutes, 0.01, 100_000.0)
    check_range("--head-steps", args.head_steps, 1, 10_000_000)
    check_range("--disk", args.disk, 0.01, 10_000.0, " GB")
    check_range("--cues", args.cues, 2, 1000)
    if args.audio and not args.audio.is_dir():
        raise CueLatchError(f"--audio takes a folder of recordings, and {args.audio} is not a folder.")
    if args.audio and "latch-f" not in args.recipes:
        raise CueLatchError("Only the latch-f recipe learns from --audio; add --recipes latch-f.")

    from engine.preparation.prepare import Order
    from engine.training.heads import Budget

    budget = Budget(args.audio_minutes, args.head_steps, args.disk * 1e9)
    return Order(args.recipes, args.lanes, budget, args.cues, args.audio and args.audio.resolve(), redo)


def run(args: argparse.Namespace) -> None:
    order = read_order(args, args.redo)

    from engine.preparation.shelf import note_prepared

    model = full_model(args.model)
    if prepared := carry_out(model, order, args.device, shared=args.heads):
        heads, complete = prepared
        note_prepared(model, heads)
        if complete and not args.keep_default:
            if adapter := set_default_model(model):
                print(f"The adapter {adapter} was the last model's, so its setting is now a comment.")
            print(
                f"{model} is now the default model. A bridge that is running keeps its own until restarted."
            )


def warn_if_slow(backbone: Backbone, doing: str) -> None:
    from engine.models.heads import LARGE_MODEL

    if backbone.device.type == "cpu" and backbone.size >= LARGE_MODEL:
        print(
            f"This is running on the CPU, where {doing} a model of this size takes many hours. If there is "
            "an NVIDIA card, install a CUDA build of torch and run the same command; finished work is kept.",
            file=sys.stderr,
        )


def carry_out(
    model: str, order: Order, device_name: str | None, shared: Path | None = None, into: Path | None = None
) -> tuple[Path, bool] | None:
    """Prepare, and print the table. Gives the heads' folder, and whether they serve every plain render."""
    from bridge.stages import stage_bars
    from engine.devices import enough_memory
    from engine.models.catalogue import load_backbone
    from engine.preparation.prepare import adopt, prepare
    from engine.preparation.table import summary
    from engine.training.loop import training_device

    device = training_device(device_name)
    with enough_memory(device, CARRY_ON), stage_bars() as report:
        backbone = load_backbone(model, device)
        if shared:
            adopt(backbone, shared)
        else:
            warn_if_slow(backbone, "preparing")
        prepared = prepare(backbone, order, report, into)
    if not prepared:
        return None
    folder, profile = prepared
    print(f"\n{summary(profile, backbone.hop / backbone.rate)}\nThe heads are in {folder}")
    return folder, "fast" in profile.recipes and len(profile.recipes["fast"].outcomes) == len(CONTROLS)
