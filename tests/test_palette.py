import json
import math
import subprocess
import sys
from functools import cache
from importlib import util

import pytest
import torch
from conftest import ROOT
from stable_audio_models import REAL_CONFIGS, family_config, narrowed, write_model

from engine.controls import brightness, volume
from engine.models import crepe
from engine.models.catalogue import load_backbone
from engine.models.stable_audio import load_stable_audio
from engine.models.stable_audio.library import quiet
from engine.models.stable_audio.sockets import sockets
from engine.palette import signals
from engine.palette.adapter import Adapter
from engine.sampling.sampler import Told, prompted

CPU, FRAMES = torch.device("cpu"), 64
NEEDS_LIBRARY = pytest.mark.skipif(
    not util.find_spec("stable_audio_tools"), reason="needs stable-audio-tools"
)
MODELS = ["built-in", *(pytest.param(family, marks=NEEDS_LIBRARY) for family in ("v", "sa3-medium"))]

pytestmark = pytest.mark.filterwarnings("ignore:::stable_audio_tools")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return cache(lambda family: str(write_model(tmp_path_factory.mktemp(family), family)))


@pytest.fixture(scope="module", params=MODELS)
def model(request, folders):
    if request.param != "built-in":
        return load_backbone(folders(request.param), CPU)
    model = load_backbone(request.param, CPU)
    model.transformer.float()  # so that batches of different sizes round alike
    return model


@pytest.fixture
def adapter(model):
    adapter = Adapter(model.sockets)
    yield adapter
    adapter.unhook()


def randn(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def trained(adapter):
    for seed, parameter in enumerate(adapter.parameters()):
        parameter.data = 0.05 * randn(*parameter.shape, seed=seed)
    return adapter


def denoised(model, prompt="dog"):
    return model.denoise(randn(1, FRAMES, model.channels), 0.6, model.condition([prompt], 1, FRAMES)).clean


def told(model, adapter, given, prompt="dog"):
    with adapter.applied(adapter.project(given)):
        return denoised(model, prompt)


def test_a_new_adapter_changes_nothing(model, adapter):
    assert torch.equal(told(model, adapter, randn(1, FRAMES, signals.SIZE)), denoised(model))


def test_a_trained_adapter_changes_nothing_unless_applied(model, adapter):
    before = denoised(model)
    assert (told(model, trained(adapter), randn(1, FRAMES, signals.SIZE)) - before).abs().max() > 0.01
    assert torch.equal(denoised(model), before)


def test_the_three_scales_give_the_papers_formula(model, adapter):
    whole = randn(1, FRAMES, signals.SIZE)
    blank, dynamics = signals.blank(1, FRAMES, CPU), signals.without(whole, "timbre")
    trained(adapter)
    nothing, text = (told(model, adapter, blank, prompt) for prompt in ("", "dog"))
    moving, coloured = (told(model, adapter, given) for given in (dynamics, whole))
    expected = nothing + 3 * (text - nothing) + 2 * (moving - text) + 0.5 * (coloured - moving)
    steps = Told(adapter, [(blank, 0.0), (dynamics, 2.0), (whole, 0.5)])
    got = prompted(model, ["dog"], "", 3.0, 1, FRAMES, steps)(randn(1, FRAMES, model.channels), 0.6).clean
    assert min((a - b).abs().max() for a, b in [(text, nothing), (moving, text), (coloured, moving)]) > 2e-3
    torch.testing.assert_close(got, expected, atol=2e-4, rtol=1e-3)


def attended(monkeypatch, run):
    """The queries, keys and values that reach attention, call by call."""
    calls, attend = [], torch.nn.functional.scaled_dot_product_attention

    def watched(q, k, v, *more, **options):
        calls.append((q, k, v))
        return attend(q, k, v, *more, **options)

    with monkeypatch.context() as patch:
        patch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
        run()
    return calls


def assert_only_keys_stay(monkeypatch, adapter, run):
    before = attended(monkeypatch, run)
    with trained(adapter).applied(torch.zeros(())):
        after = attended(monkeypatch, run)
    assert before
    for old, new in zip(before, after, strict=True):
        assert list(map(torch.equal, old, new)) == [False, True, False]


def test_the_built_in_model_keeps_its_keys(monkeypatch):
    model = load_backbone("built-in", CPU)
    del model.transformer.body.blocks[1:]  # later blocks see what the first one changed
    adapter = Adapter(model.transformer.sockets())
    assert_only_keys_stay(monkeypatch, adapter, lambda: denoised(model))


@NEEDS_LIBRARY
@pytest.mark.parametrize(
    "source",
    ["v", "sa3-medium", *sorted(REAL_CONFIGS.glob("*.json"))],
    ids=lambda one: getattr(one, "stem", one),
)
def test_stable_audio_keeps_its_keys_in_every_attention(source, monkeypatch):
    with quiet():
        from stable_audio_tools.models.dit import DiffusionTransformer
    config = family_config(source) if isinstance(source, str) else narrowed(json.loads(source.read_text()))
    transformer = DiffusionTransformer(**config["model"]["diffusion"]["config"]).transformer

    def run():
        for block in transformer.layers:
            block.self_attn(randn(1, 9, 64))
            block.cross_attn(randn(1, 9, 64), context=randn(1, 5, block.cross_attn.to_kv.in_features))

    assert_only_keys_stay(monkeypatch, Adapter(sockets(transformer)), run)


@NEEDS_LIBRARY
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_running_blocks_again_saves_memory_and_gives_the_same_gradients(folders, dtype):
    model = load_stable_audio(folders("sa3-medium"), CPU, dtype)
    adapter = trained(Adapter(model.sockets))

    def learn():
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: sizes.append(x.numel()) or x, lambda x: x):
            added = adapter.project(randn(1, FRAMES, signals.SIZE))
            with adapter.applied(added):
                gradients = torch.autograd.grad(denoised(model).square().sum(), list(adapter.parameters()))
        return gradients, sum(sizes)

    plain, held = learn()
    model.size = 10**9
    thrifty, less = learn()
    assert less < held / 2
    assert all(gradient.any() for gradient in plain)
    torch.testing.assert_close(thrifty, plain)


@pytest.mark.parametrize(("rate", "hop"), [(8000, 400), (16_000, 512), (44_100, 2048), (44_100, 4096)])
def test_signals_read_the_same_at_any_rate_and_hop_in_stereo(rate, hop):
    times = torch.arange(12 * hop) / rate
    tone = 0.1 * (2 * math.pi * 440 * times).sin() * (times >= 4 * hop / rate)
    heard = signals.extract(torch.stack([1.2 * tone, 0.75 * tone])[None], rate, hop)
    loudness = signals.part(heard, "loudness")[0] * volume.SPREAD_DB + volume.CENTRE_DB
    assert loudness[:3].max() < -55
    assert loudness[5:11].mean() == pytest.approx(-23, abs=0.3)
    assert signals.part(heard, "pitch")[0, 6:11].mean() == pytest.approx(69, abs=0.3)
    assert brightness.CENTRE * 2 ** signals.part(heard, "centroid")[0, 6:10].mean() == pytest.approx(
        440, rel=0.1
    )
    attacks = signals.part(heard, "attacks")[0]
    assert attacks[3:5].sum() > 0.5 and not attacks[5:10].any()


@pytest.mark.parametrize("rate", [8000, 16_000, 22_050, 44_100, 48_000])
def test_crepe_hears_the_audio_that_torchaudio_would_give_it(rate):
    functional = pytest.importorskip("torchaudio.functional", exc_type=(ImportError, OSError))
    audio = randn(2, 3001)
    expected = functional.resample(audio.double(), rate, crepe.RATE).float()
    torch.testing.assert_close(crepe.resample(audio, rate), expected, atol=1e-5, rtol=0)


def test_pitch_and_its_gradient_need_neither_torchaudio_nor_the_code_of_torchcrepe():
    script = """
import sys, torch
from engine.palette.signals import heard_pitch
audio = (torch.arange(8192) * 440 / 44100 * 2 * torch.pi).sin().requires_grad_()
pitch = heard_pitch(audio[None, None], 44100, 2048)[0, 2, 0]
pitch.backward()
assert abs(pitch - 69) < 0.3 and audio.grad.any() and audio.grad.isfinite().all()
assert not {"torchaudio", "torchcrepe", "resampy"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
