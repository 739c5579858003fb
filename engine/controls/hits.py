"""The hits lane. Its feature is onset strength: the rise of a mel spectrum."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from engine.controls import volume
from engine.controls.control import Canvas, Distance, mel_bands, overshoot, together
from engine.cue import UNITY_DBFS, Cue
from engine.curves import since, until
from engine.models.heads import Features

LANE, TERMS = "hits", ("hits",)
FEATURE, SIZE, LOGITS = "onset", 8, True
LISTENS, ROUGH = (), True
STRONG, CALM = 1.5, -2.5  # the least onset logit at a hit, and the most between hits
FAINTEST_DB = 2.0  # under the usual level
FALLS = (30.0, 60.0)  # dB a second: bounds on the decay asked for between hits
AFTER = 0.04  # seconds that an attack may take
BURST = 0.04  # the time constant of a rough hit
WINDOW = 0.0116  # seconds
RANGE_DB = 50.0  # below the loudest band nearby
FULL_DB = 6.0  # a mean rise of this much reads as 63%


def onset_strength(audio: Tensor, rate: int, step: int, window: int) -> Tensor:
    """The mean rise of the mel bands in dB, over their peak in the 25 ms before, each `step` samples."""
    padded = F.pad(audio.mean(1), (window // 2 + step, window // 2 - step))
    spectrum = torch.fft.rfft(padded.unfold(1, window, step) * torch.hann_window(window, device=audio.device))
    bands = mel_bands(rate, window, min(32, window // 6), audio.device)
    power = bands @ (spectrum.real.square() + spectrum.imag.square()).mT
    reach, hold = rate // (4 * step), max(round(0.025 * rate / step), 1)
    nearby = F.max_pool1d(power.amax(1, keepdim=True), 2 * reach + 1, 1, reach)
    floor = nearby[..., 1:] * 10 ** (-RANGE_DB / 10) + 1e-8  # the same on both sides, or its steps would rise
    before = F.max_pool1d(F.pad(power, (hold - 1, 0), mode="replicate"), hold, 1)
    return 10 * F.relu(((power[..., 1:] + floor) / (before[..., :-1] + floor)).log10()).mean(1)


def teach(audio: Tensor, rate: int, hop: int) -> Tensor:
    rise = onset_strength(audio, rate, hop // SIZE, 2 * max(round(WINDOW * rate / 2), hop // SIZE))
    return (1 - (-rise / FULL_DB).exp()).unflatten(1, (-1, SIZE))


def head_loss(guess: Tensor, truth: Tensor) -> Tensor:
    return 8 * F.binary_cross_entropy_with_logits(guess, truth)


def attacks_at(
    canvas: Canvas, times: Sequence[float], strong: float, spared: Sequence[float] = ()
) -> Distance:
    """An attack of at least `strong` at each of `times`, and none elsewhere except at the `spared` times."""
    steps = canvas.times(SIZE)
    step = 2 * steps[0]
    wanted = np.array([time for time in times if 0 <= time < steps[-1]])
    near = np.clip(np.round(wanted / step).astype(int)[:, None] + (-1, 0), 0, len(steps) - 1)
    free = since(np.sort([*times, *spared]) - 1.5 * step, steps) < AFTER
    peaks, between = canvas.tensor(near), canvas.tensor(~free)

    def distance(features: Features) -> Tensor:
        onset = features[FEATURE].flatten(1)
        missing = overshoot(strong - onset[:, peaks].logsumexp(2)).sum(1)
        return missing + (overshoot(onset - CALM) * between).sum(1)

    return distance


def strokes(cue: Cue, canvas: Canvas, events: Sequence[float], alone: bool) -> Distance:
    """Each event is loud enough to count. If they are `alone`, a sound that decays does so between them."""
    times = canvas.times()
    usual, age = volume.usual_level(cue, times), since(events, times)
    lowest = np.where(age < 2 * times[0], usual - FAINTEST_DB, -np.inf)
    highest = np.full(len(times), np.inf)
    if alone and canvas.fall:
        fallen = np.minimum(np.clip(canvas.fall, *FALLS) * age, 42)
        highest = np.where(until(events, times) > 3 * times[0], usual + 12 - fallen, np.inf)
    return volume.within(canvas, lowest, highest)


def distances(cue: Cue, canvas: Canvas) -> dict[str, Distance]:
    starts = [note.start for note in cue.notes] if "notes" in cue.follow else []
    attacks = attacks_at(canvas, cue.hits, STRONG, starts)
    return {"hits": together(attacks, strokes(cue, canvas, cue.hits, alone=not starts))}


def noise(samples: int) -> np.ndarray:
    """Dull, and at about 0 dB."""
    white = np.random.default_rng(0).standard_normal(samples)
    return 10 ** (UNITY_DBFS / 20) * np.convolve(white, 0.3 * 0.95 ** np.arange(96), "same")


def bursts(canvas: Canvas, times: Sequence[float], samples: int) -> np.ndarray:
    """A thud of noise at each time."""
    return 3 * noise(samples) * np.exp(-since(times, np.arange(samples) / canvas.rate) / BURST)


def rough(cue: Cue, canvas: Canvas, audio: np.ndarray) -> np.ndarray:
    return audio + bursts(canvas, cue.hits, len(audio))
