"""Whether the installed DAW scripts fit this bridge, and can start it."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from bridge.checks.finding import FAULT, Finding, fault, fine, warning
from bridge.checks.network import check_port
from bridge.receipts import Receipt, receipts
from engine.shell import command_line

PATIENCE = 60  # s


def check(port: int, mailbox: Path) -> Iterator[Finding]:
    from bridge import daws, installer

    starts, findings = cache(_starts), []
    for key, daw in daws.DAWS.items():
        known: dict[Path, Receipt | None] = {Path(one.root).resolve(): one for one in receipts(daw.name)}
        if usual := daws.usual_folder(daw, sys.platform):
            known.setdefault(usual.resolve(), None)
        for root, receipt in known.items():
            if (missing := installer.missing_files(daw, root)) is None:
                continue
            these = f"The {daw.name} scripts in {root / daw.scripts}"
            words = ["cuelatch", "install", key, "--path", str(root), *(receipt.options if receipt else ())]
            again = f"Run: {command_line(words)}"
            if not receipt:
                findings.append(warning(f"{these} are not on record, and may be out of date.", again))
            elif receipt.edition != installer.edition(daw):
                findings.append(fault(f"{these} are from another version than this bridge.", again))
            elif missing:
                findings.append(fault(f"{these} lack {missing[0].name}.", again))
            elif not starts(receipt.program):
                gone = f"{receipt.program}, which is gone or has lost its Python"
                findings.append(fault(f"{these} start {gone}.", again))
            elif (receipt.port, Path(receipt.mailbox)) != (port, mailbox):
                findings += _elsewhere(these, receipt, port, mailbox, again)
            else:
                findings.append(fine(f"{daw.name}, in {root / daw.scripts}"))
    yield from findings or [fine("none are installed; cuelatch install adds those of a DAW")]


def _elsewhere(these: str, receipt: Receipt, port: int, mailbox: Path, again: str) -> Iterator[Finding]:
    """They start a bridge of their own, so they work until one is started by hand."""
    asked = {"--port", "--mailbox"} & set(receipt.options)
    yield warning(
        f"{these} look for the bridge on port {receipt.port} with the mailbox {receipt.mailbox}, "
        f"and cuelatch serve uses port {port} with {mailbox}.",
        "Put the scripts' port and mailbox in the settings." if asked else again,
    )
    if receipt.port != port:
        yield from (finding for finding in check_port(receipt.port) if finding.level == FAULT)


def _starts(program: str) -> bool:
    try:
        subprocess.run([program, "--help"], capture_output=True, check=True, timeout=PATIENCE)
    except (OSError, subprocess.SubprocessError):
        return False
    return True
