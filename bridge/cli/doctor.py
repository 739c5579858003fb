"""`cuelatch doctor`"""

from __future__ import annotations

import argparse

from bridge.places import add_bridge_options
from engine.errors import CueLatchError

HELP = "find what is wrong with this installation, and say how to fix it"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_bridge_options(parser.add_argument_group("the bridge to check for, if not that of the settings"))


def run(args: argparse.Namespace) -> None:
    from bridge.checks import examine
    from bridge.checks.finding import FAULT

    faults = 0
    for subject, finding in examine(args):
        print(f"{finding.level:6}{subject:11}{finding.text}", flush=True)
        if finding.fix:
            print(f"{'':17}{finding.fix}", flush=True)
        faults += finding.level == FAULT
    if faults:
        raise CueLatchError(f"Found {faults} {'fault' if faults == 1 else 'faults'}.")
    print("Found no faults.")
