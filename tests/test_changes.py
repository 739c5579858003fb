"""What `--from` and `--loop` ask of the engine, around a stand-in renderer."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import Client, StandInRenderer, bundle, message, note, render_with, tempo
from pytest import approx
from wavinfo import WavInfoReader

from bridge.changes import CLOSE, RESTEER
from bridge.records import recorded_cue

PLAYED = note(0, 1, 60, 60) + note(1, 2, 64, 100) + note(3, 4, 67, 80)  # 2 s


@pytest.fixture(autouse=True)
def renderer(monkeypatch, tmp_path):
    monkeypatch.setattr("bridge.takes.score_take", lambda path, plot: [])
    monkeypatch.chdir(tmp_path)
    return render_with(StandInRenderer(), monkeypatch)


@pytest.fixture
def render(cuelatch, renderer):
    """The cue that a command renders."""

    def run(*words):
        result = cuelatch("render", *words)
        assert result.code == 0, result.err
        return renderer.cues[-1]

    return run


@pytest.fixture
def first(render, midi):
    words = ("--volume", "0:-20,2:0", "--follow", "auto,notes=0.5,grid", "--avoid", "hiss", "--tail", 0.5)
    return render("cello", "--midi", midi(PLAYED), *words, "--rate", 48000, "-o", "a.wav")


def samples(name):
    return soundfile.read(name, dtype="float32", always_2d=True)[0]


def pitches(cue):
    return [(note.start, note.pitch) for note in cue.notes]


def test_a_take_alone_gives_its_own_cue_again_even_from_its_record(first, render):
    assert render("--from", "a.wav") == first
    Path("a.wav").unlink()
    assert render("--from", "a.json") == first


def test_a_take_of_several_is_made_again_by_its_own_seed(render):
    several = render("rain", "--seconds", 1, "--takes", 3, "--seed", 7, "-o", "b.wav")
    assert render("--from", "b-3.wav") == replace(several, seed=9, takes=1)


def test_what_is_given_replaces_its_like_and_the_rest_stays(first, render, midi):
    assert render("viola", "--from", "a.wav") == replace(first, prompt="viola")
    assert render("--from", "a.wav", "--volume", -6) == replace(first, volume=((0, -6),))
    assert render("--from", "a.wav", "--hits", 1).follow == {**first.follow, "hits": 1}
    assert render("--from", "a.wav", "--follow", "notes").follow == {"notes": 1}
    mended = render("--from", "a.wav", "--midi", midi(note(0, 1, 61, 20) + note(1, 2, 62)))
    assert (pitches(mended), replace(mended, notes=first.notes)) == ([(0, 61), (0.5, 62)], first)


def test_the_dynamics_of_old_notes_go_with_them(render, midi):
    assert "volume" in render("cello", "--midi", midi(PLAYED), "-o", "b.wav").follow
    assert render("--from", "b.wav", "--midi", midi(note(0, 4))).follow == {"notes": 1}


def test_on_other_weights_the_audio_stands_in_for_the_seed(first, render, renderer, refusal):
    renderer.hashes = {"weights": "newer"}
    again = render("--from", "a.wav")
    assert again.vary == 0
    np.testing.assert_array_equal(again.source.audio, samples("a.wav"))
    assert render("viola", "--from", "a.wav").vary == RESTEER
    Path("a.wav").unlink()
    assert "a.wav is missing, and its record is for other weights" in refusal("render", "--from", "a.json")


def test_a_trim_moves_the_audio_and_the_lanes_alike(first, render):
    cue = render("--from", "a.wav", "--from-start", 0.25, "--from-seconds", 1, "--vary", 0.4)
    assert (cue.seconds, cue.vary, cue.seed != first.seed) == (1, 0.4, True)
    assert (pitches(cue), cue.beats) == ([(0, 60), (0.25, 64)], (0.25, 0.75))
    assert cue.volume == ((0, -17.5), (1, -7.5))
    np.testing.assert_array_equal(cue.source.audio, samples("a.wav")[12000:84000])


def test_a_trimmed_take_with_the_same_lanes_is_its_own_audio(first, render, midi):
    trim = ("--from", "a.wav", "--from-start", 0.25, "--seconds", 1, "--start", 0.25)
    assert render(*trim, "--midi", midi(PLAYED)).vary == 0
    assert render(*trim, "--midi", midi(note(0, 4, 70))).vary == RESTEER


def test_a_changed_take_keeps_its_source_and_can_be_made_again(first, render):
    redone = render("--from", "a.wav", "--redo", "0.5-1.25", "--rate", 22050, "-o", "b.wav")
    assert (redone.redo, redone.rate, redone.vary) == ((0.5, 1.25), 48000, None)
    Path("a.wav").unlink()
    assert recorded_cue(Path("b.wav"), json.loads(Path("b.json").read_bytes())) == redone
    assert render("--from", "b.wav") == redone
    resteered = render("viola", "--from", "b.wav")
    assert (resteered.redo, resteered.vary) == (None, RESTEER)
    np.testing.assert_array_equal(resteered.source.audio, samples("b.wav"))


def test_an_extension_repeats_what_was_played_and_runs_the_grid_on(first, render, cuelatch):
    cue = render("--from", "a.wav", "--seconds", 4.2)
    assert (cue.source.seconds, cue.redo) == (2, approx((1.9, 4.7)))
    assert pitches(cue) == [(0, 60), (0.5, 64), (1.5, 67), (2, 60), (2.5, 64), (3.5, 67), (4, 60)]
    assert cue.beats == approx(np.arange(9) / 2)
    assert "lanes repeat: notes" in cuelatch("render", "--from", "a.wav", "--seconds", 3).err


def test_an_extension_holds_a_drawn_level_and_follows_new_lanes(render, midi):
    render("rain", "--volume", "0:-20,1:-3", "-o", "b.wav")
    assert render("--from", "b.wav", "--seconds", 3).volume[-1] == (1, -3)
    cue = render("--from", "b.wav", "--midi", midi(PLAYED), "--bars", 1)
    assert (cue.seconds, len(cue.notes), cue.source.seconds) == (2, 3, 1)


def test_a_take_trimmed_off_the_beat_repeats_after_whole_beats(first, render):
    cue = render("--from", "a.wav", "--from-start", 0.2, "--from-seconds", 1.6, "--seconds", 3.5)
    assert [start for start, pitch in pitches(cue) if pitch == 64] == approx([0.3, 2.3])


def test_a_loop_of_a_take_on_a_files_beats_stays_close_to_it(render, midi):
    render("cello", "--midi", midi(PLAYED), "-o", "b.wav")
    cue = render("--from", "b.wav", "--loop")
    assert (cue.vary, cue.restyle, "grid" in cue.follow) == (CLOSE, False, True)


def test_a_loop_may_run_just_past_a_files_beat(render, midi):
    assert len(render("cello", "--midi", midi(note(0, 8)), "--loop", "--seconds", 2.005).beats) == 4


def test_notes_that_are_kept_are_not_said_to_be_left_out(first, cuelatch, midi):
    said = cuelatch("render", "--from", "a.wav", "--midi", midi(PLAYED), "--start", 50).err
    assert said.startswith("The original keeps its notes")


def test_a_recording_may_be_restyled_not_literally_at_all(render):
    soundfile.write("field.wav", np.sin(np.arange(8000) / 5), 8000)
    assert render("rain", "--from", "field.wav", "--vary", 0.6, "--literal", 0).literal == 0


def test_any_recording_is_restyled_in_its_own_form_and_timing(render):
    audio = np.random.default_rng(0).uniform(-0.5, 0.5, (96000, 2))
    soundfile.write("field.flac", audio, 96000)
    cue = render("rain", "--from", "field.flac", "--vary", 0.6)
    assert (cue.seconds, cue.rate, cue.channels, cue.follow) == (1, 96000, 2, {"volume": 1, "sketch": 1})
    assert cue.restyle
    assert [level for _, level in cue.volume] == approx([7.2] * 10, abs=0.1)
    assert render("rain", "--from", "field.flac", "--loop").vary == CLOSE


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--vary", 0.5), "--vary needs --from"),
        (("--from", "gone.wav"), "Cannot read gone.wav"),
        (("--from", "a.wav", "--vary", 2), "variation must be from 0 to 1"),
        (("--from", "a.wav", "--redo", "3-4"), "runs from 0 to 2.5 s"),
        (("--from", "a.wav", "--redo", "2-1"), "ends before it starts"),
        (("--from", "a.wav", "--redo", "1"), "seconds such as 1.5-3"),
        (("--from", "a.wav", "--redo", "0-1", "--seconds", 9), "one at a time"),
        (("--from", "a.wav", "--redo", "0-1", "--loop"), "Make a loop of a.wav first"),
        (("--from", "a.wav", "--from-start", 9), "misses it"),
        (("--from", "bare.wav", "--vary", 0.5), "name the sound with a prompt"),
        (("rain", "--from", "bare.wav"), "add --vary"),
        (("--from", "broken.wav"), "The record of broken.wav is damaged"),
        (("rain", "--loop", "--seconds", 0.1), "length of a loop"),
        (("drums", "--loop", "--bpm", 97, "--seconds", 8), "8.0412 s would fit"),
        ((), "The prompt is empty"),
    ],
)
def test_a_change_that_cannot_be_made_names_the_cause(first, refusal, words, cause):
    for name in ("bare", "broken"):
        Path(f"{name}.wav").write_bytes(Path("a.wav").read_bytes())
    Path("broken.json").write_text(Path("a.json").read_text().replace('"notes": [{', '"notes": [{"x": 1, '))
    assert cause in refusal("render", *words)


def test_a_loop_lasts_whole_bars_asks_for_the_grid_and_has_no_tail(render, midi):
    cue = render("drums", "--loop", "--bpm", 97, "--tail", 1)
    assert (cue.seconds, cue.tail, len(cue.beats)) == (approx(16 * 60 / 97), 0, 16)
    cue = render("bass", "--loop", "--midi", midi(tempo(0, 100) + note(0, 5)))
    assert (cue.seconds, cue.follow) == (approx(4.8), {"notes": 1, "grid": 1})
    assert render("rain", "--loop", "--seconds", 3.3).follow == {}


def test_a_take_tells_a_daw_its_place_tempo_and_loop(render):
    render("drums", "--loop", "--bpm", 90, "--bars", "3-4", "-o", "b.wav")
    render("drums", "--bpm", 90, "--seconds", 1, "-o", "c.wav")
    loop, shot = (" ".join(soundfile.info(name).extra_info.split()) for name in ("b.wav", "c.wav"))
    for fact in ("(Loop,", "StretchOn", "Beats : 8", "Tempo : 90.0", "Start : 0 End : 235199"):
        assert fact in loop
    assert "(OneShot," in shot
    assert "smpl" not in shot
    assert WavInfoReader("b.wav").bext.time_reference == 235200


@pytest.mark.parametrize("relayed", [True, False], ids=["relayed", "local"])
def test_a_client_changes_a_take_as_the_command_does(first, render, serve, tmp_path, relayed):
    render("--from", "a.wav", "--vary", 0.3, "--channels", 2, "--sketch", "a.wav", "-o", "b.wav")
    wanted = render("--from", "b.wav", "--from-start", 0.5, "--redo", "0.2-1", "--seed", 3)
    engine = near = serve("--token-file", tmp_path / "token") if relayed else serve()
    if relayed:
        near = serve("--remote", f"127.0.0.1:{engine.port}", "--token-file", tmp_path / "token")
    settings = {"from": str(tmp_path / "b.wav"), "from-start": 0.5, "redo": "0.2-1", "seed": 3}
    parts = [("new", "", 0), *(("set", *setting) for setting in settings.items()), ("render",)]
    client = Client(near.port)
    with client.socket:
        client.socket.send(bundle(*(message(f"cue/{name}", "a", *rest) for name, *rest in parts)).dgram)
        kind, _, path, *_ = client.outcome()
    assert (kind, engine.renderer.cues) == ("take", [wanted]), path
    assert recorded_cue(Path(path), json.loads(Path(path).with_suffix(".json").read_bytes())) == wanted


def test_a_file_is_read_where_the_take_came_from(render, midi):
    song = midi(note(0, 4, 60) + note(4, 8, 67))
    render("cello", "--midi", song, "--bars", 2, "-o", "b.wav")
    assert pitches(render("--from", "b.wav", "--redo", "0,5s-1s", "--midi", song)) == [(0, 67)]


def test_an_extension_holds_a_drawn_level_under_notes_that_repeat(first, render):
    assert render("--from", "a.wav", "--seconds", 4).volume == first.volume


def test_a_longer_loop_is_a_loop_that_ends_as_the_original_did(render):
    render("rain", "--loop", "--seconds", 1, "-o", "b.wav")
    cue = render("--from", "b.wav", "--seconds", 2.5)
    assert (cue.loop, cue.redo, cue.source.seconds) == (True, (0.9, 2.5), 2.5)
    for part in (slice(44100), slice(-44100, None)):
        np.testing.assert_array_equal(cue.source.audio[part], samples("b.wav"))
    assert not render("--from", "b.wav", "--seconds", 2.5, "--no-loop").loop


def test_a_take_that_has_lost_its_recordings_still_serves(first, render, cuelatch):
    render("--from", "a.wav", "--vary", 0.3, "--sketch", "a.wav", "-o", "b.wav")
    for name in ("source", "sketch"):
        Path(f"b.{name}.wav").unlink()
    assert render("--from", "b.wav").vary == 0
    assert "The sketch of b.wav is missing" in cuelatch("render", "--from", "b.wav", "--vary", 0.5).err


def test_audio_that_cannot_be_kept_as_it_is_is_refused(first, refusal, render):
    soundfile.write("a.wav", samples("a.wav")[48000:], 48000)
    assert "its lanes no longer fit" in refusal("render", "--from", "a.wav", "--redo", "0-1")
    soundfile.write("surround.wav", np.random.default_rng(0).uniform(-1, 1, (48000, 6)), 48000)
    assert "has 6 channels" in refusal("render", "rain", "--from", "surround.wav", "--seconds", 2)
    assert render("rain", "--from", "surround.wav", "--vary", 0.5).channels == 1
