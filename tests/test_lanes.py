"""Drawn lanes, which lanes steer, and what is refused."""

import json
import math
import subprocess
import sys
from dataclasses import asdict

import pytest
from conftest import note
from hypothesis import given
from hypothesis import strategies as st

from bridge.readers.curves import read_curve
from engine.cue import MAX_ROWS, Cue, Note
from engine.errors import CueLatchError

SWELL = [[0, -30], [1.5, -12.5], [4, 0]]


@pytest.mark.parametrize(
    ("text", "points"),
    [
        ("0:-30,1.5:-12.5,4:0", SWELL),
        ("4:0, 0:-30dB, 1.5s:\N{MINUS SIGN}12.5,", SWELL),
        ("0:-30 1,5:-12,5 4:0", SWELL),
        ("0:-30; 1,5:-12,5; 4:0", SWELL),
        ("0:-30,1500ms:-12.5, 4 s:0 dB", SWELL),
        ("-1:-30,4:0", [[-1, -30], [4, 0]]),
        ("2:0,2:-20,0:0", [[0, 0], [2, 0], [2, -20]]),
        ("-6", [[0, -6]]),
    ],
)
def test_a_curve_as_typed(lanes, text, points):
    read = lanes("--volume", text)
    assert (read["volume"], read["follow"]) == (points, {"volume": 1})


@pytest.mark.parametrize(
    "table",
    [
        "0,-30\n1.5,-12.5\n4,0",
        "\ufeffTime (s),Volume (dB)\r\n0,-30\r\n\r\n1.5,-12.5\r\n,\r\n4,0\r\n",
        "Swell for cue 3;\n;\nZeit;Pegel\n0;-30\n1,5;-12,5\n4;0\n",
        "Exported,2024\ntime,db\n0,-30\n1.5,-12.5\n4,0\n",
        "0\t-30\n1,5\t-12,5\n4\t0\n",
        "# a swell\n  0    -30\n  1,5  -12,5\n  4    0\n",
        '"0","-30"\n"1,5","-12,5"\n"4","0"\n',
        "0:-30\n1.5:-12.5\n4:0\n",
        "db,note,time\n-30,start,0\n-12.5,,1.5\n0,peak,4\n",
        "time_ms,level\n0,-30 dB\n1500,-12.5 dB\n4000,+0 dB\n",
        ",time,db\n0,0,-30\n1,1.5,-12.5\n2,4,0\n",
        "time (ms),level\n0,-30\n1.5 s,-12.5\n4000 ms,0\n",
        "Zeit (ms);Pegel\n0;-30\n1500;-12,5\n4000;0\n",
        "dB,at\n-30,0\n-12.5,1.5\n0,4\n",
        "time (min:sec),dB\n0:00,-30\n0:01.5,-12.5\n0:04,0\n",
        "time,dB\r0.000,-30\r1.500,-12.5\r4.000,0\r",
        "0:00,-30\n0:01.5,-12.5\n0:00:04,0\n",
    ],
)
def test_a_table_as_people_save_it(tmp_path, lanes, table):
    (tmp_path / "swell.csv").write_bytes(table.encode())
    assert lanes("--volume", tmp_path / "swell.csv")["volume"] == SWELL


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (b"0,-30\n1.5,loud\n4,0\n", "Line 2"),
        (b"time,db\n#VALUE!,-30\n4,0\n", "Line 2"),
        (b"0,-30\n4,nan\n", "Line 2"),
        (b"O,-30\n1.5,-12\n4,0\n", "Line 1"),
        (b"time,db\n0,-30\n1.5\n", "Line 3"),
        (b"time,db\n0,-30\n1,5,-12,5\n", "Line 3"),
        (b"1,0,-30\n2,4,0\n", "head those time and dB"),
        (b"time,db\n", "no rows"),
        (b"0 dB,0 s\n-6 dB,4 s\n", "Line 1"),
        (b"time (ms);dB\n500;-30\n1.500;0\n", "whether '1.500'"),
        (b"time (min),dB\n0,-30\n1,0\n", "'time (min)'"),
        (b"beat,dB\n0,-30\n1,0\n", "'beat'"),
        (b"time,volume %\n0,5\n1,20\n", "is not in dB"),
        ("0,-30\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_faulty_table_names_the_cause(tmp_path, refusal, table, expected):
    (tmp_path / "swell.csv").write_bytes(table)
    assert expected in refusal("lanes", "--volume", tmp_path / "swell.csv")


def test_brightness_in_thousands(tmp_path, lanes, refusal):
    sweep = [[0, 20_000], [4, 500]]
    assert lanes("--brightness", "0:20k,4:0.5kHz")["brightness"] == sweep
    (path := tmp_path / "sweep.csv").write_text("time,kHz\n0,20\n4,0.5\n")
    assert lanes("--brightness", path)["brightness"] == sweep
    path.write_text("time,Hz\n0,440.000\n")
    assert lanes("--brightness", path)["brightness"] == [[0, 440]]
    path.write_text('time,Hz\n0,"20,000"\n4,500\n')
    assert "decimals or thousands" in refusal("lanes", "--brightness", path)


@given(
    points=st.lists(st.tuples(st.floats(0, 600), st.floats(-100, 12)), min_size=1, max_size=8),
    form=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), (" ", ".")]),
    heading=st.booleans(),
)
def test_a_table_and_pairs_give_back_what_was_written(tmp_path_factory, points, form, heading):
    rows = [("time", "dB")] * heading + [[repr(x).replace(".", form[1]) for x in point] for point in points]
    path = tmp_path_factory.getbasetemp() / "curve.txt"
    path.write_text("\n".join(map(form[0].join, rows)))
    assert read_curve(str(path)) == tuple(points)
    assert read_curve(",".join(f"{time}:{value}" for time, value in points)) == tuple(points)


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        ((), 8),
        (("--volume", "0:-30,4:0"), 4),
        (("--hits", "0.5,2"), 3),
        (("--volume", "0:-30,4:0", "--seconds", "2"), 2),
        (("--bpm", "90", "--bars", "2-4"), 8),
    ],
)
def test_the_length_of_a_take(lanes, words, seconds):
    assert lanes(*words)["seconds"] == seconds


def test_a_tempo_asks_for_the_grid(midi, lanes):
    read = lanes("--bpm", 100, "--seconds", 2)
    assert (read["beats"], read["follow"]) == ([0, 0.6, 1.2, 1.8], {"grid": 1})
    assert lanes("--bpm", 60, "--start", 0.25, "--seconds", 2)["beats"] == [0.75, 1.75]
    assert lanes("--bpm", 60, "--midi", midi(note(0, 4)))["beats"] == [0, 1]


def test_hits_outside_the_take_are_reported(lanes):
    read = lanes("--hits", "-1,1.5,0.5,9", "--seconds", 2)
    assert read["hits"] == [0.5, 1.5]
    assert read["notices"] == ["Hits outside the take's 2 s were left out: 2."]


@pytest.fixture
def played(midi):
    return midi(note(0, 1, 60, 60) + note(1, 2, 62, 110))


@pytest.mark.parametrize(
    ("listed", "follow"),
    [
        ("notes", {"notes": 1}),
        ("Grid, notes=0.5", {"grid": 1, "notes": 0.5}),
        ("auto,grid", {"volume": 1, "notes": 1, "grid": 1}),
        ("volume=0,auto", {"notes": 1}),
        ("none", {}),
    ],
)
def test_follow_overrides_what_steers(played, lanes, listed, follow):
    assert lanes("--midi", played, "--follow", listed)["follow"] == follow


def test_following_hits_takes_them_from_the_notes(played, lanes):
    assert lanes("--midi", played, "--follow", "hits")["hits"] == [0, 0.5]


def test_a_curve_replaces_the_played_dynamics(played, lanes):
    assert lanes("--midi", played, "--volume", "0:-9,1:0")["volume"] == [[0, -9], [1, 0]]


def test_a_rest_is_empty_unless_another_lane_steers(played, lanes, refusal):
    rest = ("--midi", played, "--bars", 3)
    assert "The selection is empty: the track has no notes from 4 to 6 s" in refusal("lanes", *rest)
    assert "no notes" in lanes(*rest, "--follow", "grid")["notices"][0]


def test_the_summary(played, cuelatch):
    assert cuelatch("lanes", "--midi", played).out.splitlines() == [
        "1.000 s, following volume, notes",
        "volume from -8.9 to 1.7 dB, lowest -8.9, highest 1.7",
        "notes  C4 D4",
        "grid   0.000 0.500 (not followed)",
    ]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--seconds 0", "selection is empty"),
        ("--seconds -2", "selection is empty"),
        ("--seconds nan", "not nan"),
        ("--seconds 601", "to 600 s, not 601"),
        ("--seconds inf --bpm 120", "not inf"),
        ("--seconds long", "takes seconds, not 'long'"),
        ("--volume 0:nan,1:0", "volume lane holds nan"),
        ("--volume 0:-inf,1:0", "volume lane holds -inf"),
        ("--volume inf:0", "holds inf"),
        ("--volume 0:100", "to 24 dB, not 100"),
        ("--volume 0:-30,4", "'4' is neither a file nor a time:value pair"),
        ("--volume missing.csv", "'missing.csv' is neither a file"),
        ("--hits 1,nan --seconds 2", "hits lane holds nan"),
        ("--hits 5 --seconds 2", "None of the hits"),
        ("--bpm 0", "tempo must be from 1 to 1000"),
        ("--bpm 120 --bars 4-2", "empty selection"),
        ("--bpm 120 --bars 0-2", "count from 1"),
        ("--bpm 120 --bars 1-2 --seconds 3", "not both"),
        ("--bpm 120 --start -1", "start must be from 0"),
        ("--bars 1-2", "add --midi, --project or --bpm"),
        ("--track 1", "add --midi"),
        ("--midi missing.mid", "Cannot read missing.mid"),
        ("--follow pitch", "Cannot follow 'pitch'"),
        ("--follow notes", "notes lane cannot be followed"),
        ("--follow volume=nan --volume -6", "strength of the volume lane"),
        ("--loudness 3", "unrecognized arguments: --loudness"),
    ],
)
def test_bad_input_gets_one_sentence(refusal, words, expected):
    assert expected in refusal("lanes", *words.split())


def test_a_track_longer_than_a_take_says_how_to_select(midi, refusal):
    assert "runs for 700 s" in refusal("lanes", "--midi", midi(note(0, 1400)))


def test_a_lane_past_the_limit_is_refused():
    with pytest.raises(CueLatchError, match="hits lane has more than 500,000 rows"):
        Cue("rain", 1, hits=(0.5,) * (MAX_ROWS + 1))


@pytest.mark.parametrize("row", [(1, 1, 60), (0, math.inf, 60), (0, 1, 128), (0, 1, 60, math.nan)])
def test_an_impossible_note_is_refused(row):
    with pytest.raises(CueLatchError, match="note"):
        Note(*row)


def test_a_cue_survives_json():
    notes = (Note(1, 2, 62), Note(0, 1, 60, 80, ((0.5, 1.0),)))
    cue = Cue("cello", 2, 7, ((0, -6.0),), notes, (1.0,), (0.0, 0.5), {"notes": 0.5}, tail=1.0)
    assert cue.notes == notes[::-1]
    assert Cue.from_dict(json.loads(json.dumps(asdict(cue)))) == cue


def test_help_and_lanes_import_nothing_heavy(played):
    script = (
        "import sys; from bridge.cli import main; main(['lanes', '--midi', sys.argv[1]]);"
        "print({'torch', 'librosa', 'scipy', 'matplotlib', 'numpy'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script, played], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "set()"
