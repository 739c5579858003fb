"""The two sides, each as a function from a cue to a WAV on disk. All that they write goes in one folder."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import soundfile
import torch
from stable_audio_models import fill_zeros
from stable_audio_parity_runs import SAMPLERS

from bridge.lanes import Request
from bridge.takes import Destination, render_takes
from engine.controls import TEACHERS
from engine.cue import Cue
from engine.models.builtin.files import SHIPPED
from engine.models.heads import new_heads, save_heads
from engine.models.stable_audio import load_stable_audio
from engine.models.stable_audio.backbone import HABITS
from engine.models.stable_audio.library import fold_weight_norm, quiet
from engine.preparation.profile import read_profile, write_profile
from engine.preparation.shelf import own_folder
from engine.render import Renderer
from engine.sampling.recipes import outline

Side = Callable[[Cue], None]
HEADS = "heads-random.safetensors"


def library(
    folder: Path, model: Any, config: dict[str, Any], device: torch.device, steps: int | None
) -> Side:
    """Its generate call, with weight norm folded, plain CFG, and the precision that suits the device."""
    from stable_audio_tools.inference import generation

    fold_weight_norm(model, torch.float32)
    half = device.type == "cuda"
    model.to(device, torch.float16 if half else torch.float32)
    model.pretransform.model_half = half
    if not half:
        model.conditioner.conditioners["prompt"].model.float()
    habits, variable = HABITS[model.diffusion_objective], config["model_type"] == "diffusion_cond_inpaint"
    generate = generation.generate_diffusion_cond_inpaint if variable else generation.generate_diffusion_cond

    @torch.no_grad()
    def run(cue: Cue) -> None:
        with quiet():
            audio = generate(
                model,
                steps=steps or habits.steps,
                cfg_scale=habits.cfg,
                apg_scale=0.0,
                conditioning=[{"prompt": cue.prompt, "seconds_start": 0, "seconds_total": cue.seconds}],
                sample_size=config["sample_size"],
                sampler_type=SAMPLERS[model.diffusion_objective],
                seed=cue.seed,
                device=str(device),
                use_checkpointing=False,
            )
        kept = audio[0, :, : round(cue.seconds * model.sample_rate)].float().cpu().numpy()
        soundfile.write(folder / "library.wav", kept.T, model.sample_rate, subtype="FLOAT")

    return run


def prepare_at_random(folder: Path, steps: int | None, size: int | None = None) -> None:
    """Random heads, for a model of `size` if given, and recipes that steer as the built-in model's do."""
    os.environ["CUELATCH_DATA"] = str(folder / "data")
    backbone, shipped = load_stable_audio(str(folder), torch.device("cpu")), read_profile(SHIPPED)
    backbone.size = size or backbone.size
    habits = backbone.habits._replace(steps=steps or backbone.habits.steps)
    torch.manual_seed(0)
    heads = new_heads(backbone, backbone.channels, {one.FEATURE: one.SIZE for one in TEACHERS.values()})
    fill_zeros(heads.requires_grad_(False))
    recipes = {}
    for name in ("fast", "paper"):
        tuned = shipped.recipes[name]
        terms = {key: replace(term, weight=1.0) for key, term in tuned.recipe.terms.items()}
        recipe = replace(outline(name, habits), terms=terms, rough=tuned.recipe.rough)
        recipes[name] = replace(tuned, recipe=recipe, heads=HEADS)
    own_folder(backbone).mkdir(parents=True)
    save_heads(own_folder(backbone) / HEADS, heads, backbone)
    profile = replace(shipped, weights=backbone.hashes, steps=habits.steps, window=None, recipes=recipes)
    write_profile(own_folder(backbone), profile)


def cuelatch(folder: Path, renderer: Renderer) -> Side:
    def run(cue: Cue) -> None:
        list(render_takes(renderer, Request(cue), Destination(folder), lambda fraction: None))

    return run
