"""Numbers out of a file, and the fault of finding something else."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engine.errors import CueLatchError

LARGEST = 1e12
TEMPO_RANGE = (0.1, 10_000.0)


class Damaged(Exception):
    """Its text completes "The file is damaged: ..."."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Damaged as error:
        raise CueLatchError(f"{path} is damaged: {error}.") from error


def number(text: str | None, what: str, low: float = -LARGEST, high: float = LARGEST) -> float:
    if text is None:
        raise Damaged(f"{what} has no value")
    try:
        if low <= (value := float(text)) <= high:
            return value
    except ValueError:
        pass
    raise Damaged(f"{what} cannot be {text[:40]!r}")
