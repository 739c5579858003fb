"""The installed Remote Script, in a stand-in for Live, through the real bridge."""

import ast
import importlib.util
import json
import os
import shutil
import socket
import sys
import time
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from types import SimpleNamespace

import live_stand_in
import numpy as np
import pytest
import soundfile
from conftest import ROOT, Client, StandInRenderer, bundle, message, wait_for
from hypothesis import given
from hypothesis import strategies as st
from live_stand_in import Host, WarpMarker, move_to_session, recorded_clip
from pytest import approx
from pythonosc.osc_message import OscMessage
from sessions import Clip, Session, Track, example, real_file
from voices import SECONDS, heard_span, write_voice

from ableton_scripts import osc
from ableton_scripts.envelope import trace
from ableton_scripts.names import passage
from bridge.osc import protocol, tcp
from bridge.readers.live import project

SCRIPTS = sorted((ROOT / "ableton_scripts").glob("*.py"))
NOTES = [(0, 1, 60, 100), (1, 2, 62, 100), (2, 3, 64, 100)]
LINE = Session([Track("Lead", [Clip(4, 4, NOTES), Clip(8, 4, NOTES)]), Track("Other")])


class User(Host):
    def ask(self, name, clip=None):
        """Selects a clip, by default the first, and renames it."""
        self.song.view.detail_clip = clip = clip or self.song.tracks[0].arrangement_clips[0]
        self.tick()
        self.said = len(self.log)
        clip.name = name
        self.tick()

    def until(self, condition, hurry=0.0):
        """`hurry` is how many seconds the script's clock gains at each tick."""
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.002)
            self.clock += hurry
            self.tick()

    def outcome(self, hurry=0.0):
        self.until(lambda: len(self.log) > self.said, hurry)
        assert self.status.count(self.log[-1])
        return self.log[-1]

    def render(self, name, clip=None):
        self.ask(name, clip)
        return self.outcome()

    def result(self, name, clip=None):
        """The clip that a render adds."""
        before = self.clips()
        assert "The take is" in self.render(name, clip)
        (new,) = (clip for clip in self.clips() if clip not in before)
        return new

    def clips(self):
        tracks = self.song.tracks
        lanes = [lane for track in tracks for lane in (track, *getattr(track, "take_lanes", ()))]
        slots = [slot for track in tracks for slot in track.clip_slots if slot.clip]
        return [*(clip for lane in lanes for clip in lane.arrangement_clips), *(slot.clip for slot in slots)]


@pytest.fixture
def live(tmp_path, cuelatch, monkeypatch):
    """Installs the script for a bridge's port, and opens a session or a copy of a real set."""
    surfaces = []

    def start(source, port, lanes=True, program="missing"):
        folder = tmp_path / "Zoë, 雨 Project"
        folder.mkdir()
        path = folder / "l'été.als"
        shutil.copyfile(source, path) if isinstance(source, Path) else source.write(path)
        monkeypatch.setattr("bridge.installer._program", lambda: str(tmp_path / program))
        assert cuelatch("install", "live", "--path", tmp_path, "--port", port).code == 0

        user = User(path, lanes)
        user.path, user.clock = path, 0.0
        spec = importlib.util.spec_from_file_location(
            "cuelatch", tmp_path / "Remote Scripts/cuelatch/__init__.py"
        )
        script = importlib.util.module_from_spec(spec)
        for name, module in {**user.modules, "cuelatch": script}.items():
            monkeypatch.setitem(sys.modules, name, module)
        spec.loader.exec_module(script)
        surfaces.append(script.create_instance(user))
        for name in ("job", "surface", "performance"):
            monkeypatch.setattr(f"cuelatch.{name}.monotonic", lambda: user.clock)
        return user

    yield start
    for surface in surfaces:
        surface.disconnect()
    for name in [name for name in sys.modules if name.startswith("cuelatch.")]:
        del sys.modules[name]


@pytest.fixture
def bridge(serve):
    return serve()


@pytest.fixture
def unused_port():
    """Held, so that nothing else listens there."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder


def assert_same_lanes(cue, read):
    assert (cue.seconds, cue.follow) == (approx(read["seconds"], abs=0.001), read["follow"])
    notes = [(note.start, note.end, note.pitch, note.velocity) for note in cue.notes]
    bends = [point for note in cue.notes for point in note.bend]
    for sent, rows in ((notes, read["notes"]), (bends, sum(read["bends"], [])), (cue.hits, read["hits"])):  # noqa: RUF017
        assert np.ravel(sent) == approx(np.ravel(rows), abs=0.001)
    if "grid" in cue.follow:
        assert cue.beats == approx(read["beats"], abs=0.001)
    if "volume" in cue.follow:
        assert np.ravel(cue.volume) == approx(np.ravel(read["volume"]), abs=0.001)


def span(path, first, last):
    timeline = project.read_live(path, "1").timeline
    return "--start", timeline.time(first), "--seconds", timeline.time(last) - timeline.time(first)


# Lanes


@pytest.mark.parametrize(
    ("number", "follows"), [(1, "volume notes"), (2, "volume hits"), (3, "volume notes")]
)
@pytest.mark.parametrize("grid", [False, True])
def test_lanes_are_those_of_the_project(live, bridge, lanes, number, follows, grid):
    user = live(example(), bridge.port)
    user.song.loop_start, user.song.loop_length = 2, 9
    said = user.render(
        "a --brace" + " --grid" * grid + "!", user.song.tracks[number - 1].arrangement_clips[0]
    )
    (cue,) = bridge.renderer.cues
    assert list(cue.follow) == follows.split() + ["grid"] * grid
    assert_same_lanes(
        cue, lanes("--project", user.path, "--track", number, "--follow", "auto" + ",grid" * grid)
    )
    assert time.strftime("saved at %H:%M:%S", time.localtime(user.path.stat().st_mtime)) in said


@pytest.mark.parametrize(
    ("name", "numbers"),
    [("v12-clip-loops", range(1, 16)), ("v11-song", [1, 4, 8]), ("v12-song-curved-fade", [3, 14])],
)
def test_real_sets_give_the_lanes_of_the_project(live, bridge, lanes, name, numbers):
    user = live(real_file(f"live/{name}.als"), bridge.port)
    for number, track in [(number, user.song.tracks[number - 1]) for number in numbers]:
        clip = next(clip for clip in track.arrangement_clips if not clip.muted)
        assert "The take is on" in user.render("a --grid --rate 8000!", clip)
        words = "--track", number, "--follow", "auto,grid", *span(user.path, clip.start_time, clip.end_time)
        assert_same_lanes(bridge.renderer.cues[-1], lanes("--project", user.path, *words))


def test_a_real_curved_fade_under_an_audio_clip(live, bridge, lanes):
    user = live(real_file("live/v12-song-curved-fade.als"), bridge.port)
    saved = project.read_live(user.path, "22")
    end = saved.timeline.position(saved.volume.end)
    track = user.song.tracks[21]
    track.arrangement_clips = [live_stand_in.Clip(track, end - 8, end)]
    user.render("a --rate 8000 --follow volume!", track.arrangement_clips[0])
    (cue,) = bridge.renderer.cues
    assert cue.volume[0][1] > cue.volume[-1][1]
    assert_same_lanes(cue, lanes("--project", user.path, "--track", 22, *span(user.path, end - 8, end)))


def test_notes_and_a_steady_tempo_are_live_while_automation_is_saved(live, bridge):
    session = Session([Track("a", [Clip(0, 4, NOTES)], volume=[(0, -12), (4, 0)])])
    user = live(session, bridge.port)
    user.song.tempo, user.song.master_track.mixer_device.song_tempo.automation_state = 60, 0
    first, second, _ = user.song.tracks[0].arrangement_clips[0].get_all_notes_extended()
    first.pitch, second.mute = 48, True
    user.render("a!")
    session.tracks[0].volume = [(0, -6), (4, -3)]
    os.utime(session.write(user.path), (1e9, 1e9))
    assert "saved on 2001-09-0" in user.render("a!!")
    assert [cue.volume for cue in bridge.renderer.cues] == [((0, -12), (4, 0)), ((0, -6), (4, -3))]
    assert [(n.start, n.end, n.pitch) for n in bridge.renderer.cues[0].notes] == [(0, 1, 48), (2, 3, 64)]


def test_the_grid_takes_the_open_sets_meter_or_a_given_tempo(live, bridge):
    user = live(LINE, bridge.port)
    user.song.file_path, user.song.signature_numerator, user.song.signature_denominator = "", 2, 2
    user.song.master_track.mixer_device.song_tempo.automation_state = 0
    user.render("a --grid!")
    user.render("a --bpm 90!")
    assert [(cue.follow["grid"], cue.beats) for cue in bridge.renderer.cues] == [
        (1, (0, 1)),
        (1, approx((0, 2 / 3, 4 / 3), abs=1e-6)),
    ]


def test_what_is_not_saved_yet_is_said(live, bridge):
    user = live(example(), bridge.port)
    cello = user.song.tracks[0]
    cello.arrangement_clips[0].start_time += 1
    cello.mixer_device.volume.automation_state = 1
    said = user.render("a!")
    assert "has moved, so its envelopes are not read" in said
    assert "volume automation is not followed" in said
    assert not any(note.bend for note in bridge.renderer.cues[0].notes)
    cello.name = "New"
    assert "Track 1 (New) is not in l'été.als as last saved" in user.render("b!")
    user.song.file_path = ""
    assert "Save the set first" in user.render("c!")


def test_a_session_clip_and_its_envelope_need_no_saved_set(live, bridge):
    notes = [(0, 1, 60, 40), (2, 3, 64, 120)]
    user = live(Session([Track("a", [Clip(0, 4, notes, offset=2, loop=4)])]), bridge.port)
    user.song.file_path = ""
    clip = user.song.tracks[0].arrangement_clips[0]
    move_to_session(clip, 1, volume=[(0, -16), (2, 0), (3.01, 0), (3.01, -80), (4, -80)])
    assert "Collect All and Save" in user.render("a --takes 2!", clip)
    (cue,) = bridge.renderer.cues
    assert [(note.start, note.end, note.pitch) for note in cue.notes] == [(0, 0.5, 64), (1, 1.5, 60)]
    levels = np.interp([0, 0.504, 0.506, 0.999, 1.001, 1.5, 2], *zip(*cue.volume, strict=True))
    assert levels == approx([0, 0, -70, -70, -16, -8, 0], abs=0.1)
    takes = [track.clip_slots[1].clip for track in user.song.tracks[1:]]
    assert [(t.muted, t.warping, Path(t.file_path).parent) for t in takes] == [
        (False, False, bridge.takes),
        (True, False, bridge.takes),
    ]


@given(st.floats(0.01, 3.99), st.floats(-60, 0), st.floats(0.5, 6))
def test_a_jump_in_an_envelope_is_found_within_a_millisecond(at, level, rise):
    points = trace(lambda beat: f"{level + rise * (beat >= at):.1f} dB", 4, 0.5)
    found = np.interp([0, at - 0.002, at + 0.002, 4], *zip(*points, strict=True))
    assert found == approx([level, level, level + rise, level + rise], abs=0.1)


# Triggers and landing


@pytest.mark.parametrize("lanes", [False, True], ids=["11.3", "12.2"])
def test_a_take_lands_unstretched_in_the_sets_folder(live, bridge, lanes):
    prompt = 'Rain, "雨" — l\'été; дождь'
    user = live(LINE, bridge.port, lanes)
    source = user.song.tracks[0].arrangement_clips[0]
    assert "The take is on Lead takes." in user.render(f"{prompt} --seed 7 --avoid wind, hail!")
    (cue,) = bridge.renderer.cues
    assert (cue.prompt, cue.avoid, cue.seed, cue.tail) == (prompt, "wind, hail", 7, 1)
    assert [track.name for track in user.song.tracks] == ["Lead", "Lead takes", "Other"]
    (take,) = user.song.tracks[1].arrangement_clips
    assert (take.name, take.start_time, take.loop_start, take.loop_end) == (prompt, 4, 0, 2)
    assert (take.warping, take.looping, take.muted) == (False, False, False)
    path = Path(take.file_path)
    assert path.parent == user.path.parent / "Samples" / "cuelatch"
    assert np.array_equal(soundfile.read(path, always_2d=True)[0], StandInRenderer.audio(cue, 7))
    assert json.loads(path.with_suffix(".json").read_bytes())["cue"]["prompt"] == prompt
    assert (user.song._undo_steps, user.song.view.detail_clip) == (1, source)


@pytest.mark.parametrize("lanes", [False, True], ids=["11.3", "12.2"])
def test_no_clip_is_destroyed(live, bridge, lanes):
    user = live(LINE, bridge.port, lanes)
    early, late = user.song.tracks[0].arrangement_clips
    user.render("late!", late)
    user.render("early!", early)  # its tail reaches the later take
    user.render("again!", early)
    places = [[(c.name, c.muted) for c in track.arrangement_clips] for track in user.song.tracks[1:-1]]
    assert places == [[("late", False)], [("early", False)]] + [[("again", True)]] * (not lanes)
    if lanes:
        ((take,),) = (lane.arrangement_clips for lane in user.song.tracks[2].take_lanes)
        assert (take.name, take.start_time, take.warping) == ("again", 4, False)


def test_the_track_for_takes_is_reused_unless_frozen(live, bridge):
    user = live(Session([Track("a", [Clip(at, 4, NOTES) for at in (0, 32, 64)])]), bridge.port)
    for clip in user.song.tracks[0].arrangement_clips:
        user.song.tracks[-1].is_frozen = clip.start_time == 64
        user.render("a!", clip)
    assert [[c.start_time for c in track.arrangement_clips] for track in user.song.tracks[1:]] == [
        [0, 32],
        [64],
    ]


def test_a_mapped_switch_renders_and_selecting_or_shortening_a_name_does_not(live, bridge):
    user = live(LINE, bridge.port)
    clip, switch = user.song.tracks[0].arrangement_clips[0], user.song.tracks[1]
    clip.name, switch.name = "boom!!", "Cuelatch"
    user.ask("boom!", clip)
    user.ask("boom", clip)
    for switch.mute in (True, False):
        user.said = len(user.log)
        assert "The take is" in user.outcome()
    assert [cue.prompt for cue in bridge.renderer.cues] == ["boom", "boom"]
    user.song.view.detail_clip, switch.mute = None, True
    user.tick()
    assert "Select a clip first" in user.status[-1]


def test_an_undo_starts_no_render(live, bridge):
    user = live(LINE, bridge.port)
    clip, switch = user.song.tracks[0].arrangement_clips[0], user.song.tracks[1]
    clip.name, switch.name, user.song.can_redo = "wind", "cuelatch", True
    user.ask("rain!", clip)
    switch.mute = True
    user.tick()
    assert user.log[user.said :] == ["cuelatch: An undo starts no render."] * 2
    user.song.can_redo = False
    assert "The take is" in user.render("snow!", clip)
    assert [cue.prompt for cue in bridge.renderer.cues] == ["snow"]


@pytest.mark.parametrize("deleted", [False, True])
def test_the_source_may_move_or_go_during_a_render(live, bridge, deleted):
    user = live(LINE, bridge.port)
    bridge.renderer.go.clear()
    user.ask("a!")
    user.until(lambda: "Rendering 50%: a." in user.status[-1], hurry=0.01)
    source = user.song.tracks.pop(0)
    source._deleted = user.song.view.detail_clip._deleted = deleted
    user.song.view.detail_clip = None
    user.song.tracks += [source] * (not deleted)
    bridge.renderer.go.set()
    user.outcome()
    assert [t.name for t in user.song.tracks] == [
        "Other",
        *(["a takes"] if deleted else ["Lead", "Lead takes"]),
    ]


def test_a_take_that_cannot_be_placed_is_not_lost(live, bridge):
    user = live(LINE, bridge.port)
    (user.path.parent / "Samples").touch()
    said = user.render("a --seed 1!")
    assert said.endswith(f"it is at {bridge.takes / 'a-seed1.wav'}.")
    assert (bridge.takes / "a-seed1.wav").exists()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("--raw!", "Name the clip after the sound"),
        ("a --sed 3!", "There is no option 'sed'"),
        ("a --tail long!", "The tail option takes seconds"),
        ("a --follow pan!", "Cannot follow 'pan'"),
        ("a --brace!", "The selection is empty: the track has no notes there."),
    ],
)
def test_bad_input_gets_a_sentence(live, bridge, name, cause):
    user = live(LINE, bridge.port)
    user.song.loop_length = 4
    assert cause in user.render(name)
    assert (bridge.renderer.cues, len(user.song.tracks)) == ([], 2)


def test_taking_the_mark_off_the_name_cancels(live, bridge):
    user = live(LINE, bridge.port)
    bridge.renderer.go.clear()
    user.ask("a!")
    user.until(bridge.renderer.started.is_set)
    assert user.render("a") == "cuelatch: The render was cancelled."
    bridge.renderer.started.clear()
    user.ask("b!")
    user.until(bridge.renderer.started.is_set)  # only once the first has stopped
    bridge.renderer.go.set()
    user.outcome()
    assert [clip.name for clip in user.song.tracks[1].arrangement_clips] == ["b"]


# Sketches


@pytest.fixture
def voice(tmp_path):
    return write_voice(tmp_path / "my voice 雨.wav")


@pytest.fixture
def foley(live, bridge, voice):
    """A user with a recording from beat 8 to 12 at 120 BPM, trimmed by a beat."""
    user = live(Session([Track("Voice")]), bridge.port)
    user.clip = recorded_clip(user.song.tracks[0], voice, 8, 12)
    user.clip.loop_start, user.clip.loop_end = 1, 5
    return user


@pytest.mark.parametrize(
    ("tempo", "changes", "span", "detune", "transpose"),
    [
        (120, {}, (0.5, 2.5), 0, None),
        (60, {"pitch_coarse": 2, "pitch_fine": 50}, (0.5, 2.5), -12, 2.5),
        (60, {"warp_mode": 3}, (0.5, 2.5), 0, None),
        (120, {"warping": False, "pitch_coarse": 12}, (1, 5), 0, None),
        (120, {"looping": True, "start_marker": 2, "loop_end": 6}, (1, 3), 0, None),
    ],
    ids=["as played", "stretched", "re-pitched", "unwarped", "within its loop"],
)
def test_an_audio_clip_is_the_sketch(foley, bridge, tempo, changes, span, detune, transpose):
    foley.song.tempo, foley.song.master_track.mixer_device.song_tempo.automation_state = tempo, 0
    vars(foley.clip).update(changes)
    assert "The take is on Voice takes." in foley.render("dog --literal 0.2!")
    (cue,) = bridge.renderer.cues
    assert heard_span(cue) == approx(span, abs=1e-3)
    assert (cue.sketch.detune, cue.transpose, cue.literal) == (detune, transpose, 0.2)
    (take,) = foley.song.tracks[1].arrangement_clips
    assert (take.start_time, take.loop_end, foley.song._undo_steps) == (8, approx(240 / tempo), 1)


def test_a_sketch_played_under_a_tempo_change_and_a_drawn_volume(live, bridge, voice):
    user = live(example(), bridge.port)  # 120 BPM, then 75 from beat 4
    user.song.tracks[2].arrangement_clips.clear()
    clip = recorded_clip(user.song.tracks[2], voice, 2, 6)
    assert "warped unevenly" in user.render("dog!", clip)
    clip.warp_markers = [WarpMarker(0, 0), WarpMarker(1, 2), WarpMarker(1.8, 3)]
    assert "The take is" in user.render("dog!!", clip)
    (cue,) = bridge.renderer.cues
    assert (heard_span(cue), set(cue.follow)) == (approx((0, 2.6), abs=1e-3), {"volume", "sketch"})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"looping": True, "start_marker": 2}, "goes round its loop"),
        ({"has_groove": True}, "has a groove"),
        ({"warp_markers": [WarpMarker(0, 0), WarpMarker(1.52, 3), WarpMarker(3, 6)]}, "warped unevenly"),
        ({"warp_markers": [WarpMarker(0, 0)]}, "two or more warp markers"),
    ],
)
def test_a_sketch_that_would_land_out_of_sync_is_refused(foley, bridge, changes, cause):
    vars(foley.clip).update(changes)
    assert cause in foley.render("dog!")
    assert "The take is" in foley.render("dog --follow auto,sketch=0!")
    assert [cue.sketch for cue in bridge.renderer.cues] == [None]


def test_a_take_or_a_clip_under_the_brace_is_no_sketch(foley, bridge):
    assert "since --brace is given" in foley.render("dog --brace!")
    (take,) = foley.song.tracks[1].arrangement_clips
    foley.song.tracks[1]._data.clear()  # as if dragged to a track of the user's
    assert "since it is a take" in foley.render("dog!", take)
    assert [cue.sketch for cue in bridge.renderer.cues] == [None, None]


def test_a_timbre_is_a_clip_or_a_file(foley, bridge, voice, tmp_path):
    slot = foley.song.tracks[0].clip_slots[0]
    recorded_clip(slot, write_voice(tmp_path / "gravel.wav"), 0, 4).name = "wet gravel"
    foley.render("steps --timbre wet gravel --follow sketch=0.5,timbre!")
    foley.render(f"steps --timbre {voice}!")
    assert "is neither the name" in foley.render("steps --timbre sand!")
    assert [(cue.timbre.name, cue.follow) for cue in bridge.renderer.cues] == [
        ("gravel.wav", {"sketch": 0.5, "timbre": 1}),
        (voice.name, {"sketch": 1, "timbre": 1}),
    ]


def test_a_performing_track_renders_each_recording_where_it_was_played(foley, bridge, voice, tmp_path):
    song, (track,) = foley.song, foley.song.tracks
    track.name, track.arm = "dog --seed 3 --perform", True
    foley.until(lambda: "is rendered when" in foley.log[-1], hurry=0.1)

    def record(parent, name, start, end, meanwhile=lambda: None):
        clip = recorded_clip(parent, write_voice(tmp_path / name), start, end)
        clip.is_recording, song.is_playing, song.record_mode = True, True, clip.is_arrangement_clip
        foley.tick()
        meanwhile()
        clip.is_recording = song.is_playing = False
        foley.tick()

    def let_the_first_finish():
        bridge.renderer.go.set()
        foley.until(lambda: list(bridge.takes.glob("*.wav")))
        for _ in range(30):
            time.sleep(0.002)
            foley.tick()
        assert song.tracks == [track]  # nothing lands during a recording

    bridge.renderer.go.clear()
    record(track, "1.wav", 9, 11, lambda: recorded_clip(track, voice, 11, 12))  # it splits the old clip
    record(track.clip_slots[1], "2.wav", 0, 4, let_the_first_finish)
    foley.until(lambda: song._undo_steps == 2)
    takes = song.tracks[1]
    assert (takes.name, track.arm, takes.clip_slots[1].clip.loop_end) == ("dog takes", True, 2)
    assert [clip.start_time for clip in takes.arrangement_clips] == [9]

    song.record_mode = song.is_playing = True
    foley.tick()
    track.arrangement_clips.append(keys := live_stand_in.Clip(track, 64, 68))
    keys.is_midi_clip, song.record_mode = True, False
    keys._notes = [live_stand_in.MidiNote(60, {"Time": 1, "Duration": 1, "Velocity": 90})]
    foley.until(lambda: song._undo_steps == 3)
    assert (takes.arrangement_clips[1].start_time, bridge.renderer.cues[2].notes[0].start) == (64, 0.5)

    track.arrangement_clips.remove(keys)
    track.name, foley.clock = "dog", foley.clock + 1
    foley.tick()
    record(track, "3.wav", 20, 22)
    assert "The take is" in foley.render("last!")
    assert [(cue.prompt, cue.sketch and cue.sketch.name) for cue in bridge.renderer.cues] == [
        ("dog", "1.wav"),
        ("dog", "2.wav"),
        ("dog", None),
        ("last", voice.name),
    ]


# Working with takes


@pytest.fixture(params=[False, True], ids=["11.3", "12.2"])
def taken(request, live, bridge):
    """A user with a take of two bars from beat 4, at 120 BPM."""
    notes = [(n, n + 1, 60 + n, 100) for n in range(8)]
    user = live(Session([Track("Lead", [Clip(4, 8, notes)]), Track("Other")]), bridge.port, request.param)
    user.song.master_track.mixer_device.song_tempo.automation_state = 0
    user.line = user.song.tracks[0].arrangement_clips[0]
    user.take = user.result("cello --seed 7 --tail 0.5!")
    return user


def pitches(cue):
    return [(note.start, note.pitch) for note in cue.notes if note.start < cue.seconds]


def warp_of(clip):
    return np.array([(at.beat_time, at.sample_time) for at in clip.warp_markers[:-1]])


def source_span(cue):
    """The seconds of the voice's file at which a cue's source starts and stops."""
    return cue.source.audio[[0, -1], 0] * SECONDS


def test_the_same_take_again_stacks_and_leaves_the_original(taken, bridge):
    before = {**vars(taken.take), "name": "--again!"}, Path(taken.take.file_path).read_bytes()
    again = taken.result("--again!", taken.take)
    assert (vars(taken.take), Path(taken.take.file_path).read_bytes()) == before
    assert np.array_equal(*(soundfile.read(clip.file_path)[0] for clip in (again, taken.take)))
    assert (again.name, again.start_time, again.end_time, again.warping) == ("cello", 4, 12, False)
    names, lanes = [track.name for track in taken.song.tracks], hasattr(taken.song.tracks[1], "take_lanes")
    assert (names, again.muted) == (["Lead", *["Lead takes"] * (1 if lanes else 2), "Other"], not lanes)

    taken.line._notes[1].pitch, taken.line.muted = 72, True
    taken.result("viola --again!", again)
    cue = bridge.renderer.cues[-1]
    assert (cue.prompt, cue.seed, pitches(cue)[:2]) == ("viola", 7, [(0, 60), (0.5, 72)])


@pytest.mark.parametrize(
    ("words", "vary"), [("--vary", 0.5), ("--vary 1", 1), ("--restyle", 0.7), ("--restyle .2", 0.2)]
)
def test_an_amount_may_be_left_out(taken, bridge, words, vary):
    taken.result(f"cello {words}!", taken.take)
    first, cue = bridge.renderer.cues
    assert (cue.vary, cue.follow, cue.notes, cue.seed != 7) == (vary, first.follow, first.notes, True)


def test_a_fixed_note_is_redone_under_the_brace_of_a_trimmed_take(taken, bridge):
    vars(taken.take).update(start_time=6, loop_start=1, start_marker=1, gain=0.3)
    taken.line._notes[4].pitch = 72
    taken.song.loop_start, taken.song.loop_length = 8, 1
    redone = taken.result("cello --redo!", taken.take)
    assert (redone.start_time, redone.end_time, redone.loop_start, redone.gain) == (6, 12, 0, 0.3)
    taken.line._notes[7].pitch = 48
    taken.result("cello --redo 2.2!", redone)
    _, first, second = bridge.renderer.cues
    assert (first.seconds, first.redo, pitches(first)[:3]) == (3, (1, 1.5), [(0, 62), (0.5, 63), (1, 72)])
    assert np.array_equal(first.source.audio[:99, 0], soundfile.read(taken.take.file_path)[0][44100:][:99])
    assert (second.redo, pitches(second)[-1]) == ((2.5, 3), (2.5, 48))


@pytest.mark.parametrize(
    ("take", "tempo"),
    [
        ({"start_time": 6, "end_time": 14}, 120),
        ({"start_time": 64, "end_time": 72}, 120),
        ({"pitch_coarse": 12, "end_time": 8}, 120),
        ({"end_time": 8}, 60),
        ({"warping": True, "loop_end": 8, "warp_markers": [WarpMarker(0, 0), WarpMarker(1, 2)]}, 60),
    ],
    ids=["nudged", "moved", "transposed", "new tempo", "stretched"],
)
def test_a_take_that_is_out_of_place_keeps_its_own_lanes(taken, bridge, take, tempo):
    vars(taken.take).update(take)
    taken.song.tempo, taken.line._notes[3].pitch = tempo, 72
    varied = taken.result("cello --vary!", taken.take)
    assert "keeps its own lanes" in taken.log[-1]
    assert (varied.start_time, varied.pitch_coarse) == (taken.take.start_time, taken.take.pitch_coarse)
    taken.result("cello --vary!", varied)
    assert len({(cue.seconds, cue.notes, *cue.follow) for cue in bridge.renderer.cues}) == 1


@pytest.mark.parametrize(("words", "end"), [("", 20), (" 0.5", 14), (" --brace", 16)])
def test_an_extension_plays_the_notes_that_follow_or_else_repeats(taken, bridge, words, end):
    longer = taken.result(f"cello --extend{words}!", taken.take)
    assert (longer.start_time, longer.end_time, "lanes repeat" in taken.log[-1]) == (4, end, True)
    taken.line.end_time, taken.line.loop_end = 13, 9
    taken.line._notes.append(live_stand_in.MidiNote(72, {"Time": 8, "Duration": 1, "Velocity": 100}))
    taken.result(f"cello --extend{words}!!", taken.take)
    assert [(cue.seconds, pitches(cue)[8]) for cue in bridge.renderer.cues[1:]] == [
        ((end - 4) / 2, (4, 60)),
        ((end - 4) / 2, (4, 72)),
    ]


@pytest.mark.parametrize("words", ["", "--follow volume", "--grid", "--bpm 90 --follow auto,notes=0.5"])
@pytest.mark.parametrize("number", [0, 1, 2])
def test_an_unchanged_set_gives_the_same_audio_under_tempo_and_volume_lanes(live, bridge, number, words):
    user = live(example(), bridge.port)
    words = words.replace("notes", "hits") if number == 1 else words
    take = user.result(f"a --rate 8000 {words}!", user.song.tracks[number].arrangement_clips[0])
    again = user.result("a --again!", take)
    assert "own lanes" not in user.log[-1]
    assert bridge.renderer.cues[-1] == bridge.renderer.cues[0]
    assert np.array_equal(*(soundfile.read(clip.file_path)[0] for clip in (again, take)))


def test_a_take_keeps_its_sketch_even_when_collected(foley, bridge, tmp_path):
    take = foley.result("dog --follow auto=0.5!")
    shutil.rmtree(bridge.takes)
    take.file_path = shutil.copy(take.file_path, tmp_path)
    foley.result("cat --again!", take)
    first, cue = bridge.renderer.cues
    assert (cue.prompt, cue.follow, cue.sketch.digest) == ("cat", {"sketch": 0.5}, first.sketch.digest)


UNEVEN = [WarpMarker(0, 0), WarpMarker(1.5, 2), WarpMarker(2, 4), WarpMarker(2.5, 5)]


@pytest.mark.parametrize(
    ("changes", "span", "redo", "markers"),
    [
        ({"warp_markers": UNEVEN, "warp_mode": 4}, (0.75, 2.5), (0.75, 1), [(1, 0.75), (3, 1.25), (4, 1.75)]),
        ({"warping": False, "pitch_coarse": 12}, (1, 5), (1, 2), None),
    ],
    ids=["warped unevenly", "transposed"],
)
def test_any_clip_is_restyled_in_its_files_own_time(foley, bridge, changes, span, redo, markers):
    vars(foley.clip).update(changes)
    styled = foley.result("dog --restyle --redo 1.2 --tail 0!", foley.clip)
    (cue,) = bridge.renderer.cues
    assert (source_span(cue), cue.redo) == (approx(span, abs=1e-3), approx(redo))
    assert (cue.vary, cue.seconds, cue.sketch.name) == (0.7, span[1] - span[0], cue.source.name)
    assert styled.canonical_parent.canonical_parent == foley.song.tracks[0]
    assert (styled.warp_mode, styled.pitch_coarse) == (foley.clip.warp_mode, foley.clip.pitch_coarse)
    assert (styled.start_time, styled.warping, styled.loop_end) == (8, bool(markers), 4)
    assert not markers or warp_of(styled) == approx(np.array([(0, 0), *markers]))


def test_a_warped_clip_is_extended_at_its_mean_pace(foley, bridge):
    foley.clip.warp_markers = UNEVEN
    longer = foley.result("dog --extend!", foley.clip)
    (cue,) = bridge.renderer.cues
    assert (cue.seconds, source_span(cue)) == (3.5, approx((0.75, 2.5), abs=1e-3))
    assert (longer.end_time, warp_of(longer)[-2:].tolist()) == (16, [[4, 1.75], [8, 3.5]])


def test_a_clip_that_repeats_is_redone_in_any_round_and_repeats_alike(foley, bridge):
    vars(foley.clip).update(looping=True, start_marker=2, end_time=24)
    foley.song.loop_start, foley.song.loop_length = 16, 2
    redone = foley.result("dog --redo!", foley.clip)
    assert (redone.start_time, redone.end_time, redone.looping) == (8, 24, True)
    assert (redone.loop_start, redone.start_marker, redone.loop_end) == (0, 1, 4)
    foley.result("dog --restyle!", foley.clip)
    assert [(cue.seconds, cue.redo, cue.loop) for cue in bridge.renderer.cues] == [
        (2, (0.5, 1.5), False),
        (2, None, True),
    ]
    assert foley.result("dog --extend 1!").loop_end == 8
    assert "may have a seam" in foley.log[-1]
    assert "crosses the end of the clip's loop" in foley.render("dog --redo 1!")


@pytest.mark.parametrize("session", [False, True])
@pytest.mark.parametrize("tempo", [120, 97.31])
def test_a_loop_arrives_ready_to_repeat_and_stays_one(live, bridge, session, tempo):
    user = live(LINE, bridge.port)
    user.song.tempo, user.song.master_track.mixer_device.song_tempo.automation_state = tempo, 0
    line = user.song.tracks[0].arrangement_clips[0]
    if session:
        move_to_session(line, 1)
    loop = user.result("a --loop!", line)
    assert "tail" not in user.log[-1]
    line._notes[0].pitch = 72
    for clip in (loop, user.result("a --vary!", loop), user.result("a --redo 1.1!", loop)):
        assert (clip.looping, clip.warping, clip.loop_start, clip.loop_end) == (True, True, 0, 4)
        assert warp_of(clip) == approx(np.array([(0, 0), (4, 240 / tempo)]), abs=1e-4)
        assert soundfile.info(clip.file_path).frames == round(240 / tempo * 44100)
        assert session or (clip.start_time, clip.end_time) == (4, 8)
    assert [(cue.loop, set(cue.follow), cue.notes[0].pitch) for cue in bridge.renderer.cues] == [
        (True, {"notes", "grid"}, pitch) for pitch in (60, 72, 72)
    ]


@given(st.integers(1, 99), st.integers(0, 99), st.integers(1, 12), st.sampled_from([2, 4, 8, 16]))
def test_bars_are_the_passage_from_their_first_beat_to_their_last(first, more, upper, lower):
    song, last = SimpleNamespace(signature_numerator=upper, signature_denominator=lower), first + more
    span = approx(((first - 1) * 4 * upper / lower, last * 4 * upper / lower))
    assert passage(song, f"{first}-{last}") == span
    assert passage(song, f"{first}.1 - {last}.{upper}") == span


def test_a_loop_under_a_tempo_change_has_a_marker_on_each_beat(live, bridge):
    user = live(Session([Track("a", [Clip(2, 4, NOTES)])], tempos=[(0, 120), (4, 60)]), bridge.port)
    loop = user.result("a --loop --follow notes!")
    assert warp_of(loop) == approx(np.array([(0, 0), (1, 0.5), (2, 1), (3, 2), (4, 3)]))
    assert bridge.renderer.cues[0].follow == {"notes": 1}


def test_a_loop_is_made_of_a_trimmed_take(taken, bridge):
    vars(taken.take).update(end_time=8.2, loop_end=2.1)
    loop = taken.result("cello --loop!", taken.take)
    assert "rounded to whole beats: 4." in taken.log[-1]
    cue = bridge.renderer.cues[-1]
    assert (cue.loop, cue.seconds, len(cue.source.audio)) == (True, 2, 88200)
    assert (loop.looping, loop.loop_end, loop.end_time, warp_of(loop)[-1].tolist()) == (True, 4, 8, [4, 2])


def test_a_recording_is_a_loops_sketch_or_with_again_the_loop_itself(foley, bridge):
    vars(foley.clip).update(warping=False, pitch_coarse=12)
    foley.result("dog --loop!")
    loop = foley.result("dog --again --loop!")
    sketched, own = bridge.renderer.cues
    assert (sketched.loop, sketched.source, heard_span(sketched)) == (True, None, approx((1, 5), abs=1e-3))
    assert (own.loop, own.sketch, own.beats) == (True, None, (0, 1, 2, 3))
    assert (loop.warp_mode, loop.pitch_coarse, warp_of(loop).tolist()) == (3, 0, [[0, 0], [4, 4]])


def test_a_session_take_is_extended_with_its_looping_source(live, bridge):
    user = live(Session([Track("a", [Clip(0, 4, NOTES, loop=4)])]), bridge.port)
    line = user.song.tracks[0].arrangement_clips[0]
    move_to_session(line, 1, volume=[(0, -16), (4, 0)])
    take = user.result("a!", line)
    take.loop_start, line._notes[0].pitch = 1, 72
    assert "Say which bars" in user.render("a --redo!", take)
    longer = user.result("a --extend 1!", take)
    cue = bridge.renderer.cues[-1]
    assert pitches(cue) == [(0, 64), (1, 72), (1.5, 62), (2, 64)]
    assert np.interp([0, 1.5, 2.5], *zip(*cue.volume, strict=True)) == approx([-8, -12, -4], abs=0.1)
    assert (longer, longer.loop_end, longer.muted) == (user.song.tracks[2].clip_slots[1].clip, 3, True)


def test_each_action_can_have_a_switch_of_its_own(taken, bridge):
    vary, extend = taken.song.tracks[-1], taken.song.create_audio_track(-1)
    vary.name, extend.name, taken.take.name = "cuelatch --vary 0.3", "A-cuelatch --extend", "cello --redo 1"
    taken.song.view.detail_clip, taken.clock = taken.take, 1
    taken.tick()
    for switch in (vary, extend):
        taken.said, switch.mute = len(taken.log), True
        assert "The take is" in taken.outcome()
    _, varied, longer = bridge.renderer.cues
    assert (varied.vary, varied.redo, varied.seconds, longer.seconds) == (0.3, None, 4, 8)


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("--restyle!", {}, "Name the clip after the sound"),
        ("a --again!", {}, "no record of a render"),
        ("a --vary 2!", {}, "from 0 to 1"),
        ("a --vary --brace!", {}, "--brace goes with --redo or --extend"),
        ("a --vary!", {"is_midi_clip": True}, "works on an audio clip"),
        ("a --vary!", {"file_path": "gone.wav"}, "file is missing"),
        ("a --vary!", {"loop_start": -1}, "past the ends of its file"),
        ("a --redo 2!", {}, "lies outside the clip"),
        ("a --redo 1.5-2!", {}, "takes the clip's bars"),
        ("a --extend -1!", {}, "a number of bars"),
        ("a --extend 999!", {}, "from 0.01 to 600 s"),
        ("a --extend --brace!", {"start_time": 12, "end_time": 16}, "must end after the clip"),
        ("a --from b.wav!", {}, "Live has no --from"),
    ],
)
def test_a_bad_action_gets_a_sentence(foley, bridge, name, changes, cause):
    vars(foley.clip).update(changes)
    assert cause in foley.render(name)
    assert (bridge.renderer.cues, foley.song._undo_steps) == ([], 0)


def test_a_long_cue_outlasts_a_bridge_that_is_too_busy_to_answer(live, bridge, monkeypatch):
    user = live(Session([Track("a", [Clip(0, 600, NOTES, loop=4)])]), bridge.port)
    bridge.renderer.go.clear()
    user.ask("a --rate 8000!")
    user.until(lambda: user.clock > 900, hurry=2)  # answering
    with monkeypatch.context() as patch:
        patch.setattr(tcp._Connection, "__call__", lambda *_: None)
        user.until(lambda: user.clock > 1200, hurry=2)
    bridge.renderer.go.set()
    assert "The take is" in user.outcome(hurry=0.1)
    assert (len(bridge.renderer.cues), user.song.tracks[1].arrangement_clips[0].loop_end) == (1, 300)


# The bridge


@pytest.mark.parametrize("fault", ["lost", "cut"])
def test_a_lost_reply_or_connection_ends_in_one_take(live, bridge, monkeypatch, fault):
    deliver, lost = tcp._Connection.__call__, []

    def lossy(connection, packet):
        if lost or not packet.startswith(b"/cuelatch/take"):
            return deliver(connection, packet)
        lost.append(packet)
        return connection.finish() if fault == "cut" else None

    monkeypatch.setattr(tcp._Connection, "__call__", lossy)
    user = live(example(), bridge.port)
    user.ask("a!")
    user.until(lambda: lost)
    assert "The take is on" in user.outcome(hurry=0.02)
    assert (len(bridge.renderer.cues), len(user.song.tracks[1].arrangement_clips)) == (1, 1)


@pytest.mark.parametrize(
    ("killed", "back", "expected"),
    [
        (True, True, "The take is on"),
        (True, False, "The bridge stopped answering. Run this in a terminal"),
        (False, False, "The bridge was stopped before this take was ready."),
    ],
)
def test_a_bridge_that_goes_mid_render(live, serve, bridge, monkeypatch, killed, back, expected):
    user = live(example(), bridge.port)
    bridge.renderer.go.clear()
    user.ask("a --seed 1!")
    user.until(lambda: "Rendering" in user.status[-1], hurry=0.01)
    with monkeypatch.context() as patch:
        if killed:  # so it has no last words
            patch.setattr(tcp._Connection, "__call__", lambda *_: None)
        bridge.stop()
    again = serve("--port", bridge.port) if back else None
    assert expected in user.outcome(hurry=0.02 if back else 0.2)
    assert not again or again.renderer.cues == bridge.renderer.cues


def test_without_a_bridge_the_command_is_given(live, unused_port):
    port = unused_port.getsockname()[1]
    user = live(LINE, port)
    user.ask("a!")
    said = user.outcome(hurry=0.1)
    assert "The bridge is not running. Run this in a terminal" in said
    assert f"serve --port {port}" in said


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in program is a shell script")
@pytest.mark.parametrize("starts", [True, False])
def test_the_bridge_is_started_once(live, serve, unused_port, tmp_path, starts):
    port, program = unused_port.getsockname()[1], tmp_path / "it's 雨"
    program.write_text('#!/bin/sh\necho "$1 $2 $3" >> "$0.started"\n')
    program.chmod(0o700)
    started = program.with_suffix(".started")
    user = live(LINE, port, program=program.name)
    user.ask("a!")
    user.until(lambda: "Starting the bridge" in user.status[-1], hurry=0.1)
    wait_for(lambda: started.exists() and started.read_text())
    if starts:
        unused_port.close()
        serve("--port", port)
    assert ("The take is on" if starts else "did not answer. Run this") in user.outcome(hurry=0.3)
    assert started.read_text() == f"serve --port {port}\n"


def test_loading_and_the_engines_notices_are_shown(live, bridge, monkeypatch):
    bridge.renderer.notices = ["Only the top voice is followed."]
    bridge.renderer.go.clear()
    monkeypatch.setattr(
        "bridge.osc.service.Service._explain_wait", lambda _, t, send: send(protocol.reply("loading", t.id))
    )
    user = live(LINE, bridge.port)
    user.ask("a!")
    user.until(lambda: "Loading the model" in user.status[-1], hurry=0.05)
    bridge.renderer.go.set()
    assert user.outcome().endswith("Only the top voice is followed.")


@pytest.fixture
def parsed(monkeypatch):
    paths, read_set = [], project.read_set
    monkeypatch.setattr(project, "read_set", lambda path: paths.append(path) or read_set(path))
    return paths


def test_a_set_is_parsed_once_and_ahead_of_the_render(live, bridge, parsed):
    user = live(example(), bridge.port)
    user.until(lambda: parsed, hurry=0.1)
    assert "Automation as saved" in user.render("a!")
    assert parsed == [user.path]


def test_a_relay_reads_the_set_and_its_engine_never_does(live, serve, lanes, parsed, tmp_path):
    engine = serve("--token-file", tmp_path / "token")
    relay = serve("--remote", f"127.0.0.1:{engine.port}", "--token-file", tmp_path / "token")
    path = example().write(tmp_path / "private.als")
    request = bundle(
        message("live/new", "a", "rain", 0, 4, 120, 4, 4, 0),
        message("live/saved", "a", str(path), 3, "Pad", 1, 1),
        message("cue/render", "a"),
    )
    with socket.create_connection(("127.0.0.1", engine.port)) as connection:
        stream = tcp.Stream(connection)
        tcp.link.log_in(stream, tcp.link.read_token(tmp_path / "token"))
        for packet in (request, message("live/preload", str(path))):
            stream.send(packet.dgram)
            assert "opens no set" in protocol.read_reply(stream.receive()).fields["text"]
    assert parsed == []

    user = live(example(), relay.port)
    assert "The take is on" in user.render("a!")
    assert_same_lanes(
        *engine.renderer.cues, lanes("--project", user.path, "--track", 1, *span(user.path, 1, 11))
    )


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([("live/new", "a", "rain", 0, 4, 120, 4, 4, 0)], "as one bundle"),
        ([("live/new", "a", "rain", 0, 4, 0, 4, 4, 0), ("cue/render", "a")], "The tempo must be from"),
        (
            [
                ("live/new", "a", "x", 0, 4, 90, 4, 4, 0),
                ("live/saved", "a", "notes.txt", 1, "", 0, 0),
                ("cue/render", "a"),
            ],
            "notes.txt is not a Live set.",
        ),
    ],
)
def test_a_faulty_bundle_names_its_fault(bridge, parts, cause):
    client = Client(bridge.port)
    with client.socket:
        client.socket.send(bundle(*(message(*part) for part in parts)).dgram)
        assert cause in client.outcome()[2]


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")), st.floats(-1e9, 1e9))
def test_any_text_crosses_the_wire_unchanged(text, number):
    assert OscMessage(osc.message("a", text, number, "z")).params == [text, number, "z"]
    values = ["a", text, number, 2**40, 1, 2]
    assert osc.read(protocol.reply("take", *values)) == ("take", values)


# What Live offers


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.name)
def test_the_script_suits_the_python_of_live_11(path):
    tree = ast.parse(path.read_bytes(), feature_version=(3, 7))
    nodes = list(ast.walk(tree))
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    allowed = {*sys.stdlib_module_names, "Live", "_Framework"} - {"threading", "_thread", "subprocess"}
    assert {module.split(".")[0] for module in modules} <= allowed
    assert "__future__" in modules  # or its annotations would be evaluated


def test_the_stand_in_offers_only_what_the_stubs_do(tmp_path):
    try:
        stubs = Path(distribution("ableton-live-stubs").locate_file("Live-stubs"))
    except PackageNotFoundError:
        pytest.skip("needs ableton-live-stubs")
    published = {}
    for node in (node for path in stubs.glob("*.pyi") for node in ast.walk(ast.parse(path.read_bytes()))):
        if isinstance(node, ast.ClassDef):
            published.setdefault(node.name, set()).update(getattr(part, "name", "") for part in node.body)
    song = Host(example().write(tmp_path / "a.als")).song
    track = song.tracks[0]
    clip = track.arrangement_clips[0]
    objects = {
        "Song": song,
        "View": song.view,
        "Track": track,
        "Clip": clip,
        "MidiNote": clip.get_all_notes_extended()[0],
        "ClipSlot": track.clip_slots[0],
        "TakeLane": track.create_take_lane(),
        "RackDevice": track.devices[0],
        "MixerDevice": song.master_track.mixer_device,
        "DeviceParameter": track.mixer_device.volume,
        "Envelope": live_stand_in.Envelope([(0, 0)]),
        "WarpMarker": live_stand_in.WarpMarker(0, 0),
        "Timer": live_stand_in.Timer(None, 1),
    }
    published["RackDevice"] |= published["Device"]
    offered = ((kind, name) for kind, thing in objects.items() for name in dir(thing) if name[0] != "_")
    assert [(kind, name) for kind, name in offered if name not in published[kind]] == []
