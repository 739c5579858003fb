"""The volume lane. Its feature is the level of each frame."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from engine.controls.control import Canvas, Distance, overshoot, played
from engine.cue import UNITY_DBFS, Cue
from engine.curves import lane_at, since, until
from engine.models.heads import Features

LANE, TERMS = "volume", ("loudness", "unbroken", "gaps")
FEATURE, SIZE, LOGITS = "level", 1, False
LISTENS, ROUGH = (FEATURE,), False
LOWEST_DB = -66.0  # the model is asked for nothing quieter; the finish supplies the rest
SPAN, SHORT_SPAN = 1.2, 0.3  # seconds over which loudness is taken, for sounds that decay and that sustain
HEADROOM_DB = 2.0  # with no volume lane, notes and hits sit this far under 0 dB
DEEPEST_DIP_DB = 3.0  # that a sustained sound may take under the lane
CREST_DB = 5.0  # the least by which a decaying sound's mean power stands over its mean in decibels
BREATH = 0.2  # seconds; a longer gap between notes is a rest
RING = 0.4  # seconds after an attack in which a decaying sound answers to the lane
FLOOR_DB = -75.0
CENTRE_DB, SPREAD_DB = -30.0, 10.0  # the head works in these units


def teach(audio: Tensor, rate: int, hop: int) -> Tensor:
    window = torch.hann_window(2 * hop, device=audio.device) / hop
    power = F.pad(audio.square().mean(1), (hop // 2, hop // 2)).unfold(1, 2 * hop, hop) @ window
    return (10 * (power + 10 ** (FLOOR_DB / 10)).log10() - CENTRE_DB)[..., None] / SPREAD_DB


def head_loss(guess: Tensor, truth: Tensor) -> Tensor:
    return F.smooth_l1_loss(guess, truth, beta=0.2)


def from_units(level: Tensor) -> Tensor:
    return level * SPREAD_DB + CENTRE_DB


def decibels(features: Features) -> Tensor:
    return from_units(features[FEATURE][..., 0])


def audible(features: Features) -> Tensor:
    """[batch, frames], from 1 down to 0 for a frame far under the loudest nearby. It passes no gradient."""
    level = decibels(features).detach()
    return ((level - F.max_pool1d(level, 43, 1, 21) + 30) / 10).clamp(0, 1) * (level > LOWEST_DB + 6)


def asked_level(cue: Cue, times: np.ndarray) -> np.ndarray:
    return np.maximum(lane_at(cue.volume if "volume" in cue.follow else (), times) + UNITY_DBFS, LOWEST_DB)


def usual_level(cue: Cue, times: np.ndarray) -> np.ndarray:
    """About where notes and hits should sit."""
    return asked_level(cue, times) - (0 if "volume" in cue.follow else HEADROOM_DB)


def within(canvas: Canvas, lowest: np.ndarray, highest: np.ndarray) -> Distance:
    """Each frame's level lies between two bounds, which may be infinite."""
    floor, ceiling = canvas.tensor(lowest), canvas.tensor(np.maximum(highest, LOWEST_DB))

    def distance(features: Features) -> Tensor:
        level = decibels(features)
        return overshoot(torch.maximum(floor - level, level - ceiling) / 6).sum(1)

    return distance


def span(fall: float) -> float:
    return SPAN if fall else SHORT_SPAN


def smooth(values: Tensor, reach: int) -> Tensor:
    """A weighted sum over `reach` frames each way, never quite 0."""
    window = torch.hann_window(2 * reach + 3, False, device=values.device)[1:-1]
    return F.pad(values, (reach, reach)).unfold(-1, len(window), 1) @ window + 1e-9


def local_mean(values: Tensor, weights: Tensor, reach: int) -> Tensor:
    return smooth(values * weights, reach) / smooth(weights, reach)


def sounding(cue: Cue, times: np.ndarray, fall: float) -> np.ndarray:
    """Where the lane applies: not in rests, and not to the dying away of a sound that decays by nature."""
    if not cue.follow.keys() & {"notes", "hits"} or ("notes" not in cue.follow and not fall):
        return times < cue.seconds
    struck = np.zeros(len(times), bool)
    if "notes" in cue.follow:
        _, notes = played(cue.notes)
        struck = notes.held_at(times)
        if fall:
            struck &= since(notes.starts, times) < RING
    if "hits" in cue.follow:
        struck |= since(cue.hits, times) < RING
    return struck


def distances(cue: Cue, canvas: Canvas) -> dict[str, Distance]:
    times = canvas.times()
    heard = sounding(cue, times, canvas.fall)
    detached = not canvas.fall and "notes" in cue.follow
    if detached:  # a breath between notes is part of the line, and lowers its loudness as the ear hears it
        heard |= since(times[heard], times) + until(times[heard].tolist(), times) < BREATH + 2 * times[0]
    asked, applies = canvas.tensor(asked_level(cue, times)), canvas.tensor(heard)
    reach = canvas.count(span(canvas.fall) / 2)
    coverage = smooth(applies, reach)

    def mean_level(features: Features) -> Tensor:
        error = decibels(features) - asked
        if detached:
            near = canvas.count(BREATH * 0.75)
            error = 10 * local_mean(10 ** (error / 10), applies, near).log10()
        return smooth(error * applies, reach) / coverage

    def mean_power(features: Features) -> Tensor:
        return 10 * (smooth(10 ** ((decibels(features) - asked) / 10) * applies, reach) / coverage).log10()

    def loudness(features: Features) -> Tensor:
        # Averaging power lets the attacks carry the level, so the gaps between them cost nothing.
        error = mean_power(features) if canvas.fall else mean_level(features)
        return (overshoot(error.abs() / 6) * applies).sum(1)

    def gaps(features: Features) -> Tensor:
        return (overshoot((CREST_DB - mean_power(features) + mean_level(features)) / 6) * applies).sum(1)

    if canvas.fall and cue.follow.keys() == {"volume"}:
        return {"loudness": loudness, "gaps": gaps}
    if canvas.fall or "notes" in cue.follow:
        return {"loudness": loudness}
    lowest = np.where(times < cue.seconds, asked_level(cue, times) - DEEPEST_DIP_DB, -np.inf)
    return {"loudness": loudness, "unbroken": within(canvas, lowest, np.full(len(times), np.inf))}


def rough(cue: Cue, canvas: Canvas, audio: np.ndarray) -> np.ndarray:
    return audio * 10 ** ((asked_level(cue, np.arange(len(audio)) / canvas.rate) - UNITY_DBFS) / 20)
