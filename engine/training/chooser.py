"""Fitting the linear classifier that picks a prompt's sound."""

from __future__ import annotations

from collections import defaultdict
from random import Random

import torch
from torch import Tensor
from torch.nn import functional as F

from engine.models.builtin.denoiser import MAX_SOUNDS, TEXT_SIZE
from engine.models.builtin.text import sentence_encoder
from engine.training.data.phrasing import ALSO, dressed

PROMPTS = 120  # for each sound


def all_wordings(heard: dict[str, str]) -> dict[str, str]:
    """The wordings that clips had, and further ones for the same sounds, each with its sound's name."""
    known = set(heard.values())
    return {word: name for name, words in ALSO.items() if name in known for word in words.split(", ")} | heard


def embedded(prompts: list[str]) -> Tensor:
    places = {one: place for place, one in enumerate(sorted(set(prompts), key=lambda one: (len(one), one)))}
    return torch.from_numpy(sentence_encoder()(list(places)))[[places[prompt] for prompt in prompts]]


def blur(embeddings: Tensor) -> Tensor:
    """A blurred embedding stands for the wordings that training never shows."""
    amount = 0.9 * torch.rand_like(embeddings[:, :1])
    return F.normalize(embeddings + amount * torch.randn_like(embeddings) / TEXT_SIZE**0.5)


def fit_chooser(wordings: dict[str, str], sounds: list[str]) -> Tensor:
    """Weights, then the bias, with a column for each of `sounds` in turn."""
    rng, by_sound = Random(0), defaultdict(list)
    for wording, name in wordings.items():
        by_sound[name].append(wording)
    prompts = [dressed(rng.choice(by_sound[name] or [name]), rng) for name in sounds for _ in range(PROMPTS)]
    labels = [*torch.arange(len(sounds)).repeat_interleave(PROMPTS).tolist()]
    prompts += 3 * list(wordings)
    labels += 3 * [sounds.index(name) for name in wordings.values()]
    inputs, truth = F.pad(blur(embedded(prompts)), (0, 1), value=1.0), torch.tensor(labels)
    chooser = torch.zeros(TEXT_SIZE + 1, MAX_SOUNDS, requires_grad=True)
    optimiser = torch.optim.LBFGS([chooser], max_iter=80, history_size=10, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        value = F.cross_entropy(inputs @ chooser, truth) + 1e-5 * chooser.square().sum()
        value.backward()
        return value

    optimiser.step(loss)
    return chooser.detach()
