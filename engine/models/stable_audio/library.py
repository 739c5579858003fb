"""Building a model with stable-audio-tools, which is optional and slow to import."""

from __future__ import annotations

import copy
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from engine.errors import CueLatchError
from engine.models.stable_audio.checkpoint import fingerprints, read_checkpoint, require_fit

VERSION = "0.0.20"
INSTALL = (
    "in cuelatch's folder and environment, run: pip install '.[stable-audio]' && "
    f"pip install --no-deps --ignore-requires-python stable-audio-tools=={VERSION}"
)
# Rounding these would move phases that are many turns long.
FULL_PRECISION = ("conditioner.", "timestep_features.", "inv_freq")


def require_library() -> None:
    try:
        found = metadata.version("stable-audio-tools")
    except metadata.PackageNotFoundError:
        found = "none"
    if found != VERSION:
        raise CueLatchError(f"Stable Audio needs stable-audio-tools {VERSION} (found {found}); {INSTALL}")


@contextmanager
def quiet() -> Iterator[None]:
    """The library prints as it imports and builds."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def build(
    config: dict[str, Any], weights: Path, device: torch.device, dtype: torch.dtype
) -> tuple[Any, dict[str, str]]:
    """The library's model, frozen and on the device, and the hashes of its weights."""
    tensors = read_checkpoint(weights)
    warnings.filterwarnings("ignore", module="stable_audio_tools")  # it also warns at each prompt
    with quiet():
        try:
            network = empty_network(config)
        except ImportError as error:
            raise CueLatchError(f"stable-audio-tools cannot be imported ({error}); {INSTALL}") from error
        except (AssertionError, KeyError, OSError, TypeError, ValueError) as error:
            raise CueLatchError(
                f"stable-audio-tools {VERSION} cannot build the model in {weights.parent}: {error!r}."
            ) from error
    require_fit(weights, tensors, network.state_dict())
    placed = {
        name: tensor.to(device, torch.float32 if _stays_full(name) else dtype, copy=True)
        for name, tensor in tensors.items()
    }
    network.load_state_dict(placed, assign=True)
    fold_weight_norm(network, dtype)
    _keep_time_exact(network.model.model, dtype)
    if dtype == torch.float32:  # the library keeps the text encoder in half precision, which a CPU emulates
        network.conditioner.conditioners["prompt"].model.float()
    return network.to(device).eval().requires_grad_(False), fingerprints(tensors)


def fold_weight_norm(network: Any, dtype: torch.dtype) -> None:
    for module in network.pretransform.modules():
        if hasattr(module, "weight_g"):
            torch.nn.utils.remove_weight_norm(module.float()).to(dtype)


def _stays_full(name: str) -> bool:
    return any(part in name for part in FULL_PRECISION) or name.endswith(("weight_g", "weight_v"))


def empty_network(config: dict[str, Any]) -> Any:
    """All but the conditioner is built without memory, so that no time goes on random weights."""
    from accelerate import init_empty_weights
    from stable_audio_tools.models import conditioners, create_model_from_config, transformer

    # Left on, windowed attention is compiled anew for every length; the library's other path is equivalent.
    transformer.flex_attention_available = False
    config = copy.deepcopy(config)
    conditioning = config["model"].pop("conditioning")
    config["model"]["pretransform"].update(model_half=False, chunked=False, iterate_batch=False)
    with init_empty_weights(include_buffers=False):
        network = create_model_from_config(config)
    network.conditioner = conditioners.create_multi_conditioner_from_conditioning_config(conditioning)
    if patches := network.pretransform.model.pretransform:
        patches.enable_grad = True  # or decoding detaches
    return network


def _keep_time_exact(dit: Any, dtype: torch.dtype) -> None:
    """The library rounds time to the latent's precision, so let a half model take a float32 latent."""
    dit.preprocess_conv.register_forward_pre_hook(lambda _, inputs: inputs[0].to(dtype))
    dit.timestep_features.register_forward_pre_hook(lambda _, inputs: inputs[0].float())
    dit.timestep_features.register_forward_hook(lambda _, inputs, output: output.to(dtype))
