"""MIDI files, as `cuelatch lanes` shows them."""

import math
import struct
from itertools import pairwise

import mido
import numpy as np
import pytest
from conftest import REAL_MIDI, bend, control, meta, meter, note, tempo
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from bridge.readers.midi_events import Event, play
from bridge.readers.performance import performed_lanes
from bridge.readers.timeline import Timeline
from engine.cue import Cue


def level(read, time):
    return np.interp(time, *zip(*read["volume"], strict=True))


def rpn(at, number, value):
    return control(at, 101, 0) + control(at, 100, number) + control(at, 6, value)


def name(text):
    return meta(0, "track_name", name=text)


# Time


def test_notes_are_in_seconds_at_120_bpm_unless_told_otherwise(midi, lanes):
    read = lanes("--midi", midi(note(0, 1, 60) + note(2, 3.8, 67)))
    assert read["notes"] == [[0, 0.5, 60, 100], [1, 1.9, 67, 100]]
    assert read["seconds"] == 2
    assert read["beats"] == [0, 0.5, 1, 1.5]
    assert read["follow"] == {"notes": 1}


def test_tempo_counts_from_any_track(midi, lanes):
    read = lanes("--midi", midi(tempo(0, 60), note(1, 4), tempo(2, 240)))
    assert read["notes"] == [[1, 2.5, 60, 100]]
    assert read["beats"] == [0, 1, 2, 2.25]


def test_type_2_tracks_keep_their_own_tempo(midi, lanes):
    song = midi(tempo(0, 60) + note(0, 1), tempo(0, 240) + note(0, 1), kind=2)
    assert [lanes("--midi", song, "--track", n)["seconds"] for n in (1, 2)] == [1, 0.25]


def test_bars_and_beats_follow_the_meter(midi, lanes):
    song = midi(meter(0, 3, 4) + meter(6, 6, 8) + meter(9, 5, 8), note(0, 20))
    assert lanes("--midi", song, "--bars", "2")["beats"] == [0, 0.5, 1]
    read = lanes("--midi", song, "--bars", "3-4")
    assert read["seconds"] == 2.75
    assert read["beats"] == [0, 0.75, 1.5, 1.75, 2, 2.25, 2.5]


def test_a_meter_change_in_mid_bar_starts_a_bar(midi, lanes):
    song = midi(meter(0, 4, 4) + meter(1, 3, 4), note(0, 1, 55) + note(1, 9))
    assert lanes("--midi", song, "--bars", "1")["notes"] == [[0, 0.5, 55, 100]]
    assert lanes("--midi", song, "--bars", "2")["seconds"] == 1.5


def test_a_selection_cuts_notes_at_both_edges(midi, lanes):
    song = midi(note(0, 1, 50) + note(1, 4, 60) + note(5, 9, 62) + note(10, 11, 70))
    read = lanes("--midi", song, "--start", 1.25, "--seconds", 2)
    assert read["notes"] == [[0, 0.75, 60, 100], [1.25, 2, 62, 100]]
    assert read["beats"] == [0.25, 0.75, 1.25, 1.75]


def test_loose_timing_leaves_no_slivers_and_loses_no_downbeat(midi, lanes):
    song = midi(note(3, 4.02, 50) + note(3.98, 7, 60) + note(7.98, 9, 70), note(3.98, 4.1, 36, channel=9))
    assert lanes("--midi", song, "--bars", 2, "--track", 1)["notes"] == [[0, 1.5, 60, 100]]
    assert lanes("--midi", song, "--bars", 2, "--track", 2)["hits"] == [0]


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(20, 300)), max_size=6), st.floats(0, 20))
def test_beats_are_whole_quarters_under_any_tempo_map(changes, start):
    timeline, position = Timeline(), 0.0
    for thirds, bpm in changes:
        position += thirds / 3
        timeline.set_tempo(position, 60 / bpm)
    positions = [timeline.position(start + time) for time in timeline.beats(start, 10)]
    assert positions == approx(list(range(round(positions[0]), round(positions[-1]) + 1)), abs=1e-4)
    assert timeline.time(positions[0] - 1) < start
    assert timeline.time(positions[-1] + 1) > start + 10 - 1e-4


# Notes


def test_overlapping_notes_of_one_pitch_end_in_order(midi, lanes):
    read = lanes("--midi", midi(note(0, 1.1) + note(1, 2)))
    assert [row[:2] for row in read["notes"]] == [[0, 0.55], [0.5, 1]]


def test_missing_and_stray_note_offs(midi, lanes):
    events = note(0, 1)[:1] + note(1, 2) + note(3, 4) + note(0, 2, 70)[1:] + note(5, 6, 64)[:1] + name("x")
    read = lanes("--midi", midi(events + meta(8, "marker", text="end")))
    assert [row[:3] for row in read["notes"]] == [[0, 0.5, 60], [0.5, 1, 60], [1.5, 2, 60], [2.5, 4, 64]]


def test_all_notes_off_ends_a_note(midi, lanes):
    assert lanes("--midi", midi(note(0, 8) + control(2, 123, 0)))["notes"] == [[0, 1, 60, 100]]


def test_a_mode_message_spares_the_note_on_its_own_tick(midi, lanes):
    assert lanes("--midi", midi(note(0, 2) + control(0, 127, 0)))["notes"] == [[0, 1, 60, 100]]


def test_the_pedal_holds_a_note_to_the_next_or_to_its_release(midi, lanes):
    keys = note(0, 0.2, 60) + note(0.02, 0.2, 64) + note(1, 1.2, 62) + note(4, 4.2, 65)
    read = lanes("--midi", midi(control(0.1, 64, 100) + keys + control(3, 64, 20)))
    assert [row[1:3] for row in read["notes"]] == [[0.5, 60], [0.5, 64], [1.5, 62], [2.1, 65]]


def test_a_pedal_that_is_never_lifted_rings_on_but_sets_no_length(midi, lanes):
    path = midi(control(0, 64, 127) + note(0, 1) + meta(4, "marker", text="end"))
    assert lanes("--midi", path, "--seconds", 5)["notes"] == [[0, 5, 60, 100]]
    assert lanes("--midi", path)["seconds"] == 2


def test_bend_starts_from_where_the_wheel_stands(midi, lanes):
    song = midi(bend(0, 4096) + note(1, 3) + bend(2, -8192) + bend(3, 0) + note(3, 4))
    assert lanes("--midi", song)["bends"] == [[[0.5, 1], [1, -2]], []]
    assert lanes("--midi", song, "--start", 1.25)["bends"] == [[[0, -2]], []]


def test_bend_range_and_tuning_come_from_their_parameters(midi, lanes):
    wide = rpn(0, 0, 12) + control(0, 38, 50)
    other = control(0, 99, 1) + control(0, 98, 8) + control(0, 6, 70)
    assert lanes("--midi", midi(wide + other + bend(0, 4096) + note(0, 1)))["bends"] == [[[0, 6.25]]]
    assert lanes("--midi", midi(rpn(0, 1, 96) + rpn(0, 2, 62) + note(0, 1)))["bends"] == [[[0, -1.5]]]


def test_a_reset_centres_the_wheel_and_lifts_the_pedal(midi, lanes):
    read = lanes(
        "--midi", midi(control(0, 64, 127) + bend(0, 4096) + note(0, 1) + control(2, 121, 0) + note(4, 5))
    )
    assert read["notes"][0][1] == 1
    assert read["bends"] == [[[0, 1]], []]


def test_the_drum_channel_gives_hits(midi, lanes):
    drums = note(0, 0, 36, channel=9) + note(0, 0.1, 42, channel=9) + note(3.5, 3.6, 38, channel=9)
    read = lanes("--midi", midi(drums))
    assert (read["notes"], read["hits"], read["follow"], read["seconds"]) == ([], [0, 1.75], {"hits": 1}, 2)


# Dynamics


def test_velocity_follows_the_general_midi_law_and_holds_through_rests(midi, lanes):
    read = lanes("--midi", midi(note(1, 2, 60, 100) + note(4, 5, 60, 50)))
    assert [level(read, time) for time in (0, 1.9, 2.1)] == approx([0, 0, -12.04], abs=0.01)
    assert read["follow"] == {"volume": 1, "notes": 1}


@pytest.mark.parametrize("fader", [20, 127])
def test_a_swell_is_the_same_under_any_mix_setting(midi, lanes, fader):
    read = lanes("--midi", midi(control(0, 7, fader) + control(0, 11, 30) + note(0, 4) + control(2, 11, 120)))
    assert [level(read, time) for time in (0.9, 1.1)] == approx([-24.08, 0], abs=0.01)


def test_a_part_mixed_low_by_its_velocities_counts_from_its_hardest_stroke(midi, lanes):
    read = lanes("--midi", midi(note(0, 1, 60, 34) + note(1, 2, 60, 17)))
    assert [level(read, time) for time in (0.4, 0.6)] == approx([0, -12.04], abs=0.01)


def test_volume_and_expression_multiply(midi, lanes):
    moves = (
        control(0, 7, 120) + control(0, 11, 120) + control(1, 7, 60) + control(2, 11, 60) + control(3, 7, 0)
    )
    read = lanes("--midi", midi(moves + note(0, 4)))
    assert [level(read, time) for time in (0.2, 0.7, 1.2, 1.7)] == approx([0, -12.04, -24.08, -100], abs=0.01)


def test_a_quiet_passage_stays_quiet_when_selected_alone(midi, lanes):
    song = midi(note(0, 8) + control(0, 11, 120) + control(4, 11, 60) + control(6, 11, 30))
    assert level(lanes("--midi", song, "--bars", 2), 0) == approx(-12.04, abs=0.01)


def test_settings_that_do_not_move_under_a_note_do_not_steer(midi, lanes):
    song = midi(control(0, 7, 127) + control(0.5, 7, 40) + note(1, 2, 60, 70) + control(3, 7, 127))
    read = lanes("--midi", song, "--seconds", 4)
    assert (read["volume"], read["follow"]) == ([], {"notes": 1})
    assert lanes("--midi", song, "--follow", "volume")["volume"] == [[0, 0]]


def test_the_loudest_key_that_is_down_sets_the_level(midi, lanes):
    song = midi(note(0, 2.05, 72, 100) + note(1, 1.5, 48, 25) + note(2, 3, 71, 50))
    read = lanes("--midi", song)
    assert [level(read, time) for time in (0.6, 1.01)] == approx([0, -12.04], abs=0.01)


def test_controllers_come_from_a_track_without_notes_but_not_from_another_part(midi, lanes):
    swell, other_part = control(1, 11, 64), note(0, 2, 40) + bend(0, 4096)
    read = lanes("--midi", midi(note(0, 2), swell, other_part), "--track", 1)
    assert level(read, 0.75) == approx(40 * math.log10(64 / 127), abs=0.01)
    assert read["bends"] == [[]]


@given(
    st.lists(
        st.builds(
            Event,
            st.integers(-20, 100).map(lambda step: step / 40),
            st.sampled_from([0x80, 0x90, 0x90, 0x91, 0x99, 0xB0, 0xB0, 0xB1, 0xE0]),
            st.sampled_from([6, 7, 11, 38, 64, 100, 101, 120, 121, 123]),
            st.sampled_from([0, 1, 64, 127]),
        ),
        max_size=40,
    )
)
def test_any_events_give_lanes_that_a_cue_accepts(events):
    found = performed_lanes(play(events, 2.5), 0.0, 2.0)
    cue = Cue("sound", 2.0, volume=found.volume, notes=found.notes, hits=found.hits)
    assert cue.volume == found.volume
    assert all(0 <= n.start < n.end <= 2 for n in cue.notes)
    assert all(decibels <= 4.2 for _, decibels in cue.volume)
    inside = [event for event in events if event.strikes and 0 <= event.time < 1.9]
    assert {event.time for event in inside} <= {*cue.hits, *(n.start for n in cue.notes)}


# Tracks


@pytest.fixture
def band(midi):
    parts = [("Violin  ", 76), ("Cello", 48), ("Cello", 43), ("Flûte solo".encode().decode("latin1"), 84)]
    return midi(tempo(0, 120), *(name(text) + note(0, 1, pitch) for text, pitch in parts))


@pytest.mark.parametrize(("track", "pitch"), [("1", 76), ("3", 43), ("violin", 76), ("flûte", 84)])
def test_a_track_is_chosen_by_number_or_name(band, lanes, track, pitch):
    assert lanes("--midi", band, "--track", track)["notes"][0][2] == pitch


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ((), "has 4 tracks; choose with --track from 1 (Violin), 2 (Cello), 3 (Cello), 4 (Flûte solo)."),
        (
            ("--track", "cello"),
            "several tracks called 'cello'; choose with --track from 2 (Cello), 3 (Cello).",
        ),
        (("--track", "5"), "has no track '5'"),
        (("--track", "0"), "has no track '0'"),
        (("--track", "tuba"), "has no track 'tuba'"),
    ],
)
def test_an_unclear_track_lists_the_choices(band, refusal, words, expected):
    assert expected in refusal("lanes", "--midi", band, *words)


def test_the_channels_of_a_type_0_file_are_its_tracks(midi, lanes):
    song = midi(note(0, 1, 36, channel=9) + note(0, 1, 70, channel=4) + note(0, 1, 50, channel=2), kind=0)
    assert lanes("--midi", song, "--track", 2)["notes"] == [[0, 0.5, 70, 100]]
    assert lanes("--midi", song, "--track", "drums")["hits"] == [0]


def test_a_file_without_notes_still_gives_its_grid(midi, lanes, refusal):
    song = midi(tempo(0, 60))
    assert lanes("--midi", song, "--bars", 1, "--follow", "grid")["beats"] == [0, 1, 2, 3]
    assert "no notes" in refusal("lanes", "--midi", song)


# Oddities

NOTE = "60 903c64 60 803c00"  # from tick 96 to tick 192
END = "00 ff2f00"


def chunk(kind, body):
    return kind + struct.pack(">L", len(bytes.fromhex(body))) + bytes.fromhex(body)


def smf(body=NOTE + END, tracks=1, division="0060", before=b""):
    return chunk(b"MThd", f"0001 {tracks:04x} {division}") + before + chunk(b"MTrk", body)


ODDITIES = {
    "bad key signature": smf("00 ff5902 00ff" + NOTE + END),
    "bad SMPTE offset": smf("00 ff5405 ff63636363" + NOTE + END),
    "unknown meta event that takes time": smf("30 ff0801 41 30 903c64 60 803c00" + END),
    "SysEx byte over 127": smf("00 f003 41ff f7" + NOTE + END),
    "tempo of zero": smf("00 ff5103 000000" + NOTE + END),
    "meter of zero": smf("00 ff5804 00021808" + NOTE + END),
    "short time signature": smf("00 ff5802 0402" + NOTE + END),
    "name that is not UTF-8": smf("00 ff0302 83ff" + NOTE + END),
    "running status and velocity 0": smf("60 903c64 60 3c00" + END),
    "running status across a SysEx": smf("60 903c64 30 f002 41f7 30 3c00" + END),
    "running status across a meta event": smf("60 903c64 30 ff0101 41 30 3c00" + END),
    "clock and song position from a cable": smf("00 f8 00 f20102" + NOTE + END),
    "short tempo": smf("00 ff5101 07" + NOTE + END),
    "no end of track": smf(NOTE),
    "padding in the track": smf(NOTE + END + "000000"),
    "padding after the file": smf() + b"\x1a" * 50,
    "too many tracks announced": smf(tracks=3),
    "too few tracks announced": smf(tracks=0),
    "foreign chunk": smf(before=chunk(b"XFIH", "010203")),
    "RIFF wrapper": b"RIFF\x2e\0\0\0RMIDdata\x22\0\0\0" + smf() + b"LIST\4\0\0\0INFO",
    "SMPTE division, 24 frames of 8 ticks": smf("00 ff5103 0f4240" + NOTE + END, division="e808"),
}


@pytest.mark.parametrize("oddity", ODDITIES)
def test_a_harmless_oddity_never_stops_a_read(tmp_path, lanes, oddity):
    (tmp_path / "odd.mid").write_bytes(ODDITIES[oddity])
    assert lanes("--midi", tmp_path / "odd.mid")["notes"] == [[0.5, 1, 60, 100]]


def test_tempo_sets_the_beats_of_an_smpte_file(tmp_path, lanes):
    (tmp_path / "film.mid").write_bytes(smf("60 ff5103 0f4240" + NOTE + END, division="e808"))
    assert lanes("--midi", tmp_path / "film.mid", "--seconds", 3)["beats"] == [0, 0.5, 1.5, 2.5]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"", "not a MIDI file"),
        (b"RIFF\0\0\0\0WAVEfmt ", "not a MIDI file"),
        (smf()[:10], "damaged"),
        (smf()[:-6], "damaged"),
        (smf(division="0000"), "damaged"),
        (smf("00 3c64" + END), "belongs to no event"),
        (smf("ff" * 400 + NOTE + END), "too large"),
        (smf("00 ff01 7f 41"), "middle of a track"),
    ],
)
def test_a_broken_file_is_named(tmp_path, refusal, data, expected):
    (tmp_path / "bad.mid").write_bytes(data)
    line = refusal("lanes", "--midi", tmp_path / "bad.mid")
    assert "bad.mid" in line
    assert expected in line


# Real files


def played_by_mido(path):
    """Each track's (time, message) by mido's own playback clock, with a type 0 file split by channel."""
    song = mido.MidiFile(path, clip=True)
    tempos = [
        mido.MidiTrack(m if m.type == "set_tempo" else mido.MetaMessage("text", time=m.time) for m in track)
        for track in song.tracks
        if any(m.type == "set_tempo" for m in track)
    ]
    for track in song.tracks:
        channels = sorted({m.channel for m in track if m.type == "note_on" and m.velocity})
        if channels:
            alone = list(mido.MidiFile(ticks_per_beat=song.ticks_per_beat, tracks=[*tempos, track]))
            timed = list(zip(np.cumsum([m.time for m in alone]), alone, strict=True))
            for group in [[c] for c in channels] if song.type == 0 else [channels]:
                yield [(t, m) for t, m in timed if m.type == "note_on" and m.velocity and m.channel in group]


@pytest.mark.skipif(not REAL_MIDI.is_dir(), reason="needs ../shared/real-files")
@pytest.mark.parametrize("path", sorted(REAL_MIDI.glob("*.mid")), ids=lambda path: path.stem)
def test_real_files_agree_with_midos_playback(path, lanes, monkeypatch):
    monkeypatch.setattr(mido.midifiles.meta.MetaSpec_key_signature, "decode", lambda *_: None)  # one is bad
    tracks = list(played_by_mido(path))
    for number in {1, len(tracks) // 2 + 1, len(tracks)}:
        read, strikes = lanes("--midi", path, "--track", number), tracks[number - 1]
        notes = sorted((m.note, t, m.velocity) for t, m in strikes if m.channel != 9)
        got = sorted((pitch, start, velocity) for start, _, pitch, velocity in read["notes"])
        assert np.array(got) == approx(np.array(notes), abs=1e-5)
        assert read["hits"] == approx(sorted({t for t, m in strikes if m.channel == 9}), abs=1e-5)
        assert all(0.05 < b - a < 4 for a, b in pairwise(read["beats"]))
        assert not read["volume"] or -12 < max(db for _, db in read["volume"]) < 4.2
