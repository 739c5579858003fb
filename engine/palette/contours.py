"""The signals that a sketch, a timbre recording and a brightness lane ask for."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from engine.controls import brightness, notes, volume
from engine.controls.control import Canvas
from engine.cue import OWN_COLOUR, UNITY_DBFS, Cue
from engine.curves import lane_at
from engine.gesture import gesture
from engine.palette import signals
from engine.palette.signals import part

WIDEST_BLUR = 0.5  # seconds, for a sketch that is not taken literally at all
DRAWN_BLUR = 0.8  # a drawn lane says nothing of what is quicker than this
LEEWAY = 1 / 12  # octaves by which a sketch may stay brighter or darker than the sound usually is
LOST_DB = 20.0  # a blur may not lower a moment by more
TUNE_SECONDS = 1.5
TIMBRE_SECONDS = 60.0  # of a recording that are listened to
# A drawn lane replaces these signals of a sketch.
REPLACES = {"volume": "loudness", "notes": "pitch", "brightness": "centroid"}


class Register(NamedTuple):
    """Where a sound usually lies."""

    centroid: float  # in the head's units
    pitch: float | None  # MIDI; None for a sound that has no pitch


def contours(cue: Cue, canvas: Canvas, register: Callable[[], Register]) -> dict[str, Tensor]:
    """By name, each [1, frames, size]."""
    found: dict[str, Tensor] = {}
    colour = None
    if cue.timbre and "timbre" in cue.follow:
        audio = gesture(cue.timbre, canvas.rate, literal=1.0)
        frames = math.ceil(min(len(audio), TIMBRE_SECONDS * canvas.rate) / canvas.hop) + 1
        start = min(int(np.argmax(audio != 0)), max(len(audio) - frames * canvas.hop, 0))
        heard = _heard(audio[start:], frames, canvas, pitched=False)
        found["timbre"] = signals.mean_timbre(heard).expand(-1, canvas.frames, -1)
        colour = usual(part(heard, "centroid"), part(heard, "loudness"))
    if cue.sketch and "sketch" in cue.follow:
        found |= _sketched(cue, canvas, register, colour)
    if "brightness" in cue.follow:
        octaves = np.log2(lane_at(cue.brightness, canvas.times(brightness.SIZE)) / brightness.CENTRE)
        found["centroid"] = canvas.tensor(octaves).view(1, canvas.frames, -1)
        found.setdefault("blur", torch.full_like(found["centroid"][..., :1], math.sqrt(DRAWN_BLUR)))
    return found


@torch.no_grad()
def is_tune(cue: Cue, canvas: Canvas) -> bool:
    """Whether the sketch's first sounds are sung, rather than spoken or breathed."""
    assert cue.sketch
    audio = gesture(cue.sketch, canvas.rate, cue.literal)[: round(cue.seconds * canvas.rate)]
    wave = canvas.tensor(audio[audio != 0][: round(TUNE_SECONDS * canvas.rate)])[None, None]
    if wave.shape[2] < TUNE_SECONDS * canvas.rate - 1:
        return False
    return bool((signals.heard_pitch(wave, canvas.rate, canvas.hop) > 0).float().mean() > 0.8)


def usual(values: Tensor, loudness: Tensor, quantile: float = 0.5) -> float:
    """Of the frames within 10 dB of the loudest in their row, leaving out rows that are nearly silent."""
    level = loudness.amax(2)
    least = torch.maximum(
        level.amax(1, keepdim=True) - 10 / volume.SPREAD_DB, level.max() - 25 / volume.SPREAD_DB
    )
    return float(values[level >= least].quantile(quantile))


def _heard(audio: np.ndarray, frames: int, canvas: Canvas, pitched: bool) -> Tensor:
    samples = frames * canvas.hop
    wave = canvas.tensor(np.pad(audio[:samples], (0, max(samples - len(audio), 0))))[None, None]
    no_pitch = wave.new_zeros(1, frames, signals.SIZES["pitch"])
    return signals.extract(wave, canvas.rate, canvas.hop, None if pitched else no_pitch)


def _loudness(cue: Cue, canvas: Canvas, exact: Tensor, blurred: Tensor) -> Tensor:
    """The blurred loudness, with room for what must be heard all the same."""
    times = canvas.times(exact.shape[2])
    sharp, level = (volume.from_units(one).flatten().cpu().numpy() for one in (exact, blurred))
    level = np.where(level < sharp - LOST_DB, sharp, level)  # a gesture too short for the blur
    silent, fall = level < volume.LOWEST_DB, canvas.fall or notes.RELEASE

    def ring(start: float, end: float, peak: float, fall: float) -> None:
        span = slice(*np.searchsorted(times, (start, end)))
        level[span] = np.maximum(level[span], peak - fall * (times[span] - start))

    ending = level[(times > cue.seconds - 0.06) & (times < cue.seconds)]
    ring(cue.seconds - 0.02, math.inf, ending.max(initial=volume.FLOOR_DB), fall)  # into the tail
    for hit in cue.hits if "hits" in cue.follow else ():
        if silent[slice(*np.searchsorted(times, (hit, hit + 0.05)))].all():
            ring(hit, hit + 0.5, UNITY_DBFS + 6, notes.RELEASE)
    for note in cue.notes if "notes" in cue.follow else ():
        if silent[slice(*np.searchsorted(times, (note.start, note.end)))].all():
            ring(max(note.start, 0), note.end, UNITY_DBFS, canvas.fall)
    return canvas.tensor((level - volume.CENTRE_DB) / volume.SPREAD_DB).view(exact.shape)


def _sketched(
    cue: Cue, canvas: Canvas, register: Callable[[], Register], colour: float | None
) -> dict[str, Tensor]:
    assert cue.sketch
    audio = gesture(cue.sketch, canvas.rate, cue.literal)[: round(cue.seconds * canvas.rate)]
    pitched = "notes" not in cue.follow and (cue.transpose is not None or register().pitch is not None)
    exact = _heard(audio, canvas.frames, canvas, pitched)
    heard = signals.blurred(exact, WIDEST_BLUR * (1 - cue.literal) ** 2.5, canvas.rate / canvas.hop)
    found = {name: part(heard, name) for name in ("pitch", "centroid", "blur")}
    found["loudness"] = _loudness(cue, canvas, part(exact, "loudness"), part(heard, "loudness"))
    if cue.timbre == cue.sketch and "timbre" in cue.follow:  # then it is followed moment by moment
        found["timbre"] = part(heard, "timbre")
    if "volume" in cue.follow and not cue.follow.keys() & {"notes", "hits"}:  # these keep its timing
        found["attacks"] = part(heard, "attacks")

    voiced = found["pitch"] > 0
    semitones = (cue.transpose or 0.0) - cue.sketch.detune
    octaves = semitones / 12
    if cue.transpose is None:
        own = usual(found["centroid"], found["loudness"]) + octaves
        wanted = register().centroid if colour is None else colour
        octaves += min(max(own, wanted - LEEWAY), wanted + LEEWAY) - own
        if voiced.any() and (home := register().pitch) is not None:
            # It stays where it was sung unless that is 8 semitones from home, or more.
            away = home - float(found["pitch"][voiced].median()) - semitones
            semitones += 12 * math.trunc((away + math.copysign(4, away)) / 12)
    found["pitch"], found["centroid"] = (found["pitch"] + semitones) * voiced, found["centroid"] + octaves
    if not voiced.any():
        del found["pitch"]
    if cue.literal < OWN_COLOUR:
        del found["centroid"]
    return {name: values for name, values in found.items() if name not in map(REPLACES.get, cue.follow)}
