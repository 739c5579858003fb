"""The LatCH paper's scores of quality, each through its own library, as stable-audio-metrics defines them."""

from __future__ import annotations

import io
import socket
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
import soxr
import torch
from torch import Tensor

from engine.cue import Cue
from engine.evaluation import phrases
from engine.evaluation.judge import frechet_distance
from engine.evaluation.sources import source_of

Metric = Callable[[Sequence[Cue], Sequence[np.ndarray]], float]  # of a set of cues and their takes
Reference = Callable[[str, int, float], np.ndarray]  # a real phrase for a prompt, seed and length

FULL_RATE = 48000  # of OpenL3 and CLAP; PaSST's is that of the phrases
PASST_SECONDS = 10
PATIENCE = 10  # seconds that a download may stay silent
INSTALL = {
    # torchopenl3 pins a resampy that needs pkg_resources, which setuptools has dropped.
    "fd_openl3": "`pip install --no-deps torchopenl3` and `pip install julius resampy six`",
    "kl_passt": "`pip install hear21passt`",
    "clap": "`pip install transformers`",
}


def load_metrics(
    names: Sequence[str], corpus: Path | None, clap: str, device: str
) -> tuple[dict[str, Metric], dict[str, str]]:
    """Those of `names` that can run, and why each of the others cannot."""
    reference = _references(corpus) if corpus and set(names) - {"clap"} else None
    metrics, reasons = {}, {}
    for name in names:
        try:
            with _quiet_and_impatient():
                if name == "clap":
                    metrics[name] = _clap(clap, device)
                elif reference:
                    metrics[name] = {"fd_openl3": _fd_openl3, "kl_passt": _kl_passt}[name](reference, device)
                else:
                    reasons[name] = "it needs reference recordings, from --corpus"
        except ImportError as error:
            reasons[name] = f"its library is missing ({_first_line(error)}); run {INSTALL[name]}"
        except Exception as error:  # each library has its own errors for a download that fails
            reasons[name] = f"its weights could not be loaded ({_first_line(error)})"
    return metrics, reasons


def _fd_openl3(reference: Reference, device: str) -> Metric:
    from torchopenl3.core import load_audio_embedding_model
    from torchopenl3.utils import preprocess_audio_batch

    model = load_audio_embedding_model("mel256", "music", 512).to(device)

    @torch.inference_mode()
    def embed(audio: np.ndarray, rate: int) -> np.ndarray:
        """A row for each half second, heard in the bandwidth of the references."""
        narrow = _prepared(audio, rate, phrases.RATE).numpy()
        wave = torch.from_numpy(soxr.resample(narrow, phrases.RATE, FULL_RATE))
        windows = preprocess_audio_batch(wave[None], FULL_RATE, hop_size=0.5)
        return torch.cat([model(batch.to(device)) for batch in windows.split(4)]).cpu().numpy()

    real = cache(lambda *key: embed(reference(*key), phrases.RATE))

    def metric(cues: Sequence[Cue], takes: Sequence[np.ndarray]) -> float:
        made = [embed(take, cue.rate) for cue, take in zip(cues, takes, strict=True)]
        recorded = [real(cue.prompt, cue.seed, cue.seconds) for cue in cues]
        return frechet_distance(np.concatenate(made), np.concatenate(recorded))

    return metric


def _kl_passt(reference: Reference, device: str) -> Metric:
    from hear21passt.base import get_basic_model

    model = get_basic_model(mode="logits").eval().to(device)

    @torch.inference_mode()
    def odds(audio: np.ndarray, rate: int) -> Tensor:
        wave = _prepared(audio, rate, phrases.RATE)
        window = torch.nn.functional.pad(wave, (0, PASST_SECONDS * phrases.RATE - len(wave)))
        with _quiet_and_impatient():
            return model(window[None].to(device))[0].softmax(0).cpu()

    real = cache(lambda *key: odds(reference(*key), phrases.RATE))

    def divergence(cue: Cue, take: np.ndarray) -> float:
        made = odds(take, cue.rate)
        return float(torch.xlogy(made, made / (real(cue.prompt, cue.seed, cue.seconds) + 1e-6)).sum())

    return _mean_of(divergence)


def _clap(name: str, device: str) -> Metric:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from transformers import ClapModel, ClapProcessor

    def load(local: bool) -> tuple[ClapModel, ClapProcessor]:
        model = ClapModel.from_pretrained(name, local_files_only=local)
        return model, ClapProcessor.from_pretrained(name, local_files_only=local)

    try:
        model, processor = load(local=True)
    except OSError:
        if Path(name).is_dir():
            raise
        get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=PATIENCE)  # transformers would retry
        model, processor = load(local=False)
    network: torch.nn.Module = model
    network.eval().to(device)

    @torch.inference_mode()
    def similarity(cue: Cue, take: np.ndarray) -> float:
        wave = _prepared(take, cue.rate, FULL_RATE).numpy()
        heard = processor.feature_extractor(wave, sampling_rate=FULL_RATE, return_tensors="pt")
        read = processor.tokenizer(cue.prompt, return_tensors="pt")
        output = network(**heard.to(device), **read.to(device))
        return float(torch.cosine_similarity(output.audio_embeds, output.text_embeds))

    return _mean_of(similarity)


def _mean_of(score: Callable[[Cue, np.ndarray], float]) -> Metric:
    return lambda cues, takes: float(np.mean([score(*pair) for pair in zip(cues, takes, strict=True)]))


def _references(corpus: Path) -> Reference:
    held_out = phrases.load_recordings(corpus, "test")

    def reference(prompt: str, seed: int, seconds: float) -> np.ndarray:
        source = source_of(prompt)
        return phrases.phrase(source, held_out[source.name], seconds, Random(seed))

    return reference


def _prepared(audio: np.ndarray, rate: int, new_rate: int) -> Tensor:
    """Mono at `new_rate`, peaking at -1 dBFS."""
    mono = soxr.resample(audio.reshape(len(audio), -1).mean(axis=1, dtype=np.float32), rate, new_rate)
    return torch.from_numpy(mono) * 10 ** (-1 / 20) / max(float(np.abs(mono).max()), 1e-9)


@contextmanager
def _quiet_and_impatient() -> Iterator[None]:
    """PaSST prints as it goes, and torch.hub would wait for ever on a silent server."""
    usual = socket.getdefaulttimeout()
    socket.setdefaulttimeout(PATIENCE)
    try:
        with redirect_stdout(io.StringIO()), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        socket.setdefaulttimeout(usual)


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
