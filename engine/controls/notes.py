"""The notes lane. Its feature is CREPE's pitch salience."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from engine.controls import hits, volume
from engine.controls.control import Canvas, Distance, overshoot, played, together
from engine.cue import UNITY_DBFS, Cue
from engine.curves import since, until
from engine.harmony import Harmony
from engine.melody import Melody
from engine.models import crepe
from engine.models.heads import Features

LANE, TERMS = "notes", ("pitch", "phrasing")
STEPS, BINS = 2, crepe.BINS
FEATURE, SIZE, LOGITS = "pitch", STEPS * BINS, True
LISTENS, ROUGH = (), True
LOWEST_PITCH, BINS_PER_SEMITONE = 23.4608, 5
STRUCK, BOWED = 1.0, -1.0  # the least onset logit at a note's start, for sounds that decay and that sustain
LEEWAY_DB = 4.0
RELEASE, STEEPEST_FALL = 120.0, 25.0  # dB a second
VOICED, MARGIN = 1.0, 0.0  # in logits
HARMONICS, ROLLOFF = 12, 1.3
ACTIVE = 0.2  # salience above which a bin counts as one of the few that are on


def teach(audio: Tensor, rate: int, hop: int) -> Tensor:
    times = (torch.arange(audio.shape[2] // hop * STEPS, device=audio.device) + 0.5) * (hop / STEPS / rate)
    return crepe.salience(audio.mean(1), rate, times).reshape(len(audio), -1, SIZE)


def head_loss(guess: Tensor, truth: Tensor) -> Tensor:
    """Cross entropy, with the few active bins and the many idle ones averaged apart."""
    errors, active = F.binary_cross_entropy_with_logits(guess, truth, reduction="none"), truth > ACTIVE
    means = [
        (errors * part).sum((1, 2)) / part.sum((1, 2)).clamp(min=guess.shape[1]) for part in (active, ~active)
    ]
    return (means[0] + means[1]).mean()


def distances(cue: Cue, canvas: Canvas) -> dict[str, Distance]:
    line, notes = played(cue.notes)
    strong = STRUCK if canvas.fall else BOWED
    attacks = hits.attacks_at(canvas, notes.starts, strong, cue.hits if "hits" in cue.follow else ())
    return {"pitch": _pitch(line, notes, canvas), "phrasing": together(attacks, _gate(cue, notes, canvas))}


def _pitch(line: Melody, notes: Harmony, canvas: Canvas) -> Distance:
    times = canvas.times(STEPS)
    alone = ~notes.classes_at(times).any(1) & (since(line.starts, times) > 0.015)
    return in_tune(np.where(alone, line.pitch_at(times), np.nan), canvas)


def in_tune(pitch: np.ndarray, canvas: Canvas) -> Distance:
    """Where a step has a `pitch`, it is salient, more so than all others, and equally on its two sides."""
    wanted = (pitch - LOWEST_PITCH) * BINS_PER_SEMITONE
    steps = np.flatnonzero((wanted >= 0) & (wanted < BINS))
    offsets = canvas.tensor(np.arange(BINS)) - canvas.tensor(wanted[steps])[:, None]
    bell = (-0.5 * (offsets / 1.25) ** 2).softmax(1)
    others, sides = torch.where(offsets.abs() > 4, 0.0, -1e4), offsets * bell
    pitched = canvas.tensor(steps)

    def distance(features: Features) -> Tensor:
        salience = features[FEATURE].unflatten(2, (STEPS, BINS)).flatten(1, 2)[:, pitched]
        own, lean = (salience * bell).sum(2), (salience * sides).sum(2)
        rival = (salience + others).logsumexp(2)
        return (overshoot(VOICED - own) + overshoot(rival + MARGIN - own) + overshoot(lean.abs())).sum(1)

    return distance


def _gate(cue: Cue, notes: Harmony, canvas: Canvas) -> Distance:
    """Every note sounds, at about the level of the others and no longer than is natural; rests die away."""
    times = canvas.times()
    held, age = notes.held_at(times), np.minimum(since(notes.starts, times), 60)
    rest = since(times[held], times)
    if "hits" in cue.follow:
        rest = np.minimum(rest, since(cue.hits, times))
    resting = ~held & (rest > 0.07) & (until(notes.starts, times) > 0.05)
    usual = volume.usual_level(cue, times)
    fall = min(canvas.fall, STEEPEST_FALL) * age
    lowest = np.where(held & (age > 0.04), usual - LEEWAY_DB - 1.5 * fall, -np.inf)
    highest = np.where(held, usual + 1.5 * LEEWAY_DB - 0.7 * fall, np.inf)
    highest[resting] = (usual - np.minimum(RELEASE * rest, 40))[resting]
    return volume.within(canvas, lowest, highest)


def rough(cue: Cue, canvas: Canvas, audio: np.ndarray) -> np.ndarray:
    """Notes that hold chords are played by that control instead."""
    line, notes = played(cue.notes)
    return audio if notes.has_chords else audio + tone(line, canvas, np.arange(len(audio)) / canvas.rate)


def harmonics(pitch: np.ndarray, rate: int) -> np.ndarray:
    """A plain tone at about 0 dB, given a MIDI pitch for each sample; silent where that is NaN."""
    hertz = np.nan_to_num(440 * 2 ** ((pitch - 69) / 12))
    phase = (2 * np.pi * (np.cumsum(hertz / rate) % 1)).astype(np.float32)
    wave = sum(np.sin(k * phase) * (k * hertz < rate / 2) / k**ROLLOFF for k in range(1, HARMONICS + 1))
    return 1.2 * 10 ** (UNITY_DBFS / 20) * wave * (hertz > 0)


def tone(line: Melody, canvas: Canvas, times: np.ndarray) -> np.ndarray:
    age = np.minimum(since(line.starts, times), 60)
    left = until([note.end for note in line.notes], times)
    envelope = np.minimum(np.minimum(age / 0.004, left / 0.02), 1)
    decay = 10 ** (-min(canvas.fall, STEEPEST_FALL) * age / 20)
    return harmonics(line.pitch_at(times), canvas.rate) * envelope * decay
