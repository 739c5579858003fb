"""Training the built-in model: its autoencoder, then its diffusion transformer."""

from __future__ import annotations

import math
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from engine.devices import mixed_precision
from engine.models.builtin.autoencoder import COMPRESSION, Autoencoder
from engine.models.builtin.denoiser import TEXT_SIZE, DiffusionTransformer
from engine.models.builtin.files import (
    load_autoencoder,
    load_transformer,
    save_autoencoder,
    save_transformer,
)
from engine.models.builtin.spectra import SPECTRUM_SIZE
from engine.models.builtin.text import sentence_encoder
from engine.training.data.pool import Pool, fill_pool, level_curves, vary
from engine.training.data.recordings import load_recordings, usable_rows, write_credits
from engine.training.loop import Report, fit, team

AUTOENCODER_CROP = 32  # latent frames
CHOOSER_EXAMPLES = 8192
QUIET = 3e-4  # amplitudes far below this hardly count in the loss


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
    sentences = sentence_encoder()
    rows = usable_rows(corpus, "train")
    processes = team(device)
    if processes.is_main_process:
        write_credits(folder / "credits.csv", rows)
    pool = fill_pool(load_recordings(corpus, rows), clips, device, report)
    batch, crop, variants = (28, 96, 3) if device.type == "cpu" else (256, 160, 8)

    run = partial(fit, learning_rate=2e-3, folder=folder, report=report)

    draw = partial(_draw_spectra, pool, 2 * batch)
    loss = partial(_autoencoder_loss, autoencoder, pool.octaves)
    run("autoencoder", autoencoder, draw, loss, minutes=autoencoder_minutes)
    if processes.is_main_process:
        save_autoencoder(folder, autoencoder)

    latents = _encode(pool, autoencoder, batch, crop, variants, report)
    embeddings = torch.from_numpy(sentences(pool.prompts))
    if not transformer.chooser.any():
        _learn_sounds(transformer, embeddings, pool)
    draw = partial(_draw_latents, latents, embeddings.to(device), batch)
    run("transformer", transformer, draw, partial(_diffusion_loss, transformer), minutes=transformer_minutes)
    if processes.is_main_process:
        save_transformer(folder, transformer, pool.wordings, torch.from_numpy(sentences(list(pool.wordings))))
    processes.wait_for_everyone()


def _draw_spectra(pool: Pool, count: int) -> tuple[Tensor, ...]:
    clips = torch.randint(len(pool), (count,), device=pool.frames.device)
    frames = pool.crop(clips, AUTOENCODER_CROP)
    return frames, pool.dynamics[clips], level_curves(pool.dynamics[clips], frames.shape[1])


def _autoencoder_loss(
    model: Autoencoder, octaves: Tensor, frames: Tensor, dynamics: Tensor, curves: Tensor
) -> Tensor:
    target = vary(frames, dynamics, curves, octaves, colour=2.0)
    # Some clips are mixed with another, so that sounds outside the training set survive too.
    mixed = torch.rand(len(frames), 1, 1, device=frames.device) < 0.12
    target = torch.where(mixed, 0.5 * torch.logaddexp(2 * target, 2 * target.roll(1, 0) - 1), target)
    latent = model.encode(target)
    # Noise keeps the decoder calm beside the latents it knows, which is where sampling lands.
    noise = 0.35 * torch.rand(len(frames), 1, 1, device=frames.device) ** 2 * torch.randn_like(latent)
    guess = model.decode(latent + noise)

    weights = (1 + F.relu(octaves)) ** -0.5
    loss = guess.new_zeros(())
    for part, share in ((slice(SPECTRUM_SIZE), 1.0), (slice(SPECTRUM_SIZE, None), 0.6)):
        wanted, got = ((COMPRESSION * x[..., part].clamp(max=3)).exp() for x in (target, guess))
        # Judged against the frame's own level and its clip's, so that quiet passages count too.
        power = (wanted.square() * weights[part]).mean(2, keepdim=True)
        norm = (power * power.mean(1, keepdim=True)).sqrt() + QUIET ** (2 * COMPRESSION)
        squared = ((got - wanted).square() * weights[part] / norm).mean()
        floor = target[..., part].amax(2, keepdim=True).clamp(min=math.log(QUIET)) - 7
        logs = (
            (torch.logaddexp(guess[..., part], floor) - torch.logaddexp(target[..., part], floor))
            .abs()
            .mean()
        )
        loss = loss + share * (squared + 0.06 * logs)
    return 10 * loss


@torch.no_grad()
def _encode(pool: Pool, model: Autoencoder, batch: int, crop: int, variants: int, report: Report) -> Tensor:
    """[variants, clips, frames, channels]. Each variant has its own level curve, tone and crop."""
    device = pool.frames.device
    latents = []
    for variant in range(variants):
        for clips in torch.arange(len(pool), device=device).split(batch):
            frames, dynamics = pool.crop(clips, crop), pool.dynamics[clips]
            frames = vary(frames, dynamics, level_curves(dynamics, frames.shape[1]), pool.octaves, colour=1.0)
            with mixed_precision(device):
                latents.append(model.encode(frames).half())
        report("latents", (variant + 1) / variants, "")
    return torch.cat(latents).unflatten(0, (variants, -1))


def _learn_sounds(model: DiffusionTransformer, embeddings: Tensor, pool: Pool) -> None:
    """Note how each sound decays, and fit the classifier that picks a prompt's sound."""
    sounds = sorted(set(pool.names))
    model.falls[: len(sounds)] = torch.tensor([pool.fall(name) for name in sounds])
    labels = torch.tensor([sounds.index(name) for name in pool.names[:CHOOSER_EXAMPLES]])
    examples = F.pad(_blur(embeddings[:CHOOSER_EXAMPLES]), (0, 1), value=1.0)
    chooser = torch.zeros(model.chooser.shape, requires_grad=True)
    optimiser = torch.optim.LBFGS([chooser], max_iter=150, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        value = F.cross_entropy(examples @ chooser, labels) + 3e-6 * chooser.square().sum()
        value.backward()
        return value

    optimiser.step(loss)
    model.chooser.copy_(chooser.detach())


def _blur(embeddings: Tensor) -> Tensor:
    """A blurred embedding stands for the wordings that training never shows."""
    amount = 0.7 * torch.rand_like(embeddings[:, :1])
    return F.normalize(embeddings + amount * torch.randn_like(embeddings) / TEXT_SIZE**0.5)


def _draw_latents(latents: Tensor, embeddings: Tensor, count: int) -> tuple[Tensor, ...]:
    clips = torch.randint(len(embeddings), (count,), device=latents.device)
    return latents[torch.randint_like(clips, len(latents)), clips], embeddings[clips]


def _diffusion_loss(model: DiffusionTransformer, clean: Tensor, embedding: Tensor) -> Tensor:
    count, device = len(clean), clean.device
    embedding = _blur(embedding) * (torch.rand(count, 1, device=device) > 0.1)
    t = (torch.arange(count, device=device) + torch.rand(count, device=device)) / count
    alpha, sigma = (t[:, None, None] * math.pi / 2).cos(), (t[:, None, None] * math.pi / 2).sin()
    clean, noise = clean.float(), torch.randn(clean.shape, device=device)
    v, _ = model(alpha * clean + sigma * noise, t, model.style(embedding))
    return F.mse_loss(v, alpha * noise - sigma * clean)
