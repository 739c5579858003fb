"""Takes on disk: a WAV, the record and the cue's recordings beside it, and later its scores and plot."""

from __future__ import annotations

import io
import json
import math
import os
import struct
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import soundfile

from bridge.lanes import Request
from engine.cue import RECORDINGS, Cue
from engine.errors import CueLatchError
from engine.files import explained, scratch_file, write_through, write_whole
from engine.recording import Recording, read_recording

if TYPE_CHECKING:
    from engine.meters import Reading
    from engine.render import Renderer

RECORD_FORMAT = 1
BEXT = struct.Struct("<4sI256x32s50xQH254x")  # EBU Tech 3285: originator, time reference, version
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
        path = self.folder / (self.name or f"{name_words(cue.prompt)}-seed{seed}.wav")
        numbered = self.name is not None and cue.takes > 1
        if not numbered:
            yield path
        for number in count(index if numbered else 2):
            yield path.with_stem(f"{path.stem}-{number}")


def record_path(take: Path) -> Path:
    return take.with_suffix(".json")


def plot_path(take: Path) -> Path:
    return take.with_suffix(".png")


def recording_path(take: Path, lane: str) -> Path:
    return take.with_suffix(f".{lane}.wav")


def render_takes(
    renderer: Renderer, request: Request, destination: Destination, progress: Callable[[float], None]
) -> Iterator[Take]:
    """Render, then yield each take once its WAV and its record are on disk."""
    cue = request.cue
    rendering = renderer.render(cue, progress)
    progress(1.0)
    notices = (*request.notices, *rendering.notices)
    sounds = {lane: sound for lane in RECORDINGS for sound in cue.rows(lane)}
    shared = {
        "followed": cue.follow,
        "notices": notices,
        "scores": None,
        "model": renderer.model,
        "device": renderer.device,
        "hashes": renderer.hashes,
        "position": request.position,
        "performance": request.performance,
        "cue": {
            **{field.name: getattr(cue, field.name) for field in fields(cue)},
            "notes": [asdict(note) for note in cue.notes],
            **{lane: sound.summary() for lane, sound in sounds.items()},
        },
    }
    recordings = {lane: as_wav(sound.audio, sound.rate) for lane, sound in sounds.items()}
    for index, sound in enumerate(rendering.takes, 1):
        own = {"seed": sound.seed, "index": index, "count": cue.takes}
        record = {"format": RECORD_FORMAT, "version": version("cuelatch"), **own, **shared}
        wav = as_wav(sound.audio, sound.rate, request.position)
        path = publish(wav, _as_json(record), recordings, destination.names(cue, sound.seed, index))
        yield Take(
            path, len(sound.audio) / sound.rate, sound.seed, index, cue.takes, notices, request.position
        )


def as_wav(audio: np.ndarray, rate: int, position: float | None = None) -> bytes:
    """In memory, as libsndfile would not say why a write to disk failed. A position makes it a BWF."""
    buffer = io.BytesIO()
    soundfile.write(buffer, audio, rate, subtype="FLOAT", format="WAV")
    if position is None or position < 0:  # a BWF cannot start before midnight
        return buffer.getvalue()
    stamp = BEXT.pack(b"bext", BEXT.size - 8, b"cuelatch", round(position * rate), 1)
    chunks = buffer.getbuffer()[12:]
    return b"".join([struct.pack("<4sI4s", b"RIFF", 4 + len(stamp) + len(chunks), b"WAVE"), stamp, chunks])


def recorded_cue(take: Path, record: Mapping[str, Any]) -> Cue:
    """The cue that made a take, from its record and the recordings beside it."""
    sounds = {}
    for lane in RECORDINGS:
        if facts := record["cue"][lane]:
            kept = read_recording(recording_path(take, lane))
            sounds[lane] = Recording(kept.audio, kept.rate, facts["name"], facts["detune"])
            if sounds[lane].digest != facts["digest"]:
                raise CueLatchError(f"{kept.name} has been changed since the take was made.")
    return Cue.from_dict({**record["cue"], **sounds})


def score_take(path: Path, plot: bool) -> list[Reading]:
    """Measure a take as it lies on disk, add the scores to its record, and draw its plot if asked."""
    from engine.meters import measure

    with explained(f"score {path}"), path.open("rb") as wav:
        audio, rate = soundfile.read(wav, dtype="float32", always_2d=True)
        record = json.loads(record_path(path).read_bytes())
    cue = recorded_cue(path, record)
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


def publish(wav: bytes, record: bytes, recordings: Mapping[str, bytes], names: Iterator[Path]) -> Path:
    """Put a whole take under the first free name. Creating the record claims a name against other writers."""
    path = next(names)
    with scratch_file(path) as scratch:
        write_through(scratch, wav)
        while _is_taken(path) or not _claim(record_path(path)):
            path = next(names)
        beside = {recording_path(path, lane): data for lane, data in recordings.items()}
        beside[record_path(path)] = record
        try:
            for other, data in beside.items():
                write_through(other, data)
            scratch.replace(path)
        except BaseException:
            for other in beside:
                other.unlink(missing_ok=True)
            raise
    return path


def _is_taken(path: Path) -> bool:
    family = [path, plot_path(path), *(recording_path(path, lane) for lane in RECORDINGS)]
    return any(map(os.path.lexists, family))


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


def name_words(prompt: str) -> str:
    """The prompt's letters and digits, in any script, safe in a file name on every system."""
    text = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in prompt.lower())
    return "-".join(text.split())[:NAME_LENGTH].rstrip("-") or "take"
