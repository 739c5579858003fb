"""What an adapter learns from, kept on disk: a piece of sound in a few versions, as latents and signals."""

from __future__ import annotations

import math
import random
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from engine.models.backbone import Backbone, randn, seeded
from engine.models.weights import read_weights, write_weights
from engine.palette import signals
from engine.palette.practice import TIES, dropped, roughened
from engine.sampling.recipes import Recipe
from engine.sampling.sampler import prompted, sample, schedule
from engine.sampling.window import sampled_frames
from engine.training.data import dynamics

FORMAT = 1
PIECE = 256  # frames
VERSIONS = ("plain", "ridden", "performed")  # the last two are kinds of `dynamics`, and ties of `practice`
DARKENING = 0.12  # dB an octave, for each dB that a version is made quieter
MOST_STEPS = 20  # of a take that is made to learn from


class Source(NamedTuple):
    """A recording or a take, whose pieces lie in `folder` under its key."""

    caption: str
    folder: Path
    key: str
    pieces: int

    def path(self, piece: int) -> Path:
        return self.folder / f"{self.key}-{piece}.safetensors"


class Lesson(NamedTuple):
    caption: str
    latent: Tensor  # [1, frames, channels]
    signals: Tensor  # rough, and with some left out
    bare: bool  # with all left out


def piece_frames(backbone: Backbone) -> int:
    return min(PIECE, backbone.max_frames)


@torch.no_grad()
def write_piece(path: Path, backbone: Backbone, audio: Tensor) -> None:
    """`audio` is [1, the model's channels, whole frames]."""
    pitch = signals.heard_pitch(audio, backbone.rate, backbone.hop)
    latents, heard = [], []
    for kind in VERSIONS:
        version = audio if kind == "plain" else _varied(audio, kind, f"{path.stem} {kind}")
        latents.append(backbone.encode(version))
        heard.append(signals.extract(version, backbone.rate, backbone.hop, pitch))
    write_weights(path, {"latents": torch.cat(latents), "signals": torch.cat(heard)})


def _varied(audio: Tensor, kind: str, seed: str) -> Tensor:
    """Under a level curve and a change of tone, the same for each channel, and with its balance kept."""
    samples, channels = audio.shape[2], []
    kinds = torch.tensor([dynamics.KINDS.index(kind)], device=audio.device)
    for channel in F.pad(audio, (0, -samples % dynamics.WINDOW)).unbind(1):
        torch.manual_seed(random.Random(seed).getrandbits(32))
        varied = dynamics.vary(channel, kinds, audio.new_zeros(1), audio.new_full((1,), DARKENING))
        channels.append(varied[:, :samples] * channel.std() / audio.std().clamp(min=1e-9))
    return torch.stack(channels, 1)


@torch.no_grad()
def own_take(backbone: Backbone, recipe: Recipe, prompt: str, seed: int, folder: Path) -> Source:
    """A take of the model with no adapter, made unless it is there already."""
    source = Source(prompt, folder, f"{seed}-{random.Random(prompt).getrandbits(32):08x}", 1)
    if not source.path(0).exists():
        kept = piece_frames(backbone)
        frames, generators = sampled_frames(backbone, recipe, kept), seeded(backbone.device, [seed])
        scale = random.Random(seed).uniform((1 + recipe.cfg) / 2, recipe.cfg)
        denoise = prompted(backbone, [prompt], "", scale, kept * backbone.hop / backbone.rate, frames)
        times = schedule(backbone, min(recipe.steps, MOST_STEPS), frames)
        noise = randn([frames, backbone.channels], generators)
        latent = sample(backbone, denoise, noise, times, generators, eta=recipe.eta)
        audio = backbone.decode(latent[:, : kept + backbone.margin], generators)
        write_piece(source.path(0), backbone, audio[..., : kept * backbone.hop])
    return source


def draw_lesson(backbone: Backbone, source: Source, plain: float, rng: random.Random) -> Lesson:
    """Some whole seconds of a piece, as models are told their length in those. `plain` is a share."""
    piece, _ = read_weights(source.path(rng.randrange(source.pieces)))
    version = 0 if rng.random() < plain else rng.randrange(1, len(VERSIONS))
    frame_rate, whole = backbone.rate / backbone.hop, piece["latents"].shape[1]
    seconds = rng.randint(2, math.ceil(max(PIECE / frame_rate, 2)))
    frames = min(max(int(seconds * frame_rate), backbone.min_frames), whole)
    start = rng.choice((0, rng.randint(0, whole - frames)))  # how a sound begins matters most
    latent, heard = (
        piece[name][version, None, start : start + frames].to(backbone.device).float()
        for name in ("latents", "signals")
    )
    ties = torch.tensor([[name == VERSIONS[version] for name in TIES]], device=backbone.device)
    told, bare = dropped(roughened(heard, frame_rate), ties)
    return Lesson(source.caption, latent, told, bool(bare))
