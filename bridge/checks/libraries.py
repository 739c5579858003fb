"""Whether the libraries load. They are tried in another process, as a wrong build can crash its own."""

from __future__ import annotations

import multiprocessing
import platform
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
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


def check(relay: bool, broken: set[str]) -> Iterator[Finding]:
    """Adds to `broken` those that do not load."""
    waiting, errors = BRIDGE | ({} if relay else ENGINE), set()
    while waiting:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            name, error = _first_failure(pool, waiting)
        if error:
            broken.add(name)
        if error and error not in errors:  # or it fails only because an earlier one does
            errors.add(error)
            yield fault(f"{name} cannot be imported ({error}).", _fix(name, error))
    if not broken:
        yield fine(f"cuelatch {version('cuelatch')} on Python {platform.python_version()}")


def _first_failure(pool: ProcessPoolExecutor, waiting: dict[str, str]) -> tuple[str, str]:
    for name in list(waiting):
        try:
            error = pool.submit(_try, waiting.pop(name)).result()
        except BrokenProcessPool:
            error = f"loading {name} crashes Python"
        if error:
            return name, error
    return "", ""


def _try(module: str) -> str:
    try:
        import_module(module)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split()):.300}"
    return ""


def _fix(name: str, error: str) -> str:
    again = f"pip install --force-reinstall {name}"
    if "dll" in error.lower():
        return f"Install Microsoft's Visual C++ Redistributable. If that is not enough, run: {again}"
    return f"In cuelatch's environment, run: {again}"
