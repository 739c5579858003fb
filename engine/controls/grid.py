"""The grid lane. Its feature is librosa's predominant local pulse."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from engine.controls.control import Canvas, Distance, overshoot, together
from engine.controls.hits import attacks_at, bursts, onset_strength, strokes
from engine.cue import Cue
from engine.models.heads import Features

LANE, TERMS = "grid", ("beats", "pulse")
FEATURE, SIZE, LOGITS = "pulse", 2, True
LISTENS, ROUGH = (), True
STRONG = 1.5  # the least onset logit on a beat
DIVISIONS = (0.5,)  # where else in a beat an attack may fall


def teach(audio: Tensor, rate: int, hop: int) -> Tensor:
    """It passes no gradient, so end-to-end guidance steers the grid by its attacks alone."""
    import librosa

    rise = onset_strength(audio.detach(), rate, hop // SIZE, hop).cpu().numpy()
    window = min(3 * rate * SIZE // hop, rise.shape[1])
    pulse = librosa.beat.plp(
        onset_envelope=rise, sr=rate, hop_length=hop // SIZE, win_length=window, tempo_min=55, tempo_max=200
    )
    return torch.from_numpy(pulse).float().to(audio.device).unflatten(1, (-1, SIZE))


def head_loss(guess: Tensor, truth: Tensor) -> Tensor:
    return 0.5 * F.binary_cross_entropy_with_logits(guess, truth)


def _sets_the_rhythm(cue: Cue) -> bool:
    """Notes and hits say where every attack is, which leaves the grid only the accents."""
    return not cue.follow.keys() & {"notes", "hits"}


def distances(cue: Cue, canvas: Canvas) -> dict[str, Distance]:
    beats, times = np.array(cue.beats), canvas.times(SIZE)
    swing = np.cos(2 * np.pi * np.interp(times, beats, np.arange(len(beats))))
    side = canvas.tensor(np.sign(swing) * (np.abs(swing) > 0.7) * (times > beats[0]) * (times < beats[-1]))

    def pulse(features: Features) -> Tensor:
        return (overshoot(1 - side * (features[FEATURE].flatten(1) + 1)) * side.abs()).sum(1)

    if not _sets_the_rhythm(cue):
        return {"pulse": pulse}
    between = [time for part in DIVISIONS for time in beats[:-1] + part * np.diff(beats)]
    attacks = attacks_at(canvas, cue.beats, STRONG, between)
    return {"pulse": pulse, "beats": together(attacks, strokes(cue, canvas, cue.beats, alone=False))}


def rough(cue: Cue, canvas: Canvas, audio: np.ndarray) -> np.ndarray:
    return audio + bursts(canvas, cue.beats, len(audio)) if _sets_the_rhythm(cue) else audio
