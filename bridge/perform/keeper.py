"""Performances on disk."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bridge.perform.console import Console
from bridge.takes import name_words
from engine.errors import CueLatchError
from engine.files import explained, first_free, numbered, write_whole

MARK = ".performance"
RETRY = 0.5  # s


class Keeper:
    def __init__(self, folder: Path, prompt: str, suffix: str, console: Console) -> None:
        self._folder, self._words, self._suffix, self._console = folder, name_words(prompt), suffix, console

    def new_path(self) -> Path:
        take = self._folder / f"{self._words}-{time.strftime('%Y%m%d-%H%M%S')}.wav"
        return first_free(path.with_suffix(MARK + self._suffix) for path in numbered(take))

    def keep(self, path: Path, data: bytes, wait: Callable[[float], None]) -> None:
        """Tries until there is room, or until `wait` raises."""
        warned = False
        while True:
            try:
                return write_whole(path, data)
            except CueLatchError as error:
                if not warned:
                    self._console.warn(f"{error} The performance is held in memory until it can be written.")
                warned = True
            wait(RETRY)

    def rescue(self, path: Path, data: bytes) -> None:
        """One last try, and then one in the temporary folder, which may be on another disk."""
        try:
            try:
                write_whole(path, data)
            except CueLatchError:
                with explained("make a temporary folder"):
                    path = Path(tempfile.mkdtemp(prefix="cuelatch-")) / path.name
                write_whole(path, data)
        except CueLatchError as error:
            self._console.warn(f"{error} The last performance is lost.")
        else:
            self._console.warn(f"What was recorded is kept in {path}.")


def take_name(performance: Path) -> str:
    return performance.stem.removesuffix(MARK) + ".wav"
