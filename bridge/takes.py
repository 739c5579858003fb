"""Takes on disk: a WAV, the record beside it, and later its scores and plot."""

from __future__ import annotations

import io
import json
import math
import os
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import soundfile

from bridge.lanes import Request
from engine.cue import Cue
from engine.errors import CueLatchError
from engine.files import explained, scratch_file, write_through, write_whole

if TYPE_CHECKING:
    from engine.meters import Reading
    from engine.render import Renderer

RECORD_FORMAT = 1
NAME_LENGTH = 48  # characters of the prompt


@dataclass(frozen=True)
class Take:
    path: Path
    seconds: float  # tail included
    seed: int
    index: int  # from 1
    count: int
    notices: tuple[str, ...]


@dataclass(frozen=True)
class Destination:
    """Where takes go: a folder, and the name to use there unless the prompt is to give one."""

    folder: Path
    name: str | None = None

    @classmethod
    def parse(cls, text: str) -> Destination:
        path = Path(text).expanduser().absolute()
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
        with scratch_file(self.folder / (self.name or "takes")):
            pass

    def names(self, cue: Cue, seed: int, index: int) -> Iterator[Path]:
        """The name that a take should have, then those to try if it is taken."""
        path = self.folder / (self.name or f"{_words(cue.prompt)}-seed{seed}.wav")
        numbered = self.name is not None and cue.takes > 1
        if not numbered:
            yield path
        for number in count(index if numbered else 2):
            yield path.with_stem(f"{path.stem}-{number}")


def record_path(take: Path) -> Path:
    return take.with_suffix(".json")


def plot_path(take: Path) -> Path:
    return take.with_suffix(".png")


def render_takes(
    renderer: Renderer, request: Request, destination: Destination, progress: Callable[[float], None]
) -> Iterator[Take]:
    """Render, then yield each take once its WAV and its record are on disk."""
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
        "cue": asdict(cue),
    }
    for index, sound in enumerate(rendering.takes, 1):
        own = {"seed": sound.seed, "index": index, "count": cue.takes}
        record = {"format": RECORD_FORMAT, "version": version("cuelatch"), **own, **shared}
        wav = io.BytesIO()  # libsndfile would not say why a write to disk failed
        soundfile.write(wav, sound.audio, sound.rate, subtype="FLOAT", format="WAV")
        path = publish(wav.getbuffer(), _as_json(record), destination.names(cue, sound.seed, index))
        yield Take(path, len(sound.audio) / sound.rate, sound.seed, index, cue.takes, notices)


def score_take(path: Path, plot: bool) -> list[Reading]:
    """Measure a take as it lies on disk, add the scores to its record, and draw its plot if asked."""
    from engine.meters import measure

    with explained(f"score {path}"), path.open("rb") as wav:
        audio, rate = soundfile.read(wav, dtype="float32", always_2d=True)
        record = json.loads(record_path(path).read_bytes())
    cue = Cue.from_dict(record["cue"])
    readings = measure(cue, audio, rate)
    write_whole(record_path(path), _as_json({**record, "scores": scores_by_lane(readings)}))
    if plot:
        from bridge.plot import draw

        with scratch_file(plot_path(path)) as scratch:
            draw(scratch, cue, audio, rate, readings)
            scratch.replace(plot_path(path))
    return readings


def scores_by_lane(readings: list[Reading]) -> dict[str, dict[str, float | None]]:
    """JSON has no NaN, so a score that could not be measured is null."""
    return {
        reading.lane: {name: float(x) if math.isfinite(x) else None for name, x in reading.scores.items()}
        for reading in readings
    }


def publish(wav: memoryview, record: bytes, names: Iterator[Path]) -> Path:
    """Put a whole take under the first free name. Creating the record claims a name against other writers."""
    path = next(names)
    with scratch_file(path) as scratch:
        write_through(scratch, wav)
        while os.path.lexists(path) or os.path.lexists(plot_path(path)) or not _claim(record_path(path)):
            path = next(names)
        try:
            write_through(record_path(path), record)
            scratch.replace(path)
        except BaseException:
            record_path(path).unlink()
            raise
    return path


def _claim(path: Path) -> bool:
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _as_json(record: dict[str, Any]) -> bytes:
    """A line for each field, so that long lanes do not bury the rest."""
    lines = (f'  "{name}": {json.dumps(value, ensure_ascii=False)}' for name, value in record.items())
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode(errors="replace")


def _words(prompt: str) -> str:
    """The prompt's letters and digits, in any script, safe in a file name on every system."""
    text = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in prompt.lower())
    return "-".join(text.split())[:NAME_LENGTH].rstrip("-") or "take"
