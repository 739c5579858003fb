"""The `cuelatch` command. Each file here is a subcommand, with `HELP`, `add_arguments` and `run`.

All of them are imported to build the help, so they import anything heavy inside `run`.
"""

from __future__ import annotations

import argparse
import gc
import io
import os
import pkgutil
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from bridge.places import settle_model_options
from engine.errors import CueLatchError
from engine.settings import read_settings

DESCRIPTION = "Generated audio that follows the session: volume lanes, MIDI notes, hits and the tempo grid."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help).\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="cuelatch", description=DESCRIPTION)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(__path__):
        module = import_module(f"{__name__}.{found.name}")
        command = commands.add_parser(found.name, help=module.HELP, description=module.HELP)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    _print_any_text()
    gc.set_threshold(100_000)  # at the usual 700, collecting takes a quarter of the time that imports do
    try:
        args = build_parser().parse_args(_attach_negatives(sys.argv[1:] if argv is None else argv))
        if "device" in args and "mailbox" not in args:  # a bridge's options are settled by its commands
            settle_model_options(args, read_settings())
        args.run(args)
        sys.stdout.flush()
    except CueLatchError as error:
        print(f"cuelatch: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`; the flush at exit must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0


def _print_any_text() -> None:
    """On Windows, output to a file or a pipe would be in a code page that lacks most letters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def _attach_negatives(words: Sequence[str]) -> list[str]:
    """argparse takes the value in `--volume -1:-30,4:0` for an option, unless it is joined on with =."""
    joined: list[str] = []
    for word in words:
        if joined and re.fullmatch(r"--[\w-]+", joined[-1]) and re.match(r"-(\.?\d|inf)", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined
