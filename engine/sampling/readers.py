"""The ways to read features off an estimate. They are all that differs between the paper's methods."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from engine.controls import TEACHERS
from engine.models.backbone import Backbone, Estimate
from engine.models.heads import Features, Heads
from engine.models.layers import rms_norm

Reader = Callable[[Estimate, float, Sequence[torch.Generator]], Features]

SOFTENING = 1e-3  # keeps the logit of a teacher's 0 or 1 finite


def head_input(reader: str, estimate: Estimate) -> Tensor:
    if reader == "readouts":
        assert estimate.hidden is not None
        return rms_norm(estimate.hidden.float())
    return estimate.clean


def through_heads(reader: str, heads: Heads) -> Reader:
    def read(estimate: Estimate, t: float, generators: Sequence[torch.Generator]) -> Features:
        return heads(head_input(reader, estimate), estimate.clean.new_full((1,), t))

    return read


def through_decoder(backbone: Backbone) -> Reader:
    """The teachers themselves, on decoded audio, in the units of the heads."""

    def read(estimate: Estimate, t: float, generators: Sequence[torch.Generator]) -> Features:
        audio = backbone.decode(estimate.clean, generators)

        def teach(name: str) -> dict[str, Tensor]:
            truth = TEACHERS[name].teach(audio, backbone.rate, backbone.hop)
            if TEACHERS[name].LOGITS:
                truth = (truth + SOFTENING).log() - (1 - truth + SOFTENING).log()
            return {name: truth}

        return Features(teach)

    return read
