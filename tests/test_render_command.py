"""`cuelatch render` around a stand-in renderer: options, files and records."""

import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import StandInRenderer, render_with
from sessions import example

from bridge.lanes import Request
from bridge.takes import Destination, render_takes
from engine.cue import Cue
from engine.errors import CueLatchError

SHORT = ("--seconds", 0.25)


@pytest.fixture(autouse=True)
def renderer(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return render_with(StandInRenderer(), monkeypatch)


def files():
    return sorted(path.name for path in Path().iterdir())


def record(name):
    return json.loads(Path(name).read_bytes())


def test_a_take_is_float_and_neither_clipped_nor_normalised(cuelatch, renderer):
    words = ("--seed", 5, "--tail", 0.5, "--rate", 48000, "--channels", 2)
    result = cuelatch("render", "rain", *SHORT, *words, "-o", "take.wav")
    audio, rate = soundfile.read("take.wav", dtype="float32")
    assert (result.code, rate, audio.shape) == (0, 48000, (36000, 2))
    assert soundfile.info("take.wav").subtype == "FLOAT"
    np.testing.assert_array_equal(audio, renderer.audio(renderer.cues[0], 5))
    assert result.out == f"{Path('take.wav').absolute()}: 0.75 s, seed 5, following no lane\n"
    assert files() == ["take.json", "take.wav"]


def test_the_record_holds_the_whole_cue_and_the_scores(cuelatch, renderer):
    words = ("--volume", "0:-30,2:0", "--avoid", "hiss", "--recipe", "paper", "--raw", "--seed", 9)
    result = cuelatch("render", "cello", *words, "-o", "take")
    saved = record("take.json")
    expected = Cue(
        "cello", 2, 9, ((0, -30), (2, 0)), follow={"volume": 1}, avoid="hiss", recipe="paper", raw=True
    )
    assert Cue.from_dict(saved["cue"]) == renderer.cues[0] == expected
    assert (saved["format"], saved["seed"], saved["index"], saved["count"]) == (1, 9, 1, 1)
    assert (saved["model"], saved["device"], saved["hashes"]) == ("stand-in", "cpu", {"weights": "abc123"})
    assert saved["followed"] == {"volume": 1}
    assert max(saved["scores"]["volume"].values()) > 10  # loud, steady noise is far from a swell
    assert "volume" in result.out.splitlines()[1]


def test_json_names_every_take(cuelatch):
    report = json.loads(
        cuelatch("render", "rain", *SHORT, "--takes", 3, "--seed", 7, "--json", "-o", "a.wav").out
    )
    assert [(Path(take["path"]).name, take["seed"], take["index"]) for take in report["takes"]] == [
        ("a-1.wav", 7, 1),
        ("a-2.wav", 8, 2),
        ("a-3.wav", 9, 3),
    ]
    assert [record(take["record"])["seed"] for take in report["takes"]] == [7, 8, 9]


def test_a_plot_lands_beside_the_take(cuelatch):
    cuelatch("render", "rain", "--volume", "0:-9,1:0", "--plot", "-o", "take.wav")
    assert files() == ["take.json", "take.png", "take.wav"]
    assert Path("take.png").read_bytes().startswith(b"\x89PNG")


def test_notices_reach_the_terminal_the_json_and_the_record(cuelatch, renderer):
    renderer.notices = ["The top voice was followed."]
    result = cuelatch(
        "render", "rain", *SHORT, "--hits", "0.1,3", "--follow", "none", "--json", "-o", "take.wav"
    )
    expected = ["Hits outside the take's 0.25 s were left out: 1.", "The top voice was followed."]
    assert (
        result.err.splitlines()
        == json.loads(result.out)["notices"]
        == record("take.json")["notices"]
        == expected
    )


def test_the_seed_is_random_and_shown(cuelatch, renderer):
    outputs = [cuelatch("render", "rain", *SHORT).out for _ in range(3)]
    assert len({cue.seed for cue in renderer.cues}) > 1
    assert all(f"seed {cue.seed}," in out for cue, out in zip(renderer.cues, outputs, strict=True))


@pytest.mark.parametrize("existing", ["take.wav", "take.json", "take.png"])
def test_nothing_is_overwritten(cuelatch, existing):
    Path(existing).write_text("precious")
    result = cuelatch("render", "rain", *SHORT, "-o", "take.wav")
    assert Path(existing).read_text() == "precious"
    assert files() == ["take-2.json", "take-2.wav", existing]
    assert result.err == "The name take.wav was taken, so this take is take-2.wav.\n"


def test_writers_racing_for_one_name_each_keep_their_take(renderer, tmp_path):
    def write(seed):
        request = Request(Cue("rain", 0.05, seed))
        return next(render_takes(renderer, request, Destination(tmp_path, "take.wav"), lambda _: None)).path

    with ThreadPoolExecutor(8) as pool:
        paths = list(pool.map(write, range(16)))
    for seed, path in enumerate(paths):
        assert record(path.with_suffix(".json"))["seed"] == seed
        assert soundfile.read(path, dtype="float32")[0][0] == renderer.audio(Cue("rain", 0.05), seed)[0, 0]


@pytest.mark.parametrize(
    ("prompt", "name"),
    [
        ("Bowed cello, close", "bowed-cello-close-seed1.wav"),
        ('../rain: "heavy"/$HOME\n', "rain-heavy-home-seed1.wav"),
        ("बारिश 雨", "बारिश-雨-seed1.wav"),
        ("???", "take-seed1.wav"),
        ("la " * 200, "la-" * 16 + "seed1.wav"),
    ],
)
def test_the_prompt_names_the_take(cuelatch, prompt, name):
    cuelatch("render", prompt, *SHORT, "--seed", 1)
    assert files() == [name.replace(".wav", ".json"), name]
    assert record(files()[0])["cue"]["prompt"] == prompt.strip()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ((" ",), "prompt is empty"),
        (("x" * 2001,), "2000 characters"),
        (("rain", "-o", "missing/take.wav"), "no such folder"),
        (("rain", "-o", "missing/"), "no such folder"),
        (("rain", "-o", "take.mp3"), "must end in .wav"),
        (("rain", "-o", "x" * 300 + ".wav"), "Cannot write"),
        (("rain", "--takes", 0), "number of takes must be from 1 to 64, not 0"),
        (("rain", "--takes", 64, "--seconds", 600), "3600 s in all"),
        (("rain", "--seed", -1), "seed must be from 0"),
        (("rain", "--seed", 1.5), "takes a whole number"),
        (("rain", "--tail", "nan"), "tail must be from 0 to 60 s, not nan"),
        (("rain", "--rate", 44), "from 8000 to 192000 Hz"),
        (("rain", "--channels", 6), "channels must be from 1 to 2"),
        (("rain", "--recipe", "slow"), "one of fast, paper"),
    ],
)
def test_bad_input_is_refused_before_rendering(refusal, renderer, words, expected):
    assert expected in refusal("render", *words)
    assert (renderer.cues, files()) == ([], [])


def test_a_fault_of_the_renderer_is_one_sentence(refusal, renderer):
    renderer.fault = CueLatchError("The model has no head for notes.")
    assert refusal("render", "rain") == "cuelatch: The model has no head for notes."


@pytest.mark.parametrize("good_writes", [0, 1])
def test_a_full_disk_leaves_nothing_behind(refusal, monkeypatch, good_writes):
    writes = []

    def fsync(descriptor):
        writes.append(descriptor)
        if len(writes) > good_writes:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    assert refusal("render", "rain", *SHORT, "-o", "take.wav").endswith("take.wav: no space left on device.")
    assert files() == []


@pytest.mark.parametrize("name", ["song.rpp", "song.als"])
def test_a_take_follows_a_project_over_its_saved_selection(cuelatch, renderer, name):
    result = cuelatch(
        "render", "choir", "--project", example().write(Path(name)), "--track", "pad", "-o", "a.wav"
    )
    assert "saved time selection, from 1 to 6.8 s" in result.err
    assert renderer.cues[0].volume == ((0, -12), (2.6, -12), (2.6, -3), (5.8, -3))
    assert soundfile.info("a.wav").frames == round(5.8 * 44100)
