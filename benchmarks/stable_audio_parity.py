"""Compares cuelatch with stable-audio-tools at full size, on random weights, one config at a time.

    python benchmarks/stable_audio_parity.py model_config.json...

Prints each largest difference as a share of the largest value. Needs up to 12 GB of memory, and as much
temporary disk.
"""

from __future__ import annotations

import gc
import json
import sys
import tempfile
import time
from pathlib import Path

import torch

from engine.models.stable_audio import load_stable_audio

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from stable_audio_models import real_text_model
from stable_audio_parity_runs import errors, library_results, our_results


def compare(path: Path, folder: Path) -> str:
    config = json.loads(path.read_text())
    theirs = library_results(real_text_model(folder, config), config)
    gc.collect()
    started = time.perf_counter()
    backbone = load_stable_audio(str(folder), torch.device("cpu"))
    loading = time.perf_counter() - started
    found = "  ".join(f"{key} {error:.0e}" for key, error in errors(our_results(backbone), theirs).items())
    backbone.check()
    return (
        f"{path.stem}: {backbone.size / 1e6:.0f} M, margin {backbone.margin}, load {loading:.0f} s  {found}"
    )


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            print(compare(Path(argument), Path(folder)), flush=True)
        gc.collect()
