from dataclasses import replace

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from PIL import Image

from bridge.plot import HEARD, draw
from engine.cue import LANES, Cue, Note
from engine.meters import Reading, measure
from engine.recording import Recording

RATE = 22050
CUE = Cue("a tone", 1, volume=((0, -6),), notes=(Note(0, 1, 69),), hits=(0,), beats=(0, 0.5))
TONE = 0.1 * np.sin(2 * np.pi * 440 * np.arange(RATE) / RATE)


def drawn(tmp_path, cue, audio, readings):
    draw(tmp_path / "plot.part", cue, audio, RATE, readings)
    with Image.open(tmp_path / "plot.part") as image:
        assert (image.format, image.info["Title"]) == ("PNG", cue.prompt)
        return np.asarray(image.convert("RGB")) / 255


def heard_pixels(picture):
    return np.abs(picture - to_rgb(HEARD)).max(axis=2) < 0.02


def test_a_heard_hit_is_drawn_at_its_time(tmp_path):
    reading = Reading("hits", {}, "hits", np.array([0.5]), np.array([0.25]))
    picture = drawn(tmp_path, CUE, TONE, [reading])
    assert heard_pixels(picture).sum(axis=0).argmax() / picture.shape[1] == pytest.approx(0.29, abs=0.02)


@pytest.mark.filterwarnings("error::UserWarning")
def test_no_lane_gives_a_bare_spectrogram_and_any_prompt_stays_text(tmp_path):
    picture = drawn(tmp_path, replace(CUE, prompt=r"$\frac{ $5 雨 дождь مطر " * 20), TONE, [])
    assert np.ptp(picture, axis=2).max() < 0.02
    middle = picture[:, 300:900, 0].mean(axis=1)
    assert (np.abs(middle - 0.35) < 0.15).sum() > 3  # the tone's dark band


def test_chords_get_a_panel_of_their_own(tmp_path):
    cue = replace(CUE, notes=(Note(0, 1, 69), Note(0, 1, 72)), follow={"notes": 1.0})
    upper, lower = np.array_split(heard_pixels(drawn(tmp_path, cue, TONE, measure(cue, TONE, RATE))), 2)
    assert lower.sum() > 2000 > upper.sum()


@pytest.mark.parametrize(("seconds", "gain"), [(1, 1), (0.05, 0)])
@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
def test_every_lane_gets_a_panel(tmp_path, seconds, gain):
    cue = replace(CUE, seconds=seconds, follow={lane: 1.0 for lane in LANES if CUE.rows(lane)})
    picture = drawn(tmp_path, cue, gain * TONE, measure(cue, gain * TONE, RATE))
    assert picture.shape[0] > 1200
    assert not gain or all(panel.sum() > 100 for panel in np.array_split(heard_pixels(picture), 4))


@pytest.mark.parametrize(
    ("lanes", "panels"), [("sketch", 3), ("sketch brightness", 3), ("timbre", 2), ("sketch timbre", 4)]
)
@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
def test_each_contour_and_the_timbre_get_a_panel(tmp_path, lanes, panels):
    sound, follow = Recording(TONE, RATE), dict.fromkeys(lanes.split(), 1.0)
    cue = replace(CUE, sketch=sound, timbre=sound, brightness=((0, 900),), follow=follow)
    picture = drawn(tmp_path, cue, TONE, measure(cue, TONE, RATE))
    assert picture.shape[0] == pytest.approx(132 + 286 * panels, abs=2)
    filled = [panel.sum() > 500 for panel in np.array_split(heard_pixels(picture), panels)]
    assert filled == [lanes != "timbre"] + [True] * (panels - 1)
    drawn(tmp_path, cue, 0 * TONE, measure(cue, 0 * TONE, RATE))
