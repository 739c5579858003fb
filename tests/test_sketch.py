"""What the built-in model makes of a sketch, a brightness lane and a timbre, measured on the audio."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from engine.controls.control import Canvas
from engine.cue import Cue, Note
from engine.errors import CueLatchError
from engine.evaluation.scoring import score
from engine.gesture import gesture
from engine.meters.notes import HOP, track_pitch
from engine.palette.contours import Register, contours
from engine.recording import Recording

RATE = 44100
TIMES = np.arange(3 * RATE) / RATE
NOISE = np.random.default_rng(0).standard_normal(len(TIMES))
STARTS = (0.3, 1.2, 2.1)
BURSTS = NOISE[::-1] * sum(
    size * np.exp(-np.abs(TIMES - start) / 0.06) * (start <= TIMES)
    for start, size in zip(STARTS, (0.1, 0.2, 0.4), strict=True)
)


def hum(low, high):
    hertz = 440 * 2 ** ((np.interp(TIMES, (1, 2), (low, high)) - 69) / 12)
    phase = 2 * np.pi * np.cumsum(hertz) / RATE
    return 0.1 * sum(np.sin(k * phase) / k for k in range(1, 16)) * ((TIMES > 0.2) & (TIMES < 2.8))


def cue(prompt, raw=True, **fields):
    recordings = {name: Recording(fields.pop(name), RATE) for name in ("sketch", "timbre") if name in fields}
    lanes = [*recordings, *fields.keys() & {"volume", "notes", "brightness"}]
    return Cue(prompt, 3.0, raw=raw, follow=dict.fromkeys(lanes, 1.0), **recordings, **fields)


def level(audio, start, end):
    return 10 * np.log10(np.mean(audio[round(start * RATE) : round(end * RATE)] ** 2.0) + 1e-20)


def pitch(audio, start, end, near):
    heard = track_pitch(audio, np.full(len(audio) // HOP, float(near)))
    return np.nanmedian(heard[round(100 * start) : round(100 * end)])


def play(renderer, asked):
    return renderer.render(asked).takes[0].audio[:, 0]


@given(st.floats(-50, 20), st.floats(-58, -36), st.floats(-0.2, 0.2))
def test_a_gesture_is_the_same_at_any_gain_and_silent_where_only_the_room_sounds(gain, room, offset):
    recorded = (BURSTS + 0.4 * 10 ** (room / 20) * NOISE + offset) * 10 ** (gain / 20)
    clean, found = (gesture(Recording(audio, RATE), RATE) for audio in (BURSTS, recorded))
    for start in STARTS:
        assert level(found, start, start + 0.1) == pytest.approx(level(clean, start, start + 0.1), abs=0.5)
        assert level(found, start - 0.25, start - 0.05) < -150


def test_a_sound_that_fades_with_no_room_behind_it_keeps_its_tail():
    found = gesture(Recording(NOISE * 10 ** (-12 * TIMES / 20), RATE), RATE)
    assert level(found, 0, 0.2) - level(found, 2.8, 3) == pytest.approx(33.6, abs=1)


def test_a_silent_sketch_is_refused(renderer):
    with pytest.raises(CueLatchError, match="recording is silent"):
        renderer.render(cue("dog", sketch=np.full(RATE, 0.01)))


def test_room_tone_alone_is_refused_unless_it_is_meant(renderer):
    with pytest.raises(CueLatchError, match="only faint, steady noise"):
        renderer.render(cue("rain", sketch=3e-4 * NOISE))
    assert level(play(renderer, cue("rain", sketch=3e-4 * NOISE, literal=1.0)), 0.5, 2.5) > -24


def test_a_bed_under_a_louder_event_is_kept_when_taken_literally():
    bed = Recording(0.01 * NOISE * np.where(np.abs(TIMES - 1.5) < 0.5, 10, 1), RATE)
    assert [level(gesture(bed, RATE, literal), 0, 0.8) for literal in (0.7, 1.0)] == pytest.approx(
        [-200, -38], abs=1
    )


def test_a_sketch_does_not_silence_hits_short_gestures_or_the_tail(renderer):
    late = 0.1 * NOISE * ((TIMES > 2.5) | (np.abs(TIMES - 1.5) < 0.02))
    asked = replace(cue("cymbal", False, sketch=late, literal=0.0), hits=(0.5,), tail=1.0)
    audio = play(renderer, replace(asked, follow={"sketch": 1.0, "hits": 1.0}))
    assert min(level(audio, 0.5, 0.6), level(audio, 1.48, 1.54), level(audio, 3.1, 3.4)) > -42
    assert level(audio, 2.0, 2.2) == -200


def test_a_take_has_the_loudness_and_timing_of_its_sketch(either):
    asked = cue("footsteps", sketch=BURSTS + 1e-3 * NOISE)
    followed, free = (score(asked, play(either, one), RATE) for one in (asked, replace(asked, follow={})))
    assert followed["sketch.loudness_db"] < 5 < 10 < free["sketch.loudness_db"]
    assert followed["sketch.miss_ms"] < 20


def test_room_noise_comes_out_as_silence(either):
    audio = play(either, cue("rain", False, sketch=BURSTS + 3e-3 * NOISE))
    assert level(audio, 0, 0.2) == level(audio, 1.9, 2.0) == -200
    assert level(audio, 2.1, 2.2) > -24


@pytest.mark.parametrize(("transpose", "choices"), [(None, (72, 84)), (19, (67,))])
def test_a_hum_is_moved_by_octaves_into_the_sounds_range_or_as_far_as_asked(renderer, transpose, choices):
    audio = play(renderer, cue("flute", sketch=hum(48, 53), transpose=transpose))
    heard = [pitch(audio, *span, 78) for span in ((0.4, 0.9), (2.1, 2.6))]
    assert any(heard == pytest.approx([low, low + 5], abs=0.3) for low in choices)


@pytest.mark.parametrize("prompt", ["cello", "piano", "a cat meowing", "siren"])
def test_a_hums_tune_reaches_any_sound_that_has_a_pitch(renderer, prompt):
    assert "pitch" in renderer.prepared.plan(cue(prompt, sketch=hum(55, 57))).canvas.contours


@given(st.floats(30, 100))
def test_a_tune_is_moved_the_fewest_octaves_that_bring_it_near_home(home):
    asked = replace(cue("flute", sketch=hum(50, 50)[:RATE]), seconds=1.0)
    canvas = Canvas(20, RATE, 2048, torch.device("cpu"))
    moved = contours(asked, canvas, lambda: Register(0.0, home))["pitch"][0, 12, 0].item()
    assert (moved - 50 + 6) % 12 == pytest.approx(6, abs=0.3)
    assert abs(moved - home) < 8.3


def test_a_hums_pitch_is_not_forced_on_a_sound_that_has_none(renderer):
    rendering = renderer.render(cue("rain", sketch=hum(48, 48)))
    audio = rendering.takes[0].audio[:, 0]
    assert "the sketch's tune was left out" in rendering.notices[0]
    assert np.isnan(track_pitch(audio, np.full(len(audio) // HOP, 48.0))).mean() > 0.8
    assert level(audio, 0.5, 2.5) == pytest.approx(-18, abs=3)


def test_drawn_lanes_replace_the_same_signals_of_a_sketch(renderer):
    lanes = {"notes": (Note(0.2, 2.8, 62),), "volume": ((0, -20), (3, 0))}
    audio = play(renderer, cue("clarinet", sketch=hum(48, 55), **lanes))
    assert pitch(audio, 0.4, 2.6, 62) == pytest.approx(62, abs=0.2)
    assert level(audio, 2.2, 2.6) - level(audio, 0.7, 1.1) == pytest.approx(10, abs=3)


def test_a_loose_reading_smooths_away_what_a_literal_one_keeps(renderer):
    flutter = 0.1 * NOISE * np.where(TIMES % 0.4 < 0.1, 0.05, 1)

    def dip(literal):
        audio = play(renderer, cue("rain", sketch=flutter, literal=literal))
        return np.mean(
            [level(audio, t + 0.15, t + 0.35) - level(audio, t + 0.03, t + 0.07) for t in (0.8, 1.2, 1.6)]
        )

    assert dip(1.0) > 15 > 5 > dip(0.0)


def test_a_brightness_lane_is_followed(either):
    asked = cue("rain", brightness=((0, 6000), (3, 2000)))
    followed, free = (score(asked, play(either, one), RATE) for one in (asked, replace(asked, follow={})))
    assert followed["brightness.error_st"] < min(2.5, free["brightness.error_st"] / 2)


def test_a_timbre_is_borrowed(either):
    asked = cue(
        "rain", timbre=signal.sosfilt(signal.butter(1, (500, 1200), "bandpass", fs=RATE, output="sos"), NOISE)
    )
    followed, free = (score(asked, play(either, one), RATE) for one in (asked, replace(asked, follow={})))
    assert followed["timbre.error_db"] < free["timbre.error_db"] / 2
