"""A warm model that turns cues into takes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import soxr

from engine.cue import Cue, Note
from engine.devices import enough_memory, pick_device
from engine.errors import CueLatchError
from engine.finish import finish
from engine.models.backbone import stated_window, window_seconds
from engine.models.catalogue import BUILT_IN, load_backbone
from engine.preparation.prepared import Prepared
from engine.preparation.shelf import default_model
from engine.recording import Recording
from engine.sampling.takes import Plan

BATCH_FRAMES = 4096  # latent frames sampled at once; more takes than fit go in further batches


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
        plan = self.prepared.plan(cue)
        takes: list[Sound] = []
        most = max(BATCH_FRAMES // plan.frames, 1)
        for first in range(0, cue.takes, most):
            seeds = range(cue.seed + first, cue.seed + min(first + most, cue.takes))

            def report(fraction: float, done: int = first, size: int = len(seeds)) -> None:
                progress((done + 0.95 * fraction * size) / cue.takes)

            with enough_memory(self.backbone.device, "ask for fewer or shorter takes"):
                batch = plan.sample(seeds, report).audio
            for seed, audio in zip(seeds, batch.cpu().numpy(), strict=True):
                takes.append(Sound(self._deliver(audio.T, plan), cue.rate, seed))
        return Rendering(takes, self.prepared.notices(cue) + self._notices(plan, takes))

    def _deliver(self, audio: np.ndarray, plan: Plan) -> np.ndarray:
        cue = plan.cue
        if not np.isfinite(audio).all():
            raise CueLatchError("Guidance drove the take out of range; follow the lanes less strongly.")
        if cue.rate != self.backbone.rate:
            audio = soxr.resample(audio, self.backbone.rate, cue.rate)
        samples = round((cue.seconds + cue.tail) * cue.rate)
        audio = audio[:samples]
        if cue.channels not in (None, audio.shape[1]):
            audio = audio.mean(1, keepdims=True).repeat(cue.channels, 1)
        if not cue.raw:
            usual = self.prepared.outcomes(cue).get("volume")
            audio = finish(audio, cue.rate, cue, plan.canvas, usual.error if usual else 0.0)
        return np.pad(audio, ((0, samples - len(audio)), (0, 0)))

    def _notices(self, plan: Plan, takes: list[Sound]) -> list[str]:
        cue, notices = plan.cue, []
        if cue.avoid and plan.scale == 1:
            notices.append("The text scale is 1, so the text to avoid has no effect; raise --text-scale.")
        if plan.drops_a_tune():
            notices.append(
                "This sound usually has no pitch, so the sketch's tune was left out; --transpose 0 keeps it."
            )
        if not plan.told and (cue.dynamics_scale, cue.timbre_scale) != (None, None):
            notices.append("No adapter steered this take, so its dynamics and timbre scales had no effect.")
        if cue.seconds + cue.tail > window_seconds(self.backbone):
            longest = stated_window(self.backbone)
            notices.append(f"This model makes up to {longest}, so the rest of the tail is silent.")
        peak = max(float(np.abs(take.audio).max()) for take in takes)
        if peak > 1:
            notices.append(
                f"The sound peaks {20 * math.log10(peak):.1f} dB over full scale. "
                "The file is not clipped, but turn it down before playing it."
            )
        return notices
