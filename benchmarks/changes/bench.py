"""Takes made as the commands make them, and their scores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.changes import changed_request
from bridge.lanes import Lanes
from bridge.origin import Origin
from bridge.records import cue_fields
from engine.cue import Cue
from engine.evaluation.judge import Judge
from engine.evaluation.rows import cues
from engine.evaluation.scoring import Scores
from engine.evaluation.sources import source_of
from engine.meters import measure
from engine.recording import Recording
from engine.render import Renderer
from engine.retiming import Rows

from .ears import RATE

MAIN = {"volume": "error_db2", "notes": "pitch_accuracy", "hits": "onset_f", "grid": "beat_f"}


class Bench:
    def __init__(self, renderer: Renderer, split: str, count: int) -> None:
        self.renderer, self.split, self.count, self.judge = renderer, split, count, Judge.load()
        self._plain: dict[str, np.ndarray] = {}

    def cues(self, rows: Sequence[str]) -> list[Cue]:
        return [cue for row in rows for cue in cues(row, self.split, self.count)]

    def play(self, cue: Cue) -> np.ndarray:
        return self.renderer.render(cue).takes[0].audio

    def plain(self, cue: Cue) -> np.ndarray:
        if repr(cue) not in self._plain:
            self._plain[repr(cue)] = self.play(cue)
        return self._plain[repr(cue)]

    def changed(
        self,
        old: Cue | Recording,
        prompt: str = "",
        seconds: float = 0,
        new: Rows | None = None,
        **options: Any,
    ) -> tuple[Cue, np.ndarray]:
        """As `render PROMPT --from OLD` does it."""
        if isinstance(old, Cue):
            record = {"cue": cue_fields(old), "seed": old.seed, "count": 1, "drawn": True}
            origin = Origin("take", Recording(self.plain(old), RATE), record, old.sounds(), 0.0, None)
        else:
            origin = Origin(old.name, old, None, {}, 0.0, None)
        new = new or Rows()
        found, asked = Lanes(notes=new.notes), Lanes(**vars(replace(new, notes=())))
        cue = changed_request(origin, prompt, seconds or origin.seconds, found, asked, options).cue
        return cue, self.play(cue)

    def scores(self, cue: Cue, audio: np.ndarray) -> Scores:
        """Each lane's main score, and whether the prompt's class is heard."""
        readings: Mapping[str, Scores] = {one.lane: one.scores for one in measure(cue, audio, RATE)}
        scores = {name: readings[lane][name] for lane, name in MAIN.items() if name in readings.get(lane, ())}
        return {**scores, "class": float(self.judge.hear(audio, RATE).name == source_of(cue.prompt).name)}
