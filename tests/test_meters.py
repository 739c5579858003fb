import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import savgol_filter

from engine.cue import Cue, Note
from engine.meters import events, measure, sound, volume
from engine.meters.attacks import find_attacks

RATE = 44100


def cue_of(seconds, **lanes):
    follow = {"grid" if name == "beats" else name: 1.0 for name in lanes}
    return Cue("test", seconds, follow=follow, **lanes)


def scores(cue, audio, rate=RATE):
    return measure(cue, audio, rate)[0].scores


def clock(seconds):
    return np.arange(round(seconds * RATE)) / RATE


def sine(seconds, dbfs):
    return np.sqrt(2) * 10 ** (dbfs / 20) * np.sin(2 * np.pi * 440 * clock(seconds))


def tones(notes, seconds, shift=0.0):
    audio = np.zeros(round(seconds * RATE))
    for note in notes:
        span = audio[round(note.start * RATE) : round(note.end * RATE)]
        time = np.arange(len(span)) / RATE
        phase = 2 * np.pi * 440 * 2 ** ((note.pitch + shift - 69) / 12) * time
        span += 0.1 * np.exp(-3 * time) * sum(np.sin(n * phase) / n for n in range(1, 5))
    return audio


def bursts(times, seconds, gain=0.3):
    audio = np.zeros(round(seconds * RATE))
    burst = gain * np.random.default_rng(0).normal(size=4410) * np.exp(-60 * clock(0.1))
    for time in times:
        span = audio[round(time * RATE) :][: len(burst)]
        span += burst[: len(span)]
    return audio


def groove(beats, seconds=8):
    beats = np.asarray(beats)
    return bursts(beats, seconds) + bursts((beats[1:] + beats[:-1]) / 2, seconds, gain=0.08)


@pytest.mark.parametrize(("dbfs", "error"), [(-24, 0), (-21, 9), (-34, 100), (-200, 36**2)])
def test_volume_error_is_the_squared_gap_from_unity_plus_the_lane(dbfs, error):
    result = scores(cue_of(3, volume=((0, -6),)), sine(3, dbfs))
    assert result["error_db2"] == pytest.approx(error, rel=0.002, abs=0.001)


def test_volume_matches_its_definition_frame_by_frame():
    audio = np.random.default_rng(1).normal(size=3 * RATE) * 0.1 * np.sin(4 * clock(3)) ** 6
    frames = [audio[max(0, centre - 4096) : centre + 4097] for centre in range(0, len(audio), 2048)]
    heard = savgol_filter([max(-60, 10 * np.log10(np.mean(frame**2))) for frame in frames], 21, 2)
    asked = np.maximum(np.interp(np.arange(len(frames)) * 2048 / RATE, (0, 3), (-60, 0)) - 18, -60)
    result = scores(cue_of(3, volume=((0, -60), (3, 0))), audio)
    assert result["error_db2"] == pytest.approx(np.mean((heard - asked) ** 2), rel=1e-4)


def test_opposed_channels_keep_their_level():
    audio = np.stack((sine(2, -18), -sine(2, -18)), axis=1)
    assert scores(cue_of(2, volume=((0, 0),)), audio)["error_db2"] < 0.001


@given(start=st.floats(0.01, 5), length=st.floats(0.2, 2))
def test_a_rest_never_reaches_a_scored_frame(start, length):
    notes = (Note(0, start, 69), Note(start + length, 8, 69))
    audio = sine(8, -18) * ((clock(8) < start) | (clock(8) >= start + length))
    cue = cue_of(8, volume=((0, 0),), notes=notes)
    result = volume.read(cue, sound.Sound(audio, RATE, 8)).scores
    assert result["error_db2"] < 0.001
    assert result["scored_share"] > 1 - (length + 1.7) / 8


def test_rests_count_when_their_lane_is_not_followed_and_short_gaps_always_do():
    cue = cue_of(4, volume=((0, 0),), hits=(0.0,))
    audio = sine(4, -18) * (clock(4) < 0.5)
    assert scores(cue, audio) == {"scored_share": 0}
    assert scores(replace(cue, follow={"volume": 1}), audio)["error_db2"] > 1000
    assert scores(replace(cue, hits=tuple(np.arange(0, 4, 0.6))), audio)["scored_share"] == 1


LINE = (Note(0, 0.4, 57), Note(0.4, 0.55, 69), Note(0.7, 1.2, 60))


@pytest.mark.parametrize(
    ("shift", "accuracy"), [(0, 1), (0.43, 1), (-0.43, 1), (0.57, 0), (-1, 0), (12, 0), (-12, 0)]
)
def test_pitch_is_right_within_50_cents_and_a_wrong_octave_is_heard_as_one(shift, accuracy):
    result = scores(cue_of(1.2, notes=LINE), tones(LINE, 1.2, shift))
    assert result["pitch_accuracy"] == accuracy
    assert result["tuning_cents"] == pytest.approx(100 * abs(shift), abs=4)
    assert result["miss_ms"] < 4


@pytest.mark.parametrize("pitch", [28, 100])
def test_the_ends_of_the_compass_are_tracked(pitch):
    notes = (Note(0, 0.6, pitch),)
    assert scores(cue_of(0.6, notes=notes), tones(notes, 0.6))["pitch_accuracy"] == 1


def test_a_bend_moves_the_asked_pitch():
    cue = cue_of(1, notes=(Note(0, 1, 60, bend=((0.5, 2),)),))
    assert scores(cue, tones((Note(0, 0.5, 60), Note(0.5, 1, 62)), 1))["pitch_accuracy"] > 0.94
    assert scores(cue, tones((Note(0, 1, 60),), 1))["pitch_accuracy"] == pytest.approx(0.5, abs=0.02)


def chord(start, end, *pitches):
    return tuple(Note(start, end, pitch) for pitch in pitches)


@pytest.mark.parametrize(
    ("played", "share"),
    [((60, 64, 67), 1), ((55, 72, 76), 1), ((60, 63, 67), 2 / 3), ((61, 65, 68), 0), ((), 0)],
    ids=["same", "inverted", "minor", "sharp", "silent"],
)
def test_chord_tones_are_the_share_of_pitch_classes_that_stand_out(played, share):
    result = scores(cue_of(1, notes=chord(0, 1, 60, 64, 67)), tones(chord(0, 1, *played), 1))
    assert result["chord_tones"] == pytest.approx(share, abs=0.02)
    assert "pitch_accuracy" not in result


def test_pitch_is_scored_outside_chords_and_chord_tones_within():
    notes = (*chord(0, 0.6, 60, 64, 67), Note(0.6, 1.2, 69), *chord(1.2, 1.8, 62, 65, 69, 72))
    (reading,) = measure(cue_of(1.8, notes=notes), tones(notes, 1.8), RATE)
    assert reading.scores["pitch_accuracy"] == 1
    assert reading.scores["chord_tones"] > 0.97
    assert "100% on pitch" in reading.summary
    assert "% of chord tones heard" in reading.summary


def test_a_chord_too_short_to_score_is_left_out():
    assert scores(cue_of(0.05, notes=chord(0, 1, 60, 64)), np.zeros(RATE)) == {}


def test_silence_is_off_pitch():
    assert scores(cue_of(1.2, notes=LINE), np.zeros(RATE)) == {"pitch_accuracy": 0}


def test_pitch_stays_in_time_across_blocks():
    notes = (Note(9.6, 9.8, 60), Note(9.8, 10.2, 64), Note(10.2, 10.4, 67))
    assert scores(cue_of(10.5, notes=notes), tones(notes, 10.5))["pitch_accuracy"] == 1


@given(gaps=st.lists(st.floats(0.1, 0.4), max_size=5), gain=st.floats(0.003, 3))
def test_attacks_are_found_within_two_milliseconds_from_time_zero_on(gaps, gain):
    times = np.cumsum([0, *gaps])
    assert find_attacks(bursts(times, times[-1] + 0.2, gain)).times == pytest.approx(times, abs=0.002)


def test_steady_sounds_have_only_their_first_attack():
    noise = np.random.default_rng(2).normal(size=4 * RATE) * 0.1
    for audio in (noise, sine(4, -18), tones((Note(0, 4, 28),), 4)):
        assert find_attacks(audio).times == pytest.approx([0], abs=0.005)


@pytest.mark.parametrize(
    ("played", "onset_f", "miss_ms"),
    [
        ((0, 0.5, 1.2), 1, 0),
        ((0.06, 0.56, 1.26), 1, 60),
        ((0.08, 0.58, 1.28), 0, 80),
        ((0, 0.25, 0.5, 0.8, 1.2), 0.75, 0),
        ((0.5,), 0.5, 500),
    ],
)
def test_hits_lose_for_late_extra_and_missing_attacks(played, onset_f, miss_ms):
    result = scores(cue_of(1.5, hits=(0, 0.5, 1.2)), bursts(played, 1.5))
    assert result == {"onset_f": onset_f, "miss_ms": pytest.approx(miss_ms, abs=2)}


@given(st.lists(st.floats(0, 10), min_size=1), st.lists(st.floats(0, 10), min_size=1))
def test_nearest_agrees_with_a_search_of_all(times, others):
    times, others = np.array(times), np.unique(others)
    gaps = np.abs(times[:, None] - others).min(axis=1)
    assert np.abs(events.nearest(times, others) - times) == pytest.approx(gaps, abs=1e-9)


STEADY = np.arange(0, 7.9, 0.5)
RAMP = np.cumsum([0.2, *np.linspace(0.66, 0.42, 14)])


@pytest.mark.parametrize("beats", [STEADY, RAMP, np.arange(0.3, 7.9, 60 / 70)])
def test_a_groove_on_the_grid_scores_in_full(beats):
    result = scores(cue_of(8, beats=tuple(beats)), groove(beats))
    assert result == {"beat_f": 1, "miss_ms": pytest.approx(0, abs=2)}


@pytest.mark.parametrize(
    ("asked", "played", "most"),
    [
        (STEADY, STEADY + 0.1, 0),
        (STEADY, STEADY + 0.25, 0),
        (STEADY, np.arange(0, 8, 0.44), 0.4),
        (RAMP, np.arange(0.2, 8, 0.66), 0.5),
        (STEADY, [0.0], 0.15),
    ],
)
def test_another_phase_or_tempo_or_a_lone_click_fails_the_grid(asked, played, most):
    assert scores(cue_of(8, beats=tuple(asked)), groove(played))["beat_f"] <= most


def every_lane(seconds):
    return cue_of(seconds, volume=((0, 0),), notes=LINE, hits=(0, 0.4, 0.7), beats=(0, 0.4, 0.8))


@pytest.mark.parametrize("rate", [8000, 48000, 192000])
def test_the_rate_and_a_tail_change_nothing(rate):
    cue, audio = every_lane(1.2), tones(LINE, 1.2)
    with_tail = soxr.resample(np.concatenate((audio, bursts((0.1, 0.5), 1))), RATE, rate)
    for plain, other in zip(measure(cue, audio, RATE), measure(cue, with_tail, rate), strict=True):
        assert other.scores == pytest.approx(
            plain.scores, rel=0.01, abs=0.01 if plain.lane == "volume" else 2
        )
        assert other.heard == pytest.approx(plain.heard, abs=0.01) or plain.times is not None


@pytest.mark.parametrize("seconds", [0.05, 0.1, 0.3, 1])
@pytest.mark.parametrize("fill", [0, 0.5, np.nan])
@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
def test_short_silent_and_broken_takes_give_finite_scores(seconds, fill):
    readings = measure(every_lane(seconds), np.full((round(seconds * RATE), 2), fill), RATE)
    assert tuple(reading.lane for reading in readings) == tuple(every_lane(seconds).follow)
    json.dumps([reading.scores for reading in readings], allow_nan=False)


def test_only_followed_lanes_are_read_even_when_they_lie_past_the_end():
    assert measure(replace(every_lane(1), follow={}), sine(1, -18), RATE) == []
    readings = measure(cue_of(1, notes=(Note(2, 3, 60),), hits=(2,), beats=(2, 3)), sine(1, -18), RATE)
    assert [reading.scores for reading in readings] == [{}, {"onset_f": 0}, {"beat_f": 0}]


def test_the_meters_do_not_load_torch():
    subprocess.run(
        [sys.executable, "-c", "import sys, engine.meters; assert 'torch' not in sys.modules"], check=True
    )
