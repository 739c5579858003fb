"""The takes and the recordings that are compared: mono audio at the meters' rate."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
import soxr

from engine.cue import Cue, Note
from engine.evaluation import phrases
from engine.evaluation.lanes import SECONDS
from engine.evaluation.sources import Source
from engine.meters.sound import RATE
from engine.render import Renderer
from engine.training.data.recordings import load_recordings, usable_rows


class Clip(NamedTuple):
    audio: np.ndarray
    pitch: float  # MIDI, or NaN
    caption: str = ""


@dataclass
class Material:
    renderer: Renderer
    corpus: Path
    count: int  # takes for each figure

    def recordings(self, source: Source, *splits: str) -> list[Clip]:
        """The class's recordings in a fixed, shuffled order; by default those of both splits."""
        rows = [row for split in splits or ("train", "test") for row in usable_rows(self.corpus, split)]
        rows = [row for row in rows if source.is_recorded_in(row)]
        Random(0).shuffle(rows)
        return [
            Clip(one.audio, float(one.row["midi_note"] or "nan"), one.row["caption"])
            for one in load_recordings(self.corpus, rows)
        ]

    def phrases(self, source: Source, split: str, count: int) -> list[np.ndarray]:
        """The class's recordings, sequenced to the length of a take."""
        found = phrases.load_recordings(self.corpus, split, [source])[source.name]
        made = (phrases.phrase(source, found, SECONDS, Random(f"{split}{n}")) for n in range(count))
        return [soxr.resample(audio, phrases.RATE, RATE) for audio in made]

    def take(self, source: Source, seed: int, frame: str = "{}", **lanes: Any) -> np.ndarray:
        """A raw take that follows `lanes`. Seeds put the test wordings into `frame` in turn."""
        prompts = source.prompts("test")
        cue = Cue(frame.format(prompts[seed % len(prompts)]), SECONDS, seed, raw=True, channels=1, **lanes)
        return self.renderer.render(replace(cue, follow=dict.fromkeys(lanes, 1.0))).takes[0].audio[:, 0]

    def struck(self, source: Source, seed: int, times: tuple[float, ...], length: float) -> np.ndarray:
        """A take with a hit at each time or, of an instrument, a note of that length."""
        if source.family != "instruments":
            return self.take(source, seed, hits=times)
        pitches = middle_pitches(source, seed, len(times))
        notes = (Note(time, time + length, pitch) for time, pitch in zip(times, pitches, strict=True))
        return self.take(source, seed, notes=tuple(notes))

    def held(self, source: Source, frame: str = "{}", **lanes: Any) -> list[Clip]:
        """Notes of 2.5 s, three to a take, at the same pitches whatever the words and lanes."""
        clips = []
        for seed in range(self.count):
            notes = [
                Note(2.6 * n, 2.6 * n + 2.5, pitch) for n, pitch in enumerate(middle_pitches(source, seed, 3))
            ]
            audio = self.take(source, seed, frame, notes=tuple(notes), **lanes)
            clips += [Clip(between(audio, note.start, note.end), note.pitch) for note in notes]
        return clips


def middle_pitches(source: Source, seed: int, count: int) -> list[int]:
    rng, (low, high) = Random(seed), source.compass
    return [rng.randint(low + (high - low) // 4, high - (high - low) // 4) for _ in range(count)]


def between(audio: np.ndarray, start: float, end: float) -> np.ndarray:
    return audio[round(start * RATE) : round(end * RATE)]
