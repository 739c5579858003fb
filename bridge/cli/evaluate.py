"""`cuelatch evaluate`: the results tables."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from bridge.options import add_model_options, some_of
from bridge.places import full_path
from engine.cue import RECIPES
from engine.errors import CueLatchError
from engine.evaluation.rows import METHODS, MIDI_ROWS, PUBLISHED_METRICS, ROWS, SCALED, TABLE_ONE
from engine.evaluation.sources import SPLITS
from engine.marks import mark

if TYPE_CHECKING:
    from engine.evaluation.judge import Judge
    from engine.evaluation.ledger import Ledger
    from engine.evaluation.player import Model, Player

HELP = "score a model's recipes on fixed cues, beside the baselines and the meters' ceilings"
CLAP = "laion/clap-htsat-fused"

Entry = tuple[str, str]  # a row and a method


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--rows",
        type=some_of(list(ROWS)),
        help=f"all, or any of {', '.join(ROWS)} (default: Table 1, or the rows of the folders given)",
    )
    add("--methods", type=some_of(METHODS), default=METHODS, help=f"any of {', '.join(METHODS)}")
    add("--cues", type=_count, default=30, metavar="N", help="cues in each row (default: 30)")
    add("--split", choices=SPLITS, default="test", help="tune on tune; report on test, the default")
    add(
        "--json",
        type=full_path,
        metavar="FILE",
        help="keep every take's scores here, and reuse those already in it",
    )
    add(
        "--merge", type=full_path, nargs="+", default=(), metavar="FILE", help="add the results of other runs"
    )
    add("--midi", type=full_path, metavar="FOLDER", help="MIDI files to cut the midi rows from")
    add(
        "--recordings",
        type=full_path,
        metavar="CORPUS",
        help="a corpus whose held-out Foley serves as sketches",
    )
    add("--sketches", type=full_path, metavar="FOLDER", help="voices to cut the voices row from")
    add_model_options(parser)
    add("--jobs", type=_count, default=1, metavar="N", help="processes that score takes (default: 1)")
    add(
        "--metrics",
        type=some_of((*PUBLISHED_METRICS, "none")),
        default=PUBLISHED_METRICS,
        help=f"none, or any of {', '.join(PUBLISHED_METRICS)} (default: all that can run)",
    )
    add(
        "--clap",
        default=CLAP,
        metavar="NAME",
        help=f"CLAP's name on the hub, or its folder (default: {CLAP})",
    )
    add(
        "--corpus",
        type=full_path,
        metavar="FOLDER",
        help="recordings, for fd_openl3, kl_passt and a new judge",
    )
    add(
        "--judge",
        type=full_path,
        metavar="FILE",
        help="another judge, trained on --corpus if the file is missing",
    )


def run(args: argparse.Namespace) -> None:
    from engine.evaluation.judge import SHIPPED
    from engine.evaluation.ledger import Ledger
    from engine.models.weights import file_hash

    ledger = Ledger(args.json, args.split, args.cues)
    judge = _judge(args.judge, args.corpus)
    for path in args.merge:
        ledger.merge(path)
    args.rows = _rows(args)
    rows = args.rows or list(TABLE_ONE)
    wanted = [(row, method) for row in rows for method in ROWS[row].methods if method in args.methods]
    if not wanted:
        raise CueLatchError(f"None of these rows is played by {' or '.join(args.methods)}.")
    with ExitStack() as stack:
        player = None
        if any(method != "ceiling" for _, method in wanted):
            player = _player(args.model, args.device, args.adapter)
            stack.callback(player.close)
        weights = player.model.weights if player else {}
        ledger.claim({"judge": file_hash(args.judge or SHIPPED), **weights, **_folder_hashes(args)})
        missing = [entry for entry in wanted if entry not in ledger.results]
        left_out = dict(
            _cannot_play({method for _, method in missing}, player.model if player else None, args.model)
        )
        if {method for _, method in wanted} <= left_out.keys() and missing == wanted:
            raise CueLatchError(" ".join(dict.fromkeys(left_out.values())))
        missing = [entry for entry in missing if entry[1] not in left_out]
        missing += [(row, "recordings") for row in rows if (row, "recordings") not in ledger.results]
        failures = list(_play(missing, args, ledger, judge, player)) if missing else []
    _print_report(
        [*wanted, *((row, "recordings") for row in rows)], args, ledger, [*dict.fromkeys(left_out.values())]
    )
    if failures:
        raise CueLatchError(" ".join(failures))


def _rows(args: argparse.Namespace) -> list[str] | None:
    """`all` leaves out the rows whose folder is not given."""
    needs = {name: "midi" if row.part else row.folder for name, row in ROWS.items()}
    given = [row for row, option in needs.items() if option and getattr(args, option)]
    if given and args.split != "test":
        option = needs[given[0]]
        raise CueLatchError(
            f"The cues of --{option} are held out of tuning; leave out --{option} or --split."
        )
    if args.rows == list(ROWS):
        return [row for row in ROWS if row in given or not needs[row]]
    for row in args.rows or ():
        if needs[row] and row not in given:
            raise CueLatchError(f"The row {row} is cut from files; add --{needs[row]} FOLDER.")
    return args.rows or given or None


def _folder_hashes(args: argparse.Namespace) -> dict[str, str]:
    from bridge.excerpts import midi_files
    from engine.evaluation.recorded import held_out
    from engine.evaluation.voices import voice_files
    from engine.models.weights import file_hash

    files = {
        "MIDI files": args.midi and midi_files(args.midi),
        "recordings": args.recordings
        and [path for paths in held_out(args.recordings).values() for path in paths],
        "sketches": args.sketches and voice_files(args.sketches),
    }
    return {
        name: mark([(one.name, file_hash(one)) for one in paths]) for name, paths in files.items() if paths
    }


def _judge(path: Path | None, corpus: Path | None) -> Judge:
    from engine.evaluation.judge import Judge
    from engine.evaluation.judge_training import train_judge

    return train_judge(corpus, path) if path and corpus and not path.exists() else Judge.load(path)


def _player(model: str | None, device: str | None, adapter: str | None) -> Player:
    from engine.evaluation.player import Player
    from engine.render import Renderer

    return Player(Renderer, model, device, adapter)


def _cannot_play(methods: set[str], model: Model | None, given: str | None) -> Iterator[tuple[str, str]]:
    """Each of `methods` that has to be left out, and what would add it."""
    from engine import soundfont

    for recipe in RECIPES:
        if model and recipe in methods and recipe not in model.recipes:
            audio = " --audio FOLDER" if recipe == "latch-f" else ""
            command = f"cuelatch prepare {given or model.name} --recipes {recipe}{audio}"
            yield recipe, f"{recipe} was left out, as the model is not prepared for it; `{command}` adds it."
    if model and model.weights.get("adapter") == "none":
        for method in sorted(methods & {"no-adapter", *SCALED}):
            yield method, "The methods that vary the adapter were left out, as none is loaded."
    if "ceiling" in methods:
        try:
            soundfont.play([], 0.1)
        except CueLatchError as error:
            yield "ceiling", f"ceiling was left out. {error}"


def _play(
    entries: Sequence[Entry], args: argparse.Namespace, ledger: Ledger, judge: Judge, player: Player | None
) -> Iterator[str]:
    """Add each entry's result to the ledger. One that fails, as for want of memory, is yielded and passed."""
    from bridge.excerpts import read_excerpts
    from engine.evaluation.contest import Contest
    from engine.evaluation.published import load_metrics

    names = [name for name in args.metrics if name != "none"]
    device = player.model.device if player and player.model.device.startswith("cuda") else "cpu"
    metrics, not_run = load_metrics(names, args.corpus, args.clap, device)
    excerpts = read_excerpts(args.midi) if any(row in MIDI_ROWS for row, _ in entries) else ()
    play = player.play if player else lambda cues, with_adapter: ()
    folders = {"recordings": args.recordings, "sketches": args.sketches}
    contest = Contest(args.split, args.cues, play, judge, metrics, args.jobs, excerpts, folders)
    maker = f"{player.model.name} on {player.model.device}" if player else ""
    for row, method in entries:
        try:
            result = contest.result(row, method)
        except CueLatchError as error:
            yield f"{method} failed on {row}: {error}"
        else:
            ledger.add(replace(result, maker=maker if "seconds" in result.scores else ""), not_run)


def _print_report(
    entries: Sequence[Entry], args: argparse.Namespace, ledger: Ledger, notes: list[str]
) -> None:
    from engine.evaluation.palette_report import scales_report, signals_report
    from engine.evaluation.report import COLUMNS, pooled_report, row_report, table_one_report, targets_report

    kept = ledger.results
    table = {entry: kept[entry] for entry in entries if entry in kept}
    makers = " and ".join(sorted({result.maker for result in table.values()} - {""}))
    parts = [f"Raw takes of the {args.split} split, with --cues {args.cues}{makers and f', by {makers}'}.\n"]
    if not args.rows or TABLE_ONE.keys() <= set(args.rows):
        parts.append(table_one_report(table))
    if args.rows:
        special = {"signals": signals_report, "scales": scales_report}
        parts += [special[row](table) if row in special else row_report(row, table) for row in args.rows]
        parts += [pooled_report(table), targets_report(table)]
    not_run = [
        f"{COLUMNS[name][0]} was not run: {why}."
        for name, why in ledger.not_run.items()
        if name in args.metrics
    ]
    parts.append("".join(f"- {note}\n" for note in notes + not_run))
    print("\n".join(part for part in parts if part), end="")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)
