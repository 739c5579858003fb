"""Sketches and timbres: from a file, through the command line or OSC, into a cue and beside its take."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from clients import TcpClient
from conftest import ROOT, Client, StandInRenderer, bundle, message, note, render_with
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from bridge.osc import link
from bridge.osc.protocol import reply
from bridge.records import recorded_cue
from engine.errors import CueLatchError
from engine.recording import Recording, read_recording

RATE = 16_000
SKETCHES = sorted((ROOT.parent / "shared" / "sketches").glob("*.[wmfo]*"))


def voice(rate=RATE):
    """Three seconds, with 440 Hz in the middle one."""
    times = np.arange(3 * rate) / rate
    return 0.5 * np.sin(2 * np.pi * 440 * times) * (times // 1 == 1)


def heard(recording):
    """When its tone starts and ends, and its frequency."""
    loud = np.flatnonzero(np.abs(recording.audio) > 0.2) / recording.rate
    return loud[0], loud[-1], np.abs(np.fft.rfft(recording.audio)).argmax() / recording.seconds


@pytest.fixture(scope="module")
def sketch(tmp_path_factory):
    path = tmp_path_factory.mktemp("sounds") / "Zoë's 声.wav"
    soundfile.write(path, voice(), RATE)
    return path


@pytest.fixture
def renderer(monkeypatch, tmp_path):
    monkeypatch.setattr("engine.meters.measure", lambda *_: [])
    monkeypatch.chdir(tmp_path)
    return render_with(StandInRenderer(), monkeypatch)


@pytest.mark.parametrize(
    ("kind", "subtype", "rate"),
    [
        ("WAV", "PCM_U8", 6000),
        ("WAVEX", "PCM_24", 192_000),
        ("RF64", "DOUBLE", 44_100),
        ("AIFF", "PCM_16", 22_050),
        ("FLAC", "PCM_24", 96_000),
        ("OGG", "VORBIS", 44_100),
        ("OGG", "OPUS", 48_000),
        ("MP3", "MPEG_LAYER_III", 44_100),
    ],
)
def test_every_format_is_read_in_time_whatever_its_name(tmp_path, kind, subtype, rate):
    soundfile.write(tmp_path / "sound.dat", voice(rate), rate, subtype, format=kind)
    assert heard(read_recording(tmp_path / "sound.dat", 0.5, 2)) == approx((0.5, 1.5, 440), abs=0.003)


def test_an_mp3_may_start_with_padding(tmp_path):
    soundfile.write(path := tmp_path / "a.mp3", voice(), RATE)
    path.write_bytes(bytes(300) + path.read_bytes())
    assert heard(read_recording(path)) == approx((1, 2, 440), abs=0.003)


@pytest.mark.parametrize("gains", [(1, 1), (1, -1), (0, 1), (0, 0, -1, 0, 1, 0)])
def test_channels_that_cancel_or_are_silent_leave_the_sound_whole(tmp_path, gains):
    hiss = 1e-4 * np.random.default_rng(0).standard_normal((3 * RATE, len(gains)))
    soundfile.write(tmp_path / "a.wav", np.outer(voice(), gains) + hiss, RATE, "FLOAT")
    assert np.abs(read_recording(tmp_path / "a.wav").audio) == approx(np.abs(voice()), abs=0.001)


@given(st.floats(-2, 0.9), st.floats(0.25, 4), st.booleans())
def test_start_and_play_rate_put_the_sound_where_the_daw_plays_it(sketch, start, speed, keeps_pitch):
    read = read_recording(sketch, start, None, speed, keeps_pitch)
    first, last, hertz = heard(read)
    assert (first, last, read.seconds) == approx([(t - start) / speed for t in (1, 2, 3)], abs=0.003)
    assert hertz / 2 ** (read.detune / 12) == approx(440 if keeps_pitch else 440 * speed, rel=0.01)


@pytest.mark.parametrize("path", SKETCHES, ids=lambda path: path.name)
def test_part_of_a_real_voice_is_that_part_of_the_whole(path):
    whole = read_recording(path)
    first = np.abs(whole.audio[: -whole.rate // 5]).argmax()
    part = read_recording(path, first / whole.rate, 0.2).audio
    np.testing.assert_allclose(part, whole.audio[first : first + len(part)], atol=1e-6)


def test_a_recording_is_known_by_its_contents():
    one = Recording(voice(), RATE, "one")
    others = [Recording(voice(), RATE + 1), Recording(-voice(), RATE), replace(one, detune=1)]
    assert len({one, Recording(voice().astype("float32"), RATE, "two"), *others}) == 4
    assert len(repr(one)) < 60


@pytest.mark.parametrize(
    ("contents", "words", "expected"),
    [
        (None, (), "no such file"),
        (b"", (), "is not WAV, AIFF, FLAC, Ogg or MP3"),
        (b"RIFF\xff\xff\0\0WAVEfmt ", (), "is damaged"),
        (np.zeros(0), (), "holds no samples"),
        (np.full(RATE, 0.1), (), "The sketch is silent"),
        (np.array([0, np.nan, 1]), (), "not finite"),
        (voice(), ("--sketch-start", 3), "runs from 0 to 3 s, and the part asked for misses it"),
        (voice(), ("--sketch-start", -2, "--seconds", 1), "misses it"),
        (voice(), ("--sketch-start", -598), "runs for 601 s and a recording may last 600 s"),
        (voice(), ("--sketch-rate", 0), "play rate of a.wav must be from 0.0625 to 16"),
        (voice(), ("--sketch-seconds", 0), "length of the sketch must be from 0.01"),
        (voice(), ("--literal", 2), "must be from 0 to 1"),
        (voice(), ("--timbre-scale", "nan"), "The timbre scale must be from 0 to 20"),
        (voice(), ("--brightness", "0:5"), "The brightness at 0 s must be from 20 to 20000 Hz"),
        (voice(), ("--follow", "timbre"), "The timbre lane cannot be followed"),
    ],
)
def test_a_faulty_sketch_gets_a_sentence(refusal, tmp_path, contents, words, expected):
    if isinstance(contents, bytes):
        (tmp_path / "a.wav").write_bytes(contents)
    elif contents is not None:
        soundfile.write(tmp_path / "a.wav", contents, RATE, "FLOAT")
    assert expected in refusal("lanes", "--sketch", tmp_path / "a.wav", *words)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
def test_a_pipe_is_refused_and_not_waited_on(refusal, tmp_path):
    os.mkfifo(tmp_path / "a.wav")
    assert "is not a file" in refusal("lanes", "--timbre", tmp_path / "a.wav")


def test_a_take_is_as_long_as_its_sketch_unless_told(lanes, sketch, midi):
    def lengths(*words):
        read = lanes("--sketch", sketch, *words)
        return read["seconds"], read["sketch"]["seconds"]

    assert lengths() == lengths("--midi", midi(note(0, 16))) == (3, 3)
    assert lengths("--sketch-rate", 2, "--sketch-start", -1) == (2, 2)
    assert lengths("--sketch-seconds", 1.5) == (1.5, 1.5)
    assert lengths("--sketch-seconds", 1.5, "--seconds", 5) == (5, 1.5)
    assert lengths("--sketch-seconds", 900, "--seconds", 2) == (2, 2)


def test_each_new_lane_steers_when_present(lanes, sketch, tmp_path):
    (tmp_path / "lanes.csv").write_text("time,dB,Hz\n0,-30,400 Hz\n2,0,4000 Hz\n")
    words = ("--sketch", sketch, "--timbre", sketch, "--brightness", tmp_path / "lanes.csv")
    assert lanes(*words)["follow"] == {"sketch": 1, "brightness": 1, "timbre": 1}
    assert lanes(*words, "--follow", "auto,timbre=0,sketch=0.5")["follow"] == {"sketch": 0.5, "brightness": 1}
    drawn = lanes(*words[4:])
    assert (drawn["seconds"], drawn["brightness"]) == (2, [[0, 400], [2, 4000]])


SETTINGS = {
    "sketch-start": -0.5,
    "sketch-seconds": 1.75,
    "sketch-rate": 2,
    "literal": 0.25,
    "transpose": -12,
    "text-scale": 3,
    "dynamics-scale": 2,
    "timbre-scale": 0,
    "seed": 7,
}


def check_cue(cue, take):
    assert heard(cue.sketch) == approx((0.75, 1.25, 880), abs=0.003)
    assert (cue.sketch.seconds, cue.sketch.detune, cue.timbre.seconds) == (1.75, 12, 3)
    assert (cue.literal, cue.transpose, cue.brightness) == (0.25, -12, ((0, 500), (2, 900)))
    assert (cue.text_scale, cue.dynamics_scale, cue.timbre_scale) == (3, 2, 0)
    again = recorded_cue(take, json.loads(take.with_suffix(".json").read_bytes()))
    assert (again, again.sketch.name) == (cue, "Zoë's 声.wav")


def test_a_take_keeps_its_recordings_and_its_record_makes_the_cue_again(cuelatch, renderer, sketch):
    Path("dog.sketch.wav").write_text("the user's own")
    words = [word for name, value in SETTINGS.items() for word in (f"--{name}", value)]
    words += ["--sketch", sketch, "--timbre", sketch, "--sketch-keeps-pitch", "--brightness", "0:500,2:900"]
    assert cuelatch("render", "dog", *words, "--adapter", "my.safetensors", "-o", "dog.wav").code == 0
    assert renderer.loads[-1] == (None, None, str(Path("my.safetensors").absolute()))
    assert Path("dog.sketch.wav").read_text() == "the user's own"
    check_cue(renderer.cues[0], Path("dog-2.wav"))
    soundfile.write("dog-2.timbre.wav", -voice(), RATE)
    with pytest.raises(CueLatchError, match="has been changed"):
        check_cue(renderer.cues[0], Path("dog-2.wav"))


def messages(sketch, name="a"):
    settings = {**SETTINGS, "sketch": str(sketch), "timbre": str(sketch), "sketch-keeps-pitch": 1}
    parts = [("set", *setting) for setting in settings.items()] + [("brightness", 0, 500, 2, 900)]
    every = [("new", "dog", 2), *parts, ("render", len(parts))]
    return [message(f"cue/{address}", name, *rest) for address, *rest in every]


@pytest.fixture
def remote(serve, tmp_path):
    engine = serve("--token-file", tmp_path / "token")
    relay = serve("--remote", f"127.0.0.1:{engine.port}", "--token-file", tmp_path / "token")
    return SimpleNamespace(engine=engine, relay=relay, token=link.read_token(tmp_path / "token"))


@pytest.mark.parametrize("whole", [True, False], ids=["bundle", "messages"])
@pytest.mark.parametrize("relayed", [True, False], ids=["relayed", "local"])
def test_a_client_names_recordings_and_a_relay_carries_them(
    serve, remote, sketch, monkeypatch, relayed, whole
):
    monkeypatch.setattr(link, "PART", 10_000)
    near = remote.relay if relayed else serve()
    client = Client(near.port)
    with client.socket:
        for _ in range(2):
            for packet in [bundle(*messages(sketch))] if whole else messages(sketch):
                client.socket.send(packet.dgram)
            kind, _, path, *_ = client.outcome()
            assert (kind, Path(path).parent) == ("take", near.takes)
    (cue,) = (remote.engine if relayed else near).renderer.cues
    check_cue(cue, Path(path))


@pytest.mark.parametrize(
    ("path", "expected"), [("gone.wav", "takes a full path"), (ROOT / "LICENSE", "is not WAV")]
)
def test_a_client_hears_why_its_sketch_cannot_be_read(serve, remote, path, expected):
    for bridge in (serve(), remote.relay):
        client = Client(bridge.port)
        with client.socket:
            client.socket.send(bundle(*messages(path)).dgram)
            assert expected in client.outcome()[2]


def test_an_engine_with_a_token_opens_no_file_and_takes_only_whole_recordings(remote, sketch):
    client = TcpClient(remote.engine.port)
    with client.socket:
        link.log_in(client.stream, remote.token)
        client.stream.send(bundle(*messages(sketch)).dgram)
        assert "opens no recording" in client.outcome()[2]
        for name, (rate, offset, size, expected) in enumerate(
            [(RATE, 4, 4, "out of place"), (RATE, 0, 6, "out of place"), (0, 0, 4, "sample rate must be")]
        ):
            client.send("cue/new", str(name), "dog", 1)
            client.stream.send(reply("link/recording", name, "sketch", "a", rate, 1, 0, offset, bytes(size)))
            assert expected in client.outcome()[2]
    assert remote.engine.renderer.cues == []
