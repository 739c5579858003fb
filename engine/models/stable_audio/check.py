"""A quick comparison of a loaded model with the library's own calls."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from engine.errors import CueLatchError
from engine.models.backbone import randn
from engine.models.stable_audio.codec import OwnNoise, draw_seed

if TYPE_CHECKING:
    from engine.models.stable_audio.backbone import StableAudio

PROMPT, OTHER = "a dog barking", "soft piano chords"
T, OTHER_T = 0.5, 0.75  # exact in half precision, to which the library rounds them
CFG = 3.0


@torch.no_grad()
def gap(ours: Tensor, theirs: Tensor) -> float:
    """The size of the difference, as a share of the size of `theirs`."""
    return float((ours.float() - theirs.float()).norm() / theirs.float().norm())


def check(model: StableAudio) -> None:
    def require(holds: object, fault: str) -> None:
        if not holds:
            precision = str(model.dtype).removeprefix("torch.")
            raise CueLatchError(f"{model.name} fails its check on {model.device} in {precision}: {fault}.")

    def compare(part: str, ours: Tensor, theirs: Tensor) -> None:
        require(ours.isfinite().all(), f"the {part} gives values that are not finite")
        require(ours.any(), f"the {part} gives only zeros")
        error, allowed = gap(ours, theirs), 2e-3 if model.dtype == torch.float32 else 5e-2
        require(error < allowed, f"the {part} differs from that of stable-audio-tools by {error:.1%}")

    def generator() -> torch.Generator:
        return torch.Generator().manual_seed(0)

    network, device, frames = model.network, model.device, model.min_frames
    latent = randn((frames, model.channels), [generator()]).to(device)

    def output(prompt: str, t: float) -> Tensor:
        """What the network said, which is all that is left of the estimate without the latent's share."""
        clean, noise, *_ = model.denoise(latent, t, model.condition([prompt], 1, frames))
        a, s = model.scales(t)
        return noise - clean if model.flow else a * noise - s * clean

    with torch.no_grad():
        prompted = output(PROMPT, T)
        parts = network.conditioner([{"prompt": PROMPT, "seconds_start": 0, "seconds_total": 1}], device)
        parts |= model.nothing_to_inpaint(1, frames)
        times = latent.new_full((1,), T)
        theirs = network(latent.mT, times, parts, cfg_scale=CFG, apg_scale=0.0, use_checkpointing=False)
        compare("denoiser", output("", T).lerp(prompted, CFG), theirs.mT)
        require(gap(output(OTHER, T), prompted) > 1e-5, "the prompt does not change the denoiser's output")
        require(gap(output(PROMPT, OTHER_T), prompted) > 1e-5, "time does not change the denoiser's output")

        audio = model.decode(latent, [generator()])
        with OwnNoise(draw_seed(generator()), device):
            theirs = network.pretransform.decode(latent.mT.contiguous().to(model.dtype))
        compare("decoder", audio, theirs[..., : frames * model.hop])
        require(model.encode(audio).isfinite().all(), "the encoder gives values that are not finite")

    with torch.enable_grad():
        latent.requires_grad_()
        for part, result in ("denoiser", output(PROMPT, T)), ("decoder", model.decode(latent, [generator()])):
            (gradient,) = torch.autograd.grad(result.square().mean(), latent)
            require(gradient.isfinite().all() and gradient.any(), f"no usable gradient passes the {part}")
