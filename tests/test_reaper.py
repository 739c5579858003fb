"""REAPER projects, as `cuelatch lanes` shows them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sessions import EVENTS, as_rpp, block, example, item, one_note, real_file, rpp_project, source

from bridge.readers.project import read_project
from bridge.readers.reaper import blocks


@pytest.fixture
def read(tmp_path, lanes):
    def run(*track, project=(), words=("--seconds", 4)):
        path = tmp_path / "song.RPP"
        path.write_text(rpp_project(*project, block("TRACK", "NAME lead", *track)))
        return lanes("--project", path, "--track", "lead", *words)

    return run


def played(read):
    return [row[:3] for row in read["notes"]]


def levels(read, *times):
    return np.interp(times, *zip(*read["volume"], strict=True))


def db(*gains):
    return approx(20 * np.log10(gains), abs=0.05)


# Items


@pytest.mark.parametrize(
    ("lines", "notes"),
    [
        (["LOOP 1", "PLAYRATE 2 1 0"], [[1, 1.25, 60], [1.25, 1.5, 64], [2, 2.25, 60], [2.25, 2.5, 64]]),
        (["LOOP 0", "PLAYRATE 2 1 -12"], [[1, 1.25, 48], [1.25, 1.5, 52]]),
        (["LOOP 1", "SOFFS 0.75"], [[1, 1.25, 64], [2.25, 2.75, 60], [2.75, 3, 64]]),
        (["LOOP 1", "SOFFS -1.25 -2.5"], [[1, 1.25, 64], [2.25, 2.75, 60], [2.75, 3, 64]]),
        (["LOOP 0", "SOFFS -0.5 -1"], [[1.5, 2, 60], [2, 2.5, 64]]),
    ],
)
def test_offset_loop_rate_and_pitch(read, lines, notes):
    assert played(read(item(*lines, source(*EVENTS), at=1))) == notes


def test_a_take_may_keep_its_own_tempo(read):
    assert played(read(item("SOFFS 0.5 0.5", source(*EVENTS, "IGNTEMPO 1 60 4 4")))) == [
        [0, 0.5, 60],
        [0.5, 1.5, 64],
    ]


def test_muted_events_and_text_still_take_time(read):
    events = (
        "Em 480 90 30 64",
        "em 480 80 30 00",
        block("X 960 0", "/wNh"),
        "E 0 90 3c 64 -7",
        "E 960 80 3c 00",
    )
    assert played(read(item(source(*events)))) == [[1, 1.5, 60]]


def test_the_end_of_an_item_does_not_stop_another(read):
    notes = played(read(item(source(*EVENTS), length=3), item(one_note(70), at=1.75)))
    assert notes[-1] == [1.75, 2.25, 70]


@pytest.mark.parametrize(
    ("lines", "pitches"),
    [
        ([one_note(60), "TAKE", one_note(62)], [60]),
        ([one_note(60), "TAKE SEL", "PLAYRATE 1 1 1", one_note(62), "TAKE", one_note(64)], [63]),
        ([one_note(60), "TAKE NULL SEL"], []),
        (["ALLTAKES 1", one_note(60), "TAKE SEL", one_note(62)], [60, 62]),
        (["MUTE 1 0", one_note(60)], []),
        (["MUTE 1 -1", one_note(60)], [60]),
    ],
)
def test_only_what_is_heard_is_read(read, lines, pitches):
    assert [row[2] for row in read(item(*lines))["notes"]] == pitches


def test_only_playing_lanes_are_read(read):
    items = [item(f"YPOS {lane / 3:.6f} 0.333333 2", one_note(60 + lane)) for lane in range(3)]
    assert [row[2] for row in read("FREEMODE 2", "LANESOLO 6 0 0", *items)["notes"]] == [61, 62]
    assert len(read("FREEMODE 2", *items)["notes"]) == len(read("LANESOLO 6", *items)["notes"]) == 3


def test_pooled_events_may_be_stored_on_another_track(read):
    other = block("TRACK", item(source("POOLEDEVTS {A}", *EVENTS, kind="MIDIPOOL")))
    copy = item(source("POOLEDEVTS {A}", kind="MIDIPOOL"), at=2)
    assert played(read(copy, project=[other])) == [[2, 2.5, 60], [2.5, 3, 64]]


def test_a_drawn_bend_glides(read):
    events = "E 0 90 3c 64", "E 0 e0 00 40", "ENV 1 0 0", "E 1920 e0 00 60", "E 960 80 3c 00"
    bend = dict(read(item(source(*events)))["bends"][0])
    assert [bend[time] for time in (0, 0.25, 0.5, 1)] == [0, 0.25, 0.5, 1]


# Tempo


def test_a_tempo_ramp_is_a_line_in_seconds(read):
    tempo = "TEMPO 90 7 4", block("TEMPOENVEX", "ACT 0 -1", "PT 0 100 0 262148", "PT 1.6 200 1 262147")
    found = read(item(source(*EVENTS)), project=tempo, words=("--bars", "1-2"))
    on_ramp = [1.6 * (np.sqrt(1 + 0.75 * beat) - 1) for beat in range(5)]
    assert found["beats"] == approx([*on_ramp, 1.9, 2.2], abs=1e-6)
    assert found["notes"][1][:2] == approx(on_ramp[1:3], abs=1e-6)


def test_regions_are_not_markers(read):
    marks = 'MARKER 1 1 "door slam" 8', "MARKER 2 2 verse 1", 'MARKER 2 3 "" 1'
    assert read(project=marks, words=["--markers"])["hits"] == [1]


# Volume


@pytest.mark.parametrize(
    ("shape", "share"), [(0, 0.25), (1, 0), (2, 0.15625), (3, 0.578125), (4, 0.015625), (5, 0.25)]
)
def test_point_shapes(read, shape, share):
    assert levels(read(block("VOLENV2", f"PT 0 0.2 {shape}", "PT 4 1.2 0")), 1) == db(0.2 + share)


def test_tension_bows_a_bezier(read):
    # At full tension both handles lie in one corner, and the curve's middle is an eighth from each edge.
    assert levels(read(block("VOLENV2", "PT 0 0.2 5 0 0 0 1", "PT 4 1 0")), 3.5) == db(0.3)
    assert levels(read(block("VOLENV2", "PT 0 0.2 5 0 0 0 -1", "PT 4 1 0")), 0.5) == db(0.9)


def test_fader_scaling_draws_lines_in_fader_travel(read):
    found = read(block("VOLENV2", "VOLTYPE 1", "PT 0 0 0", "PT 4 1 0"))
    half = 0.7162 / 2
    assert levels(found, 0, 2, 4) == db(1e-5, 3.981 * (half**3 + half**6) / 2, 1)


@given(st.permutations(range(9)), st.floats(0, 7))
def test_a_selection_is_part_of_the_whole_curve_in_any_order_of_points(tmp_path_factory, order, start):
    points = [f"PT {n} {0.2 + n * 7 % 5 / 4} 5" for n in order]
    path = tmp_path_factory.getbasetemp() / "curve.rpp"
    path.write_text(rpp_project(block("TRACK", block("VOLENV2", *points))))
    volume, times = read_project(path, None).volume, np.linspace(0, 1, 30)
    whole, part = ({"volume": volume.lane(*span)} for span in ((0, 8), (start, 1)))
    assert levels(whole, *range(9)) == db(*(0.2 + n * 7 % 5 / 4 for n in range(9)))
    assert levels(part, *times) == approx(levels(whole, *(start + times)), abs=0.1)


def test_overlapping_automation_items_multiply(read):
    pool = block("POOLEDENV", "ID 3", "SRCLEN 2", "PPT 0 0.25 0 0")
    items = (f"POOLEDENVINST 3 {span}" for span in ("0 3", "1 0.5", "2 2"))
    found = read(block("VOLENV2", *items), project=[pool])
    assert levels(found, 0.5, 1.25, 1.75, 2.5, 3.5) == db(0.5, 0.25, 0.5, 0.25, 0.5)


def test_tempo_points_too_close_to_tell_apart_are_a_jump(read):
    tempo = block("TEMPOENVEX", "PT 0 100 0", "PT 1e-320 60 1 262148")
    assert read(project=[tempo])["beats"] == [0, 1, 2, 3]


def test_envelopes_add_unless_bypassed_or_untouched(read):
    halved = block("VOLENV", "ACT 1 -1", "PT 0 0.5 0")
    assert levels(read(halved, block("VOLENV2", "PT 0 1 0", "PT 4 0.5 0")), 0, 4) == db(0.5, 0.25)
    assert read(halved.replace("ACT 1", "ACT 0"), block("VOLENV2", "PT 0 1 0"))["volume"] == []


@pytest.mark.parametrize(
    ("fields", "gains"),
    [
        ("1 2 0 1 0 0.5 1 1", [0.7, 0.75, 1.25, 0.75, 0.7]),
        ("1 2 0 1 0 0.5 1 0", [0.7, 0.75, 1.25, 1.5, 0.7]),
        ("1 2 0.25 0.5 0 0.5 1 0", [0.7, 0.875, 1.125, 1.375, 0.7]),
        ("1 2 0 1 0 0.25 0.5 1", [0.7, 0.375, 0.625, 0.375, 0.7]),
        ("1 2 0 1 0 0.5 1 1 0 0 1 1", [0.7] * 5),
    ],
)
def test_an_automation_item_replaces_the_envelope_under_it(read, fields, gains):
    pool = block("POOLEDENV", "ID 3", "SRCLEN 2", "PPT 0 0.25 0 0", "PPT 2 0.75 0 0")
    found = read(block("VOLENV2", f"POOLEDENVINST 3 {fields}", "PT 0 0.7 0"), project=[pool])
    assert levels(found, 0.99, 1.25, 1.75, 2.25, 3.01) == db(*gains)


# What is said


@pytest.mark.parametrize(
    ("track", "project", "notice"),
    [
        (item(block("SOURCE MIDI", 'FILE "a.mid"')), "", "not in the project file"),
        (block("FREEZE 0", item(source(*EVENTS))), "", "frozen"),
        (item(source(*EVENTS), block("VOLENV", "PT 0 0.5 0")), "", "take's own envelopes"),
        (item("FADEIN 1 1.5 0", source(*EVENTS)), "", "fades are not read"),
        (block("VOLENV2", "POOLEDENVINST 9 1 1"), "", "was left out"),
        (block("MUTEENV", "PT 0 1 1", "PT 1 0 1"), "", "mute envelope"),
        ("PLAYOFFS 0.02 0", "", "playback offset"),
        ("", "PLAYRATE 1.5 0", "play rate"),
        ("", "PROJOFFS 0 -1 0", "ruler"),
        ("", block("TEMPOENVEX", "PT 0 60 5", "PT 2 90 1"), "curved tempo ramp"),
    ],
)
def test_what_is_not_read_is_said(read, track, project, notice):
    assert (
        notice in read(track, item(one_note(60), at=9) * ("FILE" in track), project=[project])["notices"][0]
    )


def test_nothing_is_said_of_what_lies_outside_the_selection(read):
    assert read(item(source(*EVENTS)), item(block("SOURCE MIDI", "FILE a.mid"), at=4))["notices"] == []


# Files


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r").replace("  ", "\t"),
        lambda text: text.replace("  ", "").replace("\n", " \n\n").strip(),
        lambda text: text.replace("TEMPO 120", block("NOTES 0", "|<it's \"open", "|>") + "\nTEMPO 120"),
    ],
)
def test_files_as_people_save_them(tmp_path, lanes, change):
    path = example().write(tmp_path / "song.rpp")
    words = "--project", path, "--track", 'Cello, "solo" チェロ'
    expected = lanes(*words)
    path.write_bytes(change(as_rpp(example())).encode())
    assert lanes(*words) == expected


@pytest.mark.parametrize(
    ("inside", "cause"),
    [
        (block("TRACK", item(source("E 0 90 3c"))), "'E 0 90 3c' is not a MIDI event"),
        (block("TRACK", item(source(*EVENTS), at="nan")), "field 1 of POSITION cannot be 'nan'"),
        (
            block("TRACK", block("VOLENV2", "PT 0 0.5", "PT 1 0,5")),
            "a.rpp is damaged: field 2 of PT cannot be '0,5'",
        ),
        ("<A\n" * 101 + ">\n" * 101, "limit of 100 levels"),
        ("A" * 1_000_000, "limit of 1 MB"),
    ],
    ids=["event", "number", "point", "depth", "size"],
)
def test_bad_files_are_refused(tmp_path, refusal, monkeypatch, inside, cause):
    monkeypatch.setattr(blocks, "MAX_BYTES", 1_000_000)
    (tmp_path / "a.rpp").write_text(rpp_project(inside))
    assert cause in refusal("lanes", "--project", tmp_path / "a.rpp")


@pytest.fixture
def real(lanes):
    return lambda name, *words: lanes("--project", real_file(f"reaper/{name}.rpp"), *words)


def test_real_notes(real):
    assert played(real("v5-four-notes", "--track", 1)) == [
        [0, 0.5, 60],
        [0.5, 1, 62],
        [1, 1.5, 64],
        [1.5, 2, 65],
    ]
    assert real("v6-reversed-selection")["seconds"] == 18.75
    assert "frozen" in real("v7-frozen-pooled", "--track", "keys-midi")["notices"][0]


def test_real_tempo_maps(real):
    assert real("v6-seven-four", "--bars", 3)["beats"] == [0, 0.5, 1, 1.5, 2, 2.5, 3]
    assert real("v6-tempo-map", "--start", 229.5, "--seconds", 1)["beats"] == [0, 0.375, 0.75]


def test_real_envelopes(real):
    assert levels(real("v7-volume-fade"), 0, 10.667, 32, 55.11) == approx([0, -28.8, -28.8, 0], abs=0.01)
