"""Training the judge, on real recordings only."""

from __future__ import annotations

from pathlib import Path
from random import Random

import numpy as np
import torch
from scipy import signal
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from engine.devices import mixed_precision
from engine.evaluation import lanes
from engine.evaluation.judge import HOP, MELS, NAMES, REDUCED, REFERENCES, WINDOW, Judge, mel_decibels
from engine.evaluation.phrases import RATE, Recording, load_recordings, phrase
from engine.evaluation.sources import SOURCES
from engine.files import explained
from engine.models.weights import write_weights
from engine.training.data.dynamics import wander
from engine.training.data.recordings import write_credits

BATCH = 64
PHRASE_FRAMES = WINDOW + 32


def train_judge(corpus: Path, path: Path, steps: int = 9000, phrases: int = 400) -> Judge:
    """Learn from `phrases` phrases of each class in the train split; save to `path`, with credits beside."""
    train, held_out = (load_recordings(corpus, split) for split in ("train", "test"))
    rows = [one.row for split in (train, held_out) for recordings in split.values() for one in recordings]
    with explained(f"write beside {path}"):
        write_credits(path.with_name(f"{path.stem}-credits.csv"), rows)
    spectra, labels = _examples(train, phrases)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        judge = _fit(spectra, labels, steps).half().float()  # as its file will hold it
    _keep_references(judge, spectra, held_out)
    write_weights(path, judge.state_dict(), classes=NAMES)
    return Judge.load(path)


def _examples(recordings: dict[str, list[Recording]], count: int) -> tuple[Tensor, Tensor]:
    rng, seconds = Random(0), PHRASE_FRAMES * HOP / RATE
    spectra = [
        mel_decibels(_in_a_room(phrase(source, recordings[source.name], seconds, rng), rng)).half()
        for _ in trange(count, desc="Sequencing recordings", disable=None, leave=False)
        for source in SOURCES
    ]
    return torch.stack(spectra), torch.arange(len(SOURCES)).repeat(count)


def _in_a_room(audio: np.ndarray, rng: Random) -> np.ndarray:
    """Sometimes reverberant, so that the room a class was recorded in does not give it away."""
    if rng.random() < 0.7:
        return audio
    length = round(rng.uniform(0.1, 0.8) * RATE)
    tail = np.random.default_rng(rng.randrange(2**32)).normal(size=length) * np.logspace(0, -3, length)
    response = (tail * rng.uniform(0.1, 0.8) / np.linalg.norm(tail)).astype(np.float32)
    return audio + signal.fftconvolve(audio, response)[: len(audio)]


def _curves(points: int, length: int) -> Tensor:
    return wander(BATCH, points, length, torch.device("cpu"))


def _augment(spectra: Tensor) -> Tensor:
    """A window of each, with another microphone, fader move, bandwidth and noise floor."""
    starts = torch.randint(PHRASE_FRAMES - WINDOW, (BATCH,)).tolist()
    windows = torch.stack([one[:, n : n + WINDOW] for one, n in zip(spectra, starts, strict=True)]).float()
    equaliser = 5 * _curves(3, MELS) + 3 * _curves(12, MELS)
    roll_off = (torch.arange(MELS) - MELS * (0.65 + torch.rand(BATCH, 1))).clamp_min(0) * 3
    windows += (equaliser - roll_off)[:, :, None] + 4 * _curves(3, WINDOW)[:, None]
    floor = windows.amax((1, 2))[:, None] - 40 - 50 * torch.rand(BATCH, 1) + 5 * _curves(3, MELS)
    return torch.maximum(windows, floor[:, :, None] + 2 * torch.randn(MELS, WINDOW))


def _mix_up(windows: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Blend each example and its label with a neighbour's: some classes have only ten recordings."""
    share = 0.5 * torch.rand(BATCH, 1) ** 3
    targets = functional.one_hot(labels, len(NAMES)).float()
    return windows.lerp(windows.roll(1, 0), share[:, :, None]), targets.lerp(targets.roll(1, 0), share)


def _fit(spectra: Tensor, labels: Tensor, steps: int) -> Judge:
    judge = Judge()
    judge.convolutions.to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]
    optimiser = torch.optim.AdamW(judge.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps, pct_start=0.15)
    for _ in trange(steps, desc="Training the judge", disable=None, leave=False):
        batch = torch.randint(len(labels), (BATCH,))
        windows, targets = _mix_up(_augment(spectra[batch]), labels[batch])
        with mixed_precision(torch.device("cpu")):
            logits = judge.classify(judge(windows))
        optimiser.zero_grad()
        functional.cross_entropy(logits.float(), targets, label_smoothing=0.1).backward()
        optimiser.step()
        schedule.step()
    return judge.eval()


@torch.no_grad()
def _keep_references(judge: Judge, spectra: Tensor, held_out: dict[str, list[Recording]]) -> None:
    """Fix the embedding's principal components on training data, then hear the held-out recordings."""
    batches = spectra[: 30 * len(NAMES), :, :WINDOW].float().split(BATCH)
    embeddings = torch.cat([judge(batch) for batch in batches])
    judge.components.copy_(torch.linalg.eigh(embeddings.T.cov()).eigenvectors[:, -REDUCED:])
    rng = Random(1)
    for index, source in enumerate(SOURCES):
        takes = (phrase(source, held_out[source.name], lanes.SECONDS, rng) for _ in range(REFERENCES))
        verdicts = [judge.hear(take, RATE) for take in takes]
        judge.references[index] = torch.from_numpy(np.stack([verdict.embedding for verdict in verdicts]))
        judge.recognised[index] = sum(verdict.name == source.name for verdict in verdicts) / REFERENCES
