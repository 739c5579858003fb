"""A warm model that turns cues into takes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from engine.cue import Cue, Note
from engine.delivery import deliver, untouched
from engine.devices import enough_memory, pick_device
from engine.errors import CueLatchError
from engine.models.catalogue import BUILT_IN, load_backbone
from engine.preparation.prepared import Prepared
from engine.preparation.shelf import default_model
from engine.recording import Recording
from engine.sampling.takes import Plan
from engine.sampling.window import text_scale

BATCH_FRAMES = 4096  # latent frames that a GPU samples at once; a CPU gains nothing from a batch


@dataclass(frozen=True)
class Sound:
    audio: np.ndarray  # float32, [samples, channels]
    rate: int
    seed: int


@dataclass(frozen=True)
class Rendering:
    takes: list[Sound]
    notices: list[str]


class Renderer:
    def __init__(
        self, model: str | None = None, device: str | None = None, adapter: str | None = None
    ) -> None:
        name, place = model or default_model(), pick_device(device)
        try:
            with enough_memory(place, "close other programs, or use a smaller model"):
                self.backbone = load_backbone(name, place)
                self.prepared = Prepared(self.backbone, adapter)
        except CueLatchError as error:
            if model or name == BUILT_IN:
                raise
            raise CueLatchError(
                f"{error} It is the default model; to change that, run cuelatch prepare {BUILT_IN}."
            ) from error
        self.model, self.device = self.backbone.name, str(self.backbone.device)
        self.hashes, self.recipes = self.prepared.hashes, self.prepared.profile.recipes

    def warm_up(self) -> None:
        """Pay the costs of a first call now."""
        if "fast" in self.recipes:
            follow = dict.fromkeys(self.recipes["fast"].outcomes.keys() & {"notes", "volume"}, 1.0)
            self.render(Cue("piano", 1.0, notes=(Note(0, 1, 60),), volume=((0, 0),), follow=follow))
        if "fast" in self.recipes and "sketch" in self.recipes["fast"].outcomes:
            hum = Recording(np.sin(np.arange(4000) / 5), 8000)
            self.render(Cue("piano", 0.5, sketch=hum, transpose=0, follow={"sketch": 1.0}))

    def render(self, cue: Cue, progress: Callable[[float], None] = lambda fraction: None) -> Rendering:
        """An exception raised by `progress` cancels."""
        seeds = range(cue.seed, cue.seed + cue.takes)
        if cue.vary == 0:
            return Rendering([Sound(untouched(cue), cue.rate, seed) for seed in seeds], [])
        plan = self.prepared.plan(cue)
        usual = self.prepared.outcomes(cue).get("volume")
        takes: list[Sound] = []
        frames = max(plan.canvas.frames, plan.window(plan.spans[0]).frames)
        most = 1 if self.backbone.device.type == "cpu" else max(BATCH_FRAMES // frames, 1)
        for first in range(0, cue.takes, most):
            some = seeds[first : first + most]

            def report(fraction: float, done: int = first, size: int = len(some)) -> None:
                progress((done + 0.95 * fraction * size) / cue.takes)

            with enough_memory(self.backbone.device, "ask for fewer or shorter takes"):
                batch = plan.sample(some, report)
            for seed, audio in zip(some, batch.audio.cpu().numpy(), strict=True):
                audio = deliver(audio.T, batch.first, plan, usual.error if usual else 0.0)
                takes.append(Sound(audio, cue.rate, seed))
        return Rendering(takes, self.prepared.notices(cue) + self._notices(plan, takes))

    def _notices(self, plan: Plan, takes: list[Sound]) -> list[str]:
        cue, notices = plan.cue, []
        if cue.avoid and text_scale(self.backbone, plan.method.recipe, cue) == 1:
            notices.append("The text scale is 1, so the text to avoid has no effect; raise --text-scale.")
        if plan.drops_a_tune():
            notices.append(
                "This sound usually has no pitch, so the sketch's tune was left out; --transpose 0 keeps it."
            )
        if not plan.window(plan.spans[-1]).told and (cue.dynamics_scale, cue.timbre_scale) != (None, None):
            notices.append("No adapter steered this take, so its dynamics and timbre scales had no effect.")
        peak = max(float(np.abs(take.audio).max()) for take in takes)
        if peak > 1:
            notices.append(
                f"The sound peaks {20 * math.log10(peak):.1f} dB over full scale. "
                "The file is not clipped, but turn it down before playing it."
            )
        return notices
