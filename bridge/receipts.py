"""A note of each `install`, kept in the data folder, by which `doctor` finds scripts wherever they went."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from engine.files import data_folder, write_whole
from engine.marks import mark

FORMAT = 1


class Receipt(NamedTuple):
    daw: str
    root: str
    edition: str
    program: str  # which the scripts start
    port: int
    mailbox: str
    options: list[str]  # of the bridge, as `install` was given them


def keep_receipt(receipt: Receipt) -> None:
    fields = {"format": FORMAT, **receipt._asdict()}
    write_whole(_path(receipt.daw, Path(receipt.root)), json.dumps(fields, indent=1).encode())


def discard_receipt(daw: str, root: Path) -> None:
    _path(daw, root).unlink(missing_ok=True)


def receipts(daw: str) -> Iterator[Receipt]:
    """One that cannot be read is passed over, since the next `install` writes it again."""
    for path in sorted(_folder().glob(f"{daw}-*.json")):
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            fields = json.loads(path.read_bytes())
            if fields.pop("format") == FORMAT:
                yield Receipt(**fields)


def _folder() -> Path:
    return data_folder() / "installs"


def _path(daw: str, root: Path) -> Path:
    return _folder() / f"{daw}-{mark(str(root.resolve()), 12)}.json"
