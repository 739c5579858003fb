"""The judge of quality: a small classifier of real recordings, and Fréchet distance in its embedding."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import librosa
import numpy as np
import soxr
import torch
from torch import Tensor, nn

from engine.errors import CueLatchError
from engine.evaluation.phrases import RATE
from engine.evaluation.sources import SOURCES
from engine.models.weights import read_weights

SHIPPED = Path(__file__).with_name("judge.safetensors")
NAMES = tuple(source.name for source in SOURCES)
FFT, HOP, MELS = 1024, 640, 96
WINDOW = 96  # frames heard at once, about 2 s
RANGE_DB = 60.0  # heard below a window's peak
QUIET_DB = 40.0  # a window this far below the take's loudest has no vote
WIDTH, REDUCED = 128, 12  # of the embedding, and of its principal components
REFERENCES = 32  # held-out phrases kept for each class


class Verdict(NamedTuple):
    name: str  # the class heard, or "silence"
    embedding: np.ndarray
    odds: dict[str, float]  # the probability of each class; all 0 for silence


@cache
def _mel_filters() -> Tensor:
    return torch.from_numpy(librosa.filters.mel(sr=RATE, n_fft=FFT, n_mels=MELS, fmin=20, fmax=14000))


def mel_decibels(audio: np.ndarray) -> Tensor:
    """[MELS, frames] of mono audio at `RATE`, whatever its level; at least a window long."""
    wave = torch.from_numpy(np.pad(audio, (0, max(0, WINDOW * HOP - len(audio))))).float()
    wave = wave / wave.abs().max().clamp_min(1e-9)
    spectrum = torch.stft(wave, FFT, HOP, window=torch.hann_window(FFT), return_complex=True)
    return 10 * torch.log10(_mel_filters() @ (spectrum.real**2 + spectrum.imag**2) + 1e-12)


def _layer(inputs: int, outputs: int, kernel: int, stride: int | tuple[int, int]) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Judge(nn.Module):
    """Its file also holds the embeddings of held-out recordings, so that judging needs no corpus."""

    components: Tensor
    references: Tensor
    recognised: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            _layer(1, 16, 5, 2), _layer(16, 48, 3, 2), _layer(48, 64, 3, 2), _layer(64, 64, 3, 1)
        )
        self.frames = nn.Sequential(nn.Linear(64 * MELS // 8, 256), nn.LayerNorm(256), nn.ReLU())
        self.embed = nn.Sequential(nn.Dropout(0.2), nn.Linear(512, WIDTH), nn.LayerNorm(WIDTH))
        self.classify = nn.Linear(WIDTH, len(NAMES))
        self.register_buffer("components", torch.eye(WIDTH, REDUCED))
        self.register_buffer("references", torch.zeros(len(NAMES), REFERENCES, REDUCED))
        self.register_buffer("recognised", torch.zeros(len(NAMES)))  # accuracy on those recordings

    @classmethod
    def load(cls, path: Path | None = None) -> Judge:
        """The judge in `path`, or else the shipped one."""
        path = path or SHIPPED
        if not path.is_file():
            raise CueLatchError(f"There is no judge at {path}; add --corpus to train one.")
        judge, (tensors, notes) = cls(), read_weights(path)
        if notes.get("classes") != list(NAMES):
            raise CueLatchError(f"{path} is not a judge of this version's classes; train another.")
        judge.load_state_dict(tensors)
        return judge.eval()

    def forward(self, windows: Tensor) -> Tensor:
        """Embeddings of [batch, MELS, WINDOW] in dB, each heard from its own peak down."""
        scaled = ((windows - windows.amax((1, 2), keepdim=True)) / RANGE_DB).clamp_min(-1) + 0.5
        maps = self.convolutions(scaled[:, None])
        frames = self.frames(maps.permute(0, 3, 2, 1).flatten(2))
        return self.embed(torch.cat((frames.mean(1), frames.amax(1)), 1))

    @torch.inference_mode()
    def hear(self, audio: np.ndarray, rate: int) -> Verdict:
        """The verdict on a whole take, [samples] or [samples, channels]."""
        mono = soxr.resample(np.nan_to_num(audio).reshape(len(audio), -1).mean(axis=1), rate, RATE)
        windows = mel_decibels(mono).unfold(1, WINDOW, WINDOW // 2).transpose(0, 1)
        peaks = windows.amax((1, 2))
        embedding = self(windows[peaks >= peaks.max() - QUIET_DB]).mean(0)
        odds = self.classify(embedding).softmax(0) * bool(mono.any())
        name = NAMES[int(odds.argmax())] if odds.any() else "silence"
        reduced = (embedding @ self.components).numpy()
        return Verdict(name, reduced, dict(zip(NAMES, odds.tolist(), strict=True)))

    def belief(self, audio: np.ndarray, rate: int, name: str) -> float:
        """The probability that a take is of the class `name`."""
        return self.hear(audio, rate).odds[name]

    def distance(self, embeddings: np.ndarray, names: Sequence[str]) -> float:
        """Fréchet distance from takes' embeddings to held-out recordings in the same mix of classes."""
        mix = Counter(NAMES.index(name) for name in names)
        references = [self.references[index].repeat(count, 1) for index, count in mix.items()]
        return frechet_distance(embeddings, torch.cat(references).numpy())

    def on_recordings(self, names: Sequence[str]) -> tuple[list[float], float]:
        """Accuracies and distance when held-out recordings stand in for takes of the classes `names`."""
        classes = [NAMES.index(name) for name in names]
        draws = np.random.default_rng(0).integers(REFERENCES, size=(20, len(names)))
        distances = [self.distance(self.references.numpy()[classes, draw], names) for draw in draws]
        return self.recognised[classes].tolist(), float(np.mean(distances))


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Between Gaussians fitted to two sets of rows. Singular covariances are fine."""
    means = [rows.mean(axis=0, dtype=np.float64) for rows in (first, second)]
    a, b = (np.cov(rows, rowvar=False, bias=True) for rows in (first, second))
    shared = np.sqrt(np.linalg.eigvals(a @ b).real.clip(0)).sum()
    return max(0.0, float(np.sum((means[0] - means[1]) ** 2) + np.trace(a + b) - 2 * shared))
