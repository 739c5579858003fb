"""A model of stable-audio-tools as a Backbone."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from engine.models.backbone import Estimate, Habits, v_estimate, v_scales
from engine.models.heads import LARGE_MODEL
from engine.models.stable_audio.check import check
from engine.models.stable_audio.codec import Codec
from engine.models.stable_audio.denoiser import Denoiser
from engine.models.stable_audio.gradients import rescaled
from engine.models.stable_audio.sockets import sockets

HABITS = {
    "v": Habits(steps=100, cfg=7.0, eta=0.0),
    "rectified_flow": Habits(steps=50, cfg=7.0, eta=0.0),
    "rf_denoiser": Habits(steps=8, cfg=1.0, eta=0.0),
}
HEADROOM = 6  # seconds that the library adds to a request, for models of variable length
SHORTEST = 1.0  # seconds


class StableAudio:
    folder: Path | None = None
    examples: Sequence[str] = ()

    def __init__(self, name: str, network: Any, window: int, hashes: dict[str, str]) -> None:
        """`network` is the library's model, and `window` its longest sound in samples."""
        self.name, self.network, self.hashes = name, network, hashes
        self.dit = network.model.model
        weight = self.dit.postprocess_conv.weight
        self.device, self.dtype = weight.device, weight.dtype
        self.codec = Codec(network.pretransform, self.dtype)
        self.rate: int = network.sample_rate
        self.channels: int = network.io_channels
        self.hop, self.margin = self.codec.hop, self.codec.margin
        self.audio_channels = self.codec.audio_channels
        self.size: int = sum(parameter.numel() for parameter in self.dit.parameters())
        self.denoiser = Denoiser(self.dit)  # before the sockets, as it replaces layers that are among them
        self.sockets = sockets(self.dit.transformer)
        self.max_frames = window // self.hop
        self.min_frames = min(self._frames(SHORTEST), self.max_frames)
        self.fixed_window = not (network.mask_padding_attention or network.use_effective_length_for_schedule)
        self.flow = network.diffusion_objective != "v"
        self.distilled: bool = network.diffusion_objective == "rf_denoiser"
        self.habits = HABITS[network.diffusion_objective]
        self.text = network.conditioner.conditioners["prompt"]
        # One at a time, because the encoder's rounding depends on what else is in a batch.
        self._embed = lru_cache(maxsize=32)(lambda prompt: self.text([prompt], self.device))

    def _frames(self, seconds: float) -> int:
        return math.ceil(seconds * self.rate / self.hop)

    def scales(self, t: float) -> tuple[float, float]:
        return (1 - t, t) if self.flow else v_scales(t)

    def warp(self, position: float, frames: int) -> float:
        if not self.flow:
            return position
        if self.network.use_effective_length_for_schedule:
            frames = self._frames(max(frames * self.hop // self.rate - HEADROOM, 1))
        time = torch.tensor(position, dtype=torch.float64)
        return float(self.network.sampling_dist_shift.shift(time, frames))

    def latent_frames(self, frames: int) -> int:
        if self.fixed_window:
            return self.max_frames
        roomy = self._frames(math.ceil(frames * self.hop / self.rate) + HEADROOM)
        return min(roomy + -roomy % self.codec.block, self.max_frames)

    def encode(self, audio: Tensor) -> Tensor:
        return self.codec.encode(audio)

    def decode(self, latent: Tensor, generators: Sequence[torch.Generator]) -> Tensor:
        return self.codec.decode(latent, generators)

    @torch.no_grad()
    def condition(self, prompts: Sequence[str], seconds: float, frames: int) -> dict[str, Any]:
        """`seconds` may outlast the window. The library clips it to the range that the config states."""
        count, total = len(prompts), max(math.ceil(seconds), 1)  # the models were told whole seconds
        numbers = {"seconds_start": 0, "seconds_total": total}
        parts = {
            key: conditioner([numbers[key]] * count, self.device)
            for key, conditioner in self.network.conditioner.conditioners.items()
            if key != "prompt"
        }
        parts["prompt"] = [torch.cat(rows) for rows in zip(*map(self._embed, prompts), strict=True)]
        parts |= self.nothing_to_inpaint(count, frames)
        inputs = self.network.get_conditioning_inputs(parts)
        inputs["global_embed"] = inputs.pop("global_cond")
        del inputs["cross_attn_mask"]  # the library attends to the padding too
        # With no prompt, the tokens for the length go as well.
        given = torch.tensor([bool(prompt.strip()) for prompt in prompts], device=self.device)
        inputs["cross_attn_cond"] = inputs["cross_attn_cond"] * given[:, None, None]
        conditioning = {key: value.to(self.dtype) for key, value in inputs.items() if value is not None}
        valid = self._frames(total) + HEADROOM * self.rate // self.hop
        if self.network.mask_padding_attention and valid < frames:
            conditioning["padding_mask"] = (torch.arange(frames, device=self.device) < valid).repeat(count, 1)
        return self.denoiser.condition(conditioning, frames)

    def nothing_to_inpaint(self, count: int, frames: int) -> dict[str, list[Tensor]]:
        sizes = {"inpaint_mask": 1, "inpaint_masked_input": self.channels}
        return {key: [torch.zeros(count, size, frames, device=self.device)] for key, size in sizes.items()}

    def denoise(self, latent: Tensor, t: float, conditioning: dict[str, Any]) -> Estimate:
        return self.estimate(
            latent, t, *self.predict(latent, latent.new_full((len(latent),), t), conditioning)
        )

    def predict(self, latent: Tensor, times: Tensor, conditioning: dict[str, Any]) -> tuple[Tensor, Tensor]:
        # While an adapter learns, each block is run again in the backward pass, so it must still be applied.
        thrifty = self.size >= LARGE_MODEL and torch.is_grad_enabled() and not latent.requires_grad
        run = partial(self.denoiser, times=times, conditioning=conditioning, thrifty=thrifty)
        output, hidden = rescaled(run, latent) if self.dtype == torch.float16 else run(latent)
        return output, hidden

    def estimate(self, latent: Tensor, t: float, output: Tensor, hidden: Tensor) -> Estimate:
        if self.flow:
            return Estimate(latent - t * output, latent + (1 - t) * output, hidden=hidden)
        return v_estimate(latent, t, output, hidden)

    def fall(self, prompt: str) -> None:
        return None

    def doubts(self, prompt: str) -> list[str]:
        tokenizer, limit = self.text.tokenizer, self.text.max_length
        tokens = tokenizer(prompt, verbose=False)["input_ids"]
        doubts = []
        if len(tokens) > limit:
            doubts.append(f"The prompt has {len(tokens)} tokens, and {self.name} reads the first {limit}.")
        if tokenizer.unk_token_id in tokens:
            doubts.append(f"The prompt has characters that {self.name} cannot read; it knows English best.")
        return doubts

    def check(self) -> None:
        """Raises unless these weights, on this device, give what the library's own calls give."""
        check(self)
