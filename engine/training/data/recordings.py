"""The corpus's recordings."""

from __future__ import annotations

import csv
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import soundfile
import soxr

from engine.errors import CueLatchError
from engine.models.builtin.spectra import RATE

BLOCK = 441  # samples in each step of a recording's level


@dataclass(frozen=True)
class Recording:
    row: dict[str, str]
    audio: np.ndarray  # mono, scaled so that its loudest 10 ms has an RMS of 1
    level: np.ndarray  # dB, each 10 ms
    pitch: float  # MIDI, as measured; NaN unless it is a single note

    @property
    def seconds(self) -> float:
        return len(self.audio) / RATE

    def start(self, share: float, after: int = 0) -> int:
        """A millisecond before the sound first reaches that share of its peak in the next half second."""
        size = np.abs(self.audio[after : after + RATE // 2])
        return max(after + int(np.argmax(size >= share * size.max())) - RATE // 1000, 0)

    @cached_property
    def attacks(self) -> np.ndarray:
        """Samples at which a loud event starts from quiet."""
        level = np.pad(self.level, (3, 0), constant_values=-90)
        rising = (level[3:] > -12) & (level[3:] - level[:-3] > 15)
        return np.maximum(np.flatnonzero(np.diff(rising, prepend=False) & rising) - 1, 0) * BLOCK


def usable_rows(corpus: Path, split: str) -> list[dict[str, str]]:
    """The rows of one split whose licence lets users sell what the model makes."""
    tables = sorted([*corpus.glob("corpus.csv"), *corpus.glob("*/corpus.csv")])
    if not tables:
        raise CueLatchError(f"There is no corpus.csv in {corpus}.")
    rows = []
    for table in tables:
        with table.open(encoding="utf-8-sig", newline="") as file:
            folder = table.parent.relative_to(corpus)
            rows += [row | {"file": str(folder / row["file"])} for row in csv.DictReader(file)]
    return [row for row in rows if row["split"] == split and "NC" not in row["licence"]]


def write_credits(path: Path, rows: Iterable[dict[str, str]]) -> None:
    columns = ("author", "source", "licence")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        credits = sorted({tuple(row[column] for column in columns) for row in rows})
        csv.writer(file, lineterminator="\n").writerows([columns, *credits])


def load_recordings(corpus: Path, rows: Iterable[dict[str, str]]) -> list[Recording]:
    def load(row: dict[str, str]) -> Recording:
        channels, rate = soundfile.read(corpus / row["file"], dtype="float32", always_2d=True)
        audio = soxr.resample(channels.mean(1), rate, RATE)
        blocks = np.pad(audio, (0, -len(audio) % BLOCK)).reshape(-1, BLOCK)
        rms = np.sqrt(np.mean(blocks**2, 1)) + 1e-9
        pitch = _tuning(audio, float(row["midi_note"])) if row["midi_note"] else np.nan
        return Recording(row, audio / rms.max(), 20 * np.log10(rms / rms.max()), pitch)

    with ThreadPoolExecutor() as pool:
        return list(pool.map(load, rows))


def _tuning(audio: np.ndarray, named: float) -> float:
    """The pitch at the centre of the power around the first few harmonics of the `named` one."""
    size = 2**16
    power = np.abs(np.fft.rfft(audio[:size] * np.hanning(len(audio[:size])), size)[1:]) ** 2
    multiples = np.fft.rfftfreq(size, 1 / RATE)[1:] / (440 * 2 ** ((named - 69) / 12))
    offsets = 12 * np.log2(multiples / multiples.round().clip(1, 4))
    return named + float(np.average(offsets, weights=power * (np.abs(offsets) < 0.8) + 1e-30))
