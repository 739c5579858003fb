"""The sentence encoder: all-MiniLM-L6-v2, run by ONNX Runtime, which starts in a tenth of a second."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read as ONNX Runtime is imported

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from engine.errors import CueLatchError
from engine.models.hub import cached, download

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
NETWORK, TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
BATCH = 128


def _fetch(name: str) -> Path:
    if path := cached(REPOSITORY, name, REVISION) or download(REPOSITORY, name, REVISION):
        return path
    raise not_on_the_hub(name)


def not_on_the_hub(name: str) -> CueLatchError:
    return CueLatchError(f"The hub has no {name} of the text encoder {REPOSITORY}; check HF_ENDPOINT.")


class SentenceEncoder:
    def __init__(self) -> None:
        self.path = _fetch(NETWORK)
        self.tokenizer = Tokenizer.from_file(str(_fetch(TOKENIZER)))
        self.tokenizer.enable_truncation(128)
        self.tokenizer.enable_padding()
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # leave the cores to torch
        self.session = onnxruntime.InferenceSession(self.path, options, providers=["CPUExecutionProvider"])

    def __call__(self, sentences: Sequence[str]) -> np.ndarray:
        """A unit vector for each sentence."""
        return np.concatenate(
            [self._embed(sentences[i : i + BATCH]) for i in range(0, len(sentences), BATCH)]
        )

    def _embed(self, sentences: Sequence[str]) -> np.ndarray:
        encodings = self.tokenizer.encode_batch(list(sentences))
        ids = np.array([encoding.ids for encoding in encodings], np.int64)
        mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
        (states,) = self.session.run(
            None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        )
        pooled = (states * mask[..., None]).sum(1, dtype=np.float32)
        return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)


@cache
def sentence_encoder() -> SentenceEncoder:
    return SentenceEncoder()


@lru_cache(maxsize=1024)
def embed(prompt: str) -> np.ndarray:
    """One at a time, because the encoder's rounding depends on what else is in a batch."""
    return sentence_encoder()([prompt])[0]
