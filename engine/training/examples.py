"""What heads learn from: stretches of latents, each with every teacher's reading of its audio."""

from __future__ import annotations

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
import torch
from torch import Tensor

from engine.controls import TEACHERS
from engine.errors import CueLatchError
from engine.models.backbone import Backbone, Estimate, randn, seeded
from engine.models.heads import LARGE_MODEL
from engine.prompts import varied_prompts
from engine.recording import FORMATS
from engine.sampling.readers import head_input
from engine.sampling.recipes import Recipe
from engine.sampling.sampler import prompted, sample, schedule
from engine.sampling.window import sampled_frames

Shard = dict[str, Tensor]  # inputs [stretches, steps, frames, size], times [stretches, steps], and features

STRETCH = 128  # frames
KEPT_STEPS = 8  # of each trajectory, the last one among them
TRAJECTORY_STEPS = (10, 20)
GAINS_DB = (-24.0, 3.0)  # given to recordings, so that the level head sees quiet ones too


class Recording(NamedTuple):
    path: Path
    samples: int
    rate: int


def stretch_frames(backbone: Backbone) -> int:
    return min(STRETCH, backbone.max_frames)


def shard_stretches(backbone: Backbone) -> int:
    """How many stretches to make at once."""
    return 16 if backbone.device.type == "cpu" or backbone.size >= LARGE_MODEL else 128


@torch.no_grad()
def trajectories(backbone: Backbone, recipe: Recipe, number: int) -> Shard:
    """What the model held along the way to some takes (LatCH-B, Readouts)."""
    stretch = stretch_frames(backbone)
    frames = sampled_frames(backbone, recipe, stretch)
    kept = frames // stretch * stretch if backbone.fixed_window else stretch
    count = max(shard_stretches(backbone) * stretch // kept, 1)
    seeds, rng = range(number * count, (number + 1) * count), random.Random(number)
    if backbone.examples:
        prompts = rng.choices(backbone.examples, k=count)
    else:
        varied = varied_prompts()
        prompts = [varied[seed % len(varied)] for seed in seeds]
    scale = 1.0 if backbone.distilled else rng.uniform(1, recipe.cfg + 0.5)
    steps = backbone.habits.steps if backbone.distilled else rng.randint(*TRAJECTORY_STEPS)
    times = schedule(backbone, steps, frames)
    chosen = [*rng.sample(times[:-2], KEPT_STEPS - 1), times[-2]]
    denoise = prompted(backbone, prompts, "", scale, kept * backbone.hop / backbone.rate, frames)
    path: dict[float, Tensor] = {}

    def watched(latent: Tensor, t: float) -> Estimate:
        estimate = denoise(latent, t)
        if t in chosen:
            path[t] = _stretches(head_input(recipe.reader, estimate)[:, :kept], stretch).half()
        return estimate

    generators = seeded(backbone.device, seeds)
    noise = randn([frames, backbone.channels], generators)
    latent = sample(backbone, watched, noise, times, generators, eta=rng.random())
    audio = backbone.decode(latent[:, : kept + backbone.margin], generators)[..., : kept * backbone.hop]
    inputs = torch.stack([path[t] for t in chosen], 1)
    return {
        "inputs": inputs,
        "times": torch.tensor(chosen).expand(len(inputs), -1),
        **_taught(backbone, audio),
    }


@torch.no_grad()
def recorded(backbone: Backbone, recordings: Sequence[Recording], number: int) -> Shard:
    """Clean latents of recordings, to which training adds the noise (LatCH-F)."""
    rng, samples = random.Random(number), stretch_frames(backbone) * backbone.hop
    clips = [_excerpt(recordings, samples, backbone.rate, rng) for _ in range(shard_stretches(backbone))]
    audio = torch.from_numpy(np.stack(clips)).to(backbone.device)
    if backbone.audio_channels == 1:
        audio = audio.mean(1, keepdim=True)
    inputs = torch.cat([backbone.encode(part) for part in audio.split(2)])[:, None]
    return {"inputs": inputs, "times": torch.zeros(len(inputs), 1), **_taught(backbone, audio)}


def find_recordings(folder: Path) -> list[Recording]:
    """Every file under `folder` that holds audio."""
    found = []
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        try:
            info = soundfile.info(path)
        except (soundfile.SoundFileError, TypeError):  # the second is for a name that ends in .raw
            continue
        if info.frames:
            found.append(Recording(path, info.frames, info.samplerate))
    if not found:
        raise CueLatchError(f"There is no audio in {folder}; {FORMATS} files are read.")
    return found


def _excerpt(recordings: Sequence[Recording], samples: int, rate: int, rng: random.Random) -> np.ndarray:
    """[2, samples] from a random place. A short recording is followed by another."""
    seconds = [one.samples / one.rate for one in recordings]
    parts, missing = [], samples
    while missing > 0:
        ((path, length, own_rate),) = rng.choices(recordings, seconds)
        wanted = missing * own_rate // rate + 16
        start = rng.randint(0, max(length - wanted, 0))
        try:
            audio, _ = soundfile.read(path, wanted, start, dtype="float32", always_2d=True)
        except soundfile.SoundFileError as error:
            raise CueLatchError(f"{path} is damaged; take it out of the folder.") from error
        pair = np.nan_to_num(audio[:, [0, min(1, audio.shape[1] - 1)]], posinf=0, neginf=0)
        parts.append(soxr.resample(np.pad(pair, ((0, 16), (0, 0))), own_rate, rate))
        missing -= len(parts[-1])
    return np.concatenate(parts)[:samples].T * np.float32(10 ** (rng.uniform(*GAINS_DB) / 20))


def _taught(backbone: Backbone, audio: Tensor) -> Shard:
    return {
        feature: _stretches(control.teach(audio, backbone.rate, backbone.hop), stretch_frames(backbone))
        for feature, control in TEACHERS.items()
    }


def _stretches(values: Tensor, frames: int) -> Tensor:
    return values.unflatten(1, (-1, frames)).flatten(0, 1)
