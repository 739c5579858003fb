"""A Stable Audio model's files, from the cache or else from the hub."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from engine.errors import CueLatchError
from engine.models.hub import cached, download

Download = Callable[[str, str], Path | None]


def fetch(repository: str, *names: str, get: Download = download) -> Path:
    """Any one of these files, the earlier for choice."""
    return _first(repository, names, (cached, get))


def fetch_folder(
    repository: str, subfolder: str, needed: Sequence[str], optional: Sequence[str], get: Download = download
) -> Path:
    """The optional files come first, so that a download which breaks off is never taken for a whole one."""
    prefix = f"{subfolder}/" if subfolder else ""
    last = cached(repository, prefix + needed[-1])
    if last and all(last.with_name(name).is_file() for name in needed):
        return last.parent
    for name in optional:
        get(repository, prefix + name)
    paths = [_first(repository, [prefix + name], [get]) for name in needed]  # each commit has its own folder
    return paths[-1].parent


def _first(repository: str, names: Sequence[str], sources: Sequence[Download]) -> Path:
    for find in sources:
        for name in names:
            if path := find(repository, name):
                return path
    raise CueLatchError(
        f"https://huggingface.co/{repository} has no {' or '.join(names)}; "
        "if its files have other names, download them into a folder and name that."
    )
