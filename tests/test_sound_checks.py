"""The sound checks' measures, on sounds whose figures are known."""

import numpy as np
import pytest

from benchmarks.sound_checks import traits
from benchmarks.sound_checks.likeness import likeness, patches
from engine.training.data.arranging import repitch

RATE = 44100
TIME = np.arange(3 * RATE) / RATE
NOISE, OTHER = np.random.default_rng(0).normal(size=(2, len(TIME))).astype(np.float32)


def tone(hertz):
    return np.sin(2 * np.pi * np.cumsum(hertz + 0 * TIME) / RATE).astype(np.float32)


@pytest.mark.parametrize("ramp", [0.002, 0.03])
def test_rise_time_is_that_of_the_attack(ramp):
    since = TIME % 1
    plucks = tone(3000) * np.minimum(since / ramp, np.exp(-8 * (since - ramp)))
    assert traits.rise_ms(plucks) == pytest.approx(600 * ramp, abs=0.5)


def test_vibrato_has_its_depth_and_rate_and_a_straight_note_has_none():
    depth, rate = traits.vibrato(tone(440 * 2 ** (20 / 1200 * np.sin(2 * np.pi * 5.5 * TIME))), 69)
    assert (depth, rate) == (pytest.approx(20, abs=2.5), pytest.approx(5.5, abs=0.1))
    depth, rate = traits.vibrato(tone(440), 69)
    assert depth < 1
    assert np.isnan(rate)


def test_breath_is_the_noise_between_partials():
    breathy, clean = (traits.breath_db(tone(440) + tone(880) + gain * NOISE, 69) for gain in (0.1, 0.01))
    assert breathy - clean == pytest.approx(20, abs=0.5)


def test_noise_with_tones_in_it_rings():
    tones = sum(tone(hertz) for hertz in (700, 1900, 3100, 5300))
    assert traits.ringing_db(NOISE) < 4 < 8 < traits.ringing_db(NOISE + 0.2 * tones)


def test_brightness_ignores_level_and_faint_hiss():
    assert traits.brightness(0.001 * (tone(880) + 0.001 * NOISE), 69) == pytest.approx(12, abs=0.1)


def test_a_repitched_excerpt_is_a_copy_and_other_noise_is_not():
    known = patches([NOISE])
    assert likeness(0.1 * repitch(NOISE[12345:], 2.1), known) > 0.6 > 0.3 > likeness(OTHER, known)
