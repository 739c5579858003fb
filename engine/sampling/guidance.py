"""Selective training-free guidance, as a wrapper around a denoiser."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from engine.controls.control import Distance
from engine.models.backbone import Backbone, Estimate, randn
from engine.models.heads import Features
from engine.sampling.readers import Reader, through_decoder
from engine.sampling.recipes import Recipe, Term
from engine.sampling.sampler import Denoiser


class Guided:
    """A denoiser whose estimates lean toward the lanes. One serves one run through `times`."""

    def __init__(
        self,
        denoise: Denoiser,
        backbone: Backbone,
        read: Reader,
        goals: dict[str, tuple[Distance, float]],  # by term: a distance, and the user's strength for it
        recipe: Recipe,
        times: Sequence[float],
        generators: Sequence[torch.Generator],
        frames: int,  # at the latent's start, which the distances cover
        heard: Sequence[str] = (),  # the features that a listen corrects
    ) -> None:
        self.denoise, self.backbone, self.read = denoise, backbone, read
        self.recipe, self.generators, self.frames, self.heard = recipe, generators, frames, heard
        steps = range(recipe.steps)[(recipe.steps - 1) % recipe.stride :: recipe.stride]
        self.chosen: dict[float, list[tuple[Distance, Term]]] = {}
        for name, (distance, strength) in goals.items():
            term = recipe.terms.get(name, Term(0.0))
            first, stop = (round(part * len(steps)) for part in term.window)
            for step in steps[first:stop] if term.weight else ():
                steered = replace(term, weight=term.weight * strength)
                self.chosen.setdefault(times[step], []).append((distance, steered))
        alphas = {t: backbone.scales(t)[0] for t in times[:-1]}
        total = sum(alphas.values()) or 1.0
        self.shares = {t: alpha / total for t, alpha in alphas.items()}  # the paper's s(t)
        self.listen_at = {times[steps[int(part * len(steps))]] for part in recipe.listens if heard}
        self.errors: dict[str, Tensor] = {}
        self.effort: Tensor | float = 0.0  # the RMS of every move so far, summed

    def __call__(self, latent: Tensor, t: float) -> Estimate:
        if t not in self.chosen:
            return self.denoise(latent, t)
        nudge: Tensor | float = 0.0
        if self.recipe.variance:
            with torch.enable_grad():
                latent = latent.detach().requires_grad_()
                estimate = self.denoise(latent, t)
                nudge = -self._count(self.recipe.variance * self._descent(latent, estimate, t))
        else:
            estimate = self.denoise(latent, t)
        clean, noise = estimate.clean.detach(), estimate.noise.detach()
        if t in self.listen_at:
            self._listen(Estimate(clean[:, : self.frames], noise), t)
        for _ in range(self.recipe.iterations if self.recipe.mean else 0):
            with torch.enable_grad():
                point = Estimate(clean.detach().requires_grad_(), noise)
                step = (
                    self._scaled_step(point, t)
                    if self.recipe.scaled
                    else self._descent(point.clean, point, t)
                )
            clean = clean - self._count(self.recipe.mean * step)
        return Estimate(clean, noise, nudge)

    def _count(self, move: Tensor) -> Tensor:
        self.effort = self.effort + move[:, : self.frames].square().mean().sqrt()
        return move

    def _features(self, estimate: Estimate, t: float) -> Features:
        clean, hidden = estimate.clean[:, : self.frames], estimate.hidden
        if self.recipe.noise:
            spread = (self.recipe.noise * self.shares[t]) ** 0.5
            clean = clean + spread * randn(clean.shape[1:], self.generators)
        covered = Estimate(clean, estimate.noise, hidden=None if hidden is None else hidden[:, : self.frames])
        features = self.read(covered, t, self.generators)
        for name, error in self.errors.items():
            features[name] = features[name] - error
        return features

    def _descent(self, source: Tensor, estimate: Estimate, t: float) -> Tensor:
        """The paper's step: the gradient of the weighted distances, times s(t)."""
        features, goals = self._features(estimate, t), self.chosen[t]
        most = max(term.weight for _, term in goals)  # applied afterwards, or half precision would overflow
        loss = torch.stack([term.weight / most * distance(features) for distance, term in goals]).sum()
        if not loss.requires_grad:  # a teacher that passes no gradient
            return torch.zeros_like(source)
        return most * self.shares[t] * torch.autograd.grad(loss, source)[0]

    def _scaled_step(self, estimate: Estimate, t: float) -> Tensor:
        """Polyak's step for each distance: as far along its own gradient as would bring it to zero."""
        features, total = self._features(estimate, t), torch.zeros_like(estimate.clean)
        for distance, term in self.chosen[t]:
            loss = distance(features)
            (gradient,) = torch.autograd.grad(loss.sum(), estimate.clean, retain_graph=True)
            step = gradient * (loss.detach() / (gradient.square().sum((1, 2)) + 1e-12))[:, None, None]
            size = step.square().mean(2, keepdim=True).sqrt()
            total = total + term.weight * step * (term.cap / (size + 1e-12)).clamp(max=1)
        return total

    def _listen(self, estimate: Estimate, t: float) -> None:
        """Decode the estimate and note how far the heads are from what is really there."""
        guesses, truths = (
            read(estimate, t, self.generators) for read in (self.read, through_decoder(self.backbone))
        )
        self.errors = {name: guesses[name] - truths[name] for name in self.heard}
