"""A method plays a row's cues, and is scored."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from engine.cue import Cue
from engine.evaluation.ceiling import perform
from engine.evaluation.gain import ride_gain
from engine.evaluation.judge import Judge
from engine.evaluation.player import Take
from engine.evaluation.published import Metric
from engine.evaluation.recorded import recorded
from engine.evaluation.rows import GENERATED_ROWS, ONE_LANE_LESS, ROWS, SCALED, cues
from engine.evaluation.scoring import Result, Scores, average, by_kind, score
from engine.evaluation.sessions import Excerpt, Session, sessions
from engine.evaluation.sources import Source, source_of
from engine.evaluation.voices import voices

CUES_A_ROUND = 10  # `classes` asks for every class once for each so many cues of the other rows


@dataclass
class Contest:
    split: str
    count: int  # cues in a row
    play: Callable[[Sequence[Cue], bool], Iterable[Take]]  # with the adapter, or without
    judge: Judge
    metrics: dict[str, Metric] = field(default_factory=dict)  # further scores of quality, by name
    jobs: int = 1
    excerpts: Sequence[Excerpt] = ()  # for the rows that are cut from MIDI files
    folders: dict[str, Path] = field(default_factory=dict)  # by the `folder` of the rows that they serve
    _unguided: tuple[str, list[Take]] = field(default=("", []), init=False)  # the last row's, for `gain`
    _sessions: dict[str, list[Session]] = field(default_factory=dict, init=False)

    def result(self, row: str, method: str) -> Result:
        """The method `recordings` gives the judge's scores of held-out recordings of the row's classes."""
        asked, origins = zip(*self._asked(row), strict=True)
        wanted = [source_of(cue.prompt) for cue in asked]
        if method == "recordings":
            rates, distance = self.judge.on_recordings([source.name for source in wanted])
            overall, classes = _heard(row, wanted, rates)
            return Result(row, method, overall | {"frechet": distance}, [], classes)
        takes = self._takes(row, method, asked)
        work = (delayed(score)(cue, take.audio, cue.rate) for cue, take in zip(asked, takes, strict=True))
        scored = [
            scores | by_kind(scores, cue, source) | take.costs
            for scores, cue, source, take in zip(Parallel(self.jobs)(work), asked, wanted, takes, strict=True)
        ]
        details = [
            {"prompt": cue.prompt, "seed": cue.seed, **origins[n], **scored[n]} for n, cue in enumerate(asked)
        ]
        # A stand-in for a sound that the soundfont lacks says nothing of the judge.
        judged = [n for n, source in enumerate(wanted) if method != "ceiling" or source.program is not None]
        if not judged:
            return Result(row, method, average(scored), details)
        verdicts = [self.judge.hear(takes[n].audio, asked[n].rate) for n in judged]
        rates = [float(verdict.name == wanted[n].name) for n, verdict in zip(judged, verdicts, strict=True)]
        for n, verdict, rate in zip(judged, verdicts, rates, strict=True):
            details[n] |= {"heard_as": verdict.name, "class_heard": rate}
            details[n]["class_odds"] = verdict.odds[wanted[n].name]
        overall, classes = _heard(row, [wanted[n] for n in judged], rates)
        embeddings = np.stack([verdict.embedding for verdict in verdicts])
        overall["frechet"] = self.judge.distance(embeddings, [wanted[n].name for n in judged])
        sample = [asked[n] for n in judged], [takes[n].audio for n in judged]
        overall |= {name: metric(*sample) for name, metric in self.metrics.items()}
        return Result(row, method, average(scored) | overall, details, classes)

    def _asked(self, row: str) -> list[Session]:
        if row in GENERATED_ROWS:
            rounds = math.ceil(self.count / CUES_A_ROUND)
            count = rounds * len(ROWS[row].sources) if row == "classes" else self.count
            return [Session(cue, {}) for cue in cues(row, self.split, count)]
        if row not in self._sessions:
            self._sessions[row] = self._from_files(row, math.ceil(self.count * ROWS[row].size))
        return self._sessions[row]

    def _from_files(self, row: str, count: int) -> list[Session]:
        if ROWS[row].part:
            return sessions(row, self.excerpts, count)
        folder = self.folders[ROWS[row].folder]
        return voices(folder, count) if row == "voices" else recorded(row, folder, count)

    def _takes(self, row: str, method: str, asked: Sequence[Cue]) -> list[Take]:
        if method == "ceiling":
            return [Take(audio, {}) for audio in Parallel(self.jobs)(map(delayed(perform), asked))]
        if method == "gain":
            plain = self._unguided[1] if self._unguided[0] == row else self._takes(row, "unguided", asked)
            work = (delayed(ride_gain)(cue, take.audio) for cue, take in zip(asked, plain, strict=True))
            return [Take(new, old.costs) for new, old in zip(Parallel(self.jobs)(work), plain, strict=True)]
        # Nothing is scored meanwhile, so that the times are the model's own.
        playing = self.play([as_method(cue, method) for cue in asked], method != "no-adapter")
        takes = list(tqdm(playing, desc=f"{row}, {method}", total=len(asked), disable=None, leave=False))
        if method == "unguided":
            self._unguided = row, takes
        return takes


def as_method(cue: Cue, method: str) -> Cue:
    """The cue that the model is given under a method."""
    if method == "unguided":
        return replace(cue, follow={})
    if method in ONE_LANE_LESS:
        return replace(
            cue, follow={lane: pull for lane, pull in cue.follow.items() if method != f"no-{lane}"}
        )
    if method in SCALED:
        scale, end = method.split("-")
        setting: dict[str, Any] = {f"{scale}_scale": float(end)}
        return replace(cue, **setting)
    return cue if method == "no-adapter" else replace(cue, recipe=method)


def _heard(row: str, wanted: Sequence[Source], rates: Sequence[float]) -> tuple[Scores, Scores]:
    """How often the class asked for was heard: in all, and in each family on `classes`; and by class."""
    pairs = list(zip(wanted, rates, strict=True))
    families = average({f"{source.family}_heard": rate} for source, rate in pairs if row == "classes")
    return {"class_heard": float(np.mean(rates))} | families, average({one.name: rate} for one, rate in pairs)
