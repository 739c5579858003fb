"""The results of a run, kept in a file as they come, so that a later run can go on from them."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from engine.errors import CueLatchError
from engine.evaluation.contest import Result
from engine.evaluation.scoring import Scores
from engine.files import explained, write_whole

FORMAT = 1


class Ledger:
    """A file that holds anything else is refused, never overwritten."""

    def __init__(self, path: Path | None, split: str, cues: int) -> None:
        self._path = path
        self._record: dict[str, Any] = {"format": FORMAT, "split": split, "cues": cues}
        self._record |= {"weights": {}, "not_run": {}, "results": []}
        if path and path.exists():
            self._resume(path)
        self._save()  # a bad path should fail before an hour's work

    @property
    def table(self) -> dict[tuple[str, str], Scores]:
        return {(result["row"], result["method"]): result["scores"] for result in self._record["results"]}

    @property
    def makers(self) -> dict[tuple[str, str], str]:
        """The model and device behind each result."""
        return {(result["row"], result["method"]): result["maker"] for result in self._record["results"]}

    @property
    def not_run(self) -> dict[str, str]:
        """Why each published metric that some result lacks could not run."""
        return self._record["not_run"]

    def claim(self, weights: dict[str, str]) -> None:
        """Hashes may be added, as when a model is prepared for another recipe, but not changed."""
        known = self._record["weights"] if self._record["results"] else {}
        for name in known.keys() & weights.keys():
            if known[name] != weights[name]:
                raise CueLatchError(
                    f"{self._path} holds results of other weights ({name}); name another file."
                )
        self._record["weights"] = known | weights

    def add(self, result: Result, maker: str, not_run: dict[str, str]) -> None:
        self._record["results"].append({**asdict(result), "maker": maker})
        self._record["not_run"] |= not_run
        self._save()

    def _resume(self, path: Path) -> None:
        with explained(f"read {path}"):
            data = path.read_bytes()
        try:
            old = json.loads(data) if data else self._record
        except ValueError:
            old = None
        if not isinstance(old, dict) or old.get("format") != FORMAT or old.keys() != self._record.keys():
            raise CueLatchError(
                f"{path} does not hold results of this version of evaluate; name another file."
            )
        if old["results"]:
            if any(old[key] != self._record[key] for key in ("split", "cues")):
                settings = f"--split {old['split']} --cues {old['cues']}"
                raise CueLatchError(f"{path} holds results of {settings}; give those, or name another file.")
            self._record = old

    def _save(self) -> None:
        if self._path:
            write_whole(self._path, json.dumps(self._record, indent=1, allow_nan=False).encode())
