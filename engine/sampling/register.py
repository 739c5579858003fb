"""The pitch and brightness that a model gives a prompt by itself, from a few hurried takes."""

from __future__ import annotations

from functools import lru_cache

import torch

from engine.controls import brightness, notes, volume
from engine.models.backbone import Backbone, Estimate, randn, seeded
from engine.palette.contours import Register, usual
from engine.sampling.readers import Reader
from engine.sampling.sampler import prompted, sample, schedule

TAKES, STEPS, FRAMES = 4, 4, 48
PITCHED = 0.3  # the least share of a sound's loud frames that have a pitch


@lru_cache(maxsize=32)
@torch.no_grad()
def register(backbone: Backbone, read: Reader, prompt: str) -> Register:
    kept = min(max(FRAMES, backbone.min_frames), backbone.max_frames)
    frames, generators = backbone.latent_frames(kept), seeded(backbone.device, range(TAKES))
    scale = 1.0 if backbone.habits.cfg < 4 else backbone.habits.cfg  # a model that needs much CFG gets it
    denoise = prompted(backbone, [prompt] * TAKES, "", scale, kept * backbone.hop / backbone.rate, frames)
    *times, _ = schedule(backbone, STEPS, frames)
    latent = sample(
        backbone, denoise, randn([frames, backbone.channels], generators), times, generators, eta=1
    )
    clean, noise, _, hidden = denoise(latent, times[-1])
    start = Estimate(clean[:, :kept], noise, hidden=None if hidden is None else hidden[:, :kept])
    features = read(start, times[-1], generators)
    level = features[volume.FEATURE]
    strength, bins = features[notes.FEATURE].unflatten(2, (notes.STEPS, notes.BINS)).max(3)
    voiced = strength > notes.VOICED
    pitch = torch.where(voiced, notes.LOWEST_PITCH + bins / notes.BINS_PER_SEMITONE, torch.nan)
    loud = level[..., 0] >= level.amax(1) - 20 / volume.SPREAD_DB
    has_pitch = voiced[loud].float().mean() >= PITCHED
    return Register(usual(features[brightness.FEATURE], level), usual(pitch, level) if has_pitch else None)
