import json
import os
import shutil
import subprocess
import sys
from functools import cache
from importlib import metadata, util
from pathlib import Path
from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from stable_audio_models import (
    FAMILIES,
    GEMMA,
    REAL_CONFIGS,
    family_config,
    narrowed,
    random_model,
    text_options,
    write_model,
)
from stable_audio_parity_runs import SECONDS, errors, generators, library_results, noise, our_results, request

from engine.errors import CueLatchError
from engine.models.stable_audio import NAMES, is_stable_audio, load_stable_audio
from engine.models.stable_audio.check import gap
from engine.models.stable_audio.codec import Codec
from engine.models.stable_audio.library import INSTALL
from engine.palette.adapter import Adapter
from engine.sampling.sampler import schedule

pytestmark = [
    pytest.mark.skipif(not util.find_spec("stable_audio_tools"), reason="needs stable-audio-tools"),
    pytest.mark.filterwarnings("ignore:::stable_audio_tools"),
]

ROOT = Path(__file__).parents[1]
CPU = torch.device("cpu")
CODECS = ("v", "sa3", "sa3-medium")


def load(folder, dtype=None):
    return load_stable_audio(str(folder), CPU, dtype)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return cache(lambda family: write_model(tmp_path_factory.mktemp(family), family))


@pytest.fixture(scope="module")
def models(folders):
    return cache(lambda family: load(folders(family)))


@pytest.fixture
def folder(folders, tmp_path):
    """A model that the test may change."""
    return Path(shutil.copytree(folders("flow"), tmp_path / "model"))


def denoised(model, prompts, t=0.6, latent=None):
    latent = noise(20, model.channels).repeat(len(prompts), 1, 1) if latent is None else latent
    return model.denoise(latent, t, model.condition(prompts, 1, 20))


# Parity with the library.


def assert_parity(folder, config):
    theirs = library_results(random_model(folder, config), config)
    model = load(folder)
    assert max(errors(our_results(model), theirs).values()) < 2e-5
    # Far above that tolerance, so that the agreement means something.
    assert errors({"cfg": theirs["negative"]}, {"cfg": theirs["cfg"]})["cfg"] > 5e-4
    assert gap(denoised(model, ["dog"], t=0.3).hidden, denoised(model, ["dog"]).hidden) > 5e-4
    model.check()


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_matches_the_library(family, tmp_path):
    assert_parity(tmp_path, family_config(family))


@pytest.mark.parametrize("path", sorted(REAL_CONFIGS.glob("*.json")), ids=lambda path: path.stem)
def test_real_configs_match_the_library(path, tmp_path):
    assert_parity(tmp_path, narrowed(json.loads(path.read_text())))


@pytest.mark.parametrize("family", ["flow", "sa3-medium"])
def test_flows_keep_the_schedule_of_the_library(family, models):
    model = models(family)
    from stable_audio_tools.inference.sampling import build_schedule

    wanted = 3 * model.rate // model.hop  # just under 3 seconds
    theirs = build_schedule(8, dist_shift=model.network.sampling_dist_shift, effective_seq_len=wanted + 1)
    ours = schedule(model, 8, model.latent_frames(wanted))
    assert ours == pytest.approx(theirs.tolist(), abs=1e-6)
    assert (ours[0], ours[-1]) == (1, 0)


def test_the_text_encoder_takes_its_weights_from_a_whole_t5gemma(models, folders):
    """Transformers would leave any that it did not find random, and the library hides its warning."""
    saved = load_file(folders("sa3") / GEMMA / "model.safetensors")
    loaded = models("sa3").text.model.state_dict()
    assert all(torch.equal(tensor, saved[f"model.{name}"]) for name, tensor in loaded.items())


# The seam.


def test_habits_and_windows(models):
    seen = {f: (*models(f).habits, models(f).distilled, models(f).fixed_window) for f in FAMILIES}
    assert seen == {
        "v": (100, 7, 0, False, True),
        "flow": (50, 7, 0, False, True),
        "distilled": (8, 1, 0, True, True),
        "sa3": (8, 1, 0, True, False),
        "sa3-medium": (50, 7, 0, False, False),
    }
    assert models("v").latent_frames(40) == 256
    assert models("sa3").latent_frames(1000) == 1024


def test_each_prompt_is_encoded_once_and_takes_do_not_mix(folder):
    model, calls = load(folder), []
    model.text.register_forward_pre_hook(lambda _, inputs: calls.append(inputs[0]))
    together = denoised(model, ["dog", "dog", "cat", ""]).clean
    assert gap(denoised(model, ["cat"]).clean, together[2:3]) < 1e-5 < gap(together[0], together[2])
    assert calls == [["dog"], ["cat"], [""]]


def test_doubts(models):
    assert models("v").doubts("a dog") == []
    assert "reads the first 32" in models("v").doubts("dog " * 20)[0]
    assert "cannot read" in models("v").doubts("犬")[0]


@pytest.mark.parametrize("family", CODECS)
def test_gradients_reach_the_latent(family, models):
    model = models(family)
    latent = noise(20, model.channels)
    for work in (
        lambda z: denoised(model, ["dog"], latent=z).clean,
        lambda z: denoised(model, ["dog"], latent=z).hidden,
        lambda z: model.decode(z, generators(0)),
    ):
        (gradient,) = torch.autograd.grad(work(latent.requires_grad_()).square().sum(), latent)
        direction = gradient / gradient.norm()
        with torch.no_grad():
            above, below = (work(latent + step * direction).double().square().sum() for step in (0.01, -0.01))
        assert float(above - below) / 0.02 == pytest.approx(float(gradient.norm()), rel=0.02)


@pytest.mark.parametrize("family", CODECS)
def test_the_margin_is_the_reach_of_the_decoder(family, models):
    model, reaches = models(family), []
    for frame in (20, 21):
        latent = noise(44, model.channels).requires_grad_()
        model.decode(latent, generators(0))[..., frame * model.hop : (frame + 1) * model.hop].sum().backward()
        reaches.append(int((latent.grad[0].any(1).nonzero() - frame).abs().max()))
    assert max(reaches) == model.margin


@pytest.mark.parametrize("family", CODECS)
def test_pieces_join_exactly(family, models, monkeypatch):
    model = models(family)
    monkeypatch.setattr("engine.models.stable_audio.codec.draw_seed", lambda generator: None)  # no noise

    def work():
        latent = noise(45, model.channels).requires_grad_()
        audio = model.decode(latent, generators(0))
        return audio, *torch.autograd.grad(audio.square().sum(), latent), model.encode(audio)

    whole, lengths = work(), []
    monkeypatch.setattr("engine.models.stable_audio.codec.PIECE", 7 * model.hop)
    decoder = model.network.pretransform.model.decoder
    with decoder.register_forward_pre_hook(lambda _, inputs: lengths.append(inputs[0].shape[-1])):
        assert max(gap(*pair) for pair in zip(work(), whole, strict=True)) < 1e-5
    assert max(lengths) < 30


def oobleck_config(strides, **decoder):
    config = family_config("flow")
    autoencoder = config["model"]["pretransform"]["config"]
    for side in ("encoder", "decoder"):
        autoencoder[side]["config"]["strides"] = strides
    autoencoder["decoder"]["config"] |= decoder
    return config


@pytest.fixture(scope="module")
def oobleck(tmp_path_factory):
    return load(write_model(tmp_path_factory.mktemp("oobleck"), oobleck_config([2, 16, 16], final_tanh=True)))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(frames=st.integers(1, 30), takes=st.integers(1, 2), positions=st.integers(1, 40))
def test_streamed_blocks_of_any_size_give_the_librarys_sound(oobleck, frames, takes, positions):
    autoencoder, scale = oobleck.network.pretransform.model, oobleck.network.pretransform.scale
    latent = noise(takes, frames, oobleck.channels)[0]
    theirs = autoencoder.decoder(scale * latent.mT)
    means = autoencoder.encoder(theirs)[:, : oobleck.channels].mT / scale
    with (
        mock.patch.multiple("engine.models.stable_audio.oobleck", VALUES=1, POSITIONS=positions),
        mock.patch("torch.nn.functional.conv1d", side_effect=AssertionError("it did not stream")),
    ):
        codec = Codec(oobleck.network.pretransform, torch.float32)
        assert gap(codec.decode(latent, generators(*range(takes))), theirs) < 1e-5
        assert gap(codec.encode(theirs), means) < 1e-5


@pytest.mark.parametrize("option", [{"use_snake": False}, {"use_nearest_upsample": True}])
def test_other_kinds_of_oobleck_match_the_library(option, tmp_path):
    assert_parity(tmp_path, oobleck_config([8, 8, 8], **option))


@pytest.mark.parametrize(
    "option",
    [
        {"attn_kwargs": {"qk_norm": "l2"}},
        {"attn_kwargs": {"qk_norm": "dyt"}, "num_heads": 1, "sliding_window": [3, 3]},
        {"attn_kwargs": {"feat_scale": True}},
        {"final_cross_attn_ix": 1},
        {"rotary_pos_emb": False},
    ],
    ids=lambda option: "-".join(option),
)
def test_other_kinds_of_transformer_match_the_library(option, tmp_path):
    config = family_config("flow")
    config["model"]["diffusion"]["config"] |= option
    assert_parity(tmp_path, config)


@pytest.mark.parametrize("family", ["v", "sa3-medium"])
def test_an_adapter_acts_and_learns_as_in_the_librarys_transformer(family, folders):
    """Conditioning that is kept must not hold the adapter's old weights, nor cut it off from gradients."""
    model = load(folders(family))
    adapter, latent = Adapter(model.sockets), noise(20, model.channels)
    parts = model.network.conditioner(request("dog"), CPU) | model.nothing_to_inpaint(1, 20)
    for seed in range(2):
        for parameter in adapter.loras.parameters():
            parameter.data = 0.1 * noise(*parameter.shape, seed=seed)[0]
        with adapter.applied(torch.zeros(())):
            if not seed:
                conditioning = model.condition(["dog"], SECONDS, 20)
            ours, _ = model.predict(latent, torch.tensor([0.6]), conditioning)
            theirs = model.network(latent.mT, torch.tensor([0.6]), parts, use_checkpointing=False).mT
        gradients = (
            torch.autograd.grad(x.square().sum(), [*adapter.loras.parameters()]) for x in (ours, theirs)
        )
        assert gap(ours, theirs) < 1e-5
        assert max(gap(*pair) for pair in zip(*gradients, strict=True)) < 1e-3


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seconds", [40, 3600])
def test_a_sound_may_go_on_past_the_window(family, seconds, models):
    """These models know lengths of up to 64 s, and their windows are shorter than 40 s."""
    model = models(family)
    frames, times = model.max_frames, torch.tensor([0.6])
    latent, asked = noise(frames, model.channels), request("dog")[0] | {"seconds_total": min(seconds, 64)}
    parts = model.network.conditioner([asked], CPU) | model.nothing_to_inpaint(1, frames)
    theirs = model.network(latent.mT, times, parts, use_checkpointing=False).mT  # with no frame masked
    ours, ending = (
        model.predict(latent, times, model.condition(["dog"], s, frames))[0] for s in (seconds, 2)
    )
    assert gap(ours, theirs) < 1e-5 < gap(ours, ending)


def test_decoding_noise_comes_from_each_takes_generator(models):
    model = models("sa3")
    latent = noise(11, model.channels)
    before = torch.get_rng_state()
    both = model.decode(latent.repeat(2, 1, 1).requires_grad_(), generators(1, 2))
    assert both.shape == (2, 2, 11 * model.hop)
    assert gap(both[1:], model.decode(latent, generators(2))) < 1e-6 < gap(both[0], both[1])
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("family", CODECS)
def test_mono_is_encoded_as_two_equal_channels(family, models):
    model = models(family)
    audio = noise(1, 5 * model.hop - 9)
    assert model.encode(audio).shape == (1, 5, model.channels)
    assert torch.equal(model.encode(audio), model.encode(audio.repeat(1, 2, 1)))


@pytest.mark.parametrize("family", CODECS)
def test_half_precision_keeps_time_and_gradients_of_any_size(family, folders, models):
    full, half = models(family), load(folders(family), torch.float16)
    half.check()
    seen = []
    half.dit.timestep_features.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].item()))
    ours, exact = (denoised(model, ["dog"], t=0.9944) for model in (half, full))
    assert seen == [pytest.approx(0.9944, abs=1e-7)]
    assert ours.clean.dtype == ours.hidden.dtype == torch.float32
    assert gap(ours.clean, exact.clean) < 0.01
    latent = noise(20, full.channels).requires_grad_()
    for work in (
        lambda model: denoised(model, ["dog"], latent=latent).clean,
        lambda model: denoised(model, ["dog"], latent=latent).hidden,
        lambda model: model.decode(latent, generators(0)),
    ):
        for size in (1e-9, 1e6):
            ours, exact = (
                torch.autograd.grad(size * work(m).square().sum(), latent)[0] for m in (half, full)
            )
            assert gap(ours, exact) < 0.02


@pytest.mark.parametrize(
    ("part", "value", "fault"),
    [
        ("project_out.weight", torch.nan, "denoiser gives values that are not finite"),
        ("cross_attn.to_out.weight", 0, "prompt does not change"),
        ("to_timestep_embed.2.weight", 0, "time does not change"),
        ("decoder.layers.0.bias", torch.inf, "decoder gives values that are not finite"),
    ],
)
def test_check_names_what_is_wrong_with_the_weights(folder, part, value, fault):
    change_weights(folder, lambda old: {n: t.fill_(value) if part in n else t for n, t in old.items()})
    with pytest.raises(CueLatchError, match=fault):
        load(folder).check()


def test_check_notices_a_difference_from_the_library(folder):
    model = load(folder)
    condition = model.condition
    model.condition = lambda prompts, *rest: condition([prompt or "silence" for prompt in prompts], *rest)
    with pytest.raises(CueLatchError, match="denoiser differs"):
        model.check()


# Folders.


def change_weights(folder, change, name="model.safetensors"):
    tensors = {key: tensor.clone() for key, tensor in load_file(folder / "model.safetensors").items()}
    (folder / "model.safetensors").unlink()
    (torch.save if name.endswith(".ckpt") else save_file)(change(tensors), folder / name)


def wrapped(tensors):
    """As training leaves it, with the weights that count in the moving average."""
    average = {
        n.replace("model.", "diffusion_ema.ema_model.", 1): t for n, t in tensors.items() if n[0] == "m"
    }
    online = {f"diffusion.{n}": t + 1 if n[0] == "m" else t for n, t in tensors.items()}
    return {"epoch": 3, "state_dict": online | average | {"diffusion_ema.step": torch.ones(1)}}


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("exported_model.ckpt", lambda tensors: {"state_dict": tensors}),
        ("epoch=3-step=900.ckpt", wrapped),
        ("Piano.safetensors", dict),
    ],
)
def test_the_same_weights_in_other_files_are_the_same_model(folder, models, name, change):
    change_weights(folder, change, name)
    model = load(folder)
    assert model.hashes == models("flow").hashes
    assert torch.equal(denoised(model, ["dog"]).clean, denoised(models("flow"), ["dog"]).clean)


def test_a_hash_changes_with_one_tensor(folder, models):
    name = "model.model.transformer.layers.2.self_attn.to_qkv.weight"
    change_weights(folder, lambda tensors: tensors | {name: tensors[name] * 1.0001})
    changed, hashes = load(folder).hashes, models("flow").hashes
    assert [part for part in hashes if changed[part] != hashes[part]] == ["transformer"]


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (
            lambda tensors: {n: t for n, t in tensors.items() if "project_in" not in n},
            "1 missing.*project_in",
        ),
        (lambda tensors: tensors | {"model.model.preprocess_conv.weight": torch.ones(2)}, "another shape"),
        (lambda tensors: tensors | {"lora_A": torch.ones(2)}, "1 left over, such as lora_A"),
    ],
)
def test_tensors_that_do_not_fit_are_refused(folder, change, fault):
    change_weights(folder, change)
    with pytest.raises(CueLatchError, match=fault):
        load(folder)


def test_no_code_in_a_checkpoint_is_run(folder):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(folder / "made"),)

    change_weights(folder, lambda tensors: {"state_dict": tensors, "extra": Maker()}, "model.ckpt")
    with pytest.raises(CueLatchError, match="could run code"):
        load(folder)
    assert not (folder / "made").exists()


@pytest.mark.parametrize("name", ["model.safetensors", "model.ckpt"])
def test_a_file_cut_short_is_refused(folder, name):
    change_weights(folder, dict, name)
    os.truncate(folder / name, 50_000)
    with pytest.raises(CueLatchError, match="not wholly downloaded"):
        load(folder)


def test_a_folder_must_hold_one_model(folder):
    shutil.copy(folder / "model.safetensors", folder / "a.safetensors")
    (folder / "model.safetensors").rename(folder / "b.safetensors")
    with pytest.raises(CueLatchError, match=r"several models \(a.safetensors, b.safetensors"):
        load(folder)
    for path in folder.glob("*.safetensors"):
        path.unlink()
    with pytest.raises(CueLatchError, match=r"no \.safetensors or \.ckpt"):
        load(folder)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda text: text[:99], "cannot be read"),
        (lambda text: text.replace('"dit"', '"adp_1d"'), "does not describe"),
        (lambda text: text.replace('"id": "seconds_total"', '"id": "tempo"'), "cannot give: tempo"),
        (lambda text: text.replace('"depth"', '"height"'), "cannot build.*height"),
    ],
)
def test_configs_that_cannot_be_used_are_refused(folder, change, fault):
    path = folder / "model_config.json"
    path.write_text(change(path.read_text()))
    with pytest.raises(CueLatchError, match=fault):
        load(folder)


def test_names(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    assert all(map(is_stable_audio, [*NAMES, "someone/their-model", "model", str(folder)]))
    assert not any(map(is_stable_audio, ["built-in", "model/t5-small", "./missing", "a/b/c"]))


def test_another_version_of_the_library_gets_the_install_command(monkeypatch):
    monkeypatch.setattr(metadata, "version", lambda name: "0.0.19")
    with pytest.raises(CueLatchError, match=r"found 0\.0\.19.*--no-deps"):
        load("stable-audio-open-small")


@pytest.mark.parametrize("path", [".ci/run", "docs/stable-audio.md"])
def test_one_install_command_is_given_everywhere(path):
    text = (ROOT / path).read_text().replace(".venv/bin/", "")
    assert INSTALL[INSTALL.index("pip") :] in text


# The hub, as a server on this machine.


def test_a_model_downloads_once(hub, folder, models):
    """The base of Open Small lies in the repository of Open Small; here it has no safetensors file."""
    change_weights(folder, lambda tensors: {"state_dict": tensors}, "base_model.ckpt")
    (folder / "model_config.json").rename(folder / "base_model_config.json")
    hub.offer("t5-small", (folder / "t5-small").rename(folder.parent / "t5-small"))
    hub.offer("stabilityai/stable-audio-open-small", folder)
    assert load("stable-audio-open-small-base").hashes == models("flow").hashes
    hub.requests.clear()
    assert load("stable-audio-open-small-base").hashes == models("flow").hashes
    assert hub.requests == []


def test_a_first_run_prints_nothing(hub, tmp_path):
    config = family_config("sa3")
    text_options(config)["config"]["repo_id"] = "stabilityai/stable-audio-3-small-sfx"
    hub.offer("stabilityai/stable-audio-3-small-sfx", write_model(tmp_path / "sfx", config))
    script = (
        "import sys, torch; from engine.models.stable_audio import load_stable_audio as load;"
        "assert 'stable_audio_tools' not in sys.modules;"
        "[load(name, torch.device('cpu')).check() for name in sys.argv[1:]]"
    )
    command = [sys.executable, "-c", script, "stable-audio-3-small-sfx", write_model(tmp_path / "v", "v")]
    environment = os.environ | {"HF_ENDPOINT": hub.address, "HF_HOME": str(tmp_path / "home")}
    result = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


LICENCE = "Community Licence.*https://huggingface.co/stabilityai/stable-audio-open-1.0.*hf auth login"


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        ((401, "GatedRepo"), LICENCE),
        ((403, "GatedRepo"), LICENCE),
        ((403, ""), LICENCE),
        ((404, "RepoNotFound"), "no model at"),
        (None, "has no model_config.json"),
        ((404, ""), "has no model_config.json"),  # as a mirror says it
    ],
)
def test_a_refusal_is_explained(hub, refusal, advice):
    hub.refusal = refusal
    with pytest.raises(CueLatchError, match=advice):
        load("stable-audio-open-1.0")


def test_no_network_is_not_taken_for_a_refusal(hub, monkeypatch):
    hub.stop()
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's retries
    with pytest.raises(CueLatchError, match="could not be reached"):
        load("stable-audio-open-1.0")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(CueLatchError, match="HF_HUB_OFFLINE"):
        load("stable-audio-open-1.0")
