"""Where `perform` finds phrases, and where it puts them on the timeline, with no device and no waiting."""

from collections import deque

import mido
import numpy as np
import pytest
from conftest import ROOT, quarter_frames
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from pythonosc.osc_message_builder import build_msg

from bridge.perform.gate import FRAME, Gate
from bridge.perform.phrases import PRE_ROLL, RELEASE, BySound
from bridge.perform.playhead import Playhead
from bridge.perform.source import Moment
from bridge.perform.sync import Sync, timecode_seconds
from engine.recording import read_recording

SKETCHES = sorted((ROOT.parent / "shared" / "sketches").glob("*.[wmfo]*"))


def phrases_in(levels, pause=0.8, deaf=(0, 0)):
    gate, phrases = Gate(), deque()
    by_sound = BySound(phrases, pause)
    for index, level in enumerate(levels):
        ignored = deaf[0] <= index * FRAME < deaf[1]
        by_sound.hear(Moment(index * FRAME, gate.hears(level, not ignored)), ignored)
    return [(phrase.begin, phrase.end) for phrase in phrases if phrase.closed]


@given(st.floats(-90, -30), st.lists(st.tuples(st.integers(1, 200), st.integers(1, 200)), max_size=6))
def test_phrases_are_the_sounds_between_long_pauses_in_any_room(room, gestures):
    levels, expected = [room] * 100, []
    for length, gap in gestures:
        if not expected or expected[-1][1] is not None:
            expected.append([len(levels) * FRAME - PRE_ROLL, None])
        levels += [max(room + 20, -50)] * length
        end = len(levels) * FRAME + RELEASE
        expected[-1][1] = end if gap >= 80 else None
        levels += [room] * gap
    if expected:
        expected[-1][1] = end
    found = phrases_in(levels + [room] * 100, pause=0.795)
    assert np.array(found) == approx(np.array(expected))


def test_a_fan_that_starts_becomes_the_room():
    found = phrases_in([-70] * 100 + [-45] * 2000 + [-20] * 50 + [-45] * 100)
    assert found[1:] == [approx((20.9, 21.7))]


def test_a_take_that_rings_on_after_it_was_played_starts_nothing():
    assert phrases_in([-70] * 100 + [-20] * 150 + [-70] * 100, deaf=(1, 2)) == []


@pytest.mark.parametrize("path", SKETCHES, ids=lambda path: path.name)
@pytest.mark.parametrize("room", [-80, -55])
def test_real_voices_fall_within_their_phrases(path, room):
    voice = read_recording(path)
    audio = np.pad(voice.audio / np.abs(voice.audio).max() / 2, (voice.rate, 2 * voice.rate))
    size = round(FRAME * voice.rate)
    frames = audio[: len(audio) // size * size].reshape(-1, size)
    noise = 10 ** (room / 20) * np.random.default_rng(0).standard_normal(frames.shape)
    inside = np.zeros(len(frames), bool)
    for begin, end in phrases_in(20 * np.log10((frames + noise).std(1))):
        inside[round(begin / FRAME) : round(end / FRAME)] = True
    assert np.square(frames[inside]).sum() > 0.995 * np.square(frames).sum()


def passes(events, tempo=None):
    """The beginning, end and position of each pass of the transport."""
    phrases = deque()
    sync = Sync(Playhead(phrases, tempo))
    for at, message in sorted(events, key=lambda event: event[0]):
        sync.receive(at, message)
    sync.update(1e6)
    return np.array([(p.begin, p.end, sync.playhead.position(p.begin, p.end)) for p in phrases])


def mmc(*data):
    return mido.Message("sysex", data=(0x7F, 0x7F, 6, *data))


@given(st.integers(0, 23 * 3600 * 25), st.integers(0, 7), st.integers(0, 2**32))
def test_timecode_places_a_pass_to_the_millisecond_wherever_it_is_joined(first, missed, seed):
    late = np.random.default_rng(seed).uniform(0, 0.001, 100)
    events = [(at + delay, piece) for (at, piece), delay in zip(quarter_frames(first, 1), late, strict=True)]
    ((_, end, position),) = passes(events[missed:])
    assert (end, position) == approx((0.99, first / 25 + missed / 100), abs=0.001)


@pytest.mark.parametrize(
    ("code", "seconds"),
    [
        ((0x01, 0, 0, 12), 3600.5),
        ((0x60, 1, 0, 15), 60.5),
        ((0x40, 1, 0, 2), 1800 * 1.001 / 30),  # drop frame skips two numbers a minute
        ((0x41, 0, 0, 0), 107_892 * 1.001 / 30),  # but not every tenth
    ],
)
def test_every_frame_rate_is_read(code, seconds):
    assert timecode_seconds(*code)[0] == approx(seconds, abs=1e-6)


def test_a_phrase_late_in_a_long_pass_is_placed_though_the_clocks_drift():
    playhead = Playhead(None)
    for now in np.arange(0, 3600, 0.08):
        playhead.timecode(now, 1.0001 * now)
    assert playhead.position(3500, 3503) == approx(3500.35, abs=0.001)


def test_each_turn_of_a_loop_is_a_pass():
    turn = quarter_frames(250, 2)
    found = passes(turn + [(2 + at, piece) for at, piece in turn])
    assert found[:, 2] - found[:, 0] == approx([10, 8])


@pytest.mark.parametrize(("bpm", "tempo"), [(96, None), (93.33, 93.33)])
def test_a_midi_clock_counts_from_its_song_position_and_goes_on_after_a_stop(bpm, tempo):
    beat, late = 60 / bpm, np.random.default_rng(0).uniform(0, 0.002, 96)
    events = [(0, mido.Message("songpos", pos=1600))]
    for start in (1, 10):
        events += [(start, mido.Message("continue")), (start + 4 * beat, mido.Message("stop"))]
        events += [(start + tick * beat / 24 + late[tick], mido.Message("clock")) for tick in range(96)]
    assert passes(events, tempo)[:, 2] == approx([400 * beat, 404 * beat], abs=0.003)


def test_mmc_rolls_from_where_it_located_and_says_nothing_where_it_did_not():
    events = [(0, mmc(0x44, 6, 1, 0x20, 1, 2, 5, 0)), (1, mmc(3)), (3, mmc(1)), (4, mmc(2)), (5, mmc(9))]
    assert passes(events).tolist() == [[1, 3, approx(62.2)], [4, 5, None]]


def test_reapers_running_time_outweighs_a_late_play():
    times = [(1 + n / 10, build_msg("/time", 5 + n / 10)) for n in range(1, 10)]
    events = [(0, build_msg("/time", 5.0)), (1.06, build_msg("/play", 1.0)), (2, build_msg("/play", 0.0))]
    assert passes(events + times) == approx(np.array([[1.06, 2, 5.06]]))
