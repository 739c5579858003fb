"""Stable Audio models with random weights, written as the folders that users have."""

import copy
import json
import string
from pathlib import Path

import torch
from safetensors.torch import save_file

from engine.models.stable_audio.files import ENCODER_EXTRAS, ENCODER_FILES
from engine.models.stable_audio.hub import fetch_folder
from engine.models.stable_audio.library import quiet

REAL_CONFIGS = Path(__file__).parents[2] / "shared" / "model-configs"
FAMILIES = ("v", "flow", "distilled", "sa3", "sa3-medium")
RATE, HOP, CHANNELS, WIDTH = 16_000, 512, 8, 64
GEMMA = "t5gemma-b-b-ul2"


def family_config(family):
    """Small models with the parts of Open 1.0, Open Small's base, Open Small, and 3 small and medium."""
    third = family.startswith("sa3")
    numbers = ["seconds_start", "seconds_total"] if family == "v" else ["seconds_total"]
    number = {"max_val": 64, "fourier_features_type": "expo" if third else "learned"}
    text = {"type": "t5", "config": {"t5_model_name": "t5-small", "max_length": 32}}
    dit = {"io_channels": CHANNELS, "embed_dim": WIDTH, "depth": 4, "num_heads": 2}
    dit |= {"cond_token_dim": 32, "global_cond_dim": 32 * len(numbers)}
    diffusion = {
        "type": "dit",
        "diffusion_objective": {"v": "v", "distilled": "rf_denoiser", "sa3": "rf_denoiser"}.get(
            family, "rectified_flow"
        ),
        "cross_attention_cond_ids": ["prompt", *numbers],
        "global_cond_ids": numbers,
        "config": dit,
    }
    if third:
        medium = family == "sa3-medium"
        options = {"repo_id": "nobody/nothing", "subfolder": GEMMA, "padding_mode": "learned"}
        text = {"type": "t5gemma", "config": options | {"max_length": 32}}
        dit |= {"global_cond_type": "adaLN", "timestep_features_type": "expo", "norm_type": "rms_norm"}
        dit |= {"local_add_cond_dim": CHANNELS + 1, "num_memory_tokens": 5}
        dit["attn_kwargs"] = {"qk_norm": "rms", "differential": medium}
        diffusion |= {"mask_padding_attention": True, "use_effective_length_for_schedule": True}
        diffusion["local_add_cond_ids"] = ["inpaint_mask", "inpaint_masked_input"]
        if medium:  # a schedule that depends on the length
            diffusion["sampling_distribution_shift_options"] = {"type": "logsnr", "anchor_length": 100}
        autoencoder = _transformer_autoencoder(medium)
    else:
        dit |= {"project_cond_tokens": False} if family == "v" else {"attn_kwargs": {"qk_norm": "ln"}}
        autoencoder = _convolutional_autoencoder()
    autoencoder |= {"latent_dim": CHANNELS, "downsampling_ratio": HOP, "io_channels": 2}
    conditioners = [
        {"id": "prompt", **text},
        *({"id": n, "type": "number", "config": number} for n in numbers),
    ]
    return {
        "model_type": "diffusion_cond_inpaint" if third else "diffusion_cond",
        "sample_rate": RATE,
        "sample_size": HOP * (1024 if third else 256),
        "audio_channels": 2,
        "model": {
            "io_channels": CHANNELS,
            "pretransform": {"type": "autoencoder", "scale": 1.5, "config": autoencoder},
            "conditioning": {"cond_dim": 32, "configs": conditioners},
            "diffusion": diffusion,
        },
    }


def _convolutional_autoencoder():
    shape = {"channels": 4, "c_mults": [1, 2, 4], "strides": [8, 8, 8], "use_snake": True}
    return {
        "encoder": {"type": "oobleck", "config": shape | {"latent_dim": 2 * CHANNELS}},
        "decoder": {"type": "oobleck", "config": shape | {"latent_dim": CHANNELS, "final_tanh": False}},
        "bottleneck": {"type": "vae"},
    }


def _transformer_autoencoder(sliding):
    shape = {"channels": 32, "c_mults": [1], "strides": [4], "transformer_depths": [2], "dim_heads": 16}
    shape |= {"latent_dim": CHANNELS, "variable_stride": True, "mask_noise": 0.02}
    shape |= {"sliding_window": [1, 1]} if sliding else {"chunk_size": 8, "chunk_midpoint_shift": True}
    return {
        "pretransform": {"type": "patched", "config": {"patch_size": HOP // 4, "channels": 2}},
        "encoder": {"type": "same", "config": shape | {"in_channels": HOP // 2}},
        "decoder": {
            "type": "same",
            "config": shape | {"out_channels": HOP // 2, "conv_mapping": not sliding},
        },
        "bottleneck": {
            "type": "softnorm",
            "config": {"dim": CHANNELS, "noise_regularize": True, "auto_scale": True},
        },
    }


def narrowed(config, shallow=True):
    """A real config with every option as it is, but thin layers, and few if `shallow`."""
    config = copy.deepcopy(config)
    model = config["model"]
    dit = model["diffusion"]["config"]
    dit["global_cond_dim"] //= model["conditioning"]["cond_dim"] // 32
    model["conditioning"]["cond_dim"] = 32
    dit.update(embed_dim=WIDTH, depth=2 if shallow else dit["depth"], num_heads=2, cond_token_dim=32)
    for side in ("encoder", "decoder"):
        part = model["pretransform"]["config"][side]["config"]
        part["channels"] = 2
        if "transformer_depths" in part:
            part.update(
                channels=8, dim_heads=16, transformer_depths=[2] if shallow else part["transformer_depths"]
            )
    return config


def text_options(config):
    return next(part for part in config["model"]["conditioning"]["configs"] if part["id"] == "prompt")


def write_text_encoder(folder, kind, width):
    """A whole one-layer T5 or T5Gemma, as the hub has them, with a tokenizer of single letters."""
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    pieces = ["<pad>", "</s>", "<unk>", "\u2581", *string.ascii_letters, *string.digits, *",.-"]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=2))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    specials = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **specials).save_pretrained(folder)
    if kind == "t5":
        sizes = {"d_model": width, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
        model = transformers.T5ForConditionalGeneration(transformers.T5Config(vocab_size=256, **sizes))
    else:
        half = {"vocab_size": 256, "hidden_size": width, "intermediate_size": 16, "num_hidden_layers": 1}
        half |= {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 8}
        config = transformers.T5GemmaConfig(encoder=half, decoder=dict(half), vocab_size=256)
        model = transformers.T5GemmaForConditionalGeneration(config).bfloat16()
    model.save_pretrained(folder)


def text_encoder_name(config):
    return text_options(config)["config"].get("t5_model_name", GEMMA)


def with_text_encoder(folder, config):
    """The config, pointed at the text encoder in `folder`."""
    local, name = copy.deepcopy(config), text_encoder_name(config)
    text_options(local)["config"]["model_path"] = str(folder if name == GEMMA else folder / name)
    return local


def fill_zeros(model):
    """Branches start at zero, which would hide the prompt, the time and most mistakes."""
    for parameter in model.parameters():
        if parameter.numel() and not parameter.any():
            parameter.normal_(std=0.5 * parameter[0].numel() ** -0.5 if parameter.dim() > 1 else 0.02)


def random_model(folder, config, seed=0):
    """The library's own build of a config, with random weights, which are also written to `folder`."""
    text, name = text_options(config), text_encoder_name(config)
    with torch.random.fork_rng(devices=[]), quiet():
        from stable_audio_tools.models import create_model_from_config, transformer

        transformer.flex_attention_available = False  # compiling it takes minutes
        torch.manual_seed(seed)
        if not (folder / name).exists():
            write_text_encoder(folder / name, text["type"], 512 if name == "t5-small" else 768)
        model = create_model_from_config(with_text_encoder(folder, config)).eval().requires_grad_(False)
        fill_zeros(model)
    save_file(model.state_dict(), folder / "model.safetensors")
    (folder / "model_config.json").write_text(json.dumps(config))
    return model


def real_text_model(folder, config):
    """As `random_model`, but with the real t5-base where the config names it. T5Gemma is gated."""
    if text_encoder_name(config) == "t5-base":
        (folder / "t5-base").symlink_to(fetch_folder("t5-base", "", ENCODER_FILES, ENCODER_EXTRAS))
    return random_model(folder, config)


def write_model(folder, family, seed=0):
    """Writes a model that loads with no network. `family` is one of FAMILIES, or a config."""
    random_model(folder, family_config(family) if isinstance(family, str) else family, seed)
    return folder
