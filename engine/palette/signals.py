"""The signals that an adapter reads, as one tensor of [batch, frames, SIZE]. NaN means not given.

loudness, pitch, centroid and timbre are the paper's. The others say what lanes say, which is less.
"""

from __future__ import annotations

import math
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn import functional as F

from engine.controls import brightness, hits, notes, timbre, volume

VOICES = 6
SIZES = {
    "loudness": 4,  # in the level head's units
    "pitch": notes.STEPS,  # MIDI; 0 where there is none
    "centroid": brightness.SIZE,
    "timbre": timbre.SIZE,
    "swell": 2,  # loudness over a longer span, and the log of that span in seconds
    "notes": VOICES * notes.STEPS,  # as written, without vibrato; 0 in a rest
    "attacks": hits.SIZE,  # each one's strength, shared between the two nearest steps
    "beats": hits.SIZE + 4,  # the same, then the phase of the beat and of its sixteenths
    "blur": 1,  # the root of the median filter's width in seconds
}
SIZE = sum(SIZES.values())
PLACES = {
    name: slice(end - SIZES[name], end) for name, end in zip(SIZES, accumulate(SIZES.values()), strict=True)
}
CONTOURS = ("loudness", "pitch", "centroid")
VOICED = 0.45  # the least salience of a pitch
AUDIBLE_DB = 40.0  # under the loudest frame, past which a frame's pitch and colour mean nothing
FAINTEST_ATTACK = 0.3  # in the onset teacher's units
WRITTEN_SPAN = 0.2  # seconds; a median over this takes the vibrato out of a pitch


def blank(batch: int, frames: int, device: torch.device) -> Tensor:
    return torch.full((batch, frames, SIZE), math.nan, device=device)


def part(signals: Tensor, name: str) -> Tensor:
    return signals[..., PLACES[name]]


def without(signals: Tensor, *names: str) -> Tensor:
    rest = signals.clone()
    for name in names:
        part(rest, name).fill_(math.nan)
    return rest


def heard_pitch(audio: Tensor, rate: int, hop: int) -> Tensor:
    """CREPE's pitch, [batch, frames, steps]."""
    salience = notes.teach(audio, rate, hop).unflatten(2, (notes.STEPS, notes.BINS))
    strength, peak = salience.max(3, keepdim=True)
    near = (peak + torch.arange(-4, 5, device=audio.device)).clamp(0, notes.BINS - 1)
    weights = salience.gather(3, near) + 1e-9
    bins = (near * weights).sum(3) / weights.sum(3)
    return (notes.LOWEST_PITCH + bins / notes.BINS_PER_SEMITONE) * (strength[..., 0] > VOICED)


def extract(audio: Tensor, rate: int, hop: int, pitch: Tensor | None = None) -> Tensor:
    """What can be heard in [batch, channels, frames * hop]. Give the `pitch` if it is known already."""
    signals = blank(len(audio), audio.shape[2] // hop, audio.device)
    loudness = volume.teach(audio, rate, hop // SIZES["loudness"]).reshape(*signals.shape[:2], -1)
    level = loudness.amax(2, keepdim=True)
    audible = level > level.amax(1, keepdim=True) - AUDIBLE_DB / volume.SPREAD_DB
    pitch = (heard_pitch(audio, rate, hop) if pitch is None else pitch) * audible
    written = _median(pitch, WRITTEN_SPAN * rate / hop)
    found = {
        "loudness": loudness,
        "pitch": pitch,
        "centroid": held(brightness.teach(audio, rate, hop), audible),
        "timbre": held(timbre.teach(audio, rate, hop), audible),
        "notes": F.pad(written, (0, SIZES["notes"] - notes.STEPS)),
        "attacks": _peaks(hits.teach(audio, rate, hop)),
    }
    for name, values in found.items():
        part(signals, name).copy_(values)
    return signals


def held(values: Tensor, audible: Tensor) -> Tensor:
    """A silent frame takes the values of the last audible one, so that only loudness tells of silence."""
    frames = torch.arange(values.shape[1], device=values.device)[:, None]
    last = torch.where(audible, frames, audible.byte().argmax(1, keepdim=True)).cummax(1).values
    return values.gather(1, last.expand_as(values))


def blurred(signals: Tensor, seconds: float, frame_rate: float) -> Tensor:
    """With the contours median-filtered, which leaves their broad shape."""
    signals = signals.clone()
    for name in CONTOURS:
        part(signals, name).copy_(_median(part(signals, name), seconds * frame_rate))
    part(signals, "blur").fill_(math.sqrt(seconds))
    return signals


def mean_timbre(signals: Tensor) -> Tensor:
    """Over time, weighted by amplitude: [batch, 1, coefficients]."""
    weights = (part(signals, "loudness").amax(2, keepdim=True) * volume.SPREAD_DB / 8.686).softmax(1)
    return (weights * part(signals, "timbre")).sum(1, keepdim=True)


def _median(values: Tensor, frames: float) -> Tensor:
    """Over a window of about so many frames, along the steps of [batch, frames, steps]."""
    reach = int(frames * values.shape[2] / 2)
    padded = F.pad(values.flatten(1)[:, None], (reach, reach), mode="replicate")[:, 0]
    return padded.unfold(1, 2 * reach + 1, 1).sort(2).values[..., reach].reshape(values.shape)


def _peaks(onset: Tensor) -> Tensor:
    """Each attack's strength, shared between its step and the stronger neighbour."""
    strength = onset.flatten(1)
    peaks = strength * (strength == F.max_pool1d(strength, 13, 1, 6)) * (strength > FAINTEST_ATTACK)
    before, after = F.pad(strength, (1, -1)), F.pad(strength, (-1, 1))
    lean = 0.5 * (after - before) / (strength + 1e-6)
    later, sooner = peaks * lean.clamp(0, 0.5), peaks * (-lean).clamp(0, 0.5)
    return (peaks - later - sooner + F.pad(later, (1, -1)) + F.pad(sooner, (-1, 1))).reshape(onset.shape)
