"""The GPU, and the sound devices."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec

from bridge.checks.finding import Finding, fault, fine, warning
from engine.errors import CueLatchError

GB = 1e9
WORKSPACE = 2 * GB  # beside the weights; a guess, so less is never called a fault
PATIENCE = 20  # s
CUDA_BUILD = "as https://pytorch.org/get-started/locally/ describes, adding --force-reinstall"
SMALLER = "Use a smaller model, --device cpu, or a GPU in another machine with serve --remote."


def check_device(wanted: str | None) -> Iterator[Finding]:
    import torch

    from engine.devices import pick_device

    if wanted != "cpu" and not torch.cuda.is_available() and (card := _nvidia_card()):
        if torch.version.cuda:
            yield fault(
                f"torch {torch.__version__} needs CUDA {torch.version.cuda}, and cannot reach the {card}.",
                f"Update the NVIDIA driver, or install a torch for an older CUDA, {CUDA_BUILD}.",
            )
        else:
            yield fault(
                f"torch {torch.__version__} is built for the CPU only, so the {card} is not used.",
                f"Install CUDA builds of torch and torchaudio, {CUDA_BUILD}. Or set device = cpu.",
            )
        return
    device = pick_device(wanted)
    name = f"{device}, {torch.cuda.get_device_name(device)}" if device.type == "cuda" else str(device)
    try:
        torch.ones(2, device=device).sum().item()  # a build may lack the kernels for a card that it lists
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        yield fault(
            f"torch {torch.__version__} cannot compute on {name} ({cause}).",
            "Close other programs that use the GPU."
            if "out of memory" in cause
            else f"Install a torch that supports this card, {CUDA_BUILD}. Or set device = cpu.",
        )
    else:
        yield fine(f"{name}, with torch {torch.__version__}")


def check_memory(wanted: str | None, parameters: int) -> Iterator[Finding]:
    """For a Stable Audio model, which takes two bytes a parameter on CUDA and four elsewhere."""
    import torch

    from engine.devices import pick_device

    try:
        device = pick_device(wanted)
        if device.type == "cuda":
            (free, total), weights = torch.cuda.mem_get_info(device), 2 * parameters
        elif device.type == "mps":
            free = total = torch.mps.recommended_max_memory()
            weights = 4 * parameters
        else:
            return
    except (CueLatchError, RuntimeError):  # `check_device` has said why
        return
    sizes = f"The weights alone take {weights / GB:.1f} GB, and {device} has {total / GB:.1f} GB"
    if total < weights:
        yield fault(f"{sizes}.", SMALLER)
    elif total < weights + WORKSPACE:
        yield warning(f"{sizes}, so long takes and prepare may run out of memory.", SMALLER)
    elif free < weights + WORKSPACE:
        yield warning(
            f"{sizes}, of which {free / GB:.1f} GB is free.",
            "Unless it is a bridge that holds the rest, close other programs that use the GPU.",
        )


def check_sound() -> Iterator[Finding]:
    from bridge.perform.devices import sound_devices

    try:
        inputs, outputs = len(sound_devices("input")), len(sound_devices("output"))
    except CueLatchError as error:
        yield warning("Without PortAudio, perform cannot listen or play; nothing else needs it.", str(error))
    else:
        yield fine(f"PortAudio; inputs: {inputs}, outputs: {outputs}")
    if not find_spec("rtmidi"):
        yield warning(
            "Without python-rtmidi, perform cannot open MIDI ports; nothing else needs it.",
            "Run pip install python-rtmidi, which on Python 3.13 needs a C++ compiler.",
        )


def _nvidia_card() -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        asked = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        listed = subprocess.run(asked, capture_output=True, check=True, timeout=PATIENCE).stdout
        return listed.decode(errors="replace").partition("\n")[0].strip()
    return None
