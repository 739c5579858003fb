"""The results of a run, kept in a file as they come, so that a later run can go on from them."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from engine.errors import CueLatchError
from engine.evaluation.scoring import Result
from engine.files import explained, write_whole

FORMAT = 2


class Ledger:
    """A file that holds anything else is refused, never overwritten."""

    def __init__(self, path: Path | None, split: str, cues: int) -> None:
        self._path = path
        self._record: dict[str, Any] = {"format": FORMAT, "split": split, "cues": cues}
        self._record |= {"weights": {}, "not_run": {}, "results": []}
        if path and path.exists():
            self._record = self._read(path)
        self._save()  # a bad path should fail before an hour's work

    @property
    def results(self) -> dict[tuple[str, str], Result]:
        return {(result["row"], result["method"]): Result(**result) for result in self._record["results"]}

    @property
    def not_run(self) -> dict[str, str]:
        """Why each published metric that some result lacks could not run."""
        return self._record["not_run"]

    def claim(self, weights: dict[str, str], source: Path | None = None) -> None:
        """Hashes may be added, as when a model is prepared for another recipe, but not changed."""
        known = self._record["weights"] if self._record["results"] else {}
        for name in known.keys() & weights.keys():
            if known[name] != weights[name]:
                raise CueLatchError(
                    f"{source or self._path} holds results of other weights ({name}); name another file."
                )
        self._record["weights"] = known | weights

    def add(self, result: Result, not_run: dict[str, str]) -> None:
        self._record["results"].append(asdict(result))
        self._record["not_run"] |= not_run
        self._save()

    def merge(self, path: Path) -> None:
        """Take the results that this ledger lacks from another run's file."""
        other, known = self._read(path), self.results
        self.claim(other["weights"], path)
        self._record["results"] += [
            one for one in other["results"] if (one["row"], one["method"]) not in known
        ]
        self._record["not_run"] |= other["not_run"]
        self._save()

    def _read(self, path: Path) -> dict[str, Any]:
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
        if old["results"] and any(old[key] != self._record[key] for key in ("split", "cues")):
            settings = f"--split {old['split']} --cues {old['cues']}"
            raise CueLatchError(f"{path} holds results of {settings}; give those, or name another file.")
        return old if old["results"] else self._record

    def _save(self) -> None:
        if self._path:
            write_whole(self._path, json.dumps(self._record, indent=1, allow_nan=False).encode())
