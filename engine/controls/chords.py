"""Chords on the notes lane. The feature is chroma: how strong each pitch class is beside the strongest."""

from __future__ import annotations

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from engine.controls import notes
from engine.controls.control import Canvas, Distance, overshoot, played, power_spectra
from engine.cue import Cue
from engine.curves import since, until
from engine.models.heads import Features

LANE, TERMS = "notes", ("chroma",)
FEATURE, SIZE, LOGITS = "chroma", 12, True
LISTENS, ROUGH = (), True
WINDOW = 0.186  # seconds
SILENCE = 3e-4  # an amplitude
ON, OFF = 0.7, -0.7  # the least logit of a chord tone, and the most of any other
CHANGE = 0.05  # seconds on each side of an attack in which two chords may mix
MAX_VOICES = 10  # in the rough sound


@cache
def _filters(rate: int, size: int, device: torch.device) -> Tensor:
    import librosa

    # Weighted toward the octaves where fundamentals lie, so that overtones count for little.
    weights = librosa.filters.chroma(sr=rate, n_fft=size, ctroct=3.3, octwidth=1.5)
    return torch.from_numpy(weights).square().T.to(device)


def teach(audio: Tensor, rate: int, hop: int) -> Tensor:
    size = 2 * round(WINDOW * rate / 2)
    power = power_spectra(audio, size, hop) @ _filters(rate, size, audio.device)
    return ((power + 1e-14) / (power.amax(2, keepdim=True) + SILENCE**2)).sqrt().clamp(max=1)


def head_loss(guess: Tensor, truth: Tensor) -> Tensor:
    return 2 * F.binary_cross_entropy_with_logits(guess, truth)


def distances(cue: Cue, canvas: Canvas) -> dict[str, Distance]:
    """Each chord tone is strong, and the other pitch classes are weak."""
    _, chords = played(cue.notes)
    times = canvas.times()
    classes = chords.classes_at(times)
    settled = np.minimum(since(chords.starts, times), until(chords.starts, times)) > CHANGE
    wanted, counts = canvas.tensor(classes), canvas.tensor(classes.any(1) & settled)

    def chroma(features: Features) -> Tensor:
        excess = wanted * (ON - features[FEATURE]) + (1 - wanted) * (features[FEATURE] - OFF)
        return (overshoot(excess).sum(2) * counts).sum(1)

    return {"chroma": chroma}


def rough(cue: Cue, canvas: Canvas, audio: np.ndarray) -> np.ndarray:
    """A tone for each voice, together about as loud as one."""
    voices = played(cue.notes)[1].voices[:MAX_VOICES]
    times = np.arange(len(audio)) / canvas.rate
    sounding = sum(~np.isnan(voice.pitch_at(times)) for voice in voices)
    return audio + sum(notes.tone(voice, canvas, times) for voice in voices) / np.sqrt(
        np.maximum(sounding, 1)
    )
