"""The adapters run against their real libraries, with random weights. Nothing is downloaded."""

import socket
import sys
import time

import numpy as np
import pytest
import torch

from engine.cue import Cue
from engine.evaluation import published
from engine.evaluation.phrases import RATE

CUE = Cue("rain", 1, rate=RATE)
NOISE = np.random.default_rng(0).normal(size=RATE).astype(np.float32)
TONE = np.sin(np.arange(RATE) / 10).astype(np.float32)


@pytest.fixture
def load(monkeypatch, tmp_path):
    """Loads one metric, with noise as every reference and an empty folder for torch's downloads."""
    monkeypatch.setattr(published, "_references", lambda corpus: lambda prompt, seed, seconds: NOISE)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr("torch.hub.download_url_to_file", None)
    (tmp_path / "hub" / "checkpoints").mkdir(parents=True)
    torch.manual_seed(0)

    def run(name, clap=""):
        metrics, reasons = published.load_metrics([name], tmp_path, str(clap), "cpu")
        return (metrics | reasons)[name]

    return run


def assert_only_the_reference_scores_zero(metric):
    same, other = metric([CUE], [np.stack((NOISE, NOISE), axis=1) / 50]), metric([CUE], [TONE])
    assert -1e-3 < same < other / 10  # the floor under KL_passt's reference takes it just below 0
    assert other > 0


def test_fd_openl3(load, tmp_path):
    models = pytest.importorskip("torchopenl3.models")
    model = models.PytorchOpenl3(input_repr="mel256", embedding_size=512, content_type="music")
    torch.save(model.state_dict(), tmp_path / "hub/checkpoints/torchopenl3_mel256_music_512.pth.tar")
    assert_only_the_reference_scores_zero(load("fd_openl3"))


def test_kl_passt(load, tmp_path, capsys):
    passt = pytest.importorskip("hear21passt.models.passt")
    model = passt.get_model(arch="passt_s_swa_p16_128_ap476", pretrained=False)
    torch.save(model.state_dict(), tmp_path / "hub/checkpoints/passt-s-f128-p16-s10-ap.476-swa.pt")
    capsys.readouterr()
    assert_only_the_reference_scores_zero(load("kl_passt"))
    assert capsys.readouterr().out == ""


def test_clap_is_a_cosine_of_the_prompt_and_the_sound_at_any_level(load, tmp_path):
    transformers = pytest.importorskip("transformers")
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *"raindog"]
    tokenizer = transformers.RobertaTokenizer(vocab={token: n for n, token in enumerate(tokens)}, merges=[])
    text = {"vocab_size": len(tokens), "hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    audio = {"patch_embeds_hidden_size": 8, "hidden_size": 64, "num_attention_heads": [1] * 4}
    config = transformers.ClapConfig(
        text_config={**text, "num_hidden_layers": 1},
        audio_config={**audio, "depths": [1] * 4, "enable_fusion": True},
        projection_dim=8,
    )
    transformers.ClapModel(config).save_pretrained(tmp_path / "clap")
    transformers.ClapProcessor(transformers.ClapFeatureExtractor(), tokenizer).save_pretrained(
        tmp_path / "clap"
    )
    metric = load("clap", tmp_path / "clap")
    score = metric([CUE], [NOISE])
    assert -1 <= score <= 1
    assert metric([CUE], [np.stack((NOISE, NOISE), axis=1) / 50]) == pytest.approx(score, abs=1e-5)
    assert metric([CUE], [TONE]) != pytest.approx(score, abs=1e-4)
    assert metric([Cue("dog", 1, rate=RATE)], [NOISE]) != pytest.approx(score, abs=1e-4)


def test_a_missing_library_is_named(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "hear21passt.base", None)
    assert "`pip install hear21passt`" in load("kl_passt")


@pytest.mark.parametrize("name", ["clap", "kl_passt"])
def test_a_silent_server_is_given_up_on(load, monkeypatch, name):
    pytest.importorskip("transformers.models.clap.modeling_clap")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/weights"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("huggingface_hub.hf_hub_url", lambda *names: url)
        monkeypatch.setattr(published, "_kl_passt", lambda *_: torch.hub.urlopen(url))
        monkeypatch.setattr(published, "PATIENCE", 0.2)
        began = time.monotonic()
        reason = load(name, "nobody/clap")
    assert "could not be loaded" in reason
    assert "timed out" in reason
    assert time.monotonic() - began < 5
    assert socket.getdefaulttimeout() is None
