"""Selective training-free guidance through latent control heads, as a wrapper around a denoiser."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from engine.controls import CONTROLS
from engine.controls.control import Distance
from engine.models.backbone import Backbone, Estimate, randn
from engine.models.heads import Features, Heads
from engine.sampling.recipes import Recipe, Term
from engine.sampling.sampler import Denoiser


class Guided:
    """A denoiser whose estimates lean toward the lanes. One serves one run through `times`."""

    def __init__(
        self,
        denoise: Denoiser,
        backbone: Backbone,
        heads: Heads,
        goals: dict[str, tuple[Distance, float]],  # by term: a distance, and the user's strength for it
        recipe: Recipe,
        times: Sequence[float],
        generators: Sequence[torch.Generator],
    ) -> None:
        self.denoise, self.backbone, self.heads = denoise, backbone, heads
        self.recipe, self.generators = recipe, generators
        self.chosen: dict[float, list[tuple[Distance, Term]]] = {}
        for name, (distance, strength) in goals.items():
            term = replace(recipe.terms[name], weight=recipe.terms[name].weight * strength)
            first, stop = (round(part * recipe.steps) for part in term.window)
            for t in times[first:stop] if term.weight else ():
                self.chosen.setdefault(t, []).append((distance, term))
        alphas = {t: backbone.scales(t)[0] for t in times[:-1]}
        total = sum(alphas.values())
        self.shares = {t: alpha / total for t, alpha in alphas.items()}  # the paper's s(t)
        self.listen_at = {times[step] for step in recipe.listens} if "loudness" in goals else set()
        self.errors: Features = {}

    def __call__(self, latent: Tensor, t: float) -> Estimate:
        if t not in self.chosen:
            return self.denoise(latent, t)
        nudge: Tensor | float = 0.0
        if self.recipe.variance:
            with torch.enable_grad():
                latent = latent.detach().requires_grad_()
                clean, noise, *_ = self.denoise(latent, t)
                nudge = -self.recipe.variance * self._descent(latent, clean, t)
            clean, noise = clean.detach(), noise.detach()
        else:
            clean, noise, *_ = self.denoise(latent, t)
        if t in self.listen_at:
            self._listen(clean, t)
        for _ in range(self.recipe.iterations if self.recipe.mean else 0):
            with torch.enable_grad():
                point = clean.detach().requires_grad_()
                step = self._scaled_step(point, t) if self.recipe.scaled else self._descent(point, point, t)
            clean = clean - self.recipe.mean * step
        return Estimate(clean, noise, nudge)

    def _read(self, clean: Tensor, t: float, copies: int = 1) -> list[Features]:
        if self.recipe.noise:
            spread = (self.recipe.noise * self.shares[t]) ** 0.5
            clean = clean + spread * randn(clean.shape[1:], self.generators).repeat(copies, 1, 1)
        features = self.heads(clean, clean.new_full((1,), t))
        parts = {name: values.chunk(copies) for name, values in features.items()}
        return [
            {
                name: part[copy] - self.errors[name] if name in self.errors else part[copy]
                for name, part in parts.items()
            }
            for copy in range(copies)
        ]

    def _descent(self, source: Tensor, clean: Tensor, t: float) -> Tensor:
        """The paper's step: the gradient of the weighted mean of the distances, times s(t)."""
        (features,) = self._read(clean, t)
        loss = torch.stack([term.weight * distance(features) for distance, term in self.chosen[t]]).mean(0)
        return self.shares[t] * torch.autograd.grad(loss.sum(), source)[0]

    def _scaled_step(self, clean: Tensor, t: float) -> Tensor:
        """Polyak's step for each distance: as far along its own gradient as would bring it to zero."""
        goals = self.chosen[t]
        copies = clean.repeat(len(goals), 1, 1)
        readings = self._read(copies, t, len(goals))
        losses = torch.cat(
            [distance(features) for (distance, _), features in zip(goals, readings, strict=True)]
        )
        (gradient,) = torch.autograd.grad(losses.sum(), copies)
        step = gradient * (losses.detach() / (gradient.square().sum((1, 2)) + 1e-12))[:, None, None]
        total = torch.zeros_like(clean)
        for part, (_, term) in zip(step.chunk(len(goals)), goals, strict=True):
            size = part.square().mean(2, keepdim=True).sqrt()
            total = total + term.weight * part * (term.cap / (size + 1e-12)).clamp(max=1)
        return total

    def _listen(self, clean: Tensor, t: float) -> None:
        """Decode the estimate and note how far the heads are from what is really there."""
        audio = self.backbone.decode(clean, self.generators).mean(1)
        guesses = self.heads(clean, clean.new_full((1,), t))
        for control in CONTROLS.values():
            if control.LISTENS:
                truth = control.teach(audio, self.backbone.rate, self.backbone.hop)
                self.errors[control.FEATURE] = guesses[control.FEATURE] - truth
