"""The installed REAPER scripts under real Lua, against a stand-in for REAPER and through the real bridge."""

import numpy as np
import pytest
import soundfile
from pytest import approx
from reaper_project import audio_item, audio_source, new_track
from reaper_stand_in import Reaper
from sessions import EVENTS, as_rpp, block, example, item, one_note, real_file, rpp_project, source
from voices import SECONDS, heard_span, source_span, write_voice

PROMPT = 'dog\'s "woof", (far `off` 雨 %s'


@pytest.fixture
def bridge(serve):
    return serve()


@pytest.fixture
def reaper(lua, bridge, cuelatch, tmp_path):
    (root := tmp_path / "Zoë's REAPER").mkdir()
    assert cuelatch("install", "reaper", "--path", root, "--mailbox", bridge.mailbox).code == 0
    stand_in = Reaper(lua.program, root / "Scripts" / "cuelatch")
    yield stand_in
    stand_in.quit()


@pytest.fixture
def song(reaper, tmp_path):
    """The example session, with its first track selected."""
    project = reaper.open(as_rpp(example()), tmp_path / "média, 雨")
    project.children[0].selected = True
    return project


def press(reaper, action, *answers):
    reaper.answers = list(answers)
    reaper.press(action)
    reaper.settle()
    assert not reaper.answers


def hold(reaper, bridge):
    """Starts a render and leaves it half way."""
    bridge.renderer.go.clear()
    reaper.answers = [{"Prompt": "cello"}]
    reaper.press("Render selection")
    reaper.until(lambda: reaper.tips[-1] == "cuelatch: Rendering 50%")


def release(reaper, bridge):
    bridge.renderer.go.set()
    reaper.settle()


def names(project):
    return [track.values["P_NAME"].replace(', "solo" チェロ', "") for track in project.children]


def stacks(track):
    """Each item's start, length and number of takes."""
    return [(i.values["D_POSITION"], i.values["D_LENGTH"], len(i.children)) for i in track.children]


# Lanes


@pytest.fixture
def compare(reaper, bridge, lanes, tmp_path):
    """Renders a span by script, checks its lanes against those of `lanes --project`, and gives its cue."""

    def run(text, track, start, seconds, *words, **typed):
        (path := tmp_path / "song.rpp").write_text(text, encoding="utf-8")
        where = "--track", track, "--start", start, "--seconds", seconds
        read = lanes("--project", path, *where, "--follow", "auto,grid", *words)
        project = reaper.open(text, tmp_path / "media")
        project.children[track - 1].selected, project.selection = True, (start, start + seconds)
        press(reaper, "Settings", {"Prompt": "cello", "Follow": "y", **typed})
        press(reaper, "Render selection")
        assert reaper.messages == []
        cue = bridge.renderer.cues[-1]
        assert cue.follow == read["follow"]
        notes = [[note.start, note.end, note.pitch, note.velocity] for note in cue.notes]
        assert np.array(notes) == approx(np.array(read["notes"]), abs=1e-3)
        for note, bend in zip(cue.notes, read["bends"], strict=True):
            assert np.array(note.bend) == approx(np.array(bend), abs=1e-3)
        assert (cue.hits, cue.beats) == (approx(read["hits"], abs=1e-3), approx(read["beats"], abs=1e-3))
        assert bool(cue.volume) == bool(read["volume"])
        if cue.volume:
            times = np.arange(0.001, seconds - 0.001, 0.0007)
            sent = np.interp(times, *np.transpose(cue.volume))
            nearby = np.interp(times + np.linspace(-0.001, 0.001, 21)[:, None], *np.transpose(read["volume"]))
            assert np.abs(sent - sent.clip(nearby.min(0), nearby.max(0))).max() < 0.1
        return cue

    return run


def test_the_example_session(compare):
    text = as_rpp(example())
    assert len(compare(text, 1, 1, 5.8).notes) == 7
    assert len(compare(text, 2, 1, 5.8, "--markers", Markers="y").hits) == 14
    assert compare(text, 3, 1, 5.8).volume[-1] == approx((5.8, -3))


def lead(*lines, project=()):
    return rpp_project(*project, block("TRACK", "NAME lead", *lines))


def test_loops_offsets_rates_takes_and_mutes_on_a_tempo_ramp(compare):
    text = lead(
        item("LOOP 1", "SOFFS -1.25 -2.5", "PLAYRATE 1.5 1 -12", source(*EVENTS), at=0.3, length=2.5),
        item("SOFFS 0.5 0.5", source(*EVENTS, "IGNTEMPO 1 60 4 4"), at=3),
        item(one_note(50), "TAKE SEL", one_note(52), at=5),
        item("ALLTAKES 1", one_note(55), "TAKE SEL", one_note(57), at=6),
        item("MUTE 1 0", one_note(59), at=7),
        item(source("POOLEDEVTS {A}", "Em 0 90 30 64", "Em 9 80 30 00", block("X 90 0"), *EVENTS), at=8),
        item(source("POOLEDEVTS {A}", kind="MIDIPOOL"), at=9),
        item(source("E 0 90 3c 7f", "E 960 80 3c 00"), at=200),
        project=[block("TEMPOENVEX", "PT 0 100 0 262148", "PT 1.6 200 1 524295", "PT 7.9 90 1 524300")],
    )
    assert {note.pitch for note in compare(text, 1, 0.5, 10).notes} == {48, 52, 55, 57, 60, 64}


def test_far_notes_still_set_the_scale_of_dynamics(compare):
    soft = item(source("E 0 90 3c 20", "E 960 80 3c 00", "E 0 90 3c 40", "E 960 80 3c 00"))
    assert compare(lead(soft, item(one_note(60), at=99)), 1, 0, 1).volume[0] == approx((0, -19.8), abs=0.1)


@pytest.mark.parametrize(("start", "first"), [(0, 0.5), (60, 0)])
def test_a_pedal_that_is_never_lifted_rings_to_the_selections_end(compare, start, first):
    events = "E 0 b0 40 7f", "E 0 90 3c 7f", "E 960 80 3c 00", "E 0 90 40 64", "E 480 80 40 00"
    last = compare(lead(item(source(*events))), 1, start, 4).notes[-1]
    assert (last.start, last.end, last.pitch) == (first, 4, 64)


def test_drawn_controllers_glide(compare):
    ramps = [
        line
        for shape in range(1, 6)
        for line in (
            f"E 480 b0 0b {40 + shape % 2 * 70:x}",
            f"ENV {shape} 0.5 0",
            f"E 0 e0 00 {shape}0",
            "ENV 5",
        )
    ]
    text = lead(item(source("E 0 90 3c 64", *ramps, "E 480 b0 0b 10", "E 480 80 3c 00")))
    cue = compare(text, 1, 0, 2)
    assert min(len(cue.volume), len(cue.notes[0].bend)) > 60


def test_envelopes_add_with_their_shapes_and_automation_items(compare):
    points = [f"PT {shape / 2} {0.2 + shape % 2} {shape} 0 0 0 0.4" for shape in range(6)]
    text = lead(
        block("VOLENV2", "VOLTYPE 1", *points, "PT 3 0 0", "POOLEDENVINST 3 3.5 2 0.25 1.5 0 0.5 0.8 1"),
        block("VOLENV", "PT 0 0.5 0", "PT 4 1 0"),
        block("VOLENV3", "PT 0 0.5 0"),
        item(one_note(60)),
        project=[block("POOLEDENV", "ID 3", "SRCLEN 2", "PPT 0 0.25 2 0", "PPT 2 0.75 0 0")],
    )
    assert compare(text, 1, 0, 6).volume[0] == approx((0, -26.02), abs=0.01)
    unused = lead(
        "VOLPAN 0.5", block("VOLENV2", "VOLTYPE 1", "PT 0 1 0"), block("VOLENV", "ACT 0", "PT 0 0.5")
    )
    assert compare(unused, 1, 0, 1).volume == ()


def test_only_playing_lanes_are_read(compare, reaper):
    if reaper.old:
        pytest.skip("REAPER 6 has no fixed lanes")
    items = [item(f"YPOS {lane / 2} 0.5 2", one_note(60 + lane)) for lane in range(2)]
    assert [note.pitch for note in compare(lead("FREEMODE 2", "LANESOLO 2", *items), 1, 0, 1).notes] == [61]


@pytest.mark.parametrize(
    ("name", "track", "start", "seconds", "lane"),
    [
        ("v5-four-notes", 1, 0.25, 2, "notes"),
        ("v6-automation-items", 1, 0, 43, "notes"),
        ("v6-loops-offsets", 2, 60, 60, "grid"),
        ("v6-seven-four", 1, 30, 60, "grid"),
        ("v6-tempo-map", 1, 215, 30, "grid"),
        ("v6-volume-recorded", 1, 350, 10, "volume"),
        ("v6-volume-shapes", 2, 0, 20, "volume"),
        ("v7-frozen-pooled", 11, 4, 20, "notes"),
        ("v7-volume-fade", 1, 5, 40, "volume"),
    ],
)
def test_real_projects(compare, name, track, start, seconds, lane):
    text = real_file(f"reaper/{name}.rpp").read_text(encoding="utf-8")
    assert lane in compare(text, track, start, seconds).follow


def test_a_takes_own_envelope_gets_a_notice(reaper, tmp_path):
    project = reaper.open(lead(item(one_note(60), block("VOLENV", "PT 0 0.5 0"))), tmp_path)
    project.children[0].children[0].selected = True
    press(reaper, "Render selection", {"Prompt": "cello"})
    assert reaper.tips[-2].startswith("A take's own envelopes")


def test_markers_and_the_grid_steer_only_when_asked_for(reaper, bridge, song):
    song.children[0].children.clear()
    press(reaper, "Render selection", {"Prompt": "rain"})
    assert any(tip.startswith("Only the prompt steers") for tip in reaper.tips)
    press(reaper, "Settings", {"Lanes": "hits,grid=0.5"})
    press(reaper, "Render selection")
    plain, asked = bridge.renderer.cues
    assert (plain.follow, asked.follow, asked.hits) == ({}, {"hits": 1, "grid": 0.5}, (0, 3))


# Landing


def test_a_take_lands_below_its_source_and_more_stack_on_it(reaper, bridge, song):
    song.selection = 1.000_01, 2.5
    bridge.renderer.notices = ["The top voice is followed."]
    press(reaper, "Render selection", {"Prompt": PROMPT})
    assert names(song) == ["Cello", "Cello takes", "Drums", "Pad"]
    assert song.undo == ["cuelatch: settings", f"cuelatch: {PROMPT}"]
    assert reaper.tips[-2:] == ["The top voice is followed.", ""]
    (stack,) = song.children[1].children
    assert stacks(song.children[1]) == [(1, 1.5, 1)]
    assert [stack.values[key] for key in ("D_FADEINLEN", "B_LOOPSRC", "C_BEATATTACHMODE")] == [0, 0, 0]
    (cue,), file = bridge.renderer.cues, stack.active.source
    audio, rate = soundfile.read(file.path, dtype="float32", always_2d=True)
    assert (cue.prompt, rate, len(audio), file.path.parent) == (PROMPT, 48000, 3.5 * 48000, song.media)
    assert (audio == bridge.renderer.audio(cue, cue.seed)).all()
    assert (file.peaks, file.path.with_suffix(".json").exists()) == ([0, 1, 1, 2], True)

    stack.values["D_LENGTH"] = 3  # dragged open
    song.children[0].selected, song.children[1].selected = False, True
    press(reaper, "Render selection")
    song.selection = 4, 5
    press(reaper, "Another take")
    assert (stacks(song.children[1]), stack.active) == ([(1, 3, 3)], stack.children[2])
    assert len({take.source.path for take in stack.children}) == 3
    assert [later.notes for later in bridge.renderer.cues] == [cue.notes] * 3
    assert (len(song.undo), len(song.children), reaper.messages) == (4, 4, [])


def test_another_take_follows_a_selected_item_that_was_moved_and_trimmed(reaper, bridge, song):
    song.selection = 0.5, 1.5
    press(reaper, "Render selection", {"Prompt": "cello"})
    (stack,) = song.children[1].children
    stack.selected, stack.values["D_POSITION"], stack.active.values["D_STARTOFFS"] = True, 2.25, 0.25
    press(reaper, "Another take")
    assert [take.values["D_STARTOFFS"] for take in stack.children] == [0.25, 0.25]
    assert [cue.notes[0].pitch for cue in bridge.renderer.cues] == [64, 60]


@pytest.mark.parametrize(
    ("fixed", "device", "rate"), [(1, "48000", 96000), (0, "", 96000), (0, "44100", 44100)]
)
def test_the_rate_is_the_one_that_the_project_runs_at(reaper, song, fixed, device, rate):
    song.rate, song.rate_fixed, reaper.device_rate, song.selection = 96000, fixed, device, (1.000_02, 2)
    press(reaper, "Render selection", {"Prompt": "cello"})
    (stack,) = song.children[1].children
    assert soundfile.info(stack.active.source.path).samplerate == rate
    assert stack.values["D_POSITION"] * rate == approx(round(1.000_02 * rate), abs=1e-6)


@pytest.mark.parametrize(
    ("before", "index", "after"),
    [([1, -1, 0], 0, [1, -1, 0, 0]), ([1, 1, -2], 1, [1, 1, -1, -1]), ([1, 0, -1], 2, [1, 0, 0, -1])],
)
def test_the_takes_track_is_beside_the_source_and_never_in_its_folder(reaper, song, before, index, after):
    for place, (track, step) in enumerate(zip(song.children, before, strict=True)):
        track.values["I_FOLDERDEPTH"], track.selected = step, place == index
    press(reaper, "Render selection", {"Prompt": "cello"})
    assert [track.values["I_FOLDERDEPTH"] for track in song.children] == after
    takes = song.children[3 if index else 2]
    assert (takes.values["P_NAME"][-6:], takes.envelopes, len(takes.children)) == (" takes", {}, 1)


def test_a_takes_track_dragged_into_the_sources_folder_is_not_used_again(reaper, song):
    press(reaper, "Render selection", {"Prompt": "cello"})
    song.children[0].values["I_FOLDERDEPTH"], song.children[1].values["I_FOLDERDEPTH"] = 1, -1
    press(reaper, "Another take")
    assert [stacks(track) for track in song.children[1:3]] == [[(1, 5.8, 1)]] * 2


def test_the_take_finds_its_place_after_a_switch_of_project_and_a_move(reaper, bridge, song, tmp_path):
    hold(reaper, bridge)
    song.children.append(song.children.pop(0))
    song.selection = 0, 0
    other = reaper.open(as_rpp(example()), tmp_path / "other")
    release(reaper, bridge)
    assert names(song) == ["Drums", "Pad", "Cello", "Cello takes"]
    assert stacks(song.children[3]) == [(1, 5.8, 1)]
    assert (reaper.front, len(other.children), other.undo, other.media.exists()) == (other, 3, [], False)


def test_keys_pressed_during_a_render_queue_up(reaper, bridge, song):
    hold(reaper, bridge)
    reaper.press("Another take")
    reaper.press("Another take")
    reaper.until(lambda: "(2 more to come)" in reaper.tips[-1])
    release(reaper, bridge)
    assert stacks(song.children[1]) == [(1, 5.8, 3)]


# Batches and settings


def test_selected_items_are_a_batch_with_each_tracks_own_prompt(reaper, bridge, song):
    song.children[0].children[0].selected = song.children[2].children[0].selected = True
    press(reaper, "Render selection", {"Prompt": "cello"}, {"Prompt": "choir"})
    assert [cue.prompt for cue in bridge.renderer.cues] == ["cello", "choir"]
    assert [stacks(song.children[n]) for n in (1, 4)] == [[(0.5, 6.3, 1)], [(0, 8, 1)]]


def test_regions_are_a_batch(reaper, tmp_path):
    marks = [f'MARKER {n} {time} "" 1' for n, span in enumerate([(0, 1), (2, 2.5), (3, 9)]) for time in span]
    project = reaper.open(lead(project=["SELECTION 0 4", *marks]), tmp_path)
    project.children[0].selected = True
    press(reaper, "Settings", {"Prompt": "rain", "A": "Y", "Takes": "2"})
    press(reaper, "Render selection")
    assert stacks(project.children[1]) == [(0, 1, 2), (2, 0.5, 2)]
    if not reaper.old:
        project.marks[1].B_UISEL = project.marks[2].B_UISEL = 1
        press(reaper, "Render selection")
        assert stacks(project.children[1]) == [(0, 1, 2), (2, 0.5, 4), (3, 6, 2)]


def test_a_bad_setting_is_named_and_what_was_typed_stays(reaper, bridge, song):
    press(reaper, "Settings", {"Prompt": PROMPT, "Channels": "5", "Tail": "0,5"}, {"Channels": "2"})
    assert reaper.messages == ['Channels must be 1, 2 or left blank, not "5".']
    press(reaper, "Settings", None)
    press(reaper, "Render selection")
    (cue,) = bridge.renderer.cues
    assert (cue.prompt, cue.channels, cue.tail, reaper.dialogs[-1]["Prompt"]) == (PROMPT, 2, 0.5, PROMPT)


def test_a_take_keeps_the_models_own_channels_unless_told(reaper, bridge, song):
    press(reaper, "Render selection", {"Prompt": PROMPT})
    assert bridge.renderer.cues[0].channels is None


def test_setup_registers_every_action(reaper):
    reaper.run(reaper.home / "setup.lua")
    assert sorted(reaper.actions) == sorted((reaper.home / "actions").iterdir())


# Sketches


@pytest.fixture
def voice(tmp_path):
    return audio_source(write_voice(tmp_path / 'my "voice" 雨.wav'), SECONDS)


@pytest.fixture
def foley(reaper, tmp_path):
    """A selected track with a prompt."""
    (track,) = reaper.open(lead(), tmp_path / "media").children
    track.selected = True
    press(reaper, "Settings", {"Prompt": "dog"})
    return track


def takes_of(track):
    return stacks(track.parent.children[1])


def test_selected_recordings_are_sketches_with_their_trim_and_rate(reaper, bridge, foley, voice):
    before = voice.path.read_bytes()
    audio_item(foley, voice, 10, 2, D_STARTOFFS=1.25, D_PLAYRATE=2, D_PITCH=3).selected = True
    section = audio_source("", 3, "SECTION", voice, offset=4)
    audio_item(foley, section, 20, 1, D_STARTOFFS=0.5, D_PLAYRATE=0.5, B_PPITCH=0).selected = True
    press(reaper, "Render selection")
    fast, slow = bridge.renderer.cues
    assert (*heard_span(fast), *heard_span(slow)) == approx((1.25, 5.25, 4.5, 5), abs=1e-3)
    assert [(cue.sketch.detune, cue.transpose) for cue in (fast, slow)] == [(12, 3), (0, None)]
    assert takes_of(foley) == [(10, 2, 1), (20, 1, 1)]
    assert (voice.path.read_bytes(), reaper.messages, len(foley.parent.undo)) == (before, [], 3)


def test_a_sketch_has_settings_and_a_drawn_volume(reaper, bridge, voice, tmp_path):
    (track,) = reaper.open(lead(block("VOLENV2", "PT 0 0.1 0", "PT 2 1 0")), tmp_path).children
    audio_item(track, voice, 0, 2, D_PITCH=1).selected = True
    audio_item(track, audio_source(write_voice(tmp_path / "gravel.wav"), SECONDS), 9, 1, P_NAME="%a gravel")
    for timbre in ("%a gravel", f'"{voice.path}"', "grave"):
        press(reaper, "Settings", {"Prompt": "dog", "Sketch": "0,25", "Transpose": "-12", "Timbre": timbre})
        press(reaper, "Render selection")
    named, given = bridge.renderer.cues
    assert (set(named.follow), named.literal, named.transpose) == ({"volume", "sketch", "timbre"}, 0.25, -11)
    assert (named.timbre.name, given.timbre.name) == ("gravel.wav", voice.path.name)
    assert reaper.messages[0].startswith('The timbre "grave" is neither')


def test_a_time_selection_has_a_sketch_only_within_a_selected_recording(reaper, bridge, foley, voice):
    recording = audio_item(foley, voice, 10, 4, D_STARTOFFS=1)
    for recording.selected, foley.parent.selection in (False, (11, 12)), (True, (9, 12)), (True, (11, 12)):
        press(reaper, "Render selection")
    press(reaper, "Another take")
    under, across, within, again = bridge.renderer.cues
    assert (under.sketch, across.sketch, again.sketch) == (None, None, within.sketch)
    assert heard_span(within) == approx((2, 3), abs=1e-3)
    assert any("is not the sketch" in tip for tip in reaper.tips)


def test_a_take_stands_for_its_sketch_and_is_never_one(reaper, bridge, foley, voice):
    recording = audio_item(foley, voice, 10, 2)
    recording.selected = True
    press(reaper, "Render selection")
    (stack,) = foley.parent.children[1].children
    recording.selected, stack.selected = False, True
    press(reaper, "Render selection")
    recording.values["D_POSITION"] = 30
    press(reaper, "Another take")
    assert [heard_span(cue) for cue in bridge.renderer.cues] == [approx((0, 2), abs=1e-3)] * 3
    assert takes_of(foley) == [(10, 2, 2), (30, 2, 1)]
    foley.children.clear()
    press(reaper, "Another take")
    assert "no longer on its track" in reaper.messages.pop()

    stack.parent.children.remove(stack)
    stack.parent, foley.children = foley, [stack]
    press(reaper, "Render selection")
    assert (len(bridge.renderer.cues), bridge.renderer.cues[-1].sketch) == (4, None)


def test_a_sketch_that_would_land_out_of_sync_is_refused(reaper, bridge, foley, voice):
    audio_item(foley, audio_source("", SECONDS, "SECTION", voice, reverse=True), 0, 1)
    audio_item(foley, voice, 10, 1).active.stretch_markers = 2
    audio_item(foley, voice, 20, 3, D_STARTOFFS=4, D_PLAYRATE=2)
    audio_item(foley, audio_source("film.mp4", 60, "VIDEO"), 30, 1)
    for each in foley.children:
        each.selected = True
    press(reaper, "Render selection")
    faults = "is reversed", "has stretch markers", "loops or runs past its source"
    assert reaper.messages == ["\n\n".join(f'The sketch "voice" {fault}; glue it first.' for fault in faults)]
    assert takes_of(foley) == [(30, 1, 1)]
    press(reaper, "Settings", {"Lanes": "auto,sketch=0"})
    press(reaper, "Render selection")
    assert [cue.sketch for cue in bridge.renderer.cues] == [None] * 5


def tick(reaper):
    rounds = iter(range(3, -1, -1))
    reaper.until(lambda: not next(rounds))


def record(reaper, project, file_away):
    """REAPER shows a recording a moment after it stops."""
    for project.play_state in (5, 0):
        tick(reaper)
    file_away()
    tick(reaper)


def test_perform_renders_each_recording_where_it_was_played(reaper, bridge, foley, voice, tmp_path):
    project, old = foley.parent, audio_item(foley, voice, 0, 4)
    project.children.append(other := new_track(project))
    first, second = (audio_source(write_voice(tmp_path / f"{n}.wav"), SECONDS) for n in (1, 2))
    reaper.press("Perform")
    tick(reaper)
    assert reaper.toggles == {"cuelatch - Perform": 1}

    def over_the_old():  # which splits both
        old.values["D_LENGTH"] = 3
        audio_item(foley, first, 3, 1, D_STARTOFFS=0.5)
        audio_item(foley, first, 4, 2, D_STARTOFFS=1.5)
        audio_item(other, second, 3, 3)

    bridge.renderer.go.clear()
    record(reaper, project, over_the_old)
    reaper.skipped += 2
    tick(reaper)
    audio_item(foley, second, 50, 1)  # imported, not recorded
    tick(reaper)
    project.play_state = 5
    bridge.renderer.go.set()
    reaper.until(lambda: reaper.tips[-1].startswith("cuelatch: Done"))
    assert len(project.children) == 2  # nothing lands during a recording

    played = reaper.open(lead(item(one_note(60), at=9), item(source("E 9 b0 7b 00"), at=20)), tmp_path)
    reaper.front = project
    for each in played.children[0].children:
        each.parent = foley
    record(reaper, project, lambda: foley.children.extend(played.children[0].children))
    reaper.until(lambda: len(project.children) == 3 and len(takes_of(foley)) == 2)
    sung, keyed = bridge.renderer.cues
    assert (heard_span(sung), keyed.notes[0].pitch) == (approx((0.5, 3.5), abs=1e-3), 60)
    assert [place[0] for place in takes_of(foley)] == [3, 9]

    press(reaper, "Perform")
    assert (reaper.toggles, reaper.messages) == ({"cuelatch - Perform": 0}, [])
    project.children[1].children[0].selected = True
    press(reaper, "Another take")
    assert (takes_of(foley)[0], bridge.renderer.cues[-1].sketch) == ((3, 3, 2), sung.sketch)


# Working with takes


@pytest.fixture
def stack(reaper, tmp_path):
    """A selected take of the two notes from 1 to 3 s, with 2 s of tail."""
    project = reaper.open(lead(item(one_note(60), at=1), item(one_note(62), at=2)), tmp_path / "media")
    project.children[0].selected, project.selection = True, (1, 3)
    press(reaper, "Render selection", {"Prompt": "cello"})
    (made,) = project.children[1].children
    made.selected = True
    return made


def project_of(stack):
    return stack.parent.parent


def notes_of(cue):
    return [(round(note.start, 6), note.pitch) for note in cue.notes]


def samples(take):
    return soundfile.read(take.source.path, dtype="float32", always_2d=True)[0]


def test_the_same_take_again_has_its_seed_and_the_present_prompt_and_notes(reaper, bridge, stack):
    project, before = project_of(stack), stack.active.source.path.read_bytes()
    press(reaper, "Settings", {"Takes": "3"})
    press(reaper, "Same take again")
    project.children[0].children[1].active.values["D_PITCH"] = 2
    press(reaper, "Settings", {"Prompt": "viola"})
    press(reaper, "Same take again")
    first, same, changed = bridge.renderer.cues
    assert same == first
    assert (changed.seed, changed.prompt, notes_of(changed)) == (first.seed, "viola", [(0, 60), (1, 64)])
    assert (stacks(stack.parent), stack.active) == ([(1, 2, 3)], stack.children[2])
    assert (project.undo[-1], stack.children[0].source.path.read_bytes()) == ("cuelatch: same", before)
    assert reaper.messages == []


def test_the_same_take_again_leaves_out_a_lane_that_has_gone(reaper, bridge, song):
    press(reaper, "Settings", {"Prompt": "cello", "Markers": "y", "Follow": "y"})
    press(reaper, "Render selection")
    press(reaper, "Same take again")
    press(reaper, "Settings", {"Markers": "n", "Follow": "n"})
    press(reaper, "Same take again")
    first, same, plain = bridge.renderer.cues
    assert (set(first.follow), same) == ({"volume", "notes", "hits", "grid"}, first)
    assert (set(plain.follow), plain.seed) == ({"volume", "notes"}, first.seed)


def test_a_take_that_was_moved_keeps_its_own_lanes(reaper, bridge, stack):
    stack.values["D_POSITION"] = 2
    press(reaper, "Same take again")
    assert any("has been moved" in tip for tip in reaper.tips)
    assert bridge.renderer.cues[1] == bridge.renderer.cues[0]


def test_a_variation_of_a_trimmed_take_keeps_its_sound_and_its_place(reaper, bridge, stack):
    original = stack.active
    stack.values.update(D_POSITION=1.5, D_LENGTH=2.5)  # and dragged open by a second
    original.values.update(D_STARTOFFS=0.5, D_VOL=0.5)
    press(reaper, "Settings", {"Prompt": "dog", "Vary": "0,25", "Takes": "2", "Tail": "0"})
    press(reaper, "Vary")
    first, varied = bridge.renderer.cues
    assert (varied.prompt, varied.vary, varied.seconds, varied.tail) == ("cello", 0.25, 1.5, 1)
    assert (varied.seed != first.seed, notes_of(varied)[-1]) == (True, (0.5, 62))
    np.testing.assert_array_equal(varied.source.audio[:72_000], samples(original)[24_000:96_000])
    assert [(take.values["D_STARTOFFS"], take.values["D_VOL"]) for take in stack.children] == [
        (0.5, 0.5),
        (0, 0.5),
        (0, 0.5),
    ]
    press(reaper, "Vary")  # of a variation, whose source was copied with it
    press(reaper, "Render selection")  # of the first span, which still finds its item
    assert (stacks(stack.parent), stack.active.values["D_STARTOFFS"]) == ([(1.5, 2.5, 7)], 0.5)
    assert (reaper.messages, len(project_of(stack).undo)) == ([], 6)


def test_a_wrong_note_is_fixed_and_its_time_redone_with_no_take_selected(reaper, bridge, stack):
    project = project_of(stack)
    fixed = project.children[0].children[1]
    fixed.active.values["D_PITCH"] = -5
    stack.selected, fixed.selected, project.selection = False, True, (2, 9)
    press(reaper, "Redo part")
    redone = bridge.renderer.cues[1]
    assert (redone.redo, redone.seconds, notes_of(redone)) == ((1, 2), 2, [(0, 60), (1, 57)])
    assert stacks(stack.parent) == [(1, 2, 2)]


def test_extending_follows_the_tracks_notes_or_else_repeats_the_takes(reaper, bridge, stack, tmp_path):
    project, track = project_of(stack), project_of(stack).children[0]
    (more,) = reaper.open(lead(item(one_note(64), at=3)), tmp_path).children[0].children
    reaper.front, more.parent = project, track
    track.children.append(more)
    stack.selected, project.selection = False, (3, 4)
    press(reaper, "Extend")
    stack.selected = True
    press(reaper, "Extend")
    press(reaper, "Same take again")
    _, followed, doubled, same = bridge.renderer.cues
    assert (followed.seconds, notes_of(followed)) == (3, [(0, 60), (1, 62), (2, 64)])
    assert len(followed.source.audio) == 2 * 48_000  # its tail is not kept
    assert (doubled.seconds, [note.pitch for note in doubled.notes]) == (6, [60, 62, 64] * 2)
    assert (same.notes, stacks(stack.parent)) == (doubled.notes, [(1, 6, 4)])


def test_a_recording_is_worked_on_in_its_files_own_time(reaper, bridge, foley, voice):
    section = audio_source("", 6, "SECTION", voice, offset=1)
    recording = audio_item(foley, section, 10, 1, D_STARTOFFS=0.5, D_PLAYRATE=2, D_PITCH=3, B_PPITCH=0)
    original, recording.selected = recording.active, True
    before = dict(original.values)
    for action, foley.parent.selection in ("Restyle", (0, 0)), ("Redo part", (9, 10.25)), ("Extend", (9, 13)):
        recording.active = original
        press(reaper, action)
    restyled, redone, extended = cues = bridge.renderer.cues
    assert [source_span(cue) for cue in cues] == [approx((1.5, 3.5), abs=1e-4)] * 3
    assert (restyled.prompt, restyled.vary, restyled.seconds) == ("dog", 0.7, 2)
    assert (redone.redo, extended.seconds, stacks(foley)) == ((0, 0.5), 6, [(10, 3, 4)])
    keys = "D_STARTOFFS", "D_PLAYRATE", "D_PITCH", "B_PPITCH"
    assert [[take.values[key] for key in keys] for take in recording.children[1:]] == [[0, 2, 3, 0]] * 3
    assert (original.values, len(foley.parent.children), reaper.messages) == (before, 1, [])


def test_a_result_keeps_in_time_with_an_item_that_was_edited_meanwhile(reaper, bridge, foley, voice):
    recording = audio_item(foley, voice, 10, 2, D_STARTOFFS=1)
    recording.selected = True
    for edit in lambda: recording.children[0].values.update(D_STARTOFFS=1.5), foley.children.clear:
        bridge.renderer.go.clear()
        reaper.press("Restyle")
        reaper.until(lambda: reaper.tips[-1] == "cuelatch: Rendering 50%")
        edit()
        release(reaper, bridge)
    assert [take.values["D_STARTOFFS"] for take in recording.children] == [1.5, 0.5]
    assert reaper.messages[0].startswith("The item was deleted or its project closed, so the take was left")


def looping(stack):
    return [stack.values[key] for key in ("B_LOOPSRC", "D_FADEINLEN", "D_FADEOUTLEN")]


def test_a_loop_arrives_ready_to_repeat_and_stays_one(reaper, bridge, stack):
    project = project_of(stack)
    stack.selected, project.selection = False, (2, 3)
    press(reaper, "Loop")
    press(reaper, "Another take")
    loop = stack.parent.children[1]
    assert (stacks(stack.parent)[1], looping(loop), loop.active.source.seconds) == ((2, 1, 2), [1, 0, 0], 1)

    loop.selected, loop.values["D_LENGTH"], loop.active.values["D_STARTOFFS"] = True, 4, 0.25
    press(reaper, "Vary")
    for project.selection in (4, 4.5), (4.5, 5):
        press(reaper, "Redo part")
    assert [(cue.loop, cue.seconds) for cue in bridge.renderer.cues[1:]] == [(True, 1)] * 4
    assert (bridge.renderer.cues[-1].redo, loop.active.values["D_STARTOFFS"]) == ((0.25, 0.75), 0.25)
    assert "select a part of one pass" in reaper.messages.pop()
    press(reaper, "Extend")
    assert (bridge.renderer.cues[-1].loop, loop.active.source.seconds, looping(loop)[0]) == (False, 6, 0)


def test_a_recording_that_goes_round_its_source_is_worked_on_whole(reaper, bridge, foley, voice):
    recording = audio_item(foley, voice, 10, 20, D_STARTOFFS=1)
    recording.selected, foley.parent.selection = True, (18, 19)
    for action in "Redo part", "Redo part", "Restyle":
        press(reaper, action)
    assert [(cue.seconds, cue.tail, cue.redo) for cue in bridge.renderer.cues] == [
        (8, 0, (1, 2)),
        (8, 0, (1, 2)),
        (8, 0, None),
    ]
    assert [take.values["D_STARTOFFS"] for take in recording.children] == [1] * 4
    assert (bridge.renderer.cues[2].loop, stacks(foley)) == (True, [(10, 20, 4)])


def test_a_selected_item_becomes_a_loop_of_what_it_plays(reaper, bridge, stack, voice):
    stack.values["D_LENGTH"] = 1.5
    recording = audio_item(project_of(stack).children[0], voice, 10, 2, D_STARTOFFS=1)
    recording.selected = True
    press(reaper, "Loop")
    _, recorded, rendered = bridge.renderer.cues
    assert (rendered.loop, recorded.loop, source_span(recorded)) == (True, True, approx((1, 3), abs=1e-4))
    assert [(looping(each), each.active.source.seconds) for each in (stack, recording)] == [
        ([1, 0, 0], 1.5),
        ([1, 0, 0], 2),
    ]


def test_what_cannot_be_worked_on_is_said(reaper, bridge, foley, voice):
    press(reaper, "Vary")
    recording = audio_item(foley, voice, 10, 2)
    recording.selected = True
    press(reaper, "Same take again")
    for action, foley.parent.selection in ("Redo part", (0, 0)), ("Redo part", (1, 2)), ("Extend", (0, 611)):
        press(reaper, action)
    voice.seconds = 0
    press(reaper, "Loop")
    recording.active.stretch_markers = 1
    press(reaper, "Restyle")
    assert reaper.messages == [
        "Select the take or the audio item to work on.",
        '"voice" has no record of how it was rendered; restyle it instead.',
        "Select the stretch of time to redo.",
        '"voice" does not sound in the selected time.',
        '"voice" would run for 601 s and a take may last 600 s.',
        '"voice" is offline or empty.',
        '"voice" has stretch markers; glue it first.',
    ]
    assert (bridge.renderer.cues, stacks(foley)) == ([], [(10, 2, 1)])


# What goes wrong


def test_what_cannot_be_rendered_is_said(reaper, bridge, song):
    press(reaper, "Render selection", None)
    press(reaper, "Another take")
    for song.selection in (0, 0), (0, 601), (20, 21):
        press(reaper, "Render selection", *[{"Prompt": "cello"}] * (song.selection[1] == 601))
    song.children[0].selected = False
    press(reaper, "Render selection")
    causes = (
        "no take to repeat",
        "Select a stretch",
        "runs for 601 s",
        "selection is empty",
        "Select the track",
    )
    assert [cause in said for cause, said in zip(causes, reaper.messages, strict=True)] == [True] * 5
    assert (bridge.renderer.cues, len(song.children)) == ([], 3)


@pytest.mark.parametrize("mishap", ["track deleted", "project closed", "media folder blocked"])
def test_a_take_that_cannot_land_is_not_lost(reaper, bridge, song, mishap):
    hold(reaper, bridge)
    {
        "track deleted": lambda: song.children.pop(0),
        "project closed": reaper.projects.clear,
        "media folder blocked": song.media.touch,
    }[mishap]()
    release(reaper, bridge)
    (take,), (message,) = bridge.takes.rglob("*.wav"), reaper.messages
    assert message.endswith(str(take))
    assert song.undo == ["cuelatch: settings"]


def test_cancel_stops_the_render(reaper, bridge, song):
    hold(reaper, bridge)
    press(reaper, "Cancel")
    assert (len(song.children), reaper.messages, reaper.tips[-1]) == (3, [], "")
    bridge.renderer.started.clear()
    reaper.press("Render selection")
    reaper.until(bridge.renderer.started.is_set)  # only once the first has stopped


@pytest.mark.parametrize(("system", "ending"), [("Other", " &"), ("Win64", "takes")])
def test_a_missing_bridge_is_started_or_its_command_given(reaper, bridge, song, system, ending):
    bridge.stop()
    reaper.system = system
    press(reaper, "Render selection", {"Prompt": "cello"})
    assert " serve " in reaper.launched[0]
    assert reaper.launched[0].endswith(ending)
    assert reaper.messages[0].startswith("The bridge did not start. Run this in a terminal")
