"""The pitch and brightness that a model gives a prompt by itself, from a few hurried takes."""

from __future__ import annotations

from functools import lru_cache

import torch

from engine.models.backbone import Backbone, randn, seeded
from engine.palette.contours import Register, usual
from engine.palette.signals import extract, part
from engine.prompts import names_a_pitched_sound
from engine.sampling.sampler import prompted, sample, schedule

TAKES, STEPS, FRAMES = 4, 5, 48
PITCHED = 0.4  # the least share of a sound's loud frames that have a pitch


@lru_cache(maxsize=32)
@torch.no_grad()
def register(backbone: Backbone, prompt: str) -> Register:
    kept = min(FRAMES, backbone.max_frames)
    frames, generators = backbone.latent_frames(kept), seeded(backbone.device, range(TAKES))
    seconds, noise = kept * backbone.hop / backbone.rate, randn([frames, backbone.channels], generators)
    denoise = prompted(backbone, [prompt] * TAKES, "", backbone.habits.cfg, seconds, frames)
    latent = sample(backbone, denoise, noise, schedule(backbone, STEPS, frames), generators, eta=0)
    heard = extract(backbone.decode(latent[:, :kept], generators), backbone.rate, backbone.hop)
    loudness, pitch = part(heard, "loudness"), part(heard, "pitch")
    centroid = usual(part(heard, "centroid"), loudness)
    # Hurried takes can hide a pitch, so the prompt's own words count too.
    if usual((pitch > 0).float(), loudness, 1 - PITCHED) or names_a_pitched_sound(prompt):
        return Register(centroid, float(pitch[pitch > 0].median()) if pitch.any() else 60.0)
    return Register(centroid, None)
