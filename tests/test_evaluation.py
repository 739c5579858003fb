import json
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st
from mido import Message
from safetensors.torch import save_file

from engine import soundfont
from engine.cue import Cue, Note
from engine.errors import CueLatchError
from engine.evaluation import judge_training, lanes, phrases
from engine.evaluation.ceiling import perform
from engine.evaluation.contest import contest
from engine.evaluation.gain import ride_gain
from engine.evaluation.judge import NAMES, Judge, frechet_distance
from engine.evaluation.rows import METHODS, ROWS, cues
from engine.evaluation.scoring import average, score
from engine.evaluation.sources import SOURCES, SPLITS, source_of, sources
from engine.evaluation.targets import checks
from engine.harmony import harmony

RATE = 44100
TIME = np.arange(8 * RATE) / RATE
NOISE = np.random.default_rng(0).normal(size=len(TIME)).astype(np.float32) * 0.05
CORPUS = Path(__file__).parents[2] / "shared" / "corpus"

needs_soundfont = pytest.mark.skipif(
    not (shutil.which("fluidsynth") and Path(soundfont.DEBIAN_FONT).is_file()),
    reason="needs fluidsynth and the FluidR3 mono soundfont",
)


@pytest.fixture(scope="module")
def untrained():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return Judge().eval()


@pytest.mark.parametrize("row", ROWS)
def test_cues_are_fixed_and_the_splits_share_nothing(row):
    tune, test = (cues(row, split, 40) for split in SPLITS)
    assert cues(row, "test", 5) == test[:5]
    assert {source_of(cue.prompt) for cue in test} == set(ROWS[row].sources)
    for field in ("prompt", "seed", "volume", "notes", "hits", "beats"):
        assert {getattr(cue, field) for cue in tune} & {getattr(cue, field) for cue in test} <= {()}
    for cue in test:
        drawn = {"volume": cue.volume, "notes": cue.notes, "hits": cue.hits, "grid": cue.beats}
        assert set(cue.follow) == {lane for lane in drawn if drawn[lane]} == set(ROWS[row].lanes)
        assert cue.raw


def test_no_prompt_names_two_classes():
    assert all(source_of(prompt) is source for source in SOURCES for prompt in source.wordings.split("|"))


@given(st.integers(), st.sampled_from(sources("held", "plucked")))
def test_a_tune_is_one_line_in_the_compass(seed, source):
    notes = lanes.tune(Random(seed), source.compass, rests=0.2)
    assert all(0 <= note.start < note.end <= 8 for note in notes)
    assert all(source.compass[0] <= note.pitch <= source.compass[1] for note in notes)
    assert all(a.end <= b.start + 1e-9 and abs(a.pitch - b.pitch) <= 12 for a, b in pairwise(notes))


@given(st.integers(), st.sampled_from(ROWS["chords"].sources))
def test_chords_are_triads_and_sevenths_in_the_compass(seed, source):
    notes = lanes.chords(Random(seed), source.compass)
    assert all(source.compass[0] <= note.pitch <= source.compass[1] for note in notes)
    played = harmony(notes)
    assert all(0.5 <= gap <= 2 for gap in np.diff(played.starts))
    assert set(played.classes_at(np.array(played.starts)).sum(axis=1)) <= {3, 4}


@given(st.integers())
def test_a_ramp_keeps_to_the_tempo_range_and_really_ramps(seed):
    bpm = 60 / np.diff(lanes.grid(Random(seed), ramp=True))
    assert 70 <= bpm.min() < bpm.max() / 1.13 < bpm.max() <= 160


def test_the_gain_baseline_wins_on_volume_and_leaves_brightness_alone():
    cue = Cue("rain", 8, volume=((0, -30), (8, 0)), follow={"volume": 1})
    result = score(cue, ride_gain(cue, NOISE * (1.5 + np.sin(TIME))), RATE)
    assert result["volume.error_db2"] < 0.05
    assert abs(result["brightness_r"]) < 0.4
    rising = np.sin(2 * np.pi * np.cumsum(300 * 2 ** (TIME / 4)) / RATE)
    assert score(cue, rising, RATE)["brightness_r"] > 0.9
    assert score(cue, rising[::-1], RATE)["brightness_r"] < -0.9
    assert score(cue, 0 * rising, RATE)["brightness_r"] == 0


@pytest.mark.parametrize("slope", [0, 10])
def test_falls_are_decibels_within_notes(slope):
    notes = (Note(0, 2, 69), Note(2, 2.5, 69))
    cue = Cue("harp", 2.5, volume=((0, 0),), notes=notes, follow={"volume": 1, "notes": 1})
    result = score(cue, 0.001 * np.sin(2 * np.pi * 440 * TIME) * 10 ** (-slope * (TIME % 2) / 20), RATE)
    assert result["long_fall_db"] == pytest.approx(1.9 * slope, abs=0.3)
    assert result["short_fall_db"] == pytest.approx(0.4 * slope, abs=0.3)


@pytest.mark.parametrize(("between", "depth"), [(1, 0), (0.1, 20), (0.01, 40)])
def test_gap_depth_is_decibels_between_steps(between, depth):
    cue = Cue("footsteps", 8, volume=((0, 0),), follow={"volume": 1})
    steps = NOISE * np.where(TIME % 0.5 < 0.15, 1, between)
    assert score(cue, steps, RATE)["gap_db"] == pytest.approx(depth, abs=0.5)


def test_scores_average_by_mean_and_times_by_median():
    takes = [{"f": 1, "miss_ms": 1}, {"f": 1, "miss_ms": 2}, {"f": 0.25, "miss_ms": 900}, {}]
    assert average(takes) == {"f": 0.75, "miss_ms": 2}


@given(shift=st.floats(-3, 3), scale=st.floats(0, 3), count=st.integers(2, 40))
def test_frechet_distance_of_a_moved_and_scaled_copy(shift, scale, count):
    rows = np.random.default_rng(count).normal(size=(count, 6))
    rows -= rows.mean(axis=0)
    expected = 6 * shift**2 + (1 - scale) ** 2 * rows.var(axis=0).sum()
    assert frechet_distance(rows, scale * rows + shift) == pytest.approx(expected, abs=1e-4)


def test_the_judge_ignores_level_and_names_silence(untrained):
    loud, quiet = (untrained.hear(gain * NOISE, RATE) for gain in (10, 0.001))
    assert quiet.embedding == pytest.approx(loud.embedding, abs=1e-3)
    assert untrained.hear(np.zeros((100, 2), np.float32), RATE).name == "silence"


def test_a_judge_learns_a_corpus_and_is_the_same_from_its_file(tmp_path, monkeypatch):
    """Each class is a tone of its own, further from the next than repitching reaches."""
    table = ["file,category,midi_note,split"]
    tones = {"flute": 200, "rain": 900, "dog": 4000}
    for name, hertz in tones.items():
        soundfile.write(tmp_path / f"{name}.wav", np.sin(2 * np.pi * hertz * TIME[:RATE]) / 2, RATE)
        table += [f"{name}.wav,{name},70,{split}" for split in ("train", "test")]
    (tmp_path / "corpus.csv").write_text("\n".join(table))
    with pytest.raises(CueLatchError, match="no piano recordings"):
        phrases.load_recordings(tmp_path, "train")
    few = tuple(source for source in SOURCES if source.name in tones)
    for module in (phrases, judge_training):
        monkeypatch.setattr(module, "SOURCES", few)
    trained = judge_training.train_judge(tmp_path, tmp_path / "judge", steps=40, phrases=12)
    judge = Judge.load(tmp_path / "judge")
    for index, hertz in enumerate(tones.values()):
        tone = np.sin(2 * np.pi * hertz * TIME)
        assert judge.hear(tone, RATE).name == NAMES[index]
        assert judge.hear(tone, RATE).embedding == pytest.approx(trained.hear(tone, RATE).embedding, abs=1e-3)
    own, other = (judge.references[index].numpy() for index in (0, 1))
    assert judge.distance(own, [NAMES[0]]) < 0.01 < 1 < judge.distance(other, [NAMES[0]])


@pytest.mark.skipif(not CORPUS.is_dir(), reason="needs the corpus")
def test_held_out_recordings_make_a_phrase_of_every_class():
    recordings = phrases.load_recordings(CORPUS, "test")
    for source in SOURCES:
        audio = phrases.phrase(source, recordings[source.name], 3, Random(0))
        assert len(audio) == 3 * phrases.RATE
        assert 0.01 < np.abs(audio).max() < 10


def test_each_method_gets_its_own_cue_and_all_are_scored_on_the_lanes(untrained):
    given_cues = []

    def render(cue):
        given_cues.append(cue)
        return NOISE[:, None]

    results = contest("volume", "tune", 1, METHODS[:-1], render, untrained)
    (cue,) = cues("volume", "tune", 1)
    assert given_cues == [replace(cue, follow={}), cue, replace(cue, recipe="paper")]
    errors = {result.method: result.scores.get("volume.error_db2") for result in results}
    assert errors["unguided"] == errors["fast"] == errors["paper"] > 10 > 0.5 > errors["gain"]
    assert results[0].takes[0]["heard_as"] in NAMES


def test_targets_are_checked_only_where_they_were_measured():
    table = {
        ("volume", "fast"): {"volume.error_db2": 1.0, "seconds": 2.0, "class_heard": 0.75},
        ("volume", "paper"): {"volume.error_db2": 0.9, "seconds": 12.0},
        ("volume", "unguided"): {"class_heard": 0.9},
        ("notes", "fast"): {"notes.pitch_accuracy": 0.9, "seconds": 2.0, "class_heard": 0.75},
        ("volume+notes", "paper"): {"volume.error_db2": 50.0},
        ("volume+notes", "fast"): {"volume.error_db2": 1.5, "notes.pitch_accuracy": 0.75},
    }
    table["volume+notes", "fast"] |= {"seconds": 2.0, "class_heard": 0.75}
    table["volume+notes", "paper"] |= {"seconds": 12.0}
    assert {check.measure: (round(check.value, 3), check.met) for check in checks(table)} == {
        "volume error, dB²": (1, True),
        "pitch accuracy": (0.9, True),
        "volume+notes: volume error over that of the lane alone": (1.5, True),
        "volume+notes: notes error over that of the lane alone": (2.5, False),
        "class heard, mean of rows": (0.75, True),
        "class heard, unguided minus fast": (0.15, False),
        "volume: error of fast minus that of paper": (0.1, False),
        "time of paper over that of fast": (6, True),
        "seconds for an 8 s take": (2, True),
    }


@needs_soundfont
def test_the_soundfont_is_on_time_and_exactly_as_long_as_asked():
    times = (0, 0.5003, 1.0217)
    strikes = [(time, Message("note_on", channel=9, note=76, velocity=110)) for time in times]
    audio = soundfont.play([*strikes, (1.4, Message("note_on", note=60))], 1.5)
    assert (audio.shape, audio.dtype) == ((66150,), np.float32)
    assert score(Cue("wood", 1.3, hits=times, follow={"hits": 1}), audio, RATE) == {
        "hits.onset_f": 1,
        "hits.miss_ms": pytest.approx(0, abs=2),
    }


def test_a_missing_soundfont_or_player_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("CUELATCH_SOUNDFONT", str(tmp_path / "none.sf2"))
    with pytest.raises(CueLatchError, match="install"):
        soundfont.play([], 1)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CueLatchError, match="apt install fluidsynth"):
        soundfont.play([], 1)


@needs_soundfont
def test_the_soundfont_plays_bends():
    cue = Cue("trumpet", 1, notes=(Note(0, 1, 67, bend=((0.5, -2),)),), follow={"notes": 1})
    assert score(cue, perform(cue), RATE)["notes.pitch_accuracy"] > 0.9


@needs_soundfont
def test_evaluate_prints_the_ceiling_and_writes_json(cuelatch, untrained, tmp_path):
    save_file(untrained.state_dict(), tmp_path / "judge")
    options = ["--judge", tmp_path / "judge", "--json", tmp_path / "out.json", "--split", "tune"]
    result = cuelatch("evaluate", "--rows", "grid-ramp", "--methods", "ceiling", "--cues", 2, *options)
    assert result.code == 0
    assert "| method | beat F |" in result.out
    assert "| ceiling | 1.000 |" in result.out
    ceiling, _ = json.loads((tmp_path / "out.json").read_text())["results"]
    assert [take["grid.beat_f"] for take in ceiling["takes"]] == [1, 1]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--rows", "volume,pan"], "'pan' is not one of"),
        (["--cues", "0"], "1 or more"),
        (["--judge", "none"], "no judge at"),
        (["--judge", __file__], "not a judge"),
        (["--judge", "none", "--corpus", "."], "no corpus.csv"),
        (["--json", "none/out.json"], "cannot be written"),
    ],
)
def test_evaluate_refuses_in_one_sentence(refusal, monkeypatch, tmp_path, words, reason):
    monkeypatch.chdir(tmp_path)
    assert reason in refusal("evaluate", *words)
