"""Reading and writing files, with faults put into a sentence."""

from __future__ import annotations

import os
import re
import secrets
import socket
import sys
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path

from engine.errors import CueLatchError

MACHINE = f"{zlib.crc32(os.fsencode(socket.gethostname())):08x}"
SCRATCH = re.compile(r"\.cuelatch-(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9})-[0-9a-f]{12}\.part")
ABANDONED = 3600.0  # s after which a scratch file is litter, whoever began it
RETRIES = (0.01, 0.05, 0.2, 0.5, 1.0)  # s between tries at a file that another program has open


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
def scratch_file(beside: Path, mode: int = 0o666) -> Iterator[Path]:
    """A hidden name in the same folder, to write under and then rename.

    Nothing is left if that fails. What a kill leaves is cleared by the next process that writes there.
    """
    _clear_litter(beside.parent)
    scratch = beside.with_name(f".cuelatch-{MACHINE}-{os.getpid()}-{secrets.token_hex(6)}.part")
    with explained(f"write {beside}"):
        scratch.touch(mode, exist_ok=False)
        try:
            yield scratch
        finally:
            with suppress(OSError):
                scratch.unlink()


def try_writing(path: Path) -> None:
    """Fail now, and not after the work, if nothing can be written beside `path`."""
    with scratch_file(path):
        pass


@cache
def _clear_litter(folder: Path) -> None:
    with suppress(OSError):
        for found in filter(None, (SCRATCH.fullmatch(path.name) for path in folder.iterdir())):
            from psutil import pid_exists

            with suppress(OSError):
                old = time.time() - (folder / found[0]).lstat().st_mtime > ABANDONED
                if old or (found["machine"] == MACHINE and not pid_exists(int(found["process"]))):
                    (folder / found[0]).unlink()


def write_through(path: Path, data: bytes | memoryview) -> None:
    """Write and wait for the disk, so that a rename cannot outlive the contents if the system crashes."""
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def rename_over(scratch: Path, path: Path) -> None:
    """Windows refuses while either file is open elsewhere, as in a virus scanner or a DAW's script."""
    for pause in RETRIES if sys.platform == "win32" else ():
        with suppress(PermissionError):
            scratch.replace(path)
            return
        time.sleep(pause)
    scratch.replace(path)


def numbered(path: Path) -> Iterator[Path]:
    """The name, and then those to try if it is taken: take.wav, take-2.wav and so on."""
    yield path
    for number in count(2):
        yield path.with_stem(f"{path.stem}-{number}")


def first_free(paths: Iterable[Path]) -> Path:
    return next(path for path in paths if not os.path.lexists(path))


def place_new(scratch: Path, path: Path) -> bool:
    """Give a finished file a name, unless that is taken. Of many writers, only one gets it."""
    with suppress(OSError):  # taken, or on a disk that has no links, such as exFAT
        path.hardlink_to(scratch)
        return True
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    try:
        rename_over(scratch, path)
    except OSError:
        path.unlink()
        raise
    return True


def write_whole(path: Path, data: bytes | memoryview) -> None:
    """Whatever happens, `path` holds either all of `data` or what it held before."""
    with explained(f"write {path}"):
        path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_file(path) as scratch:
        write_through(scratch, data)
        rename_over(scratch, path)


def create_own_folder(folder: Path) -> None:
    """One that can be written to, and for this user alone, unless they made it themselves somewhere else."""
    with explained(f"create the folder {folder}"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.is_relative_to(data_folder()) and folder.stat().st_mode & 0o077:
            with suppress(PermissionError):  # a disk that keeps no modes
                folder.chmod(0o700)
    try_writing(folder / "a file")


def data_folder() -> Path:
    from platformdirs import user_data_dir

    folder = os.environ.get("CUELATCH_DATA") or user_data_dir("cuelatch", appauthor=False)
    return Path(folder).expanduser().absolute()
