"""Reading and writing files, with faults put into a sentence."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engine.errors import CueLatchError


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Report a fault of the operating system as "Cannot <action>: <why>."."""
    try:
        yield
    except OSError as error:
        raise CueLatchError(f"Cannot {action}: {(error.strerror or str(error)).lower()}.") from error


def read_limited(path: Path, limit: int) -> bytes:
    with explained(f"read {path}"), path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise CueLatchError(f"{path} is larger than the limit of {limit // 1_000_000} MB.")
    return data


@contextmanager
def scratch_file(beside: Path) -> Iterator[Path]:
    """A hidden name in the same folder, to write under and then rename. Nothing is left if that fails."""
    scratch = beside.with_name(f".cuelatch-{secrets.token_hex(6)}{beside.suffix}")
    with explained(f"write {beside}"):
        scratch.touch(exist_ok=False)
        try:
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)


def write_through(path: Path, data: bytes | memoryview) -> None:
    """Write and wait for the disk, so that a rename cannot outlive the contents in a power cut."""
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def write_whole(path: Path, data: bytes | memoryview) -> None:
    """Whatever happens, `path` holds either all of `data` or what it held before."""
    with explained(f"write {path}"):
        path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_file(path) as scratch:
        write_through(scratch, data)
        scratch.replace(path)


def data_folder() -> Path:
    from platformdirs import user_data_dir

    return (
        Path(os.environ.get("CUELATCH_DATA") or user_data_dir("cuelatch", appauthor=False))
        .expanduser()
        .absolute()
    )
