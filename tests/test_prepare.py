"""`prepare`: on the built-in model for what it achieves, and on random Stable Audio models for its wiring."""

import json
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from conftest import ROOT
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st

from engine.models.backbone import Habits
from engine.models.builtin.files import AUTOENCODER, SHIPPED, TRANSFORMER
from engine.models.weights import read_weights, write_weights
from engine.preparation import shortcuts, trials
from engine.preparation.search import Axis, descend
from engine.prompts import natural_fall
from engine.training import examples

BRIEF = ("--cues", 2, "--audio-minutes", 0.1, "--head-steps", 2)
needs_library = pytest.mark.skipif(not find_spec("stable_audio_tools"), reason="needs stable-audio-tools")


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("CUELATCH_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def copy(tmp_path):
    """The built-in model with no heads, and weights that differ from the shipped ones in name only."""
    folder = tmp_path / "my model"
    folder.mkdir()
    shutil.copy(SHIPPED / TRANSFORMER, folder)
    write_weights(folder / AUTOENCODER, read_weights(SHIPPED / AUTOENCODER)[0], copied=True)
    return folder


@pytest.fixture
def render(cuelatch, tmp_path):
    def run(*words):
        result = cuelatch("render", "cello", "--seed", 1, "-o", tmp_path, "--json", *words)
        assert result.code == 0, result.err
        report = json.loads(result.out)
        (take,) = report["takes"]
        model = json.loads(Path(take["record"]).read_bytes())["model"]
        audio = soundfile.read(take["path"], always_2d=True)[0]
        return SimpleNamespace(audio=audio, notices=report["notices"], scores=take["scores"], model=model)

    return run


def prepared(cuelatch, *words):
    """The folder of heads, and the profile in it."""
    result = cuelatch("prepare", *words)
    assert result.code == 0, result.err
    folder = Path(re.search("The heads are in (.*)", result.out)[1])
    return folder, json.loads((folder / "calibration.json").read_text())


def rewrite(folder, change):
    profile = json.loads((folder / "calibration.json").read_text())
    change(profile)
    (folder / "calibration.json").write_text(json.dumps(profile))


def test_calibration_finds_settings_that_follow_a_lane_and_leaves_the_package_alone(cuelatch, data, render):
    before = {path: path.stat().st_mtime for path in SHIPPED.iterdir()}
    folder, profile = prepared(
        cuelatch, "built-in", "--redo", "calibration", "--lanes", "volume", "--cues", 2
    )
    outcomes = profile["recipes"]["fast"]["outcomes"]
    assert outcomes["volume"]["error"] < outcomes["volume"]["unguided_error"] / 20
    assert len(outcomes) == 8
    assert folder.is_relative_to(data)
    assert before == {path: path.stat().st_mtime for path in SHIPPED.iterdir()}
    assert render("--volume", "0:-20,3:0", "--raw").scores["volume"]["error_db2"] < 4


def test_a_setting_that_costs_the_prompts_sound_is_passed_over(cuelatch, monkeypatch):
    """Here every guided take follows its lane, and is recognised only if guidance ends by half way."""

    def take(self, recipe, cue, control):
        term = recipe.terms.get("hits")
        error = 0.5 - 0.4 * term.window[1] if term else 0.8
        return trials.Take(error, 0.9 if not term or term.window[1] <= 0.5 else 0.6, 1.0, 1.0, [])

    monkeypatch.setattr(trials.Trials, "_take", take)
    _, profile = prepared(cuelatch, "built-in", "--redo", "calibration", "--lanes", "hits")
    assert profile["recipes"]["fast"]["recipe"]["terms"]["hits"]["window"][1] == 0.5


@pytest.mark.parametrize(
    ("quality", "harm", "expected"),
    [
        (0.9, "nothing", ([0.7], [0.45, 1.0], 1)),
        (0.9, "accuracy", ([0.7, 0.9], [0.45, 1.0], 1)),
        (0.9, "quality", ([0.7], [0.3, 1.0], 1)),
        (0.1, "nothing", ([0.7], [0.0, 1.0], 1)),
    ],
)
def test_an_economy_is_kept_only_where_it_is_shown_to_hold(cuelatch, monkeypatch, quality, harm, expected):
    """One listen may harm the accuracy of volume, and the shortest CFG the quality of everything."""

    def take(self, recipe, cue, control):
        guided = bool(recipe.terms or recipe.adapted)
        error = 2.0 if harm == "accuracy" and control == "volume" and len(recipe.listens) == 1 else 0.01
        lost = 0.07 * (harm == "quality" and recipe.contrast[0] > 0.4)
        return trials.Take(error if guided else 0.8, quality - lost, 1.0, 1.0, [])

    monkeypatch.setattr(trials.Trials, "_take", take)
    monkeypatch.setattr(trials.Trials, "rough_spread", lambda *_: 1.0)
    monkeypatch.setattr("engine.preparation.prepare.compass", lambda *_: (25, 104))
    _, profile = prepared(cuelatch, "built-in", "--redo", "calibration", "--cues", 2)
    recipe = profile["recipes"]["fast"]["recipe"]
    assert (recipe["listens"], recipe["contrast"], recipe["iterations"]) == expected


def test_where_heads_fail_the_rough_start_works_alone(cuelatch, monkeypatch):
    def take(self, recipe, cue, control):
        error = (0.1 if "grid" in recipe.rough else 0.8) + 0.2 * ("beats" in recipe.terms)
        return trials.Take(error, 0.9, 1.0, 1.0, [])

    monkeypatch.setattr(trials.Trials, "_take", take)
    result = cuelatch("prepare", "built-in", "--redo", "calibration", "--lanes", "grid")
    assert re.search(r"fast +grid +beat F +20% +90% +90% to 90% +rough start +well", result.out)


@needs_library
@pytest.mark.parametrize("family", ["v", "sa3"])
def test_a_stable_audio_folder_is_prepared_and_becomes_the_default(
    cuelatch, refusal, render, hurried, tmp_path, family
):
    from stable_audio_models import write_model

    model = write_model(tmp_path, family)
    assert f"run cuelatch prepare {model}" in refusal("render", "rain", "--model", model, "-o", tmp_path)
    folder, _ = prepared(cuelatch, model, *BRIEF)
    assert [path.suffix for path in sorted(folder.glob("[!.]*"))] == [".json", ".safetensors"]

    made = render("--midi", ROOT / "examples" / "line.mid", "--seconds", 2, "--volume", -12, "--tail", 7)
    assert (made.model, made.audio.shape) == (str(model), (9 * 44100, 2))
    assert not np.allclose(*made.audio.T)
    assert any(re.search(r"follows notes poorly \(.*built-in does better", line) for line in made.notices)
    assert made.audio[-4410:].any()  # past the window of all but sa3
    assert render("--seconds", 1.3, "--loop").audio.shape == (round(1.3 * 44100), 2)
    redone = render("--from", tmp_path / "cello-seed1.wav", "--redo", "5-6")
    changed = np.flatnonzero((redone.audio != made.audio).any(1)) / 44100
    assert [changed[0], changed[-1]] == pytest.approx([5, 6], abs=0.01)

    prepared(cuelatch, "built-in")
    assert render("--seconds", 1).model == "built-in"


@needs_library
@pytest.mark.skipif(not (ROOT.parent / "shared" / "model-configs").is_dir(), reason="needs ../shared")
@pytest.mark.parametrize("name", ["open-small", "3-small-music"])
def test_a_large_model_gets_a_head_of_7_m_for_each_feature(
    cuelatch, render, hurried, monkeypatch, tmp_path, name
):
    from stable_audio_models import REAL_CONFIGS, narrowed, write_model

    monkeypatch.setattr("engine.models.heads.LARGE_MODEL", 0)
    monkeypatch.setattr("engine.training.heads.BATCH", {"cpu": 2, "cuda": 2})
    model = write_model(
        tmp_path, narrowed(json.loads((REAL_CONFIGS / f"stable-audio-{name}.json").read_text()))
    )
    folder, profile = prepared(cuelatch, model, *BRIEF, "--lanes", "volume,notes,grid")
    tensors, _ = read_weights(folder / profile["recipes"]["fast"]["heads"])
    assert sum(tensor.numel() for tensor in tensors.values()) / 7 == pytest.approx(7e6, rel=0.15)
    lanes = ("--midi", ROOT / "examples" / "line.mid", "--seconds", 2, "--volume", -6, "--bpm", 120)
    assert render("--model", model, *lanes, "--avoid", "hiss").audio.shape == (2 * 44100, 2)


@needs_library
def test_every_method_of_the_paper_steers_a_stable_audio_model(cuelatch, refusal, render, hurried, tmp_path):
    from stable_audio_models import write_model

    model, sounds = write_model(tmp_path, "flow"), tmp_path / "sounds"
    sounds.mkdir()
    noise = 0.1 * np.random.default_rng(0).standard_normal((30000, 6))
    soundfile.write(sounds / "wide.wav", noise, 48000)
    soundfile.write(sounds / "mono.flac", noise[:, 0], 22050)
    for name in ("notes.txt", "photo.raw"):
        (sounds / name).write_text("not audio")
    recipes = ("paper", "latch-f", "readouts", "end-to-end")
    words = (model, *BRIEF, "--lanes", "volume", "--recipes", ",".join(recipes))
    assert "name a folder of them with --audio" in refusal("prepare", *words)
    _, profile = prepared(cuelatch, *words, "--audio", sounds)
    assert len({tuned["heads"] for tuned in profile["recipes"].values()}) == 4

    asked = ("--model", model, "--seconds", 1, "--volume", -12, "--raw")
    for recipe in recipes:
        free, steered = (
            render(*asked, "--recipe", recipe, "--follow", f"volume={x}").audio for x in (1e-9, 1)
        )
        assert np.std(steered - free) > 1e-4 * np.std(free), recipe  # a random decoder hears little
    assert "--recipes fast" in refusal("render", "rain", *asked, "-o", tmp_path)
    assert "on hits" in refusal("render", "rain", *asked, "--recipe", "paper", "--hits", 0.5, "-o", tmp_path)
    assert render("--seconds", 1).model == "built-in"  # one that cannot follow every lane is no default


def test_prepare_carries_on_after_a_kill_and_bounds_its_disk(cuelatch, copy, data, hurried, monkeypatch):
    made, make, take = [], examples.trajectories, trials.Trials._take

    def trajectories(backbone, recipe, number):
        made.append(number)
        if made == [0, 1, 2]:
            raise KeyboardInterrupt
        assert sum(path.stat().st_size for path in data.rglob("*.safetensors")) < 0.9 * 0.01e9
        return make(backbone, recipe, number)

    def scored(self, recipe, cue, control):
        made.append(control)
        if made.count("volume") == 1:
            raise KeyboardInterrupt
        return take(self, recipe, cue, control)

    monkeypatch.setattr(examples, "trajectories", trajectories)
    monkeypatch.setattr(examples, "shard_stretches", lambda backbone: 6)
    monkeypatch.setattr(trials.Trials, "_take", scored)
    words = (copy, *BRIEF, "--audio-minutes", 1000, "--disk", 0.01, "--lanes", "volume,hits")
    assert cuelatch("prepare", *words, "--disk", 0.02, "--head-steps", 9).code == 130  # options may change
    assert [cuelatch("prepare", *words).code for _ in range(2)] == [130, 0]
    assert made[:6] == [0, 1, 2, 2, 3, 4]
    assert made[6:] == ["hits"] * 8 + ["volume"] * 9
    assert not list(data.rglob("unfinished*"))
    _, profile = prepared(cuelatch, copy, *BRIEF, "--redo", "heads", "--lanes", "hits")
    assert list(profile["recipes"]["fast"]["outcomes"]) == ["hits", "volume"]


def test_heads_are_shared_as_a_folder_and_refused_beside_other_weights(
    cuelatch, refusal, render, copy, hurried, data, tmp_path
):
    folder, _ = prepared(cuelatch, copy, *BRIEF, "--keep-default")
    assert render("--seconds", 1).model == "built-in"
    take = render("--model", copy, "--hits", 0.2).audio
    shared = shutil.move(folder, tmp_path / "shared")
    shutil.rmtree(data)
    moved = copy.rename(tmp_path / "moved")

    assert "made for other weights" in refusal("prepare", "built-in", "--heads", shared)
    assert "holds no calibration.json" in refusal("prepare", moved, "--heads", tmp_path)
    folder, profile = prepared(cuelatch, moved, "--heads", shared)
    np.testing.assert_array_equal(render("--hits", 0.2).audio, take)

    with FileLock(folder / ".lock"):
        assert "Another cuelatch prepare" in refusal("prepare", moved, "--redo", "heads")
    (folder / profile["recipes"]["fast"]["heads"]).write_bytes(b"cut short")
    assert "cannot be read" in refusal("render", "rain", "-o", tmp_path)
    rewrite(folder, lambda profile: profile.update(format=99))
    assert "a format that this version" in refusal("render", "rain", "-o", tmp_path)
    (folder / "calibration.json").write_text("{")
    assert "is damaged" in refusal("render", "rain", "-o", tmp_path)
    shutil.rmtree(moved)
    assert "to change that, run cuelatch prepare built-in" in refusal("render", "rain", "-o", tmp_path)


def test_gain_makes_up_for_a_model_that_ignores_the_volume_lane(cuelatch, render, tmp_path):
    def deafen(profile):
        for tuned in profile["recipes"].values():
            tuned["recipe"] |= {"terms": {}, "adapted": []}
            tuned["outcomes"]["volume"]["error"] = 200.0

    shared = shutil.copytree(SHIPPED, tmp_path / "shared")
    rewrite(shared, deafen)
    prepared(cuelatch, "built-in", "--heads", shared)
    made = render("--volume", "0:-30,4:-40")
    assert "follows volume poorly" in made.notices[0]
    assert 20 * np.log10(made.audio.std()) == pytest.approx(-52, abs=3)


@pytest.mark.parametrize(
    ("shortest", "fewest", "quality", "expected"),
    [
        (256, 25, 0.9, (25, 256)),
        (1024, 100, 0.9, (100, None)),
        (64, 5, 0.9, (12, 128)),
        (64, 5, 0.1, (12, None)),
    ],
)
def test_a_shorter_window_and_fewer_steps_are_used_only_where_they_hold(shortest, fewest, quality, expected):
    """A window under `shortest` loses the prompt's sound, and fewer steps than `fewest` change the take."""

    def run(recipe, cues, tick):
        heard = quality if (recipe.window or 1024) >= shortest else 0.0
        return [trials.Take(0.0, heard, 1.0, 0.0, [3.0 * (recipe.steps < fewest)])] * len(cues)

    model = SimpleNamespace(
        rate=44100,
        hop=2048,
        max_frames=1024,
        fixed_window=True,
        distilled=False,
        habits=Habits(100, 7.0, 0.0),
    )
    assert shortcuts.shortcuts(SimpleNamespace(backbone=model, run=run), 4, print) == expected


LOSSES = """
import os, sys
from contextlib import nullcontext
import bridge.stages
from bridge.cli import main
from engine.preparation import prepare
from engine.training import examples, heads, loop

def report(stage, fraction, remark):
    if "loss" in remark and os.environ.get("RANK", "0") == "0":
        print(remark)

bridge.stages.stage_bars = lambda: nullcontext(report)
examples.shard_stretches = lambda backbone: 1
examples.STRETCH, heads.BATCH, loop.REPORT_STEPS, loop.WARM_UP_STEPS = 64, {"cpu": 5}, {"cpu": 1}, 10
prepare._Run.tune = lambda *arguments: None
sys.exit(main())
"""


def test_two_processes_give_the_loss_curve_of_one(copy, tmp_path):
    script = tmp_path / "losses.py"
    script.write_text(LOSSES)
    words = [script, "prepare", copy, "--audio-minutes", "0.15", "--head-steps", "20", "--device", "cpu"]
    launch = [
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes",
        "2",
        "--main_process_port",
        "0",
    ]

    def curve(*launcher):
        done = subprocess.run([sys.executable, *launcher, *words], capture_output=True, text=True, cwd=ROOT)
        assert done.returncode == 0, done.stderr
        return [float(loss) for loss in re.findall(r"loss ([\d.]+)", done.stdout)]

    one, two = curve(), curve(*launch)
    assert len(one) == 20
    assert one[-1] < 0.75 * one[0]
    assert two == pytest.approx(one, rel=0.01)


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), min_size=1, max_size=4), st.floats(0.1, 3))
def test_the_search_finds_the_bottom_of_a_bowl_from_anywhere(ends, slope):
    axes = {f"x{n}": Axis(range(9), first) for n, (first, _) in enumerate(ends)}
    bottom, tried = {f"x{n}": best for n, (_, best) in enumerate(ends)}, []

    def cost(**point):
        tried.append(tuple(point.values()))
        return 0.01 * (1 + slope) ** sum(abs(point[name] - bottom[name]) for name in point)

    assert descend(axes, cost, (2, 1)) == bottom
    assert len(tried) == len(set(tried))


def test_the_search_crosses_a_plateau_on_which_nothing_works():
    assert descend({"x": Axis(range(12), 1)}, lambda x: 0.1 if x == 9 else 1.0, (1,)) == {"x": 9}


@pytest.mark.parametrize(
    ("prompt", "decays"),
    [("a mellow cello", False), ("heavy rain", False), ("piano melody", True), ("a drum loop", True)],
)
def test_a_prompt_tells_whether_its_sound_dies_away(prompt, decays):
    assert (natural_fall(prompt) > 0) == decays
