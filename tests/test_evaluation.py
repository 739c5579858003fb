import json
import os
import shutil
import time
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st
from mido import Message

from engine import soundfont
from engine.cue import LANES, RECIPES, Cue, Note
from engine.errors import CueLatchError
from engine.evaluation import judge_training, lanes, performances, phrases
from engine.evaluation.ceiling import perform
from engine.evaluation.contest import Contest
from engine.evaluation.gain import ride_gain
from engine.evaluation.judge import NAMES, SHIPPED, Judge, frechet_distance
from engine.evaluation.palette_report import scales_report
from engine.evaluation.player import Model, Player, Take
from engine.evaluation.rows import GENERATED_ROWS, ROWS, SCALED, TABLE_ONE, cues
from engine.evaluation.scoring import Result, average, score
from engine.evaluation.sources import SOURCES, SPLITS, source_of, sources
from engine.evaluation.targets import checks
from engine.evaluation.voices import kind_of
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


@pytest.mark.parametrize("row", GENERATED_ROWS)
def test_cues_are_fixed_and_the_splits_share_nothing(row):
    tune, test = (cues(row, split, 16 if row == "sketch" else 80) for split in SPLITS)
    assert cues(row, "test", 5) == test[:5]
    assert {source_of(cue.prompt) for cue in test} == set(ROWS[row].sources)
    for field in ("prompt", "seed", "volume", "notes", "hits", "beats", "sketch", "brightness", "timbre"):
        assert {getattr(cue, field) for cue in tune} & {getattr(cue, field) for cue in test} <= {(), None}
    for cue in test:
        assert set(cue.follow) == {lane for lane in LANES if cue.rows(lane)} == set(ROWS[row].lanes)
        assert cue.raw


def test_no_prompt_names_two_classes():
    assert all(
        source_of(prompt) is source
        for source in SOURCES
        for split in SPLITS
        for prompt in source.prompts(split)
    )
    assert all(len(source.prompts(split)) >= 2 for source in SOURCES for split in SPLITS)
    families = Counter(source.family for source in SOURCES)
    assert min(families["instruments"], families["foley"]) >= 30


def test_fast_notes_are_sixteenths_at_120_and_meters_change():
    notes = [note for cue in cues("notes-fast", "tune", 5) for note in cue.notes]
    assert np.median([note.end - note.start for note in notes]) == pytest.approx(0.122, abs=0.004)
    assert any(note.bend for note in notes)
    for cue in cues("grid-meter", "tune", 5):
        gaps = np.diff(cue.beats)
        assert gaps.max() == pytest.approx(2 * gaps.min())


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
    assert average([{"memory_gb": 3}, {"memory_gb": 1}]) == {"memory_gb": 3}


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


def test_the_shipped_judge_gives_odds_and_credits_no_nc_recording():
    judge = Judge.load()
    verdict = judge.hear(NOISE, RATE)
    assert sum(verdict.odds.values()) == pytest.approx(1)
    assert judge.belief(NOISE, RATE, verdict.name) == max(verdict.odds.values())
    assert judge.belief(NOISE, RATE, "rain") > 10 * judge.belief(NOISE, RATE, "flute")
    assert judge.belief(0 * NOISE, RATE, "rain") == 0
    assert judge.recognised.mean() > 0.7
    credits = SHIPPED.with_name("judge-credits.csv").read_text(encoding="utf-8")
    assert "CC-BY" in credits
    assert "-NC" not in credits


def test_a_judge_learns_a_corpus_and_is_the_same_from_its_file(tmp_path, monkeypatch):
    """Each class is a tone of its own, further from the next than repitching reaches."""
    table = [
        "file,caption,category,midi_note,split,licence,author,source",
        "none.wav,,dog,70,test,CC-BY-NC-3.0,Cy,c",
    ]
    tones = {"flute": 200, "rain": 900, "dog": 4000}
    for name, hertz in tones.items():
        soundfile.write(tmp_path / f"{name}.wav", np.sin(2 * np.pi * hertz * TIME[:RATE]) / 2, RATE)
        table += [f"{name}.wav,,{name},70,{split},CC0,{split},a" for split in ("train", "test")]
    (tmp_path / "corpus.csv").write_text("\n".join(table))
    with pytest.raises(CueLatchError, match="no piano recordings"):
        phrases.load_recordings(tmp_path, "train")
    few = tuple(source for source in SOURCES if source.name in tones)
    for module in (phrases, judge_training):
        monkeypatch.setattr(module, "SOURCES", few)
    trained = judge_training.train_judge(tmp_path, tmp_path / "judge", steps=40, phrases=12)
    judge = Judge.load(tmp_path / "judge")
    assert (tmp_path / "judge-credits.csv").read_text().split()[1:] == ["test,a,CC0", "train,a,CC0"]
    for index, hertz in enumerate(tones.values()):
        tone = np.sin(2 * np.pi * hertz * TIME)
        assert judge.hear(tone, RATE).name == NAMES[index]
        assert judge.hear(tone, RATE).embedding == pytest.approx(trained.hear(tone, RATE).embedding, abs=1e-3)
    own, other = (judge.references[index].numpy() for index in (0, 1))
    assert judge.distance(own, [NAMES[0]]) < 0.01 < 1 < judge.distance(other, [NAMES[0]])


@pytest.mark.skipif(not CORPUS.is_dir(), reason="needs the corpus")
def test_held_out_recordings_make_a_phrase_of_every_kind():
    kinds = sources("piano", "pizzicato", "cello", "drums", "rain", "dog", "footsteps")
    recordings = phrases.load_recordings(CORPUS, "test", kinds)
    assert not any("pizzicato" in one.row["caption"] for one in recordings["cello"])
    for source in kinds:
        audio = phrases.phrase(source, recordings[source.name], 3, Random(0))
        assert len(audio) == 3 * phrases.RATE
        assert 0.01 < np.abs(audio).max() < 10


def test_each_method_gets_its_own_cue_and_all_are_scored_on_the_lanes(untrained):
    given_cues = []

    def play(asked, with_adapter):
        given_cues.extend(asked)
        return [Take(np.stack((NOISE, NOISE[::-1]), axis=1), {}) for _ in asked]

    contest = Contest("tune", 1, play, untrained, {"clap": lambda asked, takes: takes[0].shape[1]})
    results = [contest.result("volume", method) for method in ROWS["volume"].methods[:-1]]
    (cue,) = cues("volume", "tune", 1)
    assert given_cues == [replace(cue, follow={}), *(replace(cue, recipe=recipe) for recipe in RECIPES)]
    errors = {result.method: result.scores["volume.error_db2"] for result in results}
    assert errors["unguided"] == errors["fast"] == errors["readouts"] > 10 > 0.5 > errors["gain"]
    assert results[0].takes[0]["heard_as"] in NAMES
    assert {result.scores["clap"] for result in results} == {2}


class Hungry:
    """A renderer whose `end-to-end` keeps 0.3 GB, whose `paper` borrows as much and whose `readouts` dies."""

    def __init__(self, model, device, adapter):
        self.audio = NOISE * (adapter != "none")
        self.model, self.device, self.hashes, self.recipes = model, device, {"calibration": "1"}, {"fast": 1}

    def warm_up(self):
        pass

    def render(self, cue):
        if cue.recipe == "readouts":
            os._exit(1)
        self.kept = None if cue.recipe == "fast" else np.ones(300_000_000, np.uint8)
        time.sleep(0.05)
        if cue.recipe == "paper":
            self.kept = None
        return SimpleNamespace(takes=[SimpleNamespace(audio=self.audio)])


def test_memory_is_the_peak_within_a_take_and_no_method_inherits_it():
    player = Player(Hungry, "hungry", "cpu")
    assert (player.model.recipes, list(player.model.weights)) == (("fast",), ["adapter", "recipe fast"])

    def costs(*recipes):
        return [take.costs for take in player.play([Cue("rain", 1, recipe=recipe) for recipe in recipes])]

    borrowing, keeping = costs("paper", "end-to-end")
    (modest,) = costs("fast")
    assert modest["seconds"] >= 0.05
    for hungry in (borrowing, keeping):
        assert hungry["memory_gb"] - modest["memory_gb"] == pytest.approx(0.3, abs=0.05)
    with pytest.raises(CueLatchError, match="process ended"):
        costs("readouts")
    assert [next(player.play([Cue("rain", 1)], adapted)).audio.any() for adapted in (False, True)] == [0, 1]
    player.close()


@pytest.fixture
def evaluate(cuelatch, monkeypatch, tmp_path):
    """The command with a results file, around a model that gives stereo noise."""

    def play(asked, with_adapter):
        for cue in asked:
            player.cues.append((cue, with_adapter))
            player.played.append(cue.recipe if cue.follow else "unguided")
            if cue.recipe in player.faults:
                raise player.faults[cue.recipe]
            yield Take(np.stack((NOISE, NOISE), axis=1), {"seconds": 1.5, "memory_gb": 0.25})

    def run(*words):
        player.played, player.cues = [], []
        return cuelatch("evaluate", "--cues", 1, "--metrics", "none", "--json", tmp_path / "run.json", *words)

    model = Model("noise", "cpu", {"heads": "1"}, ("fast", "paper"))
    run.player = player = SimpleNamespace(model=model, play=play, close=lambda: None, faults={})
    monkeypatch.setattr("bridge.cli.evaluate._player", lambda *options: player)
    monkeypatch.setenv("CUELATCH_SOUNDFONT", str(tmp_path / "none.sf2"))
    return run


def test_evaluate_prints_table_one_and_says_what_it_left_out(evaluate, monkeypatch):
    monkeypatch.setattr("engine.meters.notes.track_pitch", lambda mono, asked: asked)
    result = evaluate("--metrics", "fd_openl3")
    assert result.code == 0
    header, _, *lines = [line[2:-2].split(" | ") for line in result.out.splitlines() if line.startswith("|")]
    assert header[2:5] == ["volume error, dB²", "pitch accuracy", "beat F"]
    assert [tuple(line[:2]) for line in lines] == [
        (control, method)
        for control in ("beats", "beats+intensity", "pitch", "pitch+intensity", "intensity")
        for method in ("unguided", "gain", "fast", "paper (LatCH-B)", "recordings")
        if method != "gain" or "intensity" in control
    ]
    assert lines[1][-2:] == ["1.50", "0.25"]
    for words in (
        "by noise on cpu",
        "`cuelatch prepare noise --recipes latch-f --audio FOLDER`",
        "`cuelatch prepare noise --recipes end-to-end`",
        "ceiling was left out",
        "FD_openl3 was not run: it needs reference recordings",
    ):
        assert words in result.out
    assert evaluate("--metrics", "fd_openl3").out == result.out
    both = evaluate("--rows", ",".join(TABLE_ONE)).out
    assert all(f"### {title}\n" in both for title in ("Table 1", "volume+grid", "Targets"))
    assert evaluate.player.played == []


def test_a_run_resumes_and_is_extended_without_rendering_anything_twice(evaluate):
    player = evaluate.player
    player.faults = {"paper": KeyboardInterrupt()}
    assert evaluate("--rows", "volume").code == 130
    assert player.played == ["unguided", "fast", "paper"]
    player.faults = {"paper": CueLatchError("No memory.")}
    player.model = Model("noise", "cpu", {"heads": "1", "readouts": "2"}, ("fast", "paper", "readouts"))
    result = evaluate("--rows", "volume")
    assert player.played == ["paper", "readouts"]
    assert (result.code, result.err) == (1, "cuelatch: paper failed on volume: No memory.\n")
    assert all(f"| {method} |" in result.out for method in ("unguided", "gain", "fast", "readouts"))


def test_results_of_another_run_are_neither_used_nor_overwritten(evaluate, tmp_path):
    words = ("--rows", "volume", "--methods", "fast")
    evaluate(*words)
    kept = (tmp_path / "run.json").read_text()
    assert "--split test --cues 1" in evaluate(*words, "--cues", 2).err
    assert "--split test --cues 1" in evaluate(*words, "--split", "tune").err
    assert "not prepared" in evaluate("--methods", "readouts").err
    evaluate.player.model = evaluate.player.model._replace(weights={"heads": "2"})
    assert "other weights (heads)" in evaluate(*words).err
    assert (tmp_path / "run.json").read_text() == kept


def test_runs_merge_without_rendering_again_unless_their_weights_differ(evaluate, tmp_path):
    other = tmp_path / "other.json"
    evaluate("--rows", "volume", "--methods", "paper", "--json", other)
    result = evaluate("--rows", "volume", "--methods", "fast,paper", "--merge", other, other)
    assert evaluate.player.played == ["fast"]
    assert "| paper |" in result.out
    assert len(json.loads((tmp_path / "run.json").read_text())["results"]) == 3
    evaluate.player.model = evaluate.player.model._replace(weights={"heads": "2"})
    evaluate("--rows", "hits", "--methods", "fast", "--json", tmp_path / "third.json")
    assert "third.json holds results of other weights" in evaluate("--merge", tmp_path / "third.json").err


def test_the_classes_row_lists_every_class_and_checks_each_family(evaluate, tmp_path):
    result = evaluate("--rows", "classes")
    takes, real = json.loads((tmp_path / "run.json").read_text())["results"]
    assert set(takes["classes"]) == set(real["classes"]) == set(NAMES)
    assert sum(takes["classes"].values()) <= 1  # the same noise every time
    assert "| instruments: class heard, over that of recordings | 0.000 | 0.8 or more |" in result.out


def test_midi_rows_are_pooled_with_volume_error_apart_for_decaying_sounds(evaluate, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "examples" / "line.mid", tmp_path)
    rows = "midi-melody+volume,midi-grid+volume"
    result = evaluate("--midi", tmp_path, "--rows", rows, "--methods", "fast")
    melody, drums = (
        one["takes"][0] for one in json.loads((tmp_path / "run.json").read_text())["results"][:2]
    )
    assert melody["track"] == "line.mid 1"
    assert f"| fast | 2 | {melody['volume.error_db2']:.2f} |" in result.out
    assert drums["volume.decaying_db2"] == drums["volume.error_db2"]
    assert (
        f"MIDI cues: volume error on sustained sounds, dB² | {melody['volume.error_db2']:.3f}" in result.out
    )
    assert "no 8 s that suit" in evaluate("--midi", tmp_path, "--rows", "midi-drums+grid").err
    (tmp_path / "line.mid").rename(tmp_path / "other.mid")
    assert "(MIDI files)" in evaluate("--midi", tmp_path).err


def write_sound(path, kind, repeats=1):
    audio = performances.performance(Random(0), kind).audio
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, np.tile(audio, repeats), performances.RATE)


def test_held_out_foley_serves_as_sketches_for_the_palette_tables(evaluate, tmp_path):
    files = {"a.wav": "dog,test", "b.wav": "footsteps,test", "c.wav": "dog,train", "d.wav": "piano,test"}
    for name, kind in (("a.wav", "hiss"), ("b.wav", "burst")):
        write_sound(tmp_path / name, kind)
    lines = [f"{name},{row},,CC0" for name, row in files.items()]
    (tmp_path / "corpus.csv").write_text("\n".join(["file,category,split,caption,licence", *lines]))
    result = evaluate("--recordings", tmp_path)
    cues, adapted = zip(*evaluate.player.cues, strict=True)
    assert all(files[cue.sketch.name] == f"{source_of(cue.prompt).name},test" for cue in cues)
    lanes = ["+".join(cue.follow) for cue in cues[:7]]
    assert lanes == ["", "sketch", "sketch", "", "sketch", "timbre", "sketch+timbre"]
    assert [n for n, used in enumerate(adapted) if not used] == [1]
    assert cues[6].timbre == cues[6].sketch != cues[7].timbre and cues[6].transpose == 0
    assert [cue.dynamics_scale for cue in cues[7:]] == [None, None, 0, 2, None, None]
    for words in ("The cost of control", "| + timbre only |", "| dynamics |", "| 1.8 or less |  | **no** |"):
        assert words in result.out
    write_sound(tmp_path / "a.wav", "swell")
    assert "(recordings)" in evaluate("--recordings", tmp_path).err


def test_voices_are_cut_into_phrases_and_prompted_by_their_sound(evaluate, tmp_path):
    assert "There is no WAV" in evaluate("--sketches", tmp_path).err
    write_sound(tmp_path / "voices" / "dog.wav", "burst", repeats=2)
    evaluate.player.model.weights["adapter"] = "none"
    result = evaluate("--sketches", tmp_path / "voices", "--cues", 3, "--methods", "no-adapter,fast")
    takes = json.loads((tmp_path / "run.json").read_text())["results"][0]["takes"]
    assert len({(take["start"], source_of(take["prompt"])) for take in takes}) == 6
    assert {take["kind"] for take in takes} == {"burst"}
    for cue, _ in evaluate.player.cues:
        assert 4 < cue.seconds <= 8 and cue.transpose is None
        assert np.abs(cue.sketch.audio[-100:]).max() < 0.02 * np.abs(cue.sketch.audio).max()
    assert "voices: loudness error" in result.out and "none is loaded" in result.out


@pytest.mark.parametrize("kind", ["bark", "burst", "swell", "hum"])
def test_a_phrase_is_known_by_its_pitch_and_length(kind):
    assert kind_of(performances.performance(Random(1), kind)) == kind


def test_a_scale_passes_only_if_it_betters_its_own_measure_most():
    def played(method, odds, sketch, timbre):
        take = {"class_odds": odds, "sketch.error": sketch, "timbre.error_db": timbre}
        return ("scales", method), Result("scales", method, {}, [take])

    ends = {"text-2": (0.9, 5, 5), "dynamics-2": (0.1, 4.5, 9), "timbre-2": (0.1, 9, 5.1)}
    report = scales_report(dict(played(method, *ends.get(method, (0.1, 5, 5))) for method in SCALED))
    assert [line.split()[-2] for line in report.splitlines()[4:]] == ["yes", "**no**", "**no**"]
    assert "| text | 0.10 to 0.90 (+2.68) |" in report


def test_targets_pool_takes_and_compare_methods_on_the_same_cues():
    takes = {
        ("volume", "fast"): [{"volume.sustained_db2": error, "seconds": 2.0} for error in (0.1, 0.3)],
        ("volume", "paper"): [{"volume.sustained_db2": 0.5}] * 2,
        ("volume+notes", "fast"): [{"volume.sustained_db2": 0.8, "notes.pitch_accuracy": 0.9}],
        ("volume+notes", "ceiling"): [{"notes.pitch_accuracy": 0.91}],
        ("notes", "ceiling"): [{"notes.pitch_accuracy": 1.0}],
        ("midi-drums+grid", "fast"): [{"grid.drums_f": 0.97, "class_heard": 0.0}],
        ("midi-drums+grid", "paper"): [{"grid.drums_f": 0.9}],
        ("midi-drums+grid", "unguided"): [{"class_heard": 1.0}],
        ("flat-steps", "fast"): [{"gap_db": 10.0}],
        ("flat-steps", "unguided"): [{"gap_db": 40.0}],
    }
    results = {entry: Result(*entry, {}, scores) for entry, scores in takes.items()}
    assert {check.measure: (round(check.value, 3), check.met) for check in checks(results)} == {
        "MIDI cues: beat F of drums": (0.97, False),
        "MIDI cues: error over that of paper, in beat F of drums": (0.3, True),
        "MIDI cues: class heard, against unguided": (0, False),
        "generated cues: pitch accuracy": (0.9, True),
        "generated cues: volume error on sustained sounds, dB²": (0.4, False),
        "generated cues: error over that of paper, in volume error on sustained sounds": (0.4, True),
        "generated cues: seconds for an 8 s take": (2, False),
        "depth of gaps between footsteps under a flat lane, over unguided": (0.25, False),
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
    cue = Cue("trumpet", 1, notes=(Note(0, 1, 67, bend=((0.5, -5),)),), follow={"notes": 1})
    assert score(cue, perform(cue), RATE)["notes.pitch_accuracy"] > 0.9


@needs_soundfont
def test_evaluate_prints_the_ceiling_and_writes_json(cuelatch, tmp_path):
    options = ["--metrics", "none", "--json", tmp_path / "out.json", "--split", "tune"]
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
        (["--judge", __file__], "cannot be read"),
        (["--judge", "none", "--corpus", "."], "no corpus.csv"),
        (["--json", f"{__file__}/out.json"], "Cannot write"),
        (["--json", __file__], "does not hold results"),
        (["--rows", "midi-drums+grid"], "add --midi"),
        (["--midi", ".", "--methods", "ceiling"], "no MIDI files"),
        (["--midi", ".", "--split", "tune"], "held out"),
        (["--rows", "voices"], "add --sketches"),
        (["--sketches", ".", "--split", "tune"], "held out"),
        (["--merge", "none.json"], "Cannot read"),
        (["--rows", "hits", "--methods", "readouts"], "None of these rows"),
    ],
)
def test_evaluate_refuses_in_one_sentence(refusal, monkeypatch, tmp_path, words, reason):
    monkeypatch.chdir(tmp_path)
    assert reason in refusal("evaluate", *words)
