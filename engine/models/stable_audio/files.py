"""From a model's name to its config, its weights and its text encoder on disk."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from engine.errors import CueLatchError
from engine.models.hub import download
from engine.models.stable_audio.hub import Download, fetch, fetch_folder

NAMES = (
    "stable-audio-open-small",
    "stable-audio-open-small-base",
    "stable-audio-open-1.0",
    "stable-audio-3-small-music",
    "stable-audio-3-small-music-base",
    "stable-audio-3-small-sfx",
    "stable-audio-3-small-sfx-base",
    "stable-audio-3-medium",
    "stable-audio-3-medium-base",
)
SMALL = "stabilityai/stable-audio-open-small"  # also holds its base model, as base_model.*
CONFIGS = ("model_config.json", "base_model_config.json")
SUFFIXES = (".safetensors", ".ckpt")
ENCODER_FILES = ("config.json", "tokenizer.json", "model.safetensors")
ENCODER_EXTRAS = ("tokenizer_config.json", "special_tokens_map.json")
DEFAULT_ENCODERS = {"t5": "t5-base", "t5gemma": "google/t5gemma-b-b-ul2"}
INPUTS = {"prompt", "seconds_start", "seconds_total"}


def is_stable_audio(model: str) -> bool:
    if model in NAMES or _config_in(Path(model)):
        return True
    return not Path(model).exists() and bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model))


def locate(model: str, get: Download = download) -> tuple[dict[str, Any], Path]:
    """The config, with its text encoder pointed at a local folder, and the file of weights."""
    if config_path := _config_in(Path(model)):
        weights = _weights_in(Path(model))
        own = weights.with_name(f"{weights.stem}_config.json")
        config = _read_config(own if own.is_file() else config_path)
    else:
        repository, stem = f"stabilityai/{model}" if model in NAMES else model, "model"
        if repository == f"{SMALL}-base":
            repository, stem = SMALL, "base_model"
        config = _read_config(fetch(repository, f"{stem}_config.json", get=get))
        weights = fetch(repository, *(stem + suffix for suffix in SUFFIXES), get=get)
    (text,) = (part for part in config["model"]["conditioning"]["configs"] if part["id"] == "prompt")
    text["config"]["model_path"] = str(_text_encoder(text["type"], text["config"], weights.parent, get))
    text["config"].pop("subfolder", None)
    return config, weights


def _config_in(folder: Path) -> Path | None:
    return next((folder / name for name in CONFIGS if (folder / name).is_file()), None)


def _weights_in(folder: Path) -> Path:
    files = [path for suffix in SUFFIXES for path in sorted(folder.glob(f"*{suffix}"))]
    files = [path for path in files if path.stem == "model"] or files
    if not files:
        raise CueLatchError(f"{folder} has a model config but no .safetensors or .ckpt file.")
    if len({path.stem for path in files}) > 1:
        names = ", ".join(path.name for path in files)
        raise CueLatchError(f"{folder} holds several models ({names}); rename one to model{files[0].suffix}.")
    return files[0]


def _read_config(path: Path) -> dict[str, Any]:
    try:
        config = json.loads(path.read_bytes())
        model = config["model"]
        kinds = {part["id"]: part["type"] for part in model["conditioning"]["configs"]}
        fits = (
            config["sample_size"] > 0
            and (model["diffusion"]["type"], model["pretransform"]["type"]) == ("dit", "autoencoder")
            and kinds["prompt"] in DEFAULT_ENCODERS
        )
    except (OSError, ValueError) as error:
        raise CueLatchError(f"{path} cannot be read: {error}.") from error
    except (KeyError, TypeError):
        fits = False
    if not fits:
        raise CueLatchError(f"{path} does not describe a latent diffusion transformer with a T5 text prompt.")
    if others := sorted(set(kinds) - INPUTS):
        raise CueLatchError(f"{path} asks for inputs that cuelatch cannot give: {', '.join(others)}.")
    return config


def _text_encoder(kind: str, options: dict[str, Any], beside: Path, get: Download) -> Path:
    """A copy beside the weights comes before the place that the config names."""
    keys = ("model_path", "repo_id", "model_name", "t5_model_name")
    source = next((options[key] for key in keys if options.get(key)), DEFAULT_ENCODERS[kind])
    subfolder = options.get("subfolder") or ""
    for folder in (beside / (subfolder or source), Path(source, subfolder)):
        if all((folder / name).is_file() for name in ENCODER_FILES):
            return folder
    return fetch_folder(source, subfolder, ENCODER_FILES, ENCODER_EXTRAS, get)
