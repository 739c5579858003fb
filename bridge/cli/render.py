"""`cuelatch render`"""

from __future__ import annotations

import argparse
import json
import sys
from typing import TYPE_CHECKING, Any

from bridge.lanes import Request, describe_follow
from bridge.options import TAKE_OPTIONS, add_model_options, add_options
from bridge.selection import add_selection_options, read_request

if TYPE_CHECKING:
    from bridge.takes import Destination, Take
    from engine.render import Renderer

HELP = "render takes of a prompt that follow the lanes"
BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "prompt",
        nargs="?",
        default="",
        metavar="PROMPT",
        help='the sound, such as "bowed cello"; optional with --from',
    )
    parser.add_argument(
        "-o", "--output", default=".", metavar="FILE", help="a .wav file, or a folder (default: this one)"
    )
    add_selection_options(parser)
    group = parser.add_argument_group("takes")
    add_options(group, TAKE_OPTIONS)
    add_model_options(group)
    group.add_argument("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> None:
    request = read_request(args.prompt, args)

    from bridge.takes import Destination

    destination = Destination.parse(args.output)
    destination.check()

    from engine.render import Renderer

    takes = _render(Renderer(args.model, args.device, args.adapter), request, destination, quiet=args.json)
    results = [_score(take, request.plot, quiet=args.json) for take in takes]
    if args.json:
        cue = request.cue
        print(
            json.dumps(
                {"seed": cue.seed, "followed": cue.follow, "notices": takes[0].notices, "takes": results}
            )
        )


def _render(renderer: Renderer, request: Request, destination: Destination, quiet: bool) -> list[Take]:
    from tqdm import tqdm

    from bridge.takes import render_takes

    cue = request.cue
    with tqdm(total=1.0, desc="Rendering", bar_format=BAR, leave=False, disable=None) as bar:
        takes = list(render_takes(renderer, request, destination, lambda done: bar.update(done - bar.n)))
    for notice in takes[0].notices:
        print(notice, file=sys.stderr)
    for take in takes:
        wanted = next(destination.names(cue, take.seed, take.index))
        if take.path != wanted:
            print(f"The name {wanted.name} was taken, so this take is {take.path.name}.", file=sys.stderr)
        if not quiet:
            print(f"{take.path}: {take.seconds:g} s, seed {take.seed}, following {describe_follow(cue)}")
    sys.stdout.flush()  # scoring takes seconds, and the takes are ready now
    return takes


def _score(take: Take, plot: bool, quiet: bool) -> dict[str, Any]:
    from bridge.take_files import plot_path, record_path
    from bridge.takes import score_take, scores_by_lane

    readings = score_take(take.path, plot)
    if not quiet:
        lines = [reading.summary for reading in readings] + [f"plot: {plot_path(take.path)}"] * plot
        for line in lines:
            print(f"  {take.path.name}: {line}" if take.count > 1 else f"  {line}")
    return {
        "path": str(take.path),
        "record": str(record_path(take.path)),
        "plot": str(plot_path(take.path)) if plot else None,
        "seconds": take.seconds,
        "seed": take.seed,
        "index": take.index,
        "scores": scores_by_lane(readings),
    }
