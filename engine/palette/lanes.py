"""A cue's lanes as signals."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence

import numpy as np
from torch import Tensor

from engine.controls import volume
from engine.controls.control import Canvas, played
from engine.cue import Cue
from engine.palette.signals import SIZES, VOICES, blank, part

MAX_VOICES = 32  # that are looked at
STRENGTH = 0.9  # of an attack that a lane asks for
STEPS = SIZES["attacks"]


def lane_signals(cue: Cue, canvas: Canvas, lanes: Container[str]) -> Tensor:
    """[1, frames, SIZE]: the canvas's contours, and those of `lanes` that are volume, notes, hits or grid."""
    signals, found = blank(1, canvas.frames, canvas.device), {}
    for name, contour in canvas.contours.items():
        part(signals, name).copy_(contour)
    attacks = list(cue.hits) if "hits" in lanes else []
    if "notes" in lanes:
        attacks += played(cue.notes)[1].starts
        found["notes"] = _voices(cue, canvas)
    if attacks:
        found["attacks"] = _impulses(attacks, canvas)
    if "grid" in lanes:
        found["beats"] = _beats(cue.beats, canvas)
    if "volume" in lanes:
        found["swell"] = _swell(cue, canvas)
    for name, values in found.items():
        part(signals, name).copy_(canvas.tensor(values))
    return signals


def _voices(cue: Cue, canvas: Canvas) -> np.ndarray:
    """The highest notes that sound at each step."""
    times = canvas.times(SIZES["pitch"])
    top = np.zeros((VOICES, len(times)))
    for voice in played(cue.notes)[1].voices[:MAX_VOICES]:
        top = np.sort(np.vstack([top, np.nan_to_num(voice.pitch_at(times))]), axis=0)[1:]
    return top.reshape(VOICES, canvas.frames, -1).transpose(1, 0, 2).reshape(canvas.frames, -1)


def _impulses(times: Sequence[float], canvas: Canvas) -> np.ndarray:
    count = canvas.frames * STEPS
    places = np.array(times) * canvas.rate * STEPS / canvas.hop - 0.5
    places = places[(places >= -0.5) & (places < count - 1)].clip(0)
    steps, late = places.astype(int), places % 1
    shares = np.bincount(steps, 1 - late, count) + np.bincount(steps + 1, late, count)
    return STRENGTH * shares.clip(max=1).reshape(-1, STEPS)


def _beats(beats: Sequence[float], canvas: Canvas) -> np.ndarray:
    """The pulse carries on for a beat past both ends of the lane, and then is not given."""
    first, last = (beats[1] - beats[0], beats[-1] - beats[-2]) if len(beats) > 1 else (0.5, 0.5)
    known = [beats[0] - first, *beats, beats[-1] + last]
    turn = 2 * np.pi * np.interp(canvas.times(), known, np.arange(len(known)), np.nan, np.nan)[:, None]
    phases = np.hstack([wave(turn * (1, 4)) for wave in (np.cos, np.sin)])
    return np.hstack([_impulses(beats, canvas) + 0 * turn, phases])


def _swell(cue: Cue, canvas: Canvas) -> np.ndarray:
    times = canvas.times()
    level = (volume.asked_level(cue, times) - volume.CENTRE_DB) / volume.SPREAD_DB
    values = np.stack([level, np.full(len(times), math.log(volume.span(canvas.fall)))], 1)
    return np.where(volume.sounding(cue, times, canvas.fall)[:, None], values, np.nan)
