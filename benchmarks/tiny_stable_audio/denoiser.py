"""The two diffusion transformers: their configs, and their loss."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from . import autoencoder
from .clips import FRAMES, LENGTH, RATE, SECONDS

WIDTH, DEPTH, HEADS, TEXT_WIDTH, TOKENS = 128, 4, 4, 64, 24
BATCH_FRAMES = 8 * FRAMES
CROPS = (FRAMES // 4, FRAMES // 2, FRAMES // 2, FRAMES)
UNPROMPTED = 0.2
LOG_SNR = (-6.2, 2.0)  # the span of the default flow schedule


def config(objective: str) -> dict[str, Any]:
    """Laid out like Stable Audio Open 1.0 for "v", and like Open Small's base for "rectified_flow"."""
    like_one = objective == "v"
    numbers = ["seconds_start", "seconds_total"] if like_one else ["seconds_total"]
    span = {"min_val": 0, "max_val": 512 if like_one else 256}
    conditioners = [
        {"id": "prompt", "type": "t5", "config": {"t5_model_name": "t5-small", "max_length": TOKENS}},
        *({"id": name, "type": "number", "config": span} for name in numbers),
    ]
    diffusion: dict[str, Any] = {
        "cross_attention_cond_ids": ["prompt", *numbers],
        "global_cond_ids": numbers,
        "type": "dit",
        "config": {
            "io_channels": autoencoder.CHANNELS,
            "embed_dim": WIDTH,
            "depth": DEPTH,
            "num_heads": HEADS,
            "cond_token_dim": TEXT_WIDTH,
            "global_cond_dim": TEXT_WIDTH * len(numbers),
            "transformer_type": "continuous_transformer",
            **({"project_cond_tokens": False} if like_one else {"attn_kwargs": {"qk_norm": "ln"}}),
        },
    }
    if not like_one:
        diffusion["diffusion_objective"] = objective
        diffusion["distribution_shift_options"] = {"min_length": 256, "max_length": 4096}
    return {
        "model_type": "diffusion_cond",
        "sample_size": LENGTH,
        "sample_rate": RATE,
        "audio_channels": 2,
        "model": {
            "pretransform": {"type": "autoencoder", "iterate_batch": like_one, "config": autoencoder.CONFIG},
            "conditioning": {"configs": conditioners, "cond_dim": TEXT_WIDTH},
            "diffusion": diffusion,
            "io_channels": autoencoder.CHANNELS,
        },
    }


@torch.no_grad()
def embed(model: Any, captions: list[str]) -> tuple[Tensor, Tensor]:
    """T5's states and their mask, before the prompt conditioner's own projection."""
    prompt = model.conditioner.conditioners["prompt"]
    tokens = prompt.tokenizer(
        captions, truncation=True, max_length=TOKENS, padding="max_length", return_tensors="pt"
    )
    encoder, mask = prompt.model.float(), tokens["attention_mask"]
    parts = zip(tokens["input_ids"].split(32), mask.split(32), strict=True)
    return torch.cat([encoder(*part).last_hidden_state for part in parts]), mask


def loss(
    model: Any, latents: Tensor, describe: Callable[[np.ndarray], tuple[Tensor, Tensor]], rng: Generator
) -> Tensor:
    """On a random batch of crops. `describe` gives an embedded caption for each of some clips."""
    frames = int(rng.choice(CROPS))
    count = BATCH_FRAMES // frames
    clips, starts = rng.integers(len(latents), size=count), rng.integers(FRAMES - frames + 1, size=count)
    clean = torch.stack(
        [latents[i, :, start : start + frames] for i, start in zip(clips, starts, strict=True)]
    )
    noise, spread = torch.randn_like(clean), (torch.arange(count) + torch.rand(count)) / count
    scheduled = torch.sigmoid(-(LOG_SNR[0] + (LOG_SNR[1] - LOG_SNR[0]) * spread))
    t = scheduled if rng.random() < 0.4 else spread
    level = t[:, None, None]
    if model.diffusion_objective == "v":
        alpha, sigma = torch.cos(level * math.pi / 2), torch.sin(level * math.pi / 2)
        noisy, wanted = alpha * clean + sigma * noise, alpha * noise - sigma * clean
    else:
        noisy, wanted = (1 - level) * clean + level * noise, noise - clean

    conditioners, (states, mask) = model.conditioner.conditioners, describe(clips)
    seconds = {"seconds_start": np.zeros(count), "seconds_total": rng.uniform(0, 2 * SECONDS, count)}
    tensors = {name: conditioners[name](seconds[name], "cpu") for name in model.global_cond_ids}
    tensors["prompt"] = conditioners["prompt"].proj_out(states) * mask[:, :, None], mask
    inputs = model.get_conditioning_inputs(tensors)
    with torch.autocast("cpu", torch.bfloat16):
        guess = model.model(noisy, t, cfg_dropout_prob=UNPROMPTED, use_checkpointing=False, **inputs)
    return F.mse_loss(guess.float(), wanted)
