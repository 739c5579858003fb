"""Takes on disk: a WAV, the record and the cue's recordings beside it, and later its scores and plot."""

from __future__ import annotations

import json
import math
import os
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import soundfile

from bridge.lanes import Request
from bridge.places import full_path
from bridge.records import FORMAT, as_json, cue_fields, recorded_cue
from bridge.take_files import plot_path, publish, record_path
from bridge.wave_file import as_wav
from engine.cue import Cue
from engine.errors import CueLatchError
from engine.files import explained, numbered, rename_over, scratch_file, try_writing, write_whole

if TYPE_CHECKING:
    from engine.meters import Reading
    from engine.render import Renderer

NAME_LENGTH = 48  # characters of the prompt


@dataclass(frozen=True)
class Take:
    path: Path
    seconds: float  # tail included
    seed: int
    index: int  # from 1
    count: int
    notices: tuple[str, ...]
    position: float | None = None


@dataclass(frozen=True)
class Destination:
    """Where takes go: a folder, and the name to use there unless the prompt is to give one."""

    folder: Path
    name: str | None = None

    @classmethod
    def parse(cls, text: str) -> Destination:
        path = full_path(text)
        with explained(f"write {text}"):
            if path.is_dir() or text.endswith(("/", os.sep)):
                return cls(path)
        if path.suffix.lower() not in ("", ".wav"):
            raise CueLatchError(f"Takes are WAV files, so the output must end in .wav, not {path.suffix}.")
        return cls(path.parent, path.name if path.suffix else f"{path.name}.wav")

    def create(self) -> None:
        with explained(f"create the folder {self.folder}"):
            self.folder.mkdir(parents=True, exist_ok=True)
        self.check()

    def check(self) -> None:
        """Fail now, not after the render, if nothing can be written."""
        if not self.folder.is_dir():
            raise CueLatchError(f"Cannot write to {self.folder}: there is no such folder.")
        try_writing(self.folder / (self.name or "takes"))

    def names(self, cue: Cue, seed: int, index: int) -> Iterator[Path]:
        """The name that a take should have, then those to try if it is taken."""
        path = self.folder / (self.name or f"{name_words(cue.prompt)}-seed{seed}.wav")
        if self.name is None or cue.takes == 1:
            return numbered(path)
        return (path.with_stem(f"{path.stem}-{number}") for number in count(index))


def render_takes(
    renderer: Renderer, request: Request, destination: Destination, progress: Callable[[float], None]
) -> Iterator[Take]:
    """Render, then yield each take once its WAV and its record are on disk."""
    if request.replay and not request.replay.suits(renderer.hashes, renderer.device):
        request = request.replay.instead()
    cue = request.cue
    rendering = renderer.render(cue, progress)
    progress(1.0)
    notices = (*request.notices, *rendering.notices)
    shared = {
        "followed": cue.follow,
        "notices": notices,
        "scores": None,
        "model": renderer.model,
        "device": renderer.device,
        "hashes": renderer.hashes,
        "drawn": request.drawn,
        "position": request.position,
        "performance": request.performance,
        "cue": cue_fields(cue),
    }
    recordings = {lane: as_wav(sound.audio, sound.rate) for lane, sound in cue.sounds().items()}
    for index, sound in enumerate(rendering.takes, 1):
        own = {"seed": sound.seed, "index": index, "count": cue.takes}
        record = {"format": FORMAT, "version": version("cuelatch"), **own, **shared}
        wav = as_wav(sound.audio, sound.rate, cue, request.position)
        path = publish(wav, as_json(record), recordings, destination.names(cue, sound.seed, index))
        yield Take(
            path, len(sound.audio) / sound.rate, sound.seed, index, cue.takes, notices, request.position
        )


def score_take(path: Path, plot: bool) -> list[Reading]:
    """Measure a take as it lies on disk, add the scores to its record, and draw its plot if asked."""
    from engine.meters import measure

    with explained(f"score {path}"), path.open("rb") as wav:
        audio, rate = soundfile.read(wav, dtype="float32", always_2d=True)
        record = json.loads(record_path(path).read_bytes())
    cue = recorded_cue(path, record)
    readings = measure(cue, audio, rate)
    write_whole(record_path(path), as_json({**record, "scores": scores_by_lane(readings)}))
    if plot:
        from bridge.plot import draw

        with scratch_file(plot_path(path)) as scratch:
            draw(scratch, cue, audio, rate, readings)
            rename_over(scratch, plot_path(path))
    return readings


def scores_by_lane(readings: list[Reading]) -> dict[str, dict[str, float | None]]:
    """JSON has no NaN, so a score that could not be measured is null."""
    return {
        reading.lane: {name: float(x) if math.isfinite(x) else None for name, x in reading.scores.items()}
        for reading in readings
    }


def name_words(prompt: str) -> str:
    """The prompt's letters and digits, in any script, safe in a file name on every system."""
    text = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in prompt.lower())
    return "-".join(text.split())[:NAME_LENGTH].rstrip("-") or "take"
