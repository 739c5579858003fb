"""Whether the folders that cuelatch writes in can be written."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from bridge.checks.finding import Finding, fault, fine
from engine.errors import CueLatchError
from engine.files import data_folder, scratch_file
from engine.settings import settings_path

FULL = 10_000_000  # bytes free, which is about a minute of one take


def check(takes: Path, mailbox: Path) -> Iterator[Finding]:
    from bridge.osc.mailbox import create_mailbox

    fixes = dict.fromkeys((settings_path().parent, data_folder()), "CUELATCH_DATA names another folder.")
    fixes |= {takes: "The setting takes-dir names another.", mailbox: "The setting mailbox names another."}
    faults = []
    for folder, fix in fixes.items():
        try:
            require_writable(folder, fix)
            if folder == mailbox and folder.is_dir():
                create_mailbox(folder)  # only for its refusal of one that others can write to
        except CueLatchError as error:
            faults.append(fault(str(error)))
    yield from faults or [fine(f"takes go to {takes}")]


def require_writable(folder: Path, fix: str) -> None:
    """Only trying tells on Windows. A folder that is not there yet is not made."""
    nearest = next((path for path in (folder, *folder.parents) if os.path.lexists(path)), folder)
    try:
        with scratch_file(nearest / "trial"):
            free = shutil.disk_usage(nearest).free
    except CueLatchError as error:
        cause = getattr(error.__cause__, "strerror", None) or str(error)
        raise CueLatchError(f"{folder} cannot be written ({cause.lower()}). {fix}") from error
    if free < FULL:
        raise CueLatchError(f"The disk of {folder} is full; make room. {fix}")
