"""What the built-in model makes of each lane, measured on the audio."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.controls.control import Canvas
from engine.cue import Cue, Note
from engine.evaluation.scoring import score
from engine.finish import finish

RATE = 44100
LINE = tuple(Note(0.5 * n, 0.5 * n + 0.45, pitch) for n, pitch in enumerate((62, 65, 69, 67, 64, 72, 71, 62)))
CHORDS = tuple(
    Note(n, n + 0.95, root + step) for n, root in enumerate((57, 62, 58, 63)) for step in (0, 3 + n % 2, 7)
)
SWELL = ((0.0, -24.0), (2.5, 0.0), (4.0, -8.0))
RAMP = (0.1, 0.72, 1.3, 1.84, 2.35, 2.83, 3.28, 3.7)


def cue(prompt, seconds=4.0, raw=True, **fields):
    lanes = {"volume": "volume", "notes": "notes", "hits": "hits", "beats": "grid"}
    follow = {lane: 1.0 for field, lane in lanes.items() if field in fields}
    return Cue(prompt, seconds, raw=raw, follow=follow, **fields)


def play(renderer, asked):
    return renderer.render(asked).takes[0].audio


def level(audio, start, end):
    return 10 * np.log10(np.mean(audio[round(start * RATE) : round(end * RATE)] ** 2) + 1e-20)


@pytest.mark.parametrize(
    ("asked", "bounds"),
    [
        (cue("rain", volume=SWELL), {"volume.error_db2": (0, 1.4)}),
        (cue("clarinet", notes=LINE), {"notes.pitch_accuracy": (0.88, 1)}),
        (
            cue("footsteps", hits=(0.0, 0.9, 1.3, 2.6, 3.1)),
            {"hits.onset_f": (0.8, 1), "hits.miss_ms": (0, 10)},
        ),
        (cue("organ", notes=CHORDS), {"notes.chord_tones": (0.85, 1)}),
        (cue("drum kit", beats=RAMP), {"grid.beat_f": (0.85, 1)}),
        (
            cue("violin", notes=LINE, volume=SWELL),
            {"notes.pitch_accuracy": (0.88, 1), "volume.error_db2": (0, 1.4)},
        ),
    ],
    ids=["volume", "notes", "hits", "chords", "grid", "notes and volume"],
)
def test_a_raw_take_follows_its_lanes_and_an_unguided_one_does_not(either, asked, bounds):
    def within(audio):
        scores = score(asked, audio, RATE)
        return {name: low <= scores.get(name, np.nan) <= high for name, (low, high) in bounds.items()}

    assert within(play(either, asked)) == dict.fromkeys(bounds, True)
    assert within(play(either, replace(asked, follow={}))) == dict.fromkeys(bounds, False)


def test_the_paper_recipe_steers_too(renderer):
    asked = cue("rain", 3.0, volume=((0, -30), (3, 0)), recipe="paper")
    audio = play(renderer, asked)
    assert 10 < level(audio, 2, 3) - level(audio, 0, 1) < 26  # 20 asked; its last four fifths run free


def test_breaths_between_notes_count_toward_the_loudness_of_a_line(renderer):
    detached = tuple(Note(0.4 * n, 0.4 * n + 0.25, 62 + n % 5) for n in range(10))
    asked = cue("clarinet", notes=detached, volume=((0, -6),))
    assert level(play(renderer, asked), 0.4, 3.6) == pytest.approx(-24, abs=1)


def test_a_bend_is_followed(renderer):
    bend = tuple((1 + n / 20, n / 10) for n in range(21))
    asked = cue("flute", 3.0, notes=(Note(0, 3, 72, bend=bend),))
    assert score(asked, play(renderer, asked), RATE)["notes.pitch_accuracy"] > 0.88


def test_a_rest_is_quiet(renderer):
    audio = play(renderer, cue("trumpet", notes=(Note(0, 1, 67), Note(3, 4, 69))))
    assert level(audio, 1.5, 2.8) < min(level(audio, 0, 1), level(audio, 3, 4)) - 25


@pytest.mark.parametrize("raw", [True, False])
def test_under_a_flat_lane_a_pluck_decays_and_footsteps_keep_their_gaps(renderer, raw):
    flat = ((0.0, -3.0),)
    pluck = play(
        renderer, cue("acoustic guitar", raw=raw, notes=(Note(0, 2, 52), Note(2, 4, 57)), volume=flat)
    )
    assert level(pluck, 2, 2.4) == pytest.approx(-21, abs=3)
    assert level(pluck, 3.6, 3.9) < level(pluck, 2, 2.4) - 8
    steps = cue("footsteps", raw=raw, volume=flat)
    assert score(steps, play(renderer, steps), RATE)["gap_db"] > 15


def test_a_seed_gives_the_same_take_alone_or_in_a_batch(renderer):
    asked = cue("cello", 2.0, notes=LINE[:4], volume=SWELL, seed=7)
    np.testing.assert_array_equal(play(renderer, asked), play(renderer, asked))
    batch = renderer.render(replace(asked, seed=6, takes=3)).takes
    assert [take.seed for take in batch] == [6, 7, 8]
    np.testing.assert_array_equal(batch[1].audio, play(renderer, asked))
    assert np.std(batch[0].audio - batch[1].audio) > 0.3 * np.std(batch[1].audio)


@pytest.mark.parametrize(
    ("seconds", "tail", "rate"), [(0.01, 0, 44100), (0.2, 0.5, 96000), (20.001, 0, 22050)]
)
def test_a_take_is_exactly_as_long_as_asked(renderer, seconds, tail, rate):
    lanes = {"notes": (Note(0, seconds, 60),), "volume": SWELL, "hits": (0.0,), "beats": (0.0,)}
    audio = play(renderer, cue("organ", seconds, False, tail=tail, rate=rate, channels=2, **lanes))
    assert (audio.shape, audio.dtype) == ((round((seconds + tail) * rate), 2), np.float32)
    assert 0 < np.abs(audio).max() < 4


def test_a_prompt_far_from_all_it_knows_is_pointed_out(renderer):
    assert renderer.render(cue("a mellow solo cello", 0.1)).notices == []
    (notice,) = renderer.render(cue("a newsreader discussing tax law", 0.1)).notices
    assert "far from every sound" in notice
    assert "the nearest are " in notice


@pytest.mark.parametrize(("pitch", "warned"), [(22, True), (28, False), (100, False), (107, True)])
def test_notes_outside_the_models_compass_are_pointed_out(renderer, pitch, warned):
    notices = renderer.render(cue("piano", 0.5, notes=(Note(0, 0.5, pitch),))).notices
    assert any("outside MIDI 25 to 104" in notice for notice in notices) == warned


def test_a_peak_over_full_scale_is_kept_and_pointed_out(renderer):
    rendering = renderer.render(cue("rain", 1.0, False, volume=((0, 18),)))
    peak = 20 * np.log10(np.abs(rendering.takes[0].audio).max())
    assert peak > 0
    assert f"peaks {peak:.1f} dB over full scale" in rendering.notices[0]


def test_progress_rises_and_can_cancel(renderer):
    seen = []

    def progress(fraction):
        seen.append(fraction)
        if fraction > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        renderer.render(cue("rain", 1.0), progress)
    assert seen == sorted(set(seen))
    assert 0 < seen[0] < 0.5 < seen[-1] < 0.7


@pytest.mark.parametrize("seed", range(3))
def test_the_finish_supplies_fast_moves_and_silence(either, seed):
    lane = ((0, 0), (1, 0), (1, -15), (1.1, -15), (1.1, 0), (2, 0), (2, -200))
    audio = play(either, cue("rain", 3.0, False, volume=lane, seed=seed))
    assert [level(audio, 0.2, 0.8), level(audio, 1.01, 1.09)] == pytest.approx([-18, -33], abs=3)
    assert level(audio, 2.02, 3) < -150


@given(st.floats(-5, 5), st.floats(-40, 6), st.sampled_from([22050, 44100, 48000]))
def test_the_finish_removes_a_small_error_of_level(error, lane, rate):
    noise = np.random.default_rng(0).standard_normal((2 * rate, 1)) * 10 ** ((lane - 18 + error) / 20)
    done = finish(noise, rate, cue("rain", 2.0, volume=((0, lane),)), Canvas(44, RATE, 2048, None))
    assert 20 * np.log10(done.std()) == pytest.approx(lane - 18, abs=0.2)
    assert done[0, 0] == done[-1, 0] == 0
