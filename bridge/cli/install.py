"""`cuelatch install`"""

from __future__ import annotations

import argparse
from copy import copy

from bridge import daws
from bridge.places import add_bridge_options, full_model, full_path, settle_bridge_options
from engine.shell import command_line

HELP = "put the scripts for REAPER, Live or Ardour in place"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("daw", type=str.lower, choices=daws.DAWS)
    parser.add_argument(
        "--path",
        type=full_path,
        metavar="FOLDER",
        help="REAPER's resource folder, Live's User Library or Ardour's configuration folder",
    )
    parser.add_argument("--uninstall", action="store_true", help="remove what install put there")
    add_bridge_options(parser.add_argument_group("the bridge that the scripts start and talk to"))


def run(args: argparse.Namespace) -> None:
    from bridge import installer
    from bridge.osc.mailbox import in_use

    daw = daws.DAWS[args.daw]
    root = daws.locate(daw, args.path)
    if args.uninstall:
        print(f"Removed {installer.uninstall(daw, root)} files from {root / daw.scripts}.")
        return
    mailbox = ["--mailbox", str(args.mailbox)] if args.mailbox else []
    stop = command_line(["cuelatch", "serve", "--stop", *mailbox])
    args.model = args.model and full_model(args.model)
    given = copy(args)
    settle_bridge_options(args)
    installer.install(daw, root, given, args)
    print(f"Installed the {daw.name} scripts in {root / daw.scripts}. Next:")
    first = f"Run `{stop}`: the bridge that is running keeps its old options."
    for number, step in enumerate([first] * in_use(args.mailbox) + list(daw.steps), 1):
        print(f"{number}. {step}")
    print(f"The scripts start a bridge that stays up after {daw.name} quits. `{stop}` stops it.")
