"""The library's autoencoder, run in pieces of bounded size and with noise that can be repeated."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import checkpoint

from engine.models.stable_audio.gradients import rescaled
from engine.models.stable_audio.oobleck import Streamed, can_stream

PIECE = 2**19  # samples that are worked on at once, besides their context


class OwnNoise(TorchFunctionMode):
    """Within it, the noise that the library draws comes from `seed`, or is zero if that is None."""

    def __init__(self, seed: int | None, device: torch.device) -> None:
        super().__init__()
        self.generator = None if seed is None else torch.Generator(device).manual_seed(seed)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not torch.randn_like:
            return func(*args, **(kwargs or {}))
        zeros = torch.zeros_like(args[0])
        return zeros if self.generator is None else zeros.normal_(generator=self.generator)


def draw_seed(generator: torch.Generator) -> int:
    return int(torch.randint(2**62, (), generator=generator, device=generator.device))


class Codec:
    def __init__(self, pretransform: Any, dtype: torch.dtype) -> None:
        self.pretransform, self.dtype = pretransform, dtype
        self.hop: int = pretransform.downsampling_ratio
        self.audio_channels: int = pretransform.io_channels
        autoencoder = pretransform.model
        patch = autoencoder.pretransform.downsampling_ratio if autoencoder.pretransform else 1
        self.margin, self.block = _reach(autoencoder.decoder, 1)
        self.encoder_margin, _ = _reach(autoencoder.encoder, patch / self.hop)
        self.encoder, self.decoder = Streamed(autoencoder.encoder), Streamed(autoencoder.decoder)
        # Stable Audio Open's kind, whose decoder is all of decoding, and draws no noise.
        self.plain = (
            type(autoencoder.bottleneck).__name__ == "VAEBottleneck"
            and not (autoencoder.pretransform or autoencoder.soft_clip)
            and can_stream(autoencoder.encoder)
            and can_stream(autoencoder.decoder)
        )

    def encode(self, audio: Tensor) -> Tensor:
        if audio.shape[1] != self.audio_channels:
            audio = audio.mean(1, keepdim=True).expand(-1, self.audio_channels, -1)
        audio = nn.functional.pad(audio, (0, -audio.shape[-1] % self.hop)).to(self.dtype)
        if self._streams(audio):
            means, _ = torch.stack([self.encoder(take) for take in audio.mT]).chunk(2, 2)
            return means / self.pretransform.scale

        def one(take: Tensor) -> Iterator[Tensor]:
            for first, start, stop, last in self._pieces(take.shape[-1] // self.hop, self.encoder_margin):
                with OwnNoise(None, take.device):  # which leaves the mean
                    latent = self.pretransform.encode(take[..., first * self.hop : last * self.hop])
                yield latent[..., start - first : stop - first]

        return torch.cat([torch.cat([*one(take)], -1) for take in audio.split(1)]).mT.float()

    def decode(self, latent: Tensor, generators: Sequence[torch.Generator]) -> Tensor:
        if self._streams(latent):
            return torch.stack([self.decoder(take).T for take in latent * self.pretransform.scale])
        pieces = self._pieces(latent.shape[1], self.margin)
        several = latent.requires_grad and len(pieces) * len(latent) > 1

        def one(take: Tensor, generator: torch.Generator) -> Iterator[Tensor]:
            for first, start, stop, last in pieces:
                work = partial(self._decode, seed=None if self.plain else draw_seed(generator))
                if several:  # hold one piece's activations at a time
                    work = partial(checkpoint, work, use_reentrant=False)
                (audio,) = rescaled(work, take[..., first:last].contiguous())
                yield audio[..., (start - first) * self.hop : (stop - first) * self.hop]

        takes = zip(latent.mT.split(1), generators, strict=True)
        return torch.cat([torch.cat([*one(take, generator)], -1) for take, generator in takes])

    def _streams(self, source: Tensor) -> bool:
        steered = source.requires_grad and torch.is_grad_enabled()
        return self.plain and source.is_cpu and self.dtype == torch.float32 and not steered

    def _decode(self, latent: Tensor, seed: int | None) -> tuple[Tensor]:
        with nullcontext() if self.plain else OwnNoise(seed, latent.device):
            return (self.pretransform.decode(latent.to(self.dtype)).float(),)

    def _pieces(self, frames: int, margin: int) -> list[tuple[int, int, int, int]]:
        """Frames `start` to `stop` come out exact from `first` to `last`. Cuts fall between blocks."""
        size, context = (math.ceil(count / self.block) * self.block for count in (PIECE / self.hop, margin))
        return [
            (max(start - context, 0), start, min(start + size, frames), min(start + size + context, frames))
            for start in range(0, frames, size)
        ]


def _reach(network: nn.Module, step: float) -> tuple[int, int]:
    """How many latent frames a change spreads each way, and the frames in a block of attention.

    `step` is the length of one position of the input, in latent frames.
    """
    reach, block = 0.0, 1
    for layer in network.modules():
        if isinstance(layer, nn.ConvTranspose1d):
            step /= layer.stride[0]
            reach += (layer.kernel_size[0] - layer.stride[0]) / 2 * step
        elif isinstance(layer, nn.Conv1d):
            reach += (layer.dilation[0] * (layer.kernel_size[0] - 1) + 1 - layer.stride[0]) / 2 * step
            step *= layer.stride[0]
        elif hasattr(layer, "sliding_window_latents"):  # a resampling transformer of Stable Audio 3
            stage: Any = layer
            coarse = step * stage.stride if stage.type == "encoder" else step
            step = coarse if stage.type == "encoder" else coarse / stage.stride
            if stage.sliding_window_latents:
                reach += stage.transformer_depth * max(stage.sliding_window_latents) * coarse
            else:
                span = stage.chunk_size // stage.stride
                reach += (span - 1 + span / 2 * stage.chunk_midpoint_shift) * coarse
                block = math.lcm(block, math.ceil(span * coarse))
    return math.ceil(reach), block
