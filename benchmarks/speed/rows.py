"""What is measured."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from benchmarks.recipes import cue_for
from engine.cue import Cue

KINDS = {  # the recipe and the lanes
    "unguided": ("fast", ""),
    "fast": ("fast", "volume notes grid"),
    "paper": ("paper", "volume grid"),
}
SHORT, LONG = 8, 47  # seconds


class Row(NamedTuple):
    kind: str
    seconds: int

    def cue(self, repeat: int) -> Cue:
        """Its prompt is new each time, so that nothing about it is cached."""
        recipe, lanes = KINDS[self.kind]
        prompt = f"clarinet, {self.kind} take {repeat}"
        return replace(cue_for(self.seconds, 1, lanes), prompt=prompt, recipe=recipe, seed=repeat)

    def __str__(self) -> str:
        recipe, lanes = KINDS[self.kind]
        return f"`{recipe}`: {lanes.replace(' ', ', ')}" if lanes else "unguided"


def seconds_for(config: dict[str, Any], gpu: bool) -> int:
    return LONG if gpu and config["sample_size"] >= LONG * config["sample_rate"] else SHORT


def kinds_for(config: dict[str, Any], gpu: bool) -> list[str]:
    """The paper's recipe is not for distilled models, and only those are quick enough for a CPU."""
    if config["model"]["diffusion"].get("diffusion_objective") == "rf_denoiser":
        return ["unguided", "fast"]
    return list(KINDS) if gpu else []
