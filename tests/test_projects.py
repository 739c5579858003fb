"""What REAPER projects and Live sets have in common, as `cuelatch lanes` shows them."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sessions import Clip, Session, Track, example, real_file

from bridge.readers.envelope import Envelope, Point, gain_to_db, trace
from bridge.readers.midi_file import read_midi
from bridge.readers.project import read_project
from bridge.readers.timeline import Timeline

LINE = [Clip(0, 4, [(0, 1, 60, 100), (2, 3, 62, 100)])]


@pytest.fixture(params=[".rpp", ".als"])
def project(request, tmp_path):
    return lambda session: session.write(tmp_path / f"曲 1{request.param}")


def rows(read, lane):
    return np.array(read[lane], dtype=float)


@pytest.mark.parametrize("span", [("--bars", "1-4"), ("--start", 1.3, "--seconds", 4)])
@pytest.mark.parametrize("track", ["チェロ", "2"])
def test_one_session_gives_the_same_lanes_in_every_format(project, tmp_path, lanes, track, span):
    words = "--track", track, "--markers", *span
    midi = lanes("--midi", example().write(tmp_path / "song.mid"), *words)
    read = lanes("--project", project(example()), *words)
    assert read["follow"] == midi["follow"]
    assert {"volume", "hits"} <= set(read["follow"])
    assert read["notices"] == []
    for lane in ("seconds", "notes", "hits", "beats"):
        assert rows(read, lane) == approx(rows(midi, lane), abs=0.001)
    assert (np.abs(rows(read, "volume") - rows(midi, "volume")) <= (0.001, 0.1)).all()
    for ours, theirs in zip(read["bends"], midi["bends"], strict=True):
        assert np.array(ours) == approx(np.array(theirs), abs=0.001)


def test_the_example_by_hand(project, lanes):
    read = lanes("--project", project(example()), "--track", "cello", "--bars", "1-2")
    assert read["notes"] == [
        [0.5, 0.875, 64, 80],  # the pedal holds it
        [1, 1.875, 67, 112],
        [2, 2.8, 60, 100],
        [2.8, 3.4, 64, 80],
        [3.6, 5, 67, 112],
    ]
    assert read["bends"][1] == [[1, 0], [1.25, 1]]
    assert read["beats"] == [0, 0.5, 1, 1.5, 2, 2.8, 3.6, 4.4]


quarters = st.integers(0, 31).map(lambda sixteenths: sixteenths / 4)


@given(
    notes=st.lists(st.tuples(quarters, quarters), min_size=1, max_size=5),
    place=st.tuples(quarters, quarters, quarters),
    looped=st.booleans(),
    change=quarters,
)
def test_any_clip_plays_as_its_written_out_copy(tmp_path_factory, notes, place, looped, change):
    notes = [(start, min(start + length + 0.25, 8), 50 + n, 90) for n, (start, length) in enumerate(notes)]
    clip = Clip(place[0], 3 * place[1] + 1, notes, offset=place[2], loop=8 if looped else None)
    session = Session([Track("a", [clip])], tempos=[(0, 100), (change + 1, 150)])
    folder = tmp_path_factory.mktemp("clip")

    def keys(track):
        found = (key for channel in track.channels for key in channel.keys)
        return np.array(sorted((key.pitch, key.start, key.released) for key in found))

    expected = keys(read_midi(session.write(folder / "a.mid"), None))
    for name in ("a.rpp", "a.als"):
        assert keys(read_project(session.write(folder / name), None)) == approx(expected, abs=1e-6)


def test_an_envelope_is_the_volume_lane_unless_one_is_given(project, lanes):
    path = project(example())
    read = lanes("--project", path, "--track", "pad", "--bars", "2")
    assert read["volume"] == [[0, -12], [1.6, -12], [1.6, -3], [3.2, -3]]
    assert read["follow"] == {"volume": 1, "notes": 1}
    assert lanes("--project", path, "--track", "pad", "--volume", -6)["volume"] == [[0, -6]]


def test_the_saved_selection_is_the_default_span(project, lanes):
    path = project(example())
    read = lanes("--project", path, "--track", 2)
    assert read["seconds"] == approx(5.8)
    assert read["hits"][:4] == [0, 0.25, 0.5, 1]
    assert read["notices"] == ["This is the saved time selection, from 1 to 6.8 s."]
    assert lanes("--project", path, "--track", 2, "--start", 0)["seconds"] == approx(6.8)


def test_without_notes_a_take_runs_to_the_last_point(project, lanes):
    path = project(Session([Track("empty"), Track("rain", volume=[(0, -6), (5, 0)])]))
    assert lanes("--project", path)["seconds"] == 2.5


def test_markers_are_hits_only_when_asked_for(project, lanes, refusal):
    path = project(Session([Track("a"), Track("b")], markers=[1, 5]))
    plain = lanes("--project", path)
    assert (plain["hits"], plain["follow"]) == ([], {})
    assert "Only the prompt steers" in plain["notices"][0]
    asked = lanes("--project", path, "--markers")
    assert (asked["hits"], asked["seconds"], asked["follow"]) == ([0.5, 2.5], 3.5, {"hits": 1})
    assert lanes("--project", path, "--follow", "hits", "--start", 1)["hits"] == [1.5]
    assert "no markers from 3 to 4 s" in refusal(
        "lanes", "--project", path, "--markers", "--start", 3, "--seconds", 1
    )


def test_tracks_count_as_the_daw_lists_them(project, lanes, refusal):
    assert len(lanes("--project", project(Session([Track("audio"), Track("keys", LINE)])))["notes"]) == 2
    path = project(Session([Track("audio"), Track("Flûte", LINE), Track("bass", LINE), Track("bass")]))
    assert refusal("lanes", "--project", path).endswith("--track from 2 (Flûte), 3 (bass).")
    assert refusal("lanes", "--project", path, "--track", "bass").endswith("from 3 (bass), 4 (bass).")
    assert len(lanes("--project", path, "--track", 3)["notes"]) == 2
    assert len(lanes("--project", path, "--track", "flu\N{COMBINING CIRCUMFLEX ACCENT}te")["notes"]) == 2


@pytest.mark.parametrize(
    ("session", "words", "cause"),
    [
        (Session([Track("a", LINE)]), ("--bars", 9), "no notes from 16 to 18 s"),
        (Session([Track("a", LINE)]), ("--midi", "a.mid"), "not both"),
        (Session([Track("a", LINE)], selection=(0, 2000)), (), "saved time selection runs for 1000 s"),
        (Session([Track("a", [Clip(0, 1e7, [(0, 1, 60, 90)], loop=1)])]), (), "more than 1,000,000"),
        (Session([Track("a", LINE)], tempos=[(0, 120), (4, 1e-9)]), (), "cannot be '1e-09'"),
        (Session([]), ("--track", 1), "has no tracks"),
    ],
)
def test_refusals_name_the_cause(project, refusal, session, words, cause):
    assert cause in refusal("lanes", "--project", project(session), *words)


def test_files_that_are_not_whole_projects(project, refusal):
    path = project(example())
    whole = path.read_bytes()
    for data, cause in [(whole[:-40], "is damaged"), (b"", "is not a"), (b"RIFF\0\xff", "is not a")]:
        path.write_bytes(data)
        assert cause in refusal("lanes", "--project", path)
    path.unlink()
    assert "Cannot read" in refusal("lanes", "--project", path)
    assert "use --midi" in refusal("lanes", "--project", "song.mid")


def test_reading_a_project_loads_nothing_heavy(project):
    code = "import sys; from bridge.cli import main; assert not main(); assert 'torch' not in sys.modules"
    words = "lanes", "--project", project(example()), "--track", "3"
    subprocess.run([sys.executable, "-c", code, *words], check=True, capture_output=True)


share = st.floats(0, 1)


@given(st.lists(st.tuples(st.floats(0.2, 3), st.floats(0.05, 2), share, share), min_size=2, max_size=5))
def test_a_traced_lane_keeps_to_the_curve(nodes):
    xs = np.cumsum([gap for gap, *_ in nodes]).tolist()
    envelope = Envelope(
        Point(x, gain, handles=(1 / 3, 0.05 + a, 2 / 3, 0.05 + b))
        for x, (_, gain, a, b) in zip(xs, nodes, strict=True)
    )
    lane = trace(lambda time: gain_to_db(envelope.at(time)), envelope.corners(0.5, 9.5), 0.5, 9)
    times = np.linspace(0, 9, 300)
    exact = [gain_to_db(envelope.at(0.5 + time)) for time in times]
    assert np.interp(times, *zip(*lane, strict=True)) == approx(exact, abs=0.1)


@given(st.floats(20, 300), st.floats(20, 300), share)
def test_a_ramp_plays_its_mean_tempo(first, last, part):
    timeline = Timeline(first)
    timeline.set_tempo(0, 60 / first, (last - first) / 60 / 10)
    quarters = 10 * part * (first + part * (last - first) / 2) / 60
    assert (timeline.time(quarters), timeline.position(10 * part)) == approx((10 * part, quarters), abs=1e-9)


# Counted by unrolling each file's loops with a separate program, over another parser.
@pytest.mark.parametrize(
    ("name", "track", "count"),
    [
        ("reaper/v6-automation-items.rpp", "Harmony", 109),
        ("reaper/v6-loops-offsets.rpp", "2", 1137),
        ("reaper/v6-reversed-selection.rpp", None, 114),
        ("reaper/v6-seven-four.rpp", None, 874),
        ("reaper/v6-tempo-map.rpp", None, 2527),
        ("reaper/v7-frozen-pooled.rpp", "keys-midi", 18),
        ("live/v9-volume-curves.als", "3", 768),
        ("live/v10-clips.als", "Bass", 288),
        ("live/v11-song.als", "Stabs", 651),
        ("live/v12-clip-loops.als", "5", 8),
        ("live/v12-clip-loops.als", "8", 8),
        ("live/v12-clip-loops.als", "13", 5),
        ("live/v12-song-curved-fade.als", "3", 712),
    ],
)
def test_real_tracks_play_every_note(name, track, count):
    assert sum(len(channel.keys) for channel in read_project(real_file(name), track).channels) == count
