"""Keeping one sound from window to window. What holds still in a latent is mostly its timbre and level."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from engine.controls import volume
from engine.controls.control import Canvas
from engine.cue import Cue
from engine.models.backbone import Backbone, Estimate
from engine.sampling.readers import Reader
from engine.sampling.sampler import Denoiser, noisiness

SPAN = 6.0  # seconds over which a window's mean is taken
ENOUGH = 2.0  # seconds of sound that settle the anchor
UNTIL = 0.45  # the noisiness under which it lets go
NEAR_DB, FAR_DB = 3.0, 9.0  # from the anchor's level; a lane that asks for another asks for another timbre


class Anchor:
    """The mean latent of the first sound in each take of a batch."""

    def __init__(self, backbone: Backbone, read: Reader, generators: Sequence[torch.Generator]) -> None:
        self.backbone, self.read, self.generators = backbone, read, generators
        self.sums: Tensor | None = None  # [takes, channels + 2, 1]: of latents, asked levels and weights

    def hear(self, latent: Tensor, counts: Tensor | float, cue: Cue, canvas: Canvas) -> None:
        """Take in the frames that `counts` marks, [1, 1, frames], unless there has been enough."""
        asked, weights = _asked(cue, canvas).expand(len(latent), 1, -1), self._audible(latent, 0.0) * counts
        sums = (torch.cat([latent.mT, asked, torch.ones_like(asked)], 1) * weights).sum(2, keepdim=True)
        if self.sums is not None:
            sums = self.sums + sums * (self.sums[:, -1:] < canvas.count(ENOUGH))
        self.sums = sums

    def pulling(self, denoise: Denoiser, held: Tensor, cue: Cue, canvas: Canvas) -> Denoiser:
        """While the latent is noisy, the local mean of each estimate is moved to the anchor.

        Beside the frames that are `held`, [1, 1, frames], it is moved to theirs, or a seam would show.
        """
        if self.sums is None:
            return denoise
        mean, level, _ = (self.sums / (self.sums[:, -1:] + 1e-6)).tensor_split([-2, -1], 1)
        near = ((FAR_DB - (_asked(cue, canvas) - level).abs()) / (FAR_DB - NEAR_DB)).clamp(0, 1)
        sure = (2 * self.sums[:, -1:] / canvas.count(ENOUGH)).clamp(max=1)
        reach = canvas.count(SPAN / 2)
        beside = (2 * volume.local_mean(held, torch.ones_like(held), reach)).clamp(max=1)

        def anchored(latent: Tensor, t: float) -> Estimate:
            estimate = denoise(latent, t)
            if noisiness(self.backbone, t) < UNTIL:
                return estimate
            clean = estimate.clean[:, : canvas.frames]
            audible = self._audible(clean, t)
            weights, old = audible * near * (1 - held), audible * held
            share = beside * volume.local_mean(audible, held, reach).clamp(max=1)
            wanted = mean.lerp(volume.local_mean(clean.mT, old, reach), share)
            shift = (sure * weights * (wanted - volume.local_mean(clean.mT, weights, reach))).mT
            shift = torch.nn.functional.pad(shift, (0, 0, 0, latent.shape[1] - canvas.frames))
            alpha, sigma = self.backbone.scales(t)
            return estimate._replace(
                clean=estimate.clean + shift, noise=estimate.noise - alpha / sigma * shift
            )

        return anchored

    def _audible(self, latent: Tensor, t: float) -> Tensor:
        return volume.audible(self.read(Estimate(latent, latent), t, self.generators))[:, None]


def _asked(cue: Cue, canvas: Canvas) -> Tensor:
    return canvas.tensor(volume.asked_level(cue, canvas.times()))[None, None]
