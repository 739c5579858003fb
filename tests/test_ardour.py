"""The installed scripts in real Ardour. All but the last test render with the stand-in."""

import os
import shlex
from collections import Counter
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import soundfile
from ardour_host import RATE, Ardour, installed_version
from conftest import StandInRenderer, free_port
from pytest import approx
from sessions import WHEEL, Clip, Track, example
from voices import heard_span, source_span, write_voice

from bridge.cli import main
from bridge.installer import _program
from engine.cue import Cue, Note
from engine.errors import CueLatchError
from engine.meters import measure
from engine.meters.volume import lane_at

pytestmark = pytest.mark.skipif(
    not (installed_version() or os.environ.get("CI") == "true"), reason="needs Ardour, Xvfb and xdotool"
)

SESSION = example()  # 120 BPM, then 75 from 2 s
LINE = [Clip(0, 4, [(0, 1, 60, 100), (2, 3, 62, 100)])]
START, STOP = 12_345, 60_346  # samples, on no beat and no block boundary
DITHER = 1e-3  # Ardour exports 16 bits
FADE_OUT = 64  # samples
numbers = count(1)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """The scripts start the bridge through `launcher`, which exists only when a test has written it."""
    ardour = Ardour(tmp_path_factory.mktemp("home"))
    ardour.mailbox, ardour.launcher = ardour.home / "boîte", ardour.home / "it's <cuelatch>"
    places = "--mailbox", ardour.mailbox, "--takes-dir", ardour.home / "takes", "--port", free_port()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bridge.installer._program", lambda: str(ardour.launcher))
        assert main(list(map(str, ("install", "ardour", "--path", ardour.config, *places)))) == 0
    with ardour.running():
        ardour.build(SESSION)
        yield ardour


@pytest.fixture
def ardour(host):
    yield host
    if (host.home / "message").exists():
        pytest.fail(f"Ardour also said: {host.message()}")


@pytest.fixture
def bridge(ardour, serve):
    return serve("--mailbox", ardour.mailbox)


@pytest.fixture
def track(ardour):
    """Adds a track with a prompt, and selects START to STOP on it."""

    def add(clips=LINE, volume=(), gliding=False, **settings):
        name = f"Track {next(numbers)}."
        ardour.add_track(Track(name, clips, volume), gliding)
        configure(ardour, name, **settings)
        ardour.call("select_range", name, START, STOP)
        return name

    return add


def configure(ardour, name, **settings):
    lines = (f"cuelatch {key}: {value}" for key, value in {"prompt": "cello", **settings}.items())
    ardour.call("comment", name, "\n".join(lines))


def render(ardour, bridge, name, start, stop):
    """The cue that a stretch of seconds gives."""
    before = len(ardour.call("regions", f"{name} takes"))
    ardour.call("select_range", name, round(start * RATE), round(stop * RATE))
    ardour.press("render")
    ardour.takes(name, before + 1)
    return bridge.renderer.cues[-1]


def hold(ardour, bridge):
    """Starts a render that stops half way, until `bridge.renderer.go` is set."""
    bridge.renderer.go.clear()
    ardour.press("render")
    ardour.wait_for(lambda: ardour.call("range_markers") == ["Rendering 50% · cuelatch"])


def note_rows(cue):
    return np.array([(note.start, note.end, note.pitch, note.velocity) for note in cue.notes])


def places(takes):
    return [(start, length) for start, length, _ in takes]


def heard(take):
    """The seed-by-seed noise of the stand-in tells takes apart."""
    return soundfile.read(take[2], dtype="float32")[0]


def left_channel(cue):
    return StandInRenderer.audio(cue, cue.seed)[:, 0]


@pytest.mark.parametrize(("start", "seconds"), [(0, 7.6), (1.3, 4)])
@pytest.mark.parametrize("source", SESSION.tracks, ids=["cello", "drums", "pad"])
def test_the_lanes_are_those_of_the_same_session_as_a_file(
    ardour, bridge, lanes, tmp_path, source, start, seconds
):
    words = "--track", source.name, "--start", start, "--seconds", seconds, "--follow", "auto,grid"
    expected = lanes("--project", SESSION.write(tmp_path / "song.rpp"), "--markers", *words)
    configure(ardour, source.name, markers="true", grid="true")
    cue = render(ardour, bridge, source.name, start, start + seconds)
    assert (cue.seconds, cue.follow) == (seconds, expected["follow"])
    assert note_rows(cue) == approx(np.array(expected["notes"]), abs=0.001)
    assert cue.hits == approx(expected["hits"], abs=0.001)
    assert cue.beats == approx(expected["beats"], abs=0.001)
    for note, bend in zip(cue.notes, expected["bends"], strict=True):
        assert np.array(note.bend) == approx(np.array(bend), abs=0.001)
    corners = np.array(expected["volume"])[:, 0]
    times = np.concatenate([np.arange(0.005, seconds, 0.01), corners - 0.001, corners + 0.001])
    assert lane_at(cue.volume, times) == approx(lane_at(expected["volume"], times), abs=0.1)


def test_a_swell_and_a_glide_take_ardours_own_curves(ardour, bridge, track):
    glide = Clip(0, 4, [(0, 4, 60, 100)], [(0, WHEEL, 0), (2, WHEEL, 4096)])
    name = track([glide], volume=[(0, 0), (4, -20)], gliding=True)
    cue = render(ardour, bridge, name, 0, 2)
    assert lane_at(cue.volume, np.array([0, 1, 2])) == approx([0, -8.13, -20], abs=0.05)  # fader travel
    assert lane_at(cue.notes[0].bend, np.array([0.25, 0.5, 1.5])) == approx([0.25, 0.5, 1], abs=0.01)


def test_a_bend_range_counts(ardour, bridge, track):
    controls = [(0, 101, 0), (0, 100, 0), (0, 6, 12), (1, WHEEL, 4096)]
    name = track([Clip(0, 4, [(0, 4, 60, 100)], controls)])
    assert render(ardour, bridge, name, 0, 2).notes[0].bend[-1] == approx((0.5, 6))


def test_dynamics_count_from_the_hardest_note_of_a_long_track(ardour, bridge, track):
    line = [(n / 4, n / 4 + 0.25, 60, 25 if n < 8 else 50) for n in range(3000)]
    cue = render(ardour, bridge, track([Clip(0, 750, line)]), 0, 2)
    assert len(cue.notes) == 16
    assert lane_at(cue.volume, np.array([0.5, 1.5])) == approx([-12.04, 0], abs=0.01)


def test_an_opaque_region_hides_the_notes_under_it(ardour, bridge, track):
    under = Clip(0, 4, [(0, 1.5, 60, 100), (1.5, 2, 62, 100), (3, 4, 64, 100)])
    name = track([under, Clip(1, 2, [(0, 1, 72, 100)])])
    notes = note_rows(render(ardour, bridge, name, 0, 2))
    assert notes[:, :3].tolist() == [[0, 0.5, 60], [0.5, 1, 72], [1.5, 2, 64]]


def test_what_is_left_out_gets_a_notice_once(ardour, bridge, track):
    name = track(volume=[(0, -30), (4, 0)])
    ardour.run(f'track("{name}"):gain_control():set_automation_state(ARDOUR.AutoState.Off)')
    ardour.run(f'track("{name}"):to_midi_track():set_playback_channel_mode(2, 1 << 9)')
    ardour.press("render")
    automation, channels = ardour.message().split("\n\n")
    assert "set to Manual" in automation and "channel filter" in channels
    ardour.press("again")
    ardour.takes(name, 2)
    assert [cue.follow for cue in bridge.renderer.cues] == [{"notes": 1}] * 2


def test_the_mix_holds_the_top_take_at_the_exact_sample_with_no_envelope_on_it(ardour, serve, track):
    renderer = StandInRenderer()
    renderer.audio = lambda cue, seed: StandInRenderer.audio(cue, seed) / 4
    serve("--mailbox", ardour.mailbox, renderer=renderer)
    name = track([], volume=[(0, -30), (40, -10)])
    start, stop = START + 10 * RATE, STOP + 10 * RATE
    ardour.call("select_range", name, start, stop)
    ardour.press("render")
    ardour.takes(name, 1)
    ardour.press("again")
    takes = ardour.takes(name, 2)
    assert places(takes) == [(start, stop - start)] * 2
    assert ardour.session in Path(takes[1][2]).parents
    assert len(heard(takes[1])) == stop - start + 2 * RATE  # the tail can be dragged open

    mix, rate = soundfile.read(ardour.export(10 * RATE, 12 * RATE))
    cue = renderer.cues[-1]
    assert rate == cue.rate == RATE
    assert max(np.abs(mix[:START]).max(), np.abs(mix[STOP:]).max()) < DITHER
    take = renderer.audio(cue, cue.seed)[: STOP - START - FADE_OUT]
    assert np.abs(mix[START : STOP - FADE_OUT] - take).max() < DITHER


def test_further_takes_stack_and_each_render_is_one_undo_step(ardour, bridge, track):
    name = track(takes=2, seed=2**40)
    ardour.press("render")
    first = ardour.takes(name, 2)
    ardour.call("deselect")
    ardour.press("again")
    both = ardour.takes(name, 4)
    assert places(both) == [(START, STOP - START)] * 4
    assert bridge.renderer.cues[0].seed == 2**40 != bridge.renderer.cues[1].seed
    np.testing.assert_array_equal(heard(both[2]), left_channel(bridge.renderer.cues[1]))
    ardour.press("ctrl+z")
    assert ardour.takes(name, 2) == first
    ardour.run("Editor:redo(1)")
    assert ardour.takes(name, 4) == both


def test_regions_render_as_a_batch_and_a_take_stands_for_its_source(ardour, bridge, track):
    name = track([Clip(0, 2, [(0, 1, 60, 100)]), Clip(3, 2, [(0, 2, 65, 100)])])
    ardour.call("select_regions", name)
    ardour.press("render")
    assert places(ardour.takes(name, 2)) == [(0, 48_000), (72_000, 62_400)]
    ardour.call("select_regions", f"{name} takes")
    ardour.press("render")
    ardour.takes(name, 4)
    notes = Counter(cue.notes for cue in bridge.renderer.cues)
    assert notes == {(Note(0, 0.5, 60),): 2, (Note(0, 1.3, 65),): 2}


def test_the_take_finds_a_track_that_was_moved_and_renamed_meanwhile(ardour, bridge, track):
    name = track()
    hold(ardour, bridge)
    ardour.run(f'track("{name}"):set_name("Moved")')
    for _ in range(2):
        ardour.run('Editor:access_action("Editor", "move-selected-tracks-up")')
    bridge.renderer.go.set()
    assert places(ardour.takes("Moved", 1)) == [(START, STOP - START)]
    assert ardour.call("track_names")[-4:-2] == ["Moved", "Moved takes"]
    assert ardour.call("range_markers") == []


def test_the_settings_dialog_keeps_text_as_typed(ardour, bridge, track):
    name = track()
    ardour.call("comment", name, "Mic 2 was late.")
    ardour.press("render")
    typed = 'a "dry" bow, it\'s 100% <wood> \\n'
    ardour.answer(f"cuelatch: {name}", "alt+o", typed)
    ardour.takes(name, 1)
    assert ardour.call("comment", name) == f"Mic 2 was late.\ncuelatch prompt: {typed}"

    prompt = "チェロ, «смычок» مطر 🎻"
    configure(ardour, name, prompt=prompt, follow="auto,notes=0.5", grid="true", tail=0)
    ardour.press("settings")
    ardour.answer(f"cuelatch: {name}", "alt+o")
    ardour.press("render")
    assert "チェロ-смычок-مطر" in ardour.takes(name, 2)[1][2]
    first, second = bridge.renderer.cues
    assert (first.prompt, first.tail) == (typed, 2)
    assert (second.prompt, second.follow, second.tail) == (prompt, {"notes": 0.5, "grid": 1}, 0)


def test_removing_the_progress_marker_cancels(ardour, bridge, track):
    name = track()
    hold(ardour, bridge)
    ardour.call("remove_range_markers")
    ardour.wait_for(lambda: not list(ardour.mailbox.glob("*.tickets")))
    bridge.renderer.started.clear()
    ardour.press("render")
    assert bridge.renderer.started.wait(10)  # so the first has made way
    bridge.renderer.go.set()
    (take,) = ardour.takes(name, 1)
    np.testing.assert_array_equal(heard(take), left_channel(bridge.renderer.cues[1]))


def test_faults_are_told_and_the_scripts_carry_on(ardour, bridge, track):
    name = track()
    bridge.renderer.fault = CueLatchError("The <model> & its heads differ.")
    ardour.press("render")
    assert ardour.message() == "The &lt;model&gt; &amp; its heads differ."
    bridge.renderer.fault = None
    ardour.call("deselect")
    ardour.press("render")
    assert ardour.message() == "Select a range on a track, or some regions, to render."

    scripts = ardour.config / "ui_scripts"
    scripts.write_text("<UIScripts/>")
    ardour.press("again")
    assert "Add the hook" in ardour.message()
    ardour.register()
    ardour.press("again")
    ardour.takes(name, 1)


def test_with_no_bridge_and_no_program_to_start_the_command_is_given(ardour, track):
    name = track()
    ardour.press("render")
    message = ardour.message().replace("&lt;", "<").replace("&gt;", ">")
    cause, command = message.split(": ", 1)
    assert cause == "The bridge is not running. Run this in a terminal, then render again"
    assert shlex.split(command)[:2] == [str(ardour.launcher), "serve"]
    assert f"{name} takes" not in ardour.call("track_names")
    assert ardour.call("range_markers") == []


@pytest.fixture
def recording(ardour, tmp_path):
    """A track with seconds 1.5 to 2.5 of a stereo file at START, the voice on its right."""
    name = f"Voice {next(numbers)}."
    path = write_voice(tmp_path / f"{name} 雨.wav", channel=1, channels=2)
    ardour.call("add_recording", name, str(path), START, 72_000, RATE)
    configure(ardour, name)
    return name


def test_a_selected_recording_is_the_sketch_and_its_take_stands_for_it(ardour, bridge, recording):
    before = ardour.call("regions", recording)
    ardour.run(f'region("{recording}"):set_name("gravel")')
    configure(ardour, recording, literal=0.25, transpose=-12, timbre="gravel")
    ardour.call("select_regions", recording)
    ardour.press("render")
    assert places(ardour.takes(recording, 1)) == [(START, RATE)]
    (cue,) = bridge.renderer.cues
    assert heard_span(cue) == approx((1.5, 2.5), abs=1e-5)
    assert (cue.literal, cue.transpose, cue.timbre.seconds) == (0.25, -12, 8)
    ardour.press("ctrl+z")
    ardour.wait_for(lambda: not ardour.call("regions", f"{recording} takes"))
    assert ardour.call("regions", recording) == before

    ardour.press("again")
    ardour.takes(recording, 1)
    ardour.run(f'region("{recording}"):set_position(Temporal.timepos_t({5 * RATE}))')
    ardour.call("select_regions", f"{recording} takes")
    ardour.press("render")
    assert places(ardour.takes(recording, 2)) == [(START, RATE), (5 * RATE, RATE)]
    assert [later.sketch for later in bridge.renderer.cues] == [cue.sketch] * 3
    ardour.run(f'track("{recording}"):playlist():remove_region(region("{recording}"))')
    ardour.press("again")
    assert "no longer on its track" in ardour.message()


def test_a_recording_under_a_range_is_no_sketch_and_nor_is_a_take(ardour, bridge, recording):
    assert render(ardour, bridge, recording, 0.5, 1).sketch is None
    ardour.run(f"""local take, playlist = region("{recording} takes"), track("{recording}"):playlist()
        playlist:remove_region(region("{recording}"))
        local copy = ARDOUR.RegionFactory.clone_region(take, true, false)
        playlist:add_region(copy, take:position(), 1, false)""")
    ardour.call("select_regions", recording)
    ardour.press("render")
    ardour.takes(recording, 2)
    assert bridge.renderer.cues[1].sketch is None


def test_a_reversed_region_is_read_as_it_plays_and_a_combined_one_is_refused(ardour, bridge, recording):
    ardour.call("select_regions", recording)
    ardour.run('Editor:access_action("Region", "reverse-region")')
    ardour.call("select_regions", recording)
    ardour.press("render")
    ardour.takes(recording, 1)
    assert heard_span(bridge.renderer.cues[0]) == approx((2.5, 1.5), abs=1e-3)
    ardour.run(f"""local playlist, at = track("{recording}"):playlist(), Temporal.timepos_t({2 * RATE})
        local copy = ARDOUR.RegionFactory.clone_region(region("{recording}"), true, false)
        playlist:add_region(copy, at, 1, false)
        select_regions("{recording}")
        Editor:access_action("Region", "combine-regions")""")
    ardour.call("select_regions", recording)
    ardour.press("render")
    assert "is a combined region" in ardour.message()


def test_a_linked_file_at_another_rate_is_read_as_ardour_plays_it(ardour, bridge, tmp_path):
    path = write_voice(tmp_path / "linked.wav")
    ardour.call("add_recording", "Linked", str(path), START, RATE, RATE, 1)
    with path.open("r+b") as file:  # only now, since Ardour would stop to ask
        file.seek(24)
        file.write((RATE // 2).to_bytes(4, "little"))
    configure(ardour, "Linked")
    ardour.call("select_regions", "Linked")
    ardour.press("render")
    ardour.takes("Linked", 1)
    assert heard_span(bridge.renderer.cues[0]) == approx((1, 2), abs=1e-3)


def over(ardour, name, action, count):
    """Presses a key, and gives the top one of the `count` regions that the track then has."""
    ardour.press(action)
    return ardour.regions(name, count)[-1]


def test_a_take_is_rendered_again_varied_redone_and_extended(ardour, bridge, track):
    name = track()
    takes = f"{name} takes"
    first = over(ardour, takes, "render", 1)
    ardour.run(f'region("{takes}"):set_name("keeper")')
    ardour.call("select_top", takes)
    np.testing.assert_array_equal(heard(over(ardour, takes, "same", 2)), heard(first))
    assert bridge.renderer.cues[1] == bridge.renderer.cues[0]

    configure(ardour, name, prompt="dog", vary=0.25)
    ardour.run(f"top({takes!r}):trim_front(Temporal.timepos_t({START + 6000}))")
    ardour.run(f"top({takes!r}):to_audioregion():set_scale_amplitude(0.5)")
    ardour.call("select_top", takes)
    trimmed = (START + 6000, STOP - START - 6000)
    assert places([over(ardour, takes, "vary", 3)]) == [trimmed]
    varied = bridge.renderer.cues[2]
    assert (varied.prompt, varied.vary, ardour.call("playing", takes)) == ("cello", 0.25, [0, 0.5, True])
    np.testing.assert_array_equal(varied.source.audio[:100, 0], heard(first)[6000:6100])

    ardour.run(f'region("{name}"):set_position(Temporal.timepos_t(12000))')  # the notes, by 0.25 s
    ardour.call("select_range", name, START + 18_000, START + 30_000)
    assert places([over(ardour, takes, "redo", 4)]) == [trimmed]
    redone = bridge.renderer.cues[3]
    assert (redone.redo, redone.notes[0].end) == ((0.25, 0.5), approx(0.75 - trimmed[0] / RATE, abs=1e-3))

    ardour.call("select_range", takes, STOP, 2 * RATE)
    assert places([over(ardour, takes, "extend", 5)]) == [(trimmed[0], 2 * RATE - trimmed[0])]
    ardour.press("ctrl+z")
    assert ardour.takes(name, 4)[0] == first


def test_a_recording_is_restyled_in_place_with_all_its_channels(ardour, bridge, recording):
    (before,) = ardour.call("regions", recording)
    ardour.call("select_top", recording)
    bridge.renderer.go.clear()
    ardour.press("restyle")
    assert bridge.renderer.started.wait(10)
    ardour.run(f'region("{recording}"):set_position(Temporal.timepos_t({RATE}))')
    bridge.renderer.go.set()
    under, above = ardour.regions(recording, 2)
    assert (under[2], places([under, above])) == (before[2], [(RATE, RATE)] * 2)
    (cue,) = bridge.renderer.cues
    assert (cue.prompt, cue.vary, source_span(cue)) == ("cello", 0.7, approx((1.5, 2.5), abs=1e-4))
    assert (cue.source.audio.shape, cue.source.audio[:, 0].any()) == ((RATE, 2), False)
    assert list(ardour.mailbox.glob("*.wav")) == []

    ardour.press("ctrl+z")
    assert ardour.regions(recording, 1) == [under]
    ardour.call("select_top", recording)
    assert places([over(ardour, recording, "extend", 2)]) == [(RATE, 2 * RATE)]
    ardour.call("select_range", recording, 50 * RATE, 51 * RATE)
    ardour.press("redo")
    assert ardour.message().startswith("Select the take or the audio region")


def test_a_loop_has_no_tail_or_fades_and_stays_one(ardour, bridge, track):
    takes = f"{track()} takes"
    over(ardour, takes, "loop", 1)
    loop = over(ardour, takes, "again", 2)
    assert (len(heard(loop)), ardour.call("playing", takes)) == (STOP - START, [0, 1, False])
    ardour.run(f"top({takes!r}):trim_front(Temporal.timepos_t({START + 6000}))")
    ardour.call("select_top", takes)
    varied = over(ardour, takes, "vary", 3)
    assert (len(heard(varied)), ardour.call("playing", takes)) == (STOP - START, [6000, 1, False])
    ardour.call("select_top", takes)
    shorter = over(ardour, takes, "loop", 4)
    assert places([varied, shorter]) == [(START + 6000, len(heard(shorter)))] * 2
    assert [cue.loop for cue in bridge.renderer.cues] == [True] * 4


def record(ardour, start, seconds):
    """From the dummy backend's generators."""
    ardour.run(f"Session:request_locate({start}, false, ARDOUR.LocateTransportDisposition.MustStop, 5)")
    ardour.wait_for(lambda: ardour.run("return Session:transport_sample()") == start)
    ardour.run('Editor:access_action("Transport", "record-roll")')
    ardour.wait_for(lambda: ardour.run("return Session:transport_sample()") > start + seconds * RATE)
    ardour.run('Editor:access_action("Transport", "Stop")')
    ardour.wait_for(lambda: ardour.run("return Session:transport_stopped()"))


def test_perform_renders_each_recording_where_it_was_played(ardour, bridge, recording, track):
    keys = track([], perform="true")
    configure(ardour, recording, perform="true")
    ardour.call("arm", recording, "system:capture_1", 1)
    for phrase, start in enumerate((START + RATE // 2, 10 * RATE), 1):  # the first over the old region
        record(ardour, start, 0.5)
        takes = ardour.takes(recording, phrase)
        played = max(ardour.call("regions", recording), key=lambda region: region[0])
        assert places([played])[0] in places(takes)
        audio = soundfile.read(played[2], dtype="float32")[0]
        np.testing.assert_array_equal(bridge.renderer.cues[-1].sketch.audio, audio[: played[1]])
    ardour.press("again")
    ardour.takes(recording, 3)
    assert bridge.renderer.cues[2].sketch == bridge.renderer.cues[1].sketch

    configure(ardour, recording)
    ardour.call("arm", keys, "system:midi_capture_dummy_1", 1)
    record(ardour, 20 * RATE, 2)
    (take,), (played,) = ardour.takes(keys, 1), ardour.call("regions", keys)
    ardour.call("arm", recording, "", 0)
    ardour.call("arm", keys, "", 0)
    assert take[:2] == approx(played[:2], abs=1)
    assert (len(bridge.renderer.cues), "notes" in bridge.renderer.cues[-1].follow) == (4, True)


def test_a_punched_recording_is_rendered_once_the_transport_stops(ardour, bridge, recording):
    configure(ardour, recording, perform="true")
    ardour.call("arm", recording, "system:capture_1", 1)
    ardour.call("select_range", recording, 31 * RATE - 9000, 31 * RATE + 9000)  # sets the punch range
    punch = "Session:cfg():set_punch_in({0}) Session:cfg():set_punch_out({0})"
    ardour.run(punch.format("true"))
    record(ardour, 30 * RATE, 2)
    ardour.run(punch.format("false"))
    ardour.call("arm", recording, "", 0)
    assert places(ardour.takes(recording, 1)) == [(31 * RATE - 9000, 18_000)]


def test_a_take_lands_when_its_session_is_opened_again(ardour, bridge, track):
    name = track()
    ardour.press("render")
    ardour.takes(name, 1)
    hold(ardour, bridge)
    ardour.reopen()
    bridge.renderer.go.set()
    assert places(ardour.takes(name, 2)) == [(START, STOP - START)] * 2
    assert len(bridge.renderer.cues) == 2
    assert ardour.call("range_markers") == []


@pytest.fixture
def launcher(ardour, cuelatch):
    """Lets the scripts start the real bridge, with the usual home for the model's cache, and stops it."""
    usual = [f"{name}={x}" for name, x in os.environ.items() if name in ("HOME", "XDG_CACHE_HOME")]
    words = shlex.join(["env", *usual, _program()])
    ardour.launcher.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    ardour.launcher.chmod(0o755)
    yield
    ardour.launcher.unlink()
    assert cuelatch("serve", "--stop", "--mailbox", ardour.mailbox).code == 0


def test_the_built_in_models_take_follows_the_lanes_in_the_exported_mix(ardour, track, launcher):
    melody = [(0, 2, 72, 100), (2, 4, 76, 100), (4, 5, 79, 100), (5, 7, 77, 100)]
    name = track([Clip(0, 7, melody)], volume=[(0, -24), (7, 0)], prompt="flute", seed=1)
    ardour.call("mute_all")
    start, stop = START, round(SESSION.seconds(7) * RATE)
    ardour.call("select_range", name, start, stop)
    ardour.press("render")
    ardour.wait_for(lambda: ardour.call("regions", f"{name} takes"), seconds=300)
    assert places(ardour.takes(name, 1)) == [(start, stop - start)]

    mix, _ = soundfile.read(ardour.export(0, stop), dtype="float32")
    (path,) = (ardour.home / "takes").glob("*.wav")
    take, _ = soundfile.read(path, dtype="float32")
    assert np.abs(mix[:start]).max() < DITHER
    assert np.abs(mix[start:-FADE_OUT] - take[: stop - start - FADE_OUT]).max() < DITHER

    # The lanes as the session has them, not as the script read them.
    def time(position):
        return max(SESSION.seconds(position) - start / RATE, 0)

    notes = tuple(Note(time(since), time(until), pitch) for since, until, pitch, _ in melody)
    samples = np.linspace(start, stop, 20).astype(int).tolist()
    gains = [ardour.call("gain_at", name, sample) for sample in samples]
    volume = tuple(((s - start) / RATE, 20 * np.log10(g)) for s, g in zip(samples, gains, strict=True))
    cue = Cue("flute", time(7), volume=volume, notes=notes, follow={"volume": 1, "notes": 1})
    loudness, pitch = measure(cue, mix[start:], RATE)
    assert volume[-1][1] - volume[0][1] > 20
    assert loudness.scores["error_db2"] < 2.5, loudness.summary
    assert pitch.scores["pitch_accuracy"] > 0.85, pitch.summary

    ardour.call("select_range", name, RATE, 2 * RATE)
    ardour.press("redo")
    ardour.takes(name, 2)
    change = np.abs(soundfile.read(ardour.export(0, stop), dtype="float32")[0] - mix)
    assert max(change[:RATE].max(), change[2 * RATE : -FADE_OUT].max()) < DITHER
    assert change[RATE : 2 * RATE].max() > 10 * DITHER
