"""Train two tiny Stable Audio models, FOLDER/v and FOLDER/flow, that share an autoencoder.

python -m benchmarks.tiny_stable_audio FOLDER
"""

from __future__ import annotations

import argparse
import copy
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from . import autoencoder, clips, denoiser

CAPTIONS = 12  # for each sound
WARM_UP_STEPS = 50


def fit(
    stage: str,
    model: nn.Module,
    loss: Callable[[], Tensor],
    minutes: float,
    learning_rate: float,
    keep: Callable[[], None] = lambda: None,
) -> None:
    """Muon on a transformer's inner matrices, AdamW on the rest, at a rate that ends at zero.

    `keep` is called after each tenth of the time, and at the end.
    """
    named = {name: p for name, p in model.named_parameters() if p.requires_grad}
    inner = {name: p for name, p in named.items() if "transformer.layers" in name and p.ndim == 2}
    rest = [p for name, p in named.items() if name not in inner]
    optimisers: list[torch.optim.Optimizer] = [
        torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0, fused=True)
    ]
    if inner:
        optimisers.append(torch.optim.Muon(inner.values(), weight_decay=0.03, adjust_lr_fn="match_rms_adamw"))
    began, step, tenths, recent = time.monotonic(), 0, 1, []
    while (fraction := (time.monotonic() - began) / (60 * minutes)) < 1:
        value = loss()
        value.backward()
        nn.utils.clip_grad_norm_(named.values(), 1.0, error_if_nonfinite=True)
        step += 1
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate * min(
                step / WARM_UP_STEPS, (1 - fraction) / 0.7, 1
            )
            optimiser.step()
            optimiser.zero_grad()
        recent.append(value.item())
        if fraction > tenths / 10 - 0.01:
            print(f"{stage}: {fraction:.0%}, step {step}, loss {np.mean(recent):.4f}", flush=True)
            tenths, recent = tenths + 1, []
            keep()
    keep()


def fit_autoencoder(stock: Any, play: Callable[[int], Tensor], count: int, minutes: float) -> Tensor:
    """Returns the latents of the clips that it learnt from, [count, channels, frames]."""
    front = autoencoder.wire_front(stock)
    pairs = [(front(audio), autoencoder.amplitudes(audio)) for audio in map(play, range(count))]
    spectra, amplitudes = (torch.cat(part) for part in zip(*pairs, strict=True))
    core = autoencoder.Core(spectra, amplitudes)

    def loss() -> Tensor:
        frames = torch.randint(len(spectra), (256,))
        return core.loss(spectra[frames], amplitudes[frames])

    fit("autoencoder", core, loss, minutes, 1e-2)
    autoencoder.wire_core(stock, core)
    return core.encode(spectra).detach().unflatten(0, (count, -1)).mT.contiguous()


def build(objective: str) -> Any:
    from stable_audio_tools import create_model_from_config

    return create_model_from_config(copy.deepcopy(denoiser.config(objective)))


def save(model: Any, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    save_file(model.state_dict(), folder / "model.safetensors")
    text = json.dumps(denoiser.config(model.diffusion_objective), indent=2)
    (folder / "model_config.json").write_text(text + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=int, default=2000)
    parser.add_argument("--autoencoder-minutes", type=float, default=3.5)
    parser.add_argument("--v-minutes", type=float, default=15.0)
    parser.add_argument("--flow-minutes", type=float, default=10.0)
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    torch.backends.cuda.enable_flash_sdp(
        False
    )  # these govern the CPU too, where plain attention trains faster
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)
    rng, sounds = np.random.default_rng(0), clips.all_sounds()
    weights = np.array([sound.weight for sound in sounds])
    chosen = rng.choice(len(sounds), options.clips, p=weights / weights.sum())

    def play(index: int) -> Tensor:
        return torch.from_numpy(sounds[chosen[index]].clip(rng))

    model = build("v")
    latents = fit_autoencoder(model.pretransform.model, play, options.clips, options.autoencoder_minutes)
    states, masks = denoiser.embed(model, [sound.caption(rng) for sound in sounds for _ in range(CAPTIONS)])

    def describe(indices: np.ndarray) -> tuple[Tensor, Tensor]:
        captions = chosen[indices] * CAPTIONS + rng.integers(CAPTIONS, size=len(indices))
        return states[captions], masks[captions]

    def train(name: str, model: Any, minutes: float, learning_rate: float) -> None:
        loss = partial(denoiser.loss, model, latents, describe, rng)
        fit(name, model, loss, minutes, learning_rate, partial(save, model, options.folder / name))

    train("v", model, options.v_minutes, 5e-3)

    # The flow model starts from every tensor of the first that fits it, the autoencoder's among them.
    flow = build("rectified_flow")
    shapes = {name: tensor.shape for name, tensor in flow.state_dict().items()}
    fitting = {
        name: tensor for name, tensor in model.state_dict().items() if shapes.get(name) == tensor.shape
    }
    flow.load_state_dict(fitting, strict=False)
    train("flow", flow, options.flow_minutes, 4e-3)


if __name__ == "__main__":
    main()
