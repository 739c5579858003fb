"""Times cuelatch beside stable-audio-tools, on random weights in the architecture of each config."""

from __future__ import annotations

import argparse
import json
import shlex
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch

from benchmarks.speed import counts, times
from benchmarks.speed.rows import KINDS, kinds_for, seconds_for
from bridge.options import some_of
from engine.cue import check_range
from engine.devices import pick_device
from engine.errors import CueLatchError


def show(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)
    for cells in rows:
        print(f"| {' | '.join(cells)} |", flush=True)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("configs", type=Path, nargs="+", metavar="CONFIG", help="a model_config.json")
    add("--device", help="cuda, mps or cpu (the fastest present)")
    add(
        "--rows",
        type=some_of([*KINDS, "prepare"]),
        help="any of unguided, fast, paper, prepare (all that suit)",
    )
    add("--repeats", type=int, default=2, metavar="N", help="runs of a row, of which the best counts (2)")
    add("--steps", type=int, metavar="N", help="for all but paper (as many as the model's makers take)")
    add("--prepare-options", type=shlex.split, default=[], metavar="TEXT", help="for cuelatch prepare (none)")
    add("--count", action="store_true", help="count a GPU's launches, host syncs and FLOPs, on the CPU")
    args = parser.parse_args(argv)
    try:
        check_range("--repeats", args.repeats, 1, 1000)
        check_range("--steps", 1 if args.steps is None else args.steps, 1, 1000)
        device = pick_device(args.device)
        configs = {path: json.loads(path.read_bytes()) for path in args.configs}
    except (CueLatchError, OSError, ValueError) as error:
        parser.error(str(error))
    gpu = args.count or device.type == "cuda"
    place = torch.cuda.get_device_name(device) if device.type == "cuda" else str(device)
    for path, config in configs.items():
        seconds, kinds = seconds_for(config, gpu), args.rows or kinds_for(config, gpu) + ["prepare"] * gpu
        how = "counted" if args.count else f"{place}, {torch.get_num_threads()} threads"
        print(f"\n{path.stem}, random weights, torch {torch.__version__}, {how}\n")
        with tempfile.TemporaryDirectory() as name:
            if not kinds:
                print("It takes too many steps for this device; name its --rows, or --count them.")
            elif args.count:
                show(counts.COLUMNS, counts.table(Path(name), config, args.steps, seconds, kinds))
            else:
                job = times.Job(Path(name), config, device, args.steps, args.repeats)
                show(times.COLUMNS, times.table(job, seconds, kinds, args.prepare_options))


if __name__ == "__main__":
    main()
