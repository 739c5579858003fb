"""The built-in model's folder of weights."""

from __future__ import annotations

from pathlib import Path

from torch import Tensor

from engine.models.builtin.autoencoder import Autoencoder
from engine.models.builtin.denoiser import DiffusionTransformer
from engine.models.weights import file_hash, read_weights, write_weights

SHIPPED = Path(__file__).parent / "weights"
AUTOENCODER = "autoencoder.safetensors"
TRANSFORMER = "transformer.safetensors"


def weight_hashes(folder: Path) -> dict[str, str]:
    return {file.split(".")[0]: file_hash(folder / file) for file in (AUTOENCODER, TRANSFORMER)}


def save_autoencoder(folder: Path, model: Autoencoder) -> None:
    write_weights(folder / AUTOENCODER, model.state_dict(), compact=True)


def load_autoencoder(folder: Path) -> Autoencoder:
    model = Autoencoder()  # the meta device would cost more, in imports, than random weights do
    model.load_state_dict(read_weights(folder / AUTOENCODER)[0], assign=True)
    return model.float().eval().requires_grad_(False)


def save_transformer(
    folder: Path, model: DiffusionTransformer, wordings: dict[str, str], embeddings: Tensor
) -> None:
    """With the network go the wordings it was trained on, each with its sound's name and its embedding."""
    write_weights(
        folder / TRANSFORMER,
        {**model.state_dict(), "wordings": embeddings},
        compact=True,
        wordings=wordings,
        width=model.width,
    )


def load_transformer(folder: Path) -> tuple[DiffusionTransformer, dict[str, str], Tensor]:
    tensors, notes = read_weights(folder / TRANSFORMER)
    embeddings = tensors.pop("wordings")
    model = DiffusionTransformer(notes["width"])
    model.load_state_dict(tensors, assign=True)
    return model.float().eval().requires_grad_(False), notes["wordings"], embeddings.float()
