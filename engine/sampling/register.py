"""The pitch and brightness that a model gives a prompt by itself, from a few hurried takes."""

from __future__ import annotations

from functools import lru_cache

import torch

from engine.controls import brightness, notes, volume
from engine.models.backbone import Backbone, Estimate, randn, seeded
from engine.palette.contours import Register, usual
from engine.prompts import names_a_pitched_sound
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
    loud = level[..., 0] >= level.amax(1) - 20 / volume.SPREAD_DB
    clearest = strength[loud].quantile(1 - PITCHED)
    pitch = (
        notes.LOWEST_PITCH + float(bins[loud][strength[loud] >= clearest].median()) / notes.BINS_PER_SEMITONE
    )
    has_pitch = clearest > 0 or names_a_pitched_sound(prompt)  # hurried takes can hide a pitch
    return Register(usual(features[brightness.FEATURE], level), pitch if has_pitch else None)
