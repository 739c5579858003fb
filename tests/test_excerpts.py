"""Cues cut from MIDI files for the evaluation."""

import json
from pathlib import Path

import mido
import numpy as np
import pytest

from bridge.excerpts import read_excerpts
from engine.evaluation.rows import MIDI_ROWS, ROWS
from engine.evaluation.sessions import TRAITS, sessions
from engine.evaluation.sources import source_of

REAL_MIDI = Path(__file__).parents[2] / "shared" / "real-files" / "midi"


@pytest.fixture
def folder(tmp_path):
    """Half a minute of very high eighth notes in 7/8, at changing velocities."""
    track = mido.MidiTrack([mido.MetaMessage("time_signature", numerator=7, denominator=8)])
    for n in range(120):
        track.append(mido.Message("note_on", note=108 + n % 5, velocity=60 + 10 * (n % 4)))
        track.append(mido.Message("note_off", note=108 + n % 5, time=240))
    mido.MidiFile(tracks=[track]).save(tmp_path / "seven.mid")
    return tmp_path


def test_an_excerpt_starts_on_a_bar_and_holds_what_render_reads(folder, cuelatch):
    excerpts = read_excerpts(folder)
    assert [(one.start, set(one.meters)) for one in excerpts] == [(0, {7}), (8.75, {7}), (17.5, {7})]
    read = cuelatch("lanes", "--midi", folder / "seven.mid", "--start", 8.75, "--seconds", 8, "--json")
    lanes, cue = json.loads(read.out), excerpts[1].cue
    assert [[note.start, note.end, note.pitch, note.velocity] for note in cue.notes] == lanes["notes"]
    assert (list(cue.beats), [list(point) for point in cue.volume]) == (lanes["beats"], lanes["volume"])


def test_parts_move_by_octaves_keep_their_dynamics_or_get_a_drawn_lane_and_ramp_whole(folder):
    excerpts = {one.start: one for one in read_excerpts(folder)}
    made = sessions("midi-melody+volume+grid", list(excerpts.values()), len(TRAITS))
    assert {notes["start"] for _, notes in made[:3]} == set(excerpts)
    for cue, notes in made:
        low, high = source_of(cue.prompt).compass
        assert all(low <= note.pitch <= high for note in cue.notes)
        assert (cue.notes[0].pitch - excerpts[notes["start"]].cue.notes[0].pitch) % 12 == 0
        assert [note.start for note in cue.notes] == pytest.approx(cue.beats)
    assert [cue.volume == excerpts[notes["start"]].cue.volume for cue, notes in made[:2]] == [False, True]
    gaps = np.diff(made[-1].cue.beats)
    assert gaps.max() > 1.12 * gaps.min()


@pytest.mark.skipif(not REAL_MIDI.is_dir(), reason="needs ../shared/real-files")
def test_real_files_give_over_a_hundred_different_cues_with_every_trait():
    excerpts, traits = read_excerpts(REAL_MIDI), set()
    for row in MIDI_ROWS:
        made = sessions(row, excerpts, 20)
        assert len({(notes["track"], notes["start"]) for _, notes in made}) == 20
        assert all(cue.follow.keys() >= set(ROWS[row].lanes) and cue.raw for cue, _ in made)
        assert sessions(row, excerpts, 3) == made[:3]
        traits |= {trait for _, notes in made for trait in notes["traits"].split(", ")}
    assert traits >= set(TRAITS)
