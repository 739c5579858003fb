"""The training clips on the device: as spectra for the autoencoder, and as latents for the transformer."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from engine.controls import volume
from engine.controls.control import Canvas
from engine.cue import Cue
from engine.devices import mixed_precision
from engine.models.builtin.autoencoder import CHANNELS, LATENT_HOP, STRIDE, Autoencoder
from engine.models.builtin.spectra import FRAME_SIZE, RATE, Spectra
from engine.palette import signals
from engine.palette.lanes import lane_signals
from engine.palette.practice import TIES, roughened
from engine.training.data.clips import CLIP_FRAMES, SECONDS, Clip, Clips
from engine.training.data.dynamics import KINDS, draw_kinds, vary
from engine.training.data.recordings import Recording
from engine.training.data.sounds import SUSTAINED
from engine.training.loop import Report

BATCH = 128
FRAME_RATE = RATE / LATENT_HOP
SLOWEST_FALL = 8.0  # dB a second, for a sound that does die away


class Batch(NamedTuple):
    audio: Tensor
    named: Tensor  # the dynamics that each prompt names, as an index of KINDS
    force: Tensor
    darkening: Tensor
    sung: Tensor
    lanes: Tensor  # the signals of what was played, where that is known
    sounding: Tensor  # where a volume lane would apply


class Label(NamedTuple):
    name: str
    wording: str
    prompt: str


@dataclass
class Examples:
    """Each tensor starts [versions, clips]."""

    latents: Tensor
    signals: Tensor
    ties: Tensor
    labels: list[Label]
    falls: dict[str, float]  # by sound: the usual loss of level in its loud parts, in dB a second


def _lanes(clip: Clip) -> tuple[Tensor, Tensor]:
    given = {"notes": clip.notes, "hits": clip.hits, "grid": clip.beats}
    follow = {lane: 1.0 for lane, rows in given.items() if rows}
    cue = Cue(
        "clip",
        SECONDS,
        notes=tuple(clip.notes),
        hits=tuple(clip.hits),
        beats=tuple(clip.beats),
        follow=follow,
    )
    canvas = Canvas(CLIP_FRAMES, RATE, LATENT_HOP, torch.device("cpu"), float(clip.name not in SUSTAINED))
    return lane_signals(cue, canvas, follow)[0], torch.from_numpy(
        volume.sounding(cue, canvas.times(), canvas.fall)
    )


def _pack(clips: list[Clip]) -> tuple[Batch, list[Label]]:
    audio = torch.from_numpy(np.stack([clip.audio for clip in clips]))
    batch = Batch(
        (audio / audio.abs().amax(1, keepdim=True).clamp(min=1e-9)).half(),
        torch.tensor([KINDS.index(clip.dynamics) for clip in clips]),
        *(
            torch.tensor([float(getattr(clip, name)) for clip in clips])
            for name in ("force", "darkening", "sung")
        ),
        *map(torch.stack, zip(*map(_lanes, clips), strict=True)),
    )
    return batch, [Label(clip.name, clip.wording, clip.prompt) for clip in clips]


def _whole(count: int) -> int:
    return count // min(count, BATCH) * min(count, BATCH)


def _batches(
    recordings: Sequence[Recording], count: int, first: int, device: torch.device, report: Report
) -> Iterator[tuple[slice, Batch, list[Label]]]:
    """`_whole(count)` clips from the batch numbered `first` on, in parts that suit the device."""
    size, part = min(count, BATCH), BATCH if device.type == "cuda" else 16
    clips = Clips(recordings, range(first, first + count // size), size)
    workers = min(os.cpu_count() or 1, len(clips) - 1)
    loader = DataLoader(
        clips, None, num_workers=workers, collate_fn=_pack, prefetch_factor=2 if workers else None
    )
    for index, (batch, labels) in enumerate(loader):
        for start in range(0, size, part):
            own = slice(start, min(start + part, size))
            place = slice(index * size + own.start, index * size + own.stop)
            yield place, Batch(*(rows[own].to(device) for rows in batch)), labels[own]
        report("clips", (index + 1) / len(clips), "")


@torch.no_grad()
def spectra_pool(recordings: Sequence[Recording], count: int, device: torch.device, report: Report) -> Tensor:
    """[clips, frames, FRAME_SIZE]."""
    spectra = Spectra().to(device)
    frames = torch.empty(_whole(count), CLIP_FRAMES * STRIDE, FRAME_SIZE, dtype=torch.half, device=device)
    for place, batch, _ in _batches(recordings, count, 2**20, device, report):
        frames[place] = spectra.analyse(
            vary(batch.audio.float(), draw_kinds(batch.named), batch.force, batch.darkening)
        )
    return frames


@torch.no_grad()
def example_pool(
    recordings: Sequence[Recording], count: int, versions: int, autoencoder: Autoencoder, report: Report
) -> Examples:
    """Each version of a clip has its own level curve, tone and blur."""
    device = autoencoder.mean.device
    spectra, shape = Spectra().to(device), (versions, _whole(count))
    latents = torch.empty(*shape, CLIP_FRAMES, CHANNELS, dtype=torch.half, device=device)
    asked = torch.empty(*shape, CLIP_FRAMES, signals.SIZE, device=device)
    ties = torch.empty(*shape, len(TIES), dtype=torch.bool, device=device)
    labels, falls = [], []
    for place, batch, own in _batches(recordings, count, 0, device, report):
        plain = batch.audio.float()
        pitch = signals.heard_pitch(plain[:, None], RATE, LATENT_HOP)
        labels += own
        falls.append(_falls(plain))
        for version in range(versions):
            kinds = draw_kinds(batch.named)
            audio = vary(plain, kinds, batch.force, batch.darkening)
            frames = spectra.analyse(audio)
            with mixed_precision(device):
                latents[version, place] = autoencoder.encode(frames)
            tied = {kind: kinds == KINDS.index(kind) for kind in ("ridden", "performed")} | {
                "sung": batch.sung > 0
            }
            ties[version, place] = torch.stack([tied[name] for name in TIES], 1)
            heard = signals.extract(audio[:, None], RATE, LATENT_HOP, pitch)
            # Gestures cut across the notes, so what was played no longer says what is heard.
            known = torch.where(batch.lanes.isnan() | tied["performed"][:, None, None], heard, batch.lanes)
            asked[version, place] = roughened(known, FRAME_RATE, batch.sounding)
    by_sound = defaultdict(list)
    for label, fall in zip(labels, torch.cat(falls).tolist(), strict=True):
        by_sound[label.name].append(fall)
    usual = {
        name: 0.0 if name in SUSTAINED else max(median(own), SLOWEST_FALL) for name, own in by_sound.items()
    }
    return Examples(latents, asked, ties, labels, usual)


def _falls(audio: Tensor) -> Tensor:
    level = 10 * (audio.unflatten(1, (-1, LATENT_HOP)).square().mean(2) + 1e-12).log10()
    loud = level[:, :-1] > level.amax(1, keepdim=True) - 20
    return -FRAME_RATE * torch.where(loud, level.diff(), torch.nan).nanmedian(1).values.nan_to_num()


def crop_frames(clips: Tensor, length: int, total: int) -> Tensor:
    """[clips, length]: the frames of a random crop of each. Half start where the clip does, as takes do."""
    starts = torch.randint_like(clips, total - length + 1) * (
        torch.rand(len(clips), device=clips.device) < 0.5
    )
    return starts[:, None] + torch.arange(length, device=clips.device)
