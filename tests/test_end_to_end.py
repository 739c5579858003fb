"""The real command with the built-in model."""

import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import COMMAND, REAL_MIDI, Client, note, wait_for


def render(cuelatch, *words):
    result = cuelatch("render", *words, "--json")
    assert result.code == 0, result.err
    return json.loads(result.out)


def samples(take):
    return soundfile.read(take["path"], dtype="float32")[0]


def level(audio):
    return 10 * np.log10(np.mean(audio**2))


def strongest_pitch(audio, rate=44100):
    spectrum = np.abs(np.fft.rfft(audio * np.hanning(len(audio)), 4 * rate))
    return 69 + 12 * np.log2(np.argmax(spectrum) / 4 / 440)


def test_a_take_follows_a_midi_file_and_a_swell(cuelatch, midi, tmp_path):
    song = midi(note(0, 2, 72) + note(2, 4, 77))
    words = ("--midi", song, "--volume", "0:-20,2:0", "--seed", 1, "--plot")
    report = render(cuelatch, "flute", *words, "-o", tmp_path / "flute.wav")
    (take,) = report["takes"]
    audio = samples(take)
    first, second = audio[11025:33075], audio[55125:77175]
    assert len(audio) == 88200
    assert [level(first), level(second)] == pytest.approx([-33, -23], abs=3)
    for part, pitch in ((first, 72), (second, 77)):  # the strongest partial is one of the first three
        assert strongest_pitch(part) - pitch in [pytest.approx(step, abs=0.2) for step in (0, 12, 19)]
    assert take["scores"]["notes"]["pitch_accuracy"] > 0.88
    assert set(report["followed"]) == set(take["scores"]) == {"volume", "notes"}
    assert json.loads(Path(take["record"]).read_bytes())["scores"] == take["scores"]
    assert Path(take["plot"]).read_bytes().startswith(b"\x89PNG")


def test_a_seed_gives_the_same_samples_and_the_next_seed_others(cuelatch, tmp_path):
    words = (
        "rain",
        "--seconds",
        1,
        "--seed",
        4,
        "--takes",
        2,
        "--rate",
        48000,
        "--channels",
        2,
        "--tail",
        0.25,
    )
    once, again = (list(map(samples, render(cuelatch, *words, "-o", tmp_path)["takes"])) for _ in range(2))
    np.testing.assert_array_equal(once, again)
    assert once[0].shape == (60000, 2)
    assert level(once[0] - once[1]) > level(once[0]) - 10


@pytest.mark.skipif(not REAL_MIDI.is_dir(), reason="needs ../shared/real-files")
def test_real_chords_steer_the_harmony(cuelatch, tmp_path):
    words = ("--midi", REAL_MIDI / "rubato-pedal.mid", "--seconds", 4, "--seed", 1)
    report = render(cuelatch, "piano", *words, "-o", tmp_path)
    assert report["takes"][0]["scores"]["notes"]["chord_tones"] > 0.7
    assert len(samples(report["takes"][0])) == 4 * 44100


@pytest.mark.skipif(not shutil.which("oscsend"), reason="needs liblo's oscsend")
@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGTERM")
def test_serve_renders_what_oscsend_asks_for_and_stops_cleanly(tmp_path):
    command = [*COMMAND, "serve", "--port", "0", "--takes-dir", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            listening = re.search(r"127\.0\.0\.1:(\d+)", server.stdout.readline())
            assert listening, server.stderr.read()
            for line in (
                "new ssf a cello 2",
                "volume sffff a 0 -20 2 0",
                "set ssi a seed 3",
                "render si a 2",
            ):
                subprocess.run(
                    ["oscsend", "127.0.0.1", listening[1], *f"/cuelatch/cue/{line}".split()], check=True
                )
            client = Client(int(listening[1]), patience=120)
            with client.socket:
                client.send("cue/status", "a")
                assert client.outcome() == ("take", "a", str(tmp_path / "cello-seed3.wav"), 2, 3, 1, 1)
            audio, _ = soundfile.read(tmp_path / "cello-seed3.wav")
            assert level(audio[55125:77175]) - level(audio[11025:33075]) == pytest.approx(10, abs=3)
            wait_for(lambda: json.loads((tmp_path / "cello-seed3.json").read_bytes())["scores"])

            server.send_signal(signal.SIGTERM)
            assert "Traceback" not in server.communicate(timeout=30)[1]
            assert server.returncode == 0
        finally:
            server.kill()
