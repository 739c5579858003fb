"""A user's folder of sounds, encoded once for a model."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch

from engine.errors import CueLatchError
from engine.files import explained, write_whole
from engine.marks import mark
from engine.models.backbone import Backbone
from engine.recording import FORMATS, UNKNOWN_FRAMES, open_sound, to_mono
from engine.training.lessons import Source, piece_frames, write_piece
from engine.training.loop import Report

# Some of these cannot be read, and are here so that the user is told.
SUFFIXES = "wav wave bwf w64 rf64 aif aiff aifc caf au snd flac ogg oga opus mp3 mp2 m4a aac wma wv ape sd2"
AUDIO = re.compile(rf"[^.].*\.({SUFFIXES.replace(' ', '|')})", re.IGNORECASE | re.DOTALL)
MOST_PIECES = 24  # of one file, spread over its length
SILENT, ABSURD = 1e-4, 100.0  # peaks


class _Unusable(Exception):
    """Its text says what is wrong with a file."""


def find_sounds(folder: Path) -> list[Path]:
    """The files under `folder` that are named as audio, but for hidden ones. Linked folders count, once."""
    found: list[Path] = []
    seen = set()

    def refuse(error: OSError) -> None:
        if error.filename == str(folder):  # a disk's root holds folders that no user may read
            raise error

    with explained(f"read {folder}"):
        for place, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
            if (real := os.path.realpath(place)) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            found += (Path(place, name) for name in sorted(files) if AUDIO.fullmatch(name))
    if not found:
        raise CueLatchError(f"There is no audio in {folder}; {FORMATS} files are read.")
    return found


def encode_library(
    backbone: Backbone, captions: Mapping[Path, str], store: Path, report: Report, say: Callable[[str], None]
) -> list[Source]:
    """Files that are new or changed are encoded into `store`, and what is left of any others is deleted."""
    sources, skipped = [], []
    for done, (path, caption) in enumerate(captions.items(), 1):
        try:
            sources.append(_encoded(backbone, path, caption, store))
        except _Unusable as fault:
            skipped.append(f"Skipped {path}: {fault}.")
        report("recordings", done / len(captions), f"{len(sources)} files")
    for line in skipped:
        say(line)
    if not sources:
        raise CueLatchError(f"None of the files could be used; {FORMATS} files are read.")
    keys = {source.key for source in sources}
    for path in store.iterdir():
        if path.stem.partition("-")[0] not in keys:
            path.unlink()
    return sources


def _encoded(backbone: Backbone, path: Path, caption: str, store: Path) -> Source:
    if not (os.access(path, os.R_OK) and path.is_file()):
        raise _Unusable("it cannot be opened")
    facts = path.stat()
    key = mark((path, facts.st_size, facts.st_mtime_ns), 20)
    source, count = Source(caption, store, key, 0), store / f"{key}.count"
    if count.exists():
        return source._replace(pieces=int(count.read_bytes()))
    for audio in _pieces(backbone, path):
        write_piece(source.path(source.pieces), backbone, torch.from_numpy(audio).to(backbone.device)[None])
        source = source._replace(pieces=source.pieces + 1)
    if not source.pieces:
        raise _Unusable("it is silent")
    write_whole(count, str(source.pieces).encode())
    return source


def _pieces(backbone: Backbone, path: Path) -> Iterator[np.ndarray]:
    """Those that hold sound, each [the model's channels, whole frames]."""
    try:
        with open_sound(path) as sound:
            if sound.frames >= UNKNOWN_FRAMES:
                raise _Unusable("it does not state its length")
            size = piece_frames(backbone) * backbone.hop * sound.samplerate // backbone.rate
            count = min(math.ceil(sound.frames / size), MOST_PIECES)
            for start in np.linspace(0, max(sound.frames - size, 0), count).astype(np.int64).tolist():
                sound.seek(start)
                audio = sound.read(size, dtype="float32", always_2d=True)
                if not (peak := np.abs(audio).max(initial=0)) < ABSURD:
                    raise _Unusable("its samples are far out of range")
                if peak > SILENT:
                    yield _fitted(backbone, audio, sound.samplerate)
    except soundfile.SoundFileError as error:
        raise _Unusable(f"it is damaged, or is not {FORMATS} audio") from error


def _fitted(backbone: Backbone, audio: np.ndarray, rate: int) -> np.ndarray:
    """A short sound is followed by silence, to a whole second, so that its end is learned too."""
    if audio.shape[1] != backbone.audio_channels:
        audio = to_mono(audio)[:, None].repeat(backbone.audio_channels, 1)
    wanted = math.ceil(len(audio) / rate) * backbone.rate // backbone.hop
    samples = min(max(wanted, backbone.min_frames), piece_frames(backbone)) * backbone.hop
    audio = soxr.resample(audio, rate, backbone.rate)[:samples]
    return np.ascontiguousarray(np.pad(audio, ((0, samples - len(audio)), (0, 0))).T)
