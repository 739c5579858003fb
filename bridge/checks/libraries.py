"""Whether the libraries load. They are tried in another process, as a wrong build can crash its own."""

from __future__ import annotations

import io
import multiprocessing
import platform
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from importlib.metadata import version

from bridge.checks.finding import Finding, fault, fine

# By the name that pip knows, the module to import.
BRIDGE = {
    "numpy": "numpy",
    "soundfile": "soundfile",
    "soxr": "soxr",
    "mido": "mido",
    "python-osc": "pythonosc",
    "filelock": "filelock",
}
ENGINE = {
    "scipy": "scipy.linalg",
    "safetensors": "safetensors",
    "tokenizers": "tokenizers",
    "huggingface-hub": "engine.models.hub",  # these two of ours switch off their telemetry
    "onnxruntime": "engine.models.builtin.text",
    "torch": "torch",
}
STABLE_AUDIO = {"accelerate": "accelerate", "stable-audio-tools": "stable_audio_tools.models.conditioners"}


def check(relay: bool, broken: set[str]) -> Iterator[Finding]:
    """Adds to `broken` those that do not load."""
    errors = set()
    for name, error in failures(BRIDGE | ({} if relay else ENGINE)):
        broken.add(name)
        if error not in errors:  # or it fails only because an earlier one does
            errors.add(error)
            yield fault(f"{name} cannot be imported ({error}).", _fix(name, error))
    if not broken:
        yield fine(f"cuelatch {version('cuelatch')} on Python {platform.python_version()}")


def failures(modules: dict[str, str]) -> Iterator[tuple[str, str]]:
    """The name of each that does not load, and why."""
    waiting = list(modules)
    while waiting:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                while waiting:
                    name = waiting.pop(0)
                    if error := pool.submit(_try, modules[name]).result():
                        yield name, error
            except BrokenProcessPool:
                yield name, "it crashes Python"


def _try(module: str) -> str:
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            import_module(module)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split()):.300}"
    return ""


def _fix(name: str, error: str) -> str:
    again = f"pip install --force-reinstall {name}"
    if "dll" in error.lower():
        return f"Install Microsoft's Visual C++ Redistributable. If that is not enough, run: {again}"
    return f"In cuelatch's environment, run: {again}"
