"""`cuelatch finetune`"""

from __future__ import annotations

import argparse
import csv
import math
import shutil
import sys
from collections import Counter
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from bridge.cli.prepare import CARRY_ON, add_device_option, warn_if_slow
from bridge.places import full_path
from engine.cue import check_range
from engine.errors import CueLatchError
from engine.files import explained, first_free, numbered, try_writing, write_whole
from engine.marks import mark
from engine.shell import command_line

if TYPE_CHECKING:
    from engine.models.backbone import Backbone
    from engine.palette.adapter import Palette

HELP = "train a Palette adapter on a folder of your sounds, or on the model's own takes"
STEPS = 2000
OWN_TAKES, REHEARSED_TAKES = 400, 32  # with no folder, and beside one
NEEDS = ("accelerate", "charset_normalizer", "tinytag", "wavinfo")
DISTILLED = (
    "This model is distilled, and training can dull its sound, so compare takes with --adapter none. "
    "Its -base model is the safer one to train."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "folder",
        nargs="?",
        type=full_path,
        metavar="FOLDER",
        help="your sounds (default: the model's own takes)",
    )
    add("--model", metavar="MODEL", help="the model to adapt (default: as set, or built-in)")
    add(
        "-o",
        "--output",
        type=full_path,
        metavar="FILE",
        help="a new file (default: FOLDER's name.safetensors)",
    )
    add("--captions", type=full_path, metavar="TABLE", help="CSV or TSV of file names and captions")
    add("--list", action="store_true", help="only print each file's caption, as a table for --captions")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--steps", type=int, metavar="N", help=f"of training ({STEPS})")
    length.add_argument("--minutes", type=float, metavar="M", help="of training, after sounds are encoded")
    takes = f"that the model makes to learn from ({OWN_TAKES}; {REHEARSED_TAKES} beside a folder)"
    add("--own-takes", type=int, metavar="N", help=takes)
    add_device_option(parser)


def run(args: argparse.Namespace) -> None:
    for name, least in (("steps", 1), ("minutes", 0.01), ("own_takes", 1)):
        if (value := getattr(args, name)) is not None:
            check_range(f"--{name.replace('_', '-')}", value, least, 10_000_000)
    folder = args.folder and args.folder.resolve()
    if folder and not folder.is_dir():
        raise CueLatchError(f"{args.folder} is not a folder of sounds; a model is named with --model.")
    if not folder and (args.captions or args.list):
        raise CueLatchError("--captions and --list are for a folder of sounds; name one.")
    if not all(map(find_spec, NEEDS)):
        raise CueLatchError('finetune needs the train extra: pip install ".[train]".')
    output = None if args.list else _output(args.output, folder)
    captions = _captions(folder, args.captions, args.list) if folder else {}
    if not args.list:
        _train(args, folder, captions, output)


def _say(line: str) -> None:
    from tqdm import tqdm

    tqdm.write(line, sys.stderr)


def _output(named: Path | None, folder: Path | None) -> Path | None:
    """Proved writable now, and not after hours. None stands for the model's own adapter."""
    if named and named.exists():
        raise CueLatchError(f"{named} is there already; name a new file, or delete it first.")
    if path := named or (folder and Path(f"{folder.name}.safetensors")):
        try_writing(path := path.resolve())
    return path


def _captions(folder: Path, table: Path | None, show: bool) -> dict[Path, str]:
    from engine.training.caption_table import table_captions
    from engine.training.captions import embedded_caption, named_caption
    from engine.training.library import find_sounds

    paths, captions = find_sounds(folder), {}
    listed, missing = table_captions(table, paths, folder) if table else ({}, 0)
    origins: Counter[str] = Counter()
    rows = csv.writer(sys.stdout, delimiter="\t", lineterminator="\n")
    if show:
        rows.writerow(["file", "caption", "from"])
    for path in paths:
        caption, origin = listed.get(path, ""), "the table"
        if not caption:
            caption, origin = embedded_caption(path), "metadata"
        if not caption:
            caption, origin = named_caption(path, folder), "names"
        captions[path] = caption
        origins[origin] += 1
        if show:
            rows.writerow([path.relative_to(folder), caption, origin])
    _say(f"Captions: {', '.join(f'{number} from {origin}' for origin, number in origins.items())}.")
    if missing:
        _say(f"Rows of {table} that name no file in the folder: {missing}.")
    if wordless := sum(not caption for caption in captions.values()):
        _say(f"Files with no caption, which no prompt will call up: {wordless}. --list shows them.")
    return captions


def _train(
    args: argparse.Namespace, folder: Path | None, captions: dict[Path, str], output: Path | None
) -> None:
    from bridge.stages import stage_bars
    from engine.devices import enough_memory, pick_device
    from engine.models.catalogue import load_backbone
    from engine.preparation.shelf import default_model
    from engine.training.finetune import finetune, own_takes, work_folder
    from engine.training.library import encode_library
    from engine.training.loop import alone_in

    device = pick_device(args.device)
    with enough_memory(device, CARRY_ON):
        backbone = load_backbone(args.model or default_model(), device)
        if folder and output in _own_places(backbone):
            raise CueLatchError(f"An adapter in {output} would change every take; name another file.")
        warn_if_slow(backbone, "training")
        if backbone.distilled:
            _say(DISTILLED)
        work = work_folder(backbone)
        with alone_in(work, "finetune"):
            with stage_bars() as report:
                store = work / mark((folder,), 12)
                library = encode_library(backbone, captions, store, report, _say) if folder else []
                count = args.own_takes or (REHEARSED_TAKES if folder else OWN_TAKES)
                takes = own_takes(backbone, count, report)
                minutes, steps = args.minutes or math.inf, math.inf if args.minutes else args.steps or STEPS
                palette, unfinished = finetune(backbone, library, takes, minutes, steps, report)
            _deliver(palette, backbone, output)
            shutil.rmtree(unfinished, ignore_errors=True)


def _own_places(backbone: Backbone) -> Sequence[Path]:
    """Where an adapter is the model's own; the first is the user's."""
    from engine.palette.adapter import FILE
    from engine.preparation.shelf import own_folder

    return [folder.resolve() / FILE for folder in (own_folder(backbone), backbone.folder) if folder]


def _deliver(palette: Palette, backbone: Backbone, output: Path | None) -> None:
    from engine.palette.adapter import save_palette

    model = command_line([backbone.name])
    if output:
        save_palette(path := first_free(numbered(output)), palette, backbone.hashes)
        print(f"The adapter is in {path}\nUse it with: --model {model} --adapter {command_line([str(path)])}")
        return
    path = _own_places(backbone)[0]
    if path.exists():
        with explained(f"read {path}"):
            write_whole(kept := first_free(numbered(path)), path.read_bytes())
        print(f"The earlier adapter is kept as {kept}")
    save_palette(path, palette, backbone.hashes)
    print(
        f"The adapter is in {path}\nIt is now the model's own, for sketches, timbres and brightness lanes; "
        f"delete the file to undo that.\nTo let it follow notes and volume too, run: cuelatch prepare {model}"
        " --keep-default"
    )
