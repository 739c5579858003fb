import time
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.cue import Note
from engine.harmony import harmony
from engine.melody import melody

TIMES = np.arange(-0.505, 3.5, 0.01)


def played(*rows):
    return harmony([Note(*row) for row in rows])


def classes(whole, *times):
    return [list(np.flatnonzero(row)) for row in whole.classes_at(np.array(times))]


@pytest.mark.parametrize(
    "rows",
    [
        [],
        [(0, 0.55, 60), (0.5, 1.2, 62), (1, 2, 64)],
        [(0, 1, 48), (0.01, 1, 60), (0, 1, 72)],
        [(0, 1.1, 48), (0, 1.1, 60), (1, 2, 50), (1, 2, 62)],
    ],
    ids=["nothing", "legato", "octaves", "legato octaves"],
)
def test_these_are_no_chords(rows):
    assert not played(*rows).has_chords
    assert not played(*rows).classes_at(TIMES).any()


@pytest.mark.parametrize("step", [0, 0.012, 0.06, -0.06])
def test_a_rolled_chord_is_whole_from_its_one_attack(step):
    whole = played(*((1 + n * step, 2, pitch) for n, pitch in enumerate((48, 55, 60, 64))))
    start = min(1, 1 + 3 * step)
    assert whole.starts == [start]
    assert classes(whole, start - 0.01, start, 1.99, 2) == [[], [0, 4, 7], [0, 4, 7], []]
    assert len(whole.voices) == 4


def test_legato_chords_do_not_blur():
    whole = played(*((0, 1.1, p) for p in (48, 64, 67, 70)), *((1, 2, p) for p in (53, 69, 72)))
    assert classes(whole, 0.99, 1.05) == [[0, 4, 7, 10], [0, 5, 9]]
    assert len(whole.voices) == 4


def test_notes_under_a_held_one_are_struck_and_outlast_it():
    whole = played((-1, 2, 72), (0.5, 1, 52), (1.5, 3, 55))
    assert whole.starts == [0, 0.5, 1.5]
    assert classes(whole, 0.2, 0.7, 1.2, 1.7, 2.5) == [[], [0, 4], [], [0, 7], []]
    assert list(whole.held_at(np.array([1.2, 2.5, 3]))) == [True, True, False]


def test_a_fast_run_over_a_bass_keeps_its_attacks():
    run = [(n / 16, (n + 1) / 16, 72 + n) for n in range(6)]
    assert played((0, 2, 36), *run).starts == [n / 16 for n in range(6)]


def test_a_bend_moves_a_chord_tone():
    whole = harmony([Note(0, 1, 60), Note(0, 1, 62, bend=((0.5, 1.9),))])
    assert classes(whole, 0.25, 0.75) == [[0, 2], [0, 4]]


def test_fifty_thousand_held_notes_take_linear_time():
    notes = [Note(i / 100, 500 + i / 1e6, 30 + i % 60) for i in range(50_000)]
    began = time.process_time()
    assert harmony(notes).classes_at(np.array([400.0])).all()
    assert time.process_time() - began < 5


def any_notes(pitches):
    def note(start, length, pitch):
        return Note(start / 100, (start + length) / 100, pitch)

    return st.lists(st.builds(note, st.integers(-30, 200), st.integers(1, 100), pitches), max_size=10)


@given(
    any_notes(st.sampled_from((48, 60, 72))) | any_notes(st.integers(58, 64)).map(lambda n: melody(n).notes)
)
def test_without_chords_it_agrees_with_the_melody(notes):
    whole, line = harmony(notes), melody(notes)
    assert not whole.has_chords
    assert whole.starts == line.starts
    assert (whole.held_at(TIMES) == ~np.isnan(line.pitch_at(TIMES))).all()


@given(any_notes(st.integers(48, 76)))
def test_the_voices_are_lines_that_add_up_to_the_chords(notes):
    whole = harmony(notes)
    sounding = np.zeros((len(TIMES), 12), bool)
    for voice in whole.voices:
        assert all(a.end <= b.start for a, b in pairwise(voice.notes))
        pitch = voice.pitch_at(TIMES)
        sounding[~np.isnan(pitch), pitch[~np.isnan(pitch)].astype(int) % 12] = True
    assert (whole.held_at(TIMES) == sounding.any(axis=1)).all()
    assert (whole.classes_at(TIMES) == sounding & (sounding.sum(axis=1) > 1)[:, None]).all()
    assert set(whole.starts) <= {max(note.start, 0) for note in notes}
    assert (harmony(notes[::-1]).classes_at(TIMES) == whole.classes_at(TIMES)).all()
    if whole.has_chords:
        assert sorted(n.pitch for v in whole.voices for n in v.notes) == sorted(n.pitch for n in notes)
