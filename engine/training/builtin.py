"""Training the built-in model: its autoencoder, then its diffusion transformer and adapter together."""

from __future__ import annotations

import math
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from engine.models.builtin.autoencoder import Autoencoder
from engine.models.builtin.denoiser import DiffusionTransformer
from engine.models.builtin.files import (
    load_autoencoder,
    load_transformer,
    save_autoencoder,
    save_transformer,
    weight_hashes,
)
from engine.models.builtin.text import sentence_encoder
from engine.models.weights import read_weights
from engine.palette.adapter import FILE as ADAPTER
from engine.palette.adapter import Adapter, Palette, save_palette
from engine.palette.practice import dropped
from engine.palette.signals import SIZES
from engine.training.autoencoder import train_autoencoder
from engine.training.chooser import all_wordings, blur, embedded, fit_chooser
from engine.training.data.pool import Examples, crop_frames, example_pool, spectra_pool
from engine.training.data.recordings import load_recordings, usable_rows, write_credits
from engine.training.loop import Report, fit, team

VERSIONS = 3  # of each clip
UNADAPTED = 0.7  # the share of rows with no signal that the transformer takes alone


def train_builtin(
    corpus: Path,
    folder: Path,
    *,
    clips: int,
    autoencoder_minutes: float,
    transformer_minutes: float,
    width: int,
    start_from: Path | None,
    device: torch.device,
    report: Report,
) -> None:
    """Write the model's weights into `folder`. Run again after a kill, it carries on from its checkpoints."""
    torch.manual_seed(0)
    autoencoder = (load_autoencoder(start_from) if start_from else Autoencoder()).to(device)
    transformer = (load_transformer(start_from)[0] if start_from else DiffusionTransformer(width)).to(device)
    adapter = Adapter(transformer.sockets()).to(device)
    if start_from:
        adapter.load_state_dict(read_weights(start_from / ADAPTER)[0])
    sentence_encoder()  # a download that fails must do so now
    rows, processes = usable_rows(corpus, "train"), team(device)
    if processes.is_main_process:
        write_credits(folder / "credits.csv", rows)
    recordings = load_recordings(corpus, rows)

    if autoencoder_minutes:
        pool = spectra_pool(recordings, math.ceil(clips / 3), device, report)
        train_autoencoder(autoencoder, pool, autoencoder_minutes, folder, report)
        del pool
    if processes.is_main_process:
        save_autoencoder(folder, autoencoder)
    processes.wait_for_everyone()

    examples = example_pool(recordings, clips, VERSIONS, load_autoencoder(folder).to(device), report)
    train_transformer(transformer, adapter, examples, transformer_minutes, folder, report)


def train_transformer(
    model: DiffusionTransformer,
    adapter: Adapter,
    examples: Examples,
    minutes: float,
    folder: Path,
    report: Report,
) -> None:
    """Trained beside the adapter, the transformer learns to use what it is told, and to do without."""
    device = examples.latents.device
    embeddings = embedded([label.prompt for label in examples.labels]).to(device)
    wordings = all_wordings({label.wording: label.name for label in examples.labels})
    if not model.chooser.any():
        sounds = sorted(examples.falls)
        model.falls[: len(sounds)] = torch.tensor([examples.falls[name] for name in sounds])
        model.chooser.copy_(fit_chooser(wordings, sounds))
    draw = partial(_draw, examples, embeddings, *((192, 160) if device.type == "cuda" else (16, 96)))
    both, loss = nn.ModuleList([model, adapter]), partial(_loss, model, adapter)
    fit("transformer", both, draw, loss, minutes=minutes, learning_rate=1.5e-3, folder=folder, report=report)
    processes = team(device)
    if processes.is_main_process:
        save_transformer(folder, model, wordings, embedded(list(wordings)))
        hashes = weight_hashes(folder)
        save_palette(folder / ADAPTER, Palette(adapter, hashes["transformer"][:12], list(SIZES)), hashes)
    processes.wait_for_everyone()


def _draw(examples: Examples, embeddings: Tensor, count: int, length: int) -> tuple[Tensor, ...]:
    versions, total, frames, _ = examples.latents.shape
    clips = torch.randint(total, (count,), device=embeddings.device)
    version, crop = torch.randint_like(clips, versions), crop_frames(clips, length, frames)
    place = version[:, None], clips[:, None], crop
    signals, bare = dropped(examples.signals[place], examples.ties[version, clips])
    return examples.latents[place], embeddings[clips], signals, bare


def _loss(
    model: DiffusionTransformer,
    adapter: Adapter,
    clean: Tensor,
    embedding: Tensor,
    signals: Tensor,
    bare: Tensor,
) -> Tensor:
    count, device = len(clean), clean.device
    unprompted, unadapted = torch.rand(2, count, device=device)
    embedding = blur(embedding) * (unprompted > 0.06 + 0.14 * bare)[:, None]
    # More of the work goes to high noise, where the sound is chosen.
    t = ((torch.arange(count, device=device) + torch.rand(count, device=device)) / count) ** 0.75
    alpha, sigma = (t[:, None, None] * math.pi / 2).cos(), (t[:, None, None] * math.pi / 2).sin()
    clean, noise = clean.float(), torch.randn(clean.shape, device=device)
    with adapter.applied(adapter.project(signals), (~bare | (unadapted > UNADAPTED))[:, None, None]):
        v, _ = model(alpha * clean + sigma * noise, t, model.style(embedding))
    return F.mse_loss(v, alpha * noise - sigma * clean)
