"""The sketch, brightness and timbre meters, on signals whose answer is known."""

import json
from random import Random

import numpy as np
import pytest
from scipy import signal

from engine.cue import Cue, Note
from engine.evaluation import performances
from engine.evaluation.rows import cues
from engine.gesture import gesture
from engine.meters import measure
from engine.recording import Recording

RATE, SECONDS = 44100, 2.0
TIMES = np.arange(round(SECONDS * RATE)) / RATE
OPEN = np.clip(np.minimum(TIMES % 1 - 0.2, 0.8 - TIMES % 1) / 0.01, 0, 1)  # two gestures
NOISE = np.random.default_rng(0).normal(size=len(TIMES))


def glide(semitones=0.0):
    """Two sine tones that rise through an octave, at the level that a sketch asks for."""
    hertz = 220 * 2 ** (TIMES / SECONDS + semitones / 12)
    return 10 ** (-18 / 20) * np.sqrt(2) * np.sin(2 * np.pi * np.cumsum(hertz) / RATE) * OPEN


SKETCH = Recording(0.1 * glide(), RATE)


def scores(audio, lane="sketch", seconds=SECONDS, also=(), **fields):
    cue = Cue("siren", seconds, follow=dict.fromkeys((lane, *also), 1.0), **{"sketch": SKETCH, **fields})
    return next(reading.scores for reading in measure(cue, audio, RATE) if reading.lane == lane)


def test_the_sketch_itself_scores_nothing_and_gain_moves_only_loudness():
    same, quiet = (scores(gain * glide(), transpose=0) for gain in (1, 0.5))
    assert same["error"] < 0.2 and same["miss_ms"] < 2 and same["voiced_share"] > 0.95
    assert same["gap_dbfs"] == pytest.approx(-90)
    assert quiet["loudness_db"] == pytest.approx(6, abs=0.4)
    assert quiet["error"] == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize(
    ("played", "transpose", "detune", "pitch", "centroid"),
    [(12, 0, 0, 12, 12), (5, 5, 0, 0, 0), (3, 5, 2, 0, 0), (12, None, 0, 0, 0), (14, None, 0, 2, 0)],
)
def test_only_a_sketch_with_no_transposition_may_move(played, transpose, detune, pitch, centroid):
    found = scores(glide(played), transpose=transpose, sketch=Recording(SKETCH.audio, RATE, detune=detune))
    assert found["pitch_st"] == pytest.approx(pitch, abs=0.1)
    assert found["centroid_st"] == pytest.approx(centroid, abs=1)


def test_one_shift_serves_the_whole_take():
    found = scores(np.where(TIMES < 1, glide(), glide(12)))
    assert found["pitch_st"] == pytest.approx(6, abs=0.5)
    assert found["centroid_st"] == pytest.approx(6, abs=0.7)


def test_lateness_and_noise_in_the_gaps_are_heard():
    assert scores(np.roll(glide(), round(0.03 * RATE)))["miss_ms"] == pytest.approx(30, abs=2)
    assert scores(glide() + 0.01 * NOISE)["gap_dbfs"] == pytest.approx(-40, abs=0.3)


def test_noise_has_no_pitch():
    take = scores(0.1 * NOISE * OPEN)
    assert take["voiced_share"] == 0 and "pitch_st" not in take
    assert "voiced_share" not in scores(glide(), sketch=Recording(0.1 * NOISE * OPEN, RATE))


@pytest.mark.parametrize(
    ("lane", "rows", "replaced"),
    [
        ("volume", ((0, 0),), "loudness_db"),
        ("notes", (Note(0, 1, 60),), "pitch_st"),
        ("brightness", ((0, 500),), "centroid_st"),
    ],
)
def test_a_signal_that_a_drawn_lane_replaces_is_left_out(lane, rows, replaced):
    found = scores(glide(), also=[lane], **{lane: rows})
    assert {"loudness_db", "pitch_st", "centroid_st"} - found.keys() == {replaced}


def test_a_long_take_is_read_to_its_end():
    sketch, take = np.tile(glide(), 6), np.concatenate([np.tile(glide(), 5), glide(6)])
    found = scores(take, seconds=12, sketch=Recording(sketch, RATE), transpose=0)
    assert found["pitch_st"] == pytest.approx(1, abs=0.1)
    assert found["centroid_st"] == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("semitones", [0, 7])
def test_brightness_is_the_gap_to_the_lane_where_the_take_sounds(semitones):
    take = np.sin(2 * np.pi * 2000 * 2 ** (semitones / 12) * TIMES) * OPEN + 1e-6 * NOISE
    found = scores(take, "brightness", brightness=((0, 2000),))
    assert found["error_st"] == pytest.approx(semitones, abs=0.2)


def test_timbre_is_the_gap_between_spectral_shapes_whatever_the_level():
    recording = Recording(0.1 * NOISE[::-1], RATE)
    assert scores(0.003 * NOISE * OPEN, "timbre", timbre=recording)["error_db"] < 0.5
    # Half of the mel bands lie on each side of this shelf, so a step of 12 dB is 6 dB from flat.
    shelf = signal.firwin2(511, (0, 2700, 2900, RATE / 2), (1, 1, 0.25, 0.25), fs=RATE)
    found = scores(signal.lfilter(shelf, 1, NOISE), "timbre", timbre=recording)
    assert found["error_db"] == pytest.approx(6, abs=0.4)


@pytest.mark.parametrize("seconds", [0.01, 0.1, 1])
@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
def test_silence_scores_badly_and_finitely(seconds):
    lanes = {"timbre": SKETCH, "brightness": ((0, 500),)}
    found = [scores(np.zeros(9), lane, seconds, **lanes) for lane in ("sketch", "brightness", "timbre")]
    json.dumps(found, allow_nan=False)
    assert found[1]["error_st"] > 40 and found[2]["error_db"] > 5
    assert seconds < 1 or found[0]["loudness_db"] > 50


def test_every_performance_has_gaps_and_only_voiced_ones_have_a_pitch():
    for cue in {cue.sketch.name: cue for cue in cues("sketch", "tune", 16)}.values():
        found = scores(gesture(cue.sketch, RATE), seconds=4, sketch=cue.sketch)
        assert found["error"] < 0.01 and "gap_dbfs" in found
        assert ("pitch_st" in found) == (cue.sketch.name in ("bark", "hum"))


def test_coloured_noise_has_the_centroid_asked_for():
    audio = performances.noise(Random(0), performances.curve(2, 5000, 1000), 4)
    cue = Cue("rain", 2, brightness=((0, 5000), (2, 1000)), follow={"brightness": 1.0})
    assert measure(cue, audio, performances.RATE)[0].scores["error_st"] < 1
