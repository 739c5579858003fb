"""A sound that a user brings: a sketch to follow, a timbre to borrow, or a source to change."""

from __future__ import annotations

import hashlib
import math
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from engine.cue import MAX_SECONDS, MAX_START, check_range
from engine.cue import RATE_RANGE as TAKE_RATES
from engine.errors import CueLatchError
from engine.files import explained

RATE_RANGE = (8000, 48_000)  # a file at another rate is resampled to the nearer end
SPEED_RANGE = (1 / 16, 16.0)
MAX_DETUNE = 48.0  # semitones, at either end of SPEED_RANGE
MAX_VALUES = 250_000_000  # read from a file at once, over all channels: a gigabyte
RUN_UP = 48_000  # samples decoded and dropped, since an MP3 frame leans on those before it
UNKNOWN_FRAMES = 2**62  # libsndfile gives more for a FLAC that was written to a pipe
DEAD_CHANNEL = 1e-3  # of the loudest channel's power
FORMATS = "WAV, AIFF, FLAC, Ogg or MP3"


@dataclass(frozen=True, repr=False)
class Recording:
    """Equal and hashable by its contents, whatever its name."""

    audio: np.ndarray = field(compare=False)  # float32, [samples], or [samples, channels]; a read-only copy
    rate: int
    name: str = field(default="recording", compare=False)
    detune: float = 0.0  # semitones that `audio` lies above what is meant, in pitch and in brightness
    digest: str = field(init=False)

    def __post_init__(self) -> None:
        audio = np.array(self.audio, dtype="<f4", order="C")
        if not audio.size:
            raise CueLatchError(f"{self.name} holds no samples.")
        if not np.isfinite(audio).all():
            raise CueLatchError(f"{self.name} holds samples that are not finite numbers; export it again.")
        check_range(f"The detuning of {self.name}", self.detune, -MAX_DETUNE, MAX_DETUNE, " semitones")
        audio.flags.writeable = False
        digest = hashlib.sha256(f"{self.rate} {self.detune + 0.0} ".encode())
        digest.update(audio.data)
        object.__setattr__(self, "audio", audio)
        object.__setattr__(self, "digest", digest.hexdigest())

    def __repr__(self) -> str:
        return f"Recording({self.name!r}, {self.seconds:.3f} s, {self.digest[:12]})"

    @property
    def seconds(self) -> float:
        return len(self.audio) / self.rate

    def excerpt(self, start: float, seconds: float, period: float, total: float) -> Recording | None:
        """Of a mono sound: that span, coming round each `period` for `total` seconds. None if silent."""
        first, samples, turn = (round(time * self.rate) for time in (start, seconds, max(period, seconds)))
        part = self.audio[first : first + samples]
        audio = np.resize(np.pad(part, (0, turn - len(part))), round(total * self.rate))
        return replace(self, audio=audio) if audio.any() else None

    def ending_at(self, seconds: float) -> Recording:
        """Longer, by repeats of itself of which the last is whole."""
        more = np.arange(len(self.audio) - round(seconds * self.rate), 0)
        return replace(self, audio=np.concatenate([self.audio, self.audio.take(more, 0, mode="wrap")]))

    def summary(self) -> dict[str, Any]:
        """All but the audio, fit for JSON. The peak is in dBFS."""
        peak = round(20 * math.log10(max(float(np.abs(self.audio).max()), 1e-10)), 2)
        facts = {name: getattr(self, name) for name in ("name", "seconds", "rate", "detune", "digest")}
        return {**facts, "peak": peak}


def usable_rate(rate: int) -> int:
    return min(max(rate, RATE_RANGE[0]), RATE_RANGE[1])


def read_recording(
    path: Path,
    start: float = 0.0,
    seconds: float | None = None,
    speed: float = 1.0,
    keeps_pitch: bool = False,
) -> Recording:
    """The file as heard from `start` s into it, played at `speed` for `seconds` or to its end.

    Before its beginning and past its end a file is silent.
    """
    check_range(f"The play rate of {path.name}", speed, *SPEED_RANGE)
    check_range(f"The start in {path.name}", start, -MAX_START, MAX_START, " s")
    if seconds is not None:
        check_range(f"The length to read of {path.name}", seconds, 0, MAX_SECONDS, " s")
    with _opened(path) as sound:
        channels, source_rate = _read_span(sound, path.name, start, seconds, speed), sound.samplerate
    rate = usable_rate(source_rate)
    audio = to_mono(channels)
    if source_rate * speed != rate:
        audio = soxr.resample(audio, source_rate * speed, rate)
    audio = np.pad(audio, (round(max(-start, 0) / speed * rate), 0))
    if seconds is not None:
        samples = max(round(seconds * rate), 1)
        audio = np.pad(audio[:samples], (0, max(samples - len(audio), 0)))
    return Recording(audio, rate, path.name, 12 * math.log2(speed) if keeps_pitch else 0.0)


def read_source(
    path: Path, start: float = 0.0, seconds: float | None = None, exactly: bool = True
) -> tuple[Recording, float]:
    """The file's own samples from `start`, for `seconds` or until it ends, and its whole length.

    One that no take could hold `exactly` is otherwise mixed to mono, or resampled.
    """
    check_range(f"The start in {path.name}", start, 0, MAX_START, " s")
    with _opened(path) as sound:
        own, rate = sound.samplerate, min(max(sound.samplerate, TAKE_RATES[0]), TAKE_RATES[1])
        if exactly and (sound.channels > 2 or rate != own):
            raise CueLatchError(
                f"{path.name} has {sound.channels} channels at {own} Hz, and a take can keep only 1 or 2, "
                f"at {TAKE_RATES[0]} to {TAKE_RATES[1]} Hz; convert it first."
            )
        channels, whole = _read_span(sound, path.name, start, seconds, 1.0), sound.frames / own
    audio = channels if channels.shape[1] <= 2 else to_mono(channels)[:, None]
    return Recording(audio if rate == own else soxr.resample(audio, own, rate), rate, path.name), whole


def open_sound(path: Path) -> soundfile.SoundFile:
    """By name, which libsndfile needs to find a padded MP3."""
    return soundfile.SoundFile(path if os.name == "nt" else bytes(path))


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    with explained(f"read {path}"):
        if not stat.S_ISREG(path.stat().st_mode):  # a pipe or a device might never answer
            raise CueLatchError(f"{path} is not a file.")
        try:
            with path.open("rb"), open_sound(path) as sound:  # libsndfile would not say why it cannot
                yield sound
        except (soundfile.SoundFileError, TypeError) as error:  # the second is for a name that ends in .raw
            raise CueLatchError(f"{path} is damaged, or is not {FORMATS} audio.") from error


def _read_span(
    sound: soundfile.SoundFile, name: str, start: float, seconds: float | None, speed: float
) -> np.ndarray:
    """The part of the span that lies within the file, as [samples, channels]."""
    rate = sound.samplerate
    first = max(round(start * rate), 0)
    last = sound.frames if seconds is None else min(round((start + seconds * speed) * rate), sound.frames)
    if last >= UNKNOWN_FRAMES:
        raise CueLatchError(f"{name} does not state its length; export it again.")
    if (length := (last / rate - start) / speed) > MAX_SECONDS and seconds is None:
        raise CueLatchError(
            f"{name} runs for {length:.0f} s and a recording may last {MAX_SECONDS:g} s; use part of it."
        )
    if (last - first) * sound.channels > MAX_VALUES:
        raise CueLatchError(f"{name} has too many channels to read at this length; mix it down first.")
    if last > first:
        early = sound.seek(max(first - RUN_UP, 0))
        if len(channels := sound.read(last - early, dtype="float32", always_2d=True)[first - early :]):
            return channels
    if not sound.frames:
        raise CueLatchError(f"{name} holds no samples.")
    raise CueLatchError(f"{name} runs from 0 to {sound.frames / rate:g} s, and the part asked for misses it.")


def to_mono(channels: np.ndarray) -> np.ndarray:
    """The mean of the channels that carry sound, with any that would cancel the loudest turned over."""
    if channels.shape[1] == 1:
        return channels[:, 0]
    with np.errstate(all="ignore"):  # Recording refuses what is not finite
        centred = channels - channels.mean(0, dtype="float64").astype("float32")
        products = centred.T @ centred
        power = products.diagonal()
        weights = np.where(products[power.argmax()] < 0, -1, 1) * ~(power < DEAD_CHANNEL * power.max())
        return channels @ (weights / np.abs(weights).sum()).astype("float32")
