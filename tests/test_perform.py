"""`cuelatch perform` through real PortAudio and RtMidi, on virtual devices, around a stand-in renderer."""

import json
import shutil
import socket
import time
from pathlib import Path

import mido
import numpy as np
import pytest
import soundfile
from conftest import COMMAND, quarter_frames
from pytest import approx
from pythonosc.osc_message_builder import build_msg
from studio import RATE, open_studio
from wavinfo import WavInfoReader

SYNC = 0.04  # s; JACK's block, and a busy machine


@pytest.fixture
def studio(tmp_path):
    if not shutil.which("jackd"):
        pytest.skip("needs jackd")
    with open_studio(tmp_path) as opened:
        yield opened


def barks(*times, length=0.15, peak=0.3, seconds=0):
    sound = np.zeros(round(max(seconds, times[-1] + length) * RATE) + 1)
    bark = peak * np.cos(2 * np.pi * 300 * np.arange(round(length * RATE)) / RATE)
    for at in times:
        sound[round(at * RATE) :][: len(bark)] = bark
    return sound


def record(take):
    return json.loads(take.with_suffix(".json").read_bytes())


def performance(take):
    return take.with_name(record(take)["performance"])


def first_sound(path):
    audio, rate = soundfile.read(path)
    return np.argmax(np.abs(audio) > 0.1) / rate


def test_phrase_after_phrase_is_kept_whole_and_played_without_triggering_another(studio):
    studio.bleed = 0.3
    running = studio.perform("--speaker", "studio", "--pause", 0.6, "--phrases", 2, SLOW=0.2)
    for sound in (barks(0, 0.55), barks(0)):  # the gap is long enough for a render to start
        studio.heard.clear()
        studio.play(sound)
        take, _ = running.take()
        kept, rate = soundfile.read(performance(take))
        start = round(first_sound(performance(take)) * rate)
        assert start / rate == approx(0.105, abs=SYNC)
        assert kept[start : start + len(sound)] == approx(sound, abs=0.005)
        assert soundfile.info(take).duration == approx(len(sound) / RATE + 0.31, abs=SYNC)
        assert np.array_equal(soundfile.read(take.with_suffix(".sketch.wav"))[0], kept)
        assert (record(take)["followed"], record(take)["position"]) == ({"sketch": 1}, None)
        studio.play(np.zeros(len(kept) + RATE // 2))
        heard = np.concatenate(studio.heard)
        assert heard.max() == approx(1, abs=0.01)  # the take peaks at 2
        assert np.ptp(np.flatnonzero(heard)) == approx(len(kept), abs=100)
    assert running.end() == 0
    assert len(list(studio.takes.iterdir())) == 8


def test_rendering_starts_within_the_pause_and_after_the_performance_is_on_disk(studio):
    running = studio.perform("--speaker", "none", "--pause", 2, SLOW=1.5)
    studio.play(barks(0, seconds=1))
    assert [path.name.split(".", 1)[1] for path in studio.takes.iterdir()] == ["performance.wav"]
    assert 2 <= running.take()[1] < 3
    assert running.end(interrupt=True) == 0


def test_enter_starts_and_ends_a_phrase_and_a_silent_one_gets_no_take(studio):
    running = studio.perform("--speaker", "none", "--start", "key")
    for sound in (np.zeros(RATE // 2), barks(0.4, 1.4, seconds=1.8)):
        running.press()
        studio.play(sound)
        running.press()
        time.sleep(0.1)
    assert Path(running.expect(r"The phrase is silent.* kept in (.*)\.$")[1]).exists()
    take, _ = running.take()
    assert soundfile.info(take).duration == approx(1.6, abs=0.2)
    running.program.stdin.close()
    assert running.end() == 0


def test_a_dead_channel_and_clipping_are_reported(studio):
    running = studio.perform("--speaker", "none", "--input-channel", 2)
    running.expect("Channel 2 of 'studio' is completely silent")
    assert (running.end(interrupt=True), list(studio.takes.iterdir())) == (0, [])
    running = studio.perform("--speaker", "none", "--pause", 0.3)
    studio.play(barks(0, peak=2))
    running.expect("The input clipped")
    assert "clipped" in record(running.take()[0])["notices"][0]


@pytest.mark.parametrize("how", ["Ctrl-C", "unplugged"])
def test_a_phrase_that_is_cut_short_is_kept(studio, how):
    running = studio.perform("--speaker", "studio")
    studio.play(barks(0, length=1))
    studio.play(barks(0, length=5), wait=False)
    if how == "unplugged":
        studio.server.terminate()
    assert running.end(interrupt=how == "Ctrl-C") == (how == "unplugged")
    (kept,) = studio.takes.iterdir()
    assert f"What was recorded is kept in {kept}." in running.text
    assert ("was unplugged" in running.text) == (how == "unplugged")
    assert "Traceback" not in running.text
    assert soundfile.info(kept).duration > 1


def test_a_full_disk_holds_the_phrase_until_there_is_room_or_keeps_it_elsewhere(studio, tmp_path):
    full = tmp_path / "full"
    running = studio.perform("--speaker", "none", "--pause", 0.3, DISK=full)
    for freed in (True, False):
        full.touch()
        studio.play(barks(0))
        running.expect("no space left on device. The performance is held in memory")
        if freed:
            full.unlink()
            assert first_sound(performance(running.take()[0])) == approx(0.105, abs=SYNC)
    running.end(interrupt=True)
    (rescued,) = tmp_path.glob("cuelatch-*/*.performance.wav")
    assert str(rescued) in running.text
    assert soundfile.read(rescued)[0].max() == approx(0.3, abs=0.01)


def test_a_phrase_longer_than_a_take_may_be_goes_on_in_another(studio):
    running = studio.perform("--speaker", "none", "--pause", 0.3, LONGEST=1)
    studio.play(barks(0, length=1.3))
    lengths = [soundfile.info(running.take()[0]).duration for _ in range(2)]
    assert lengths == approx([1, 0.61], abs=SYNC)


def test_a_midi_phrase_is_notes_with_their_bend_and_its_file_reads_the_same(studio, lanes):
    running = studio.perform("--midi-input", "keys", "--speaker", "none", "--pause", 0.6)
    events = [
        (0, mido.Message("pitchwheel", pitch=4096)),
        (0.5, mido.Message("note_on", note=60, velocity=50)),
        (1.5, mido.Message("note_off", note=60)),  # held for longer than the pause
        (1.8, mido.Message("note_on", note=67, velocity=100)),
        (2.0, mido.Message("note_on", note=67, velocity=0)),
    ]
    studio.play(events=events)
    take, _ = running.take()
    cue = record(take)["cue"]
    notes = [[note["start"], note["end"], note["pitch"], note["velocity"]] for note in cue["notes"]]
    assert np.array(notes) == approx(np.array([[0.1, 1.1, 60, 50], [1.4, 1.6, 67, 100]]), abs=2 * SYNC)
    assert (cue["notes"][0]["bend"], cue["follow"]) == ([[0.1, 1]], {"volume": 1, "notes": 1})
    assert np.array(lanes("--midi", performance(take))["notes"]) == approx(np.array(notes), abs=1e-4)

    studio.play(events=events[1:2])
    time.sleep(0.2)
    studio.keys.shortname = "gone"
    assert running.end() == 1
    assert "was unplugged" in running.text
    assert len(list(studio.takes.glob("*.mid"))) == 2


@pytest.mark.parametrize(("start", "latency"), [("transport", 0), ("sound", 200)])
def test_a_take_lands_where_it_was_played_by_timecode_less_the_latency(studio, start, latency):
    words = ("--start", start, "--sync", "keys", "--latency", latency)
    running = studio.perform("--speaker", "none", *words)
    studio.play(barks(0.8), quarter_frames(3600 * 25, 1.6))
    take, _ = running.take()
    position = record(take)["position"]
    assert position + first_sound(performance(take)) == approx(3600.8 - latency / 1000, abs=SYNC)
    assert f"at {position:.3f} s on the timeline" in running.text
    assert WavInfoReader(take).bext.time_reference == round(position * soundfile.info(take).samplerate)


def test_reapers_osc_starts_and_stops_a_phrase(studio):
    running = studio.perform("--speaker", "none", "--start", "transport", "--sync-osc", 0)
    port = int(running.text.split("OSC port ")[1].split(".")[0])
    with socket.socket(type=socket.SOCK_DGRAM) as reaper:
        reaper.connect(("127.0.0.1", port))
        reaper.send(b"not OSC")
        for address, value in [("/time", 12.5), ("/stop", 0.0), ("/play", 1.0)]:
            reaper.send(build_msg(address, value).dgram)
        studio.play(barks(0.3, seconds=0.8))
        reaper.send(build_msg("/stop", 1.0).dgram)
    take, _ = running.take()
    assert record(take)["position"] == approx(12.5)
    assert first_sound(performance(take)) == approx(0.3, abs=2 * SYNC)


def test_devices_are_listed_and_a_wrong_one_is_refused(studio):
    listed = studio.start("--list")
    assert listed.end() == 0
    assert "studio, JACK Audio Connection Kit: 2 ch, 48000 Hz" in listed.text
    assert "studio:keys" in listed.text
    for words, expected in [
        (("--input", "Neumann"), "No sound input matches 'Neumann'; choose from"),
        (("--input", "studio", "--input-channel", 3), "must be from 1 to 2, not 3"),
        (("--midi-input", 9), "No MIDI port matches '9'; choose from 1 (studio:keys)"),
    ]:
        refused = studio.start("dog", *words)
        assert refused.end() == 1
        assert expected in refused.text.splitlines()[0]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["dog"], "There is no sound input on this machine"),
        ([], "Name a sound"),
        (["dog", "--start", "transport"], "needs --sync or --sync-osc"),
        (["dog", "--midi-input", 1, "--threshold", -40], "are for a microphone"),
        (["dog", "--pause", 0], "The pause must be from 0.25 to 60 s"),
        (["dog", "-o", "dog.wav"], "must be a folder"),
    ],
)
def test_no_device_and_bad_options_get_a_sentence(refusal, monkeypatch, words, expected):
    monkeypatch.setattr("bridge.perform.devices.sound_devices", lambda kind: {})
    assert expected in refusal("perform", *words)


def test_the_built_in_model_answers_a_phrase_and_scores_it(studio):
    running = studio.perform("--speaker", "none", "--phrases", 1, "--model", "built-in", program=COMMAND[-1])
    studio.play(barks(0, 0.4))
    take, _ = running.take()
    assert running.end(patience=120) == 0
    audio, rate = soundfile.read(take)
    assert len(audio) / rate == approx(soundfile.info(performance(take)).duration, abs=1e-4)
    assert audio.std() > 1e-3
    assert record(take)["scores"] is not None, running.text
