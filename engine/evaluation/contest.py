"""A method plays a row's cues, and is scored."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from engine.cue import Cue
from engine.evaluation.ceiling import perform
from engine.evaluation.gain import ride_gain
from engine.evaluation.judge import Judge
from engine.evaluation.player import Take
from engine.evaluation.published import Metric
from engine.evaluation.rows import ROWS, cues
from engine.evaluation.scoring import Scores, average, score
from engine.evaluation.sources import source_of


@dataclass(frozen=True)
class Result:
    row: str
    method: str
    scores: Scores
    takes: list[dict[str, float | str]]  # each take's prompt, seed, class heard and scores


@dataclass
class Contest:
    split: str
    count: int  # cues in a row
    play: Callable[[Sequence[Cue]], Iterable[Take]]
    judge: Judge
    metrics: dict[str, Metric] = field(default_factory=dict)  # further scores of quality, by name
    jobs: int = 1
    _unguided: tuple[str, list[Take]] = field(default=("", []), init=False)  # the last row's, for `gain`

    def result(self, row: str, method: str) -> Result:
        """The method `recordings` gives the judge's scores of held-out recordings of the row's classes."""
        count = max(self.count, len(ROWS[row].sources)) if row == "classes" else self.count
        asked = cues(row, self.split, count)
        if method == "recordings":
            recognised, distance = self.judge.on_recordings([source_of(cue.prompt).name for cue in asked])
            return Result(row, method, {"class_heard": recognised, "frechet": distance}, [])
        takes = self._takes(row, method, asked)
        work = (delayed(score)(cue, take.audio, cue.rate) for cue, take in zip(asked, takes, strict=True))
        scored = [scores | take.costs for scores, take in zip(Parallel(self.jobs)(work), takes, strict=True)]
        # A stand-in for a sound that the soundfont lacks says nothing of the judge.
        judged = [
            n
            for n, cue in enumerate(asked)
            if method != "ceiling" or source_of(cue.prompt).program is not None
        ]
        sample = [asked[n] for n in judged], [takes[n].audio for n in judged]
        overall, heard = quality(self.judge, *sample)
        overall |= {name: metric(*sample) for name, metric in self.metrics.items() if judged}
        details = [{"prompt": cue.prompt, "seed": cue.seed, **scored[n]} for n, cue in enumerate(asked)]
        for n, name in zip(judged, heard, strict=True):
            details[n]["heard_as"] = name
        return Result(row, method, average(scored) | overall, details)

    def _takes(self, row: str, method: str, asked: Sequence[Cue]) -> list[Take]:
        if method == "ceiling":
            return [Take(audio, {}) for audio in Parallel(self.jobs)(map(delayed(perform), asked))]
        if method == "gain":
            plain = self._unguided[1] if self._unguided[0] == row else self._takes(row, "unguided", asked)
            return [
                Take(ride_gain(cue, take.audio), take.costs) for cue, take in zip(asked, plain, strict=True)
            ]
        # Nothing is scored meanwhile, so that the times are the model's own.
        playing = self.play([as_method(cue, method) for cue in asked])
        takes = list(tqdm(playing, desc=f"{row}, {method}", total=len(asked), disable=None, leave=False))
        if method == "unguided":
            self._unguided = row, takes
        return takes


def as_method(cue: Cue, method: str) -> Cue:
    """The cue that the model is given under `unguided`, `no-volume` or a recipe."""
    if method == "unguided":
        return replace(cue, follow={})
    if method == "no-volume":
        return replace(cue, follow={lane: pull for lane, pull in cue.follow.items() if lane != "volume"})
    return replace(cue, recipe=method)


def quality(judge: Judge, asked: Sequence[Cue], takes: Sequence[np.ndarray]) -> tuple[Scores, list[str]]:
    """`class_heard` and `frechet` of takes of the cues `asked`, and the class heard in each."""
    if not asked:
        return {}, []
    wanted = [source_of(cue.prompt).name for cue in asked]
    verdicts = [judge.hear(audio, cue.rate) for cue, audio in zip(asked, takes, strict=True)]
    heard = [verdict.name for verdict in verdicts]
    distance = judge.distance(np.stack([verdict.embedding for verdict in verdicts]), wanted)
    return {"class_heard": float(np.mean(np.array(heard) == wanted)), "frechet": distance}, heard
