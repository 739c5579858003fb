"""Whatever a file holds, a reader gives lanes or one sentence. Past a limit it names the limit."""

import gzip
import io
import json
import os
import random
import re
import struct
from contextlib import redirect_stdout, suppress
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sessions import as_als, as_midi, as_rpp, block, example, rpp_project

from bridge.cli import build_parser
from engine.errors import CueLatchError
from engine.training.caption_table import table_captions

# A longer hunt: FUZZ_EXAMPLES=5000 pytest tests/test_damaged_files.py
FUZZ = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 150)))
NUMBER = re.compile(rb"(?<![\w.])-?\d+(?:\.\d+)?(?![\w.])")
EXTREMES = [
    b"0",
    b"1",
    b"-1",
    b"5",
    b"0.5",
    b"1e-5",
    b"1e-320",
    b"255",
    b"1e12",
    b"-1e12",
    b"1e308",
    b"nan",
    b"",
]
SCRAPS = [
    b"\0",
    b"\xff",
    b"\r",
    b"\n",
    b'"',
    b"<",
    b">",
    b",",
    b";",
    b":",
    b"\xff\x51",
    b"\xf0",
    "²٣".encode(),
]

REAPER_EXTRAS = block(
    "TRACK",
    "FREEMODE 2\nLANESOLO 3 0\nPLAYOFFS 0 1",
    block(
        "VOLENV2",
        "VOLTYPE 1",
        "PT 0 0.2 5 0 0 0 0.5",
        "PT 1 1 2",
        "PT 2 0.5 5",
        "POOLEDENVINST 1 1 2 0 1 0 0.5 1 1",
    ),
    block(
        "ITEM",
        "POSITION 0\nLENGTH 3\nLOOP 1\nYPOS 0 0.5\nSOFFS 0.1\nPLAYRATE 1 1 2\nTAKE SEL",
        block(
            "SOURCE MIDI",
            "HASDATA 1 960 QN\nE 0 90 3c 64\nE 0 e0 00 40\nENV 5 0.5\nE 960 e0 00 60\nE 480 80 3c 00",
            "IGNTEMPO 1 90 4 4",
        ),
    ),
)
RAMP = block("TEMPOENVEX", "PT 0 100 0 262148", "PT 1.6 200 0", "PT 3 60 1 262147")
POOL = block("POOLEDENV", "ID 1", "SRCLEN 2", "PPT 0 0.25 5 0.5", "PPT 1 0.75 0 0")


def midi_bytes():
    as_midi(example()).save(file=(file := io.BytesIO()))
    return file.getvalue()


@st.composite
def damaged(draw, whole):
    """A few numbers made extreme, lines lost or doubled, and bytes changed."""
    data, dice = whole, random.Random(draw(st.integers(0, 2**32)))
    for _ in range(dice.randint(1, 4)):
        start, how = dice.randint(0, len(data)), dice.random()
        numbers = list(NUMBER.finditer(data))
        if how > 0.85:
            end, new = start + dice.randint(0, 2), dice.choice(SCRAPS)
        elif whole.startswith(b"MThd"):
            end, new = start + 1, dice.randbytes(1)
        elif how < 0.75 and numbers:
            (start, end), new = dice.choice(numbers).span(), dice.choice(EXTREMES)
        else:
            start, end = data.rfind(b"\n", 0, start) + 1, data.find(b"\n", start) + 1 or len(data)
            new = data[start:end] * dice.choice([0, 2])
        data = data[:start] + new + data[end:]
    return data


parser = cache(build_parser)


def outcome(*words):
    """Strict JSON, or a sentence."""
    try:
        args = parser().parse_args(["lanes", "--json", *map(str, words)])
        with redirect_stdout(io.StringIO()) as out:
            args.run(args)
    except CueLatchError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert 0 < json.loads(out.getvalue(), parse_constant=pytest.fail)["seconds"] <= 600


@pytest.fixture
def low_limits(monkeypatch):
    """An extreme number often asks for all that the limits allow, which takes seconds."""
    for name in ("engine.cue", "bridge.readers.timeline", "bridge.readers.envelope"):
        monkeypatch.setattr(f"{name}.MAX_ROWS", 2000)
    monkeypatch.setattr("bridge.readers.clips.MAX_EVENTS", 2000)


@pytest.mark.parametrize(
    ("name", "whole", "tracks"),
    [
        ("a.mid", midi_bytes(), 3),
        ("a.rpp", as_rpp(example()).encode(), 3),
        ("b.rpp", rpp_project("TEMPO 90 3 4", "MARKER 1 1 a 0", RAMP, POOL, REAPER_EXTRAS).encode(), 1),
        ("a.als", as_als(example()).encode(), 3),
    ],
    ids=["MIDI", "REAPER", "REAPER's curves", "Live"],
)
def test_a_damaged_song(tmp_path, low_limits, name, whole, tracks):
    spans = st.sampled_from([(), ("--bars", "1-2"), ("--start", 1, "--seconds", 4), ("--markers",)])

    @FUZZ
    @given(damaged(whole), st.integers(1, tracks), spans)
    def read(data, track, span):
        (tmp_path / name).write_bytes(data)
        outcome("--midi" if name == "a.mid" else "--project", tmp_path / name, "--track", track, *span)

    read()


@FUZZ
@given(
    damaged(b'Swell;\ntime (ms);note;dB\n0;"a; b";-30\n1500;;-12,5 dB\n0:04;;0\n'),
    damaged(b"0:-30,1.5s:-12,4:0"),
)
def test_a_damaged_curve(tmp_path_factory, table, pairs):
    (path := tmp_path_factory.getbasetemp() / "damaged.csv").write_bytes(table)
    outcome("--volume", path)
    outcome(f"--volume={pairs.decode(errors='replace')}")


@FUZZ
@given(damaged(b'Sounds\nno,file,caption\n1,a.wav,"door, slam"\n2,sub\\b,rain, light\n3,c.wav,2 dogs\n'))
def test_a_damaged_caption_table(tmp_path_factory, table):
    folder = tmp_path_factory.getbasetemp()
    paths = [folder / "a.wav", folder / "sub" / "b.wav"]
    (folder / "damaged.csv").write_bytes(table)
    with suppress(CueLatchError):
        captions, _ = table_captions(folder / "damaged.csv", paths, folder)
        assert set(captions) <= set(paths)
        assert all(text and "\n" not in text for text in captions.values())


def smf(*tracks):
    chunks = (b"MTrk" + struct.pack(">L", len(track)) + track for track in tracks)
    return struct.pack(">4sLHHH", b"MThd", 6, 1, len(tracks), 96) + b"".join(chunks)


def rpp(*lines, project=""):
    return rpp_project(project, block("TRACK", *lines)).encode()


def als(inside):
    return gzip.compress(f"<Ableton><LiveSet>{inside}</LiveSet></Ableton>".encode())


KEY, KNOB = b"\0\x90\x3c\x40", b"\0\xb0\x07\x40"
SOURCE = block("SOURCE MIDI", "E 0 90 3c 64", "E 960 80 3c 00")
LONG_ITEM = block("ITEM", "POSITION 0", "LENGTH 2", "LOOP 1", SOURCE)
POINTS = [f"PT {n} 0.5" for n in range(11)]
LIMITS = [
    ("bridge.readers.midi_chunks.MAX_CHUNKS", "a.mid", smf(*[KEY] * 11), "10 tracks"),
    ("bridge.readers.midi_file.MAX_EVENTS", "a.mid", smf(KEY * 11), "10 MIDI events"),
    ("bridge.readers.midi_file.MAX_EVENTS", "a.mid", smf(KEY * 6, KNOB * 6), "10 MIDI events"),
    ("bridge.readers.clips.MAX_EVENTS", "a.rpp", rpp(LONG_ITEM, LONG_ITEM), "10 MIDI events or loops"),
    ("bridge.readers.clips.MAX_STORED", "a.rpp", rpp(*[LONG_ITEM] * 11), "clips hold more than 10"),
    ("bridge.readers.reaper.blocks.MAX_LINES", "a.rpp", rpp(*"abcdefghijk"), "10 lines"),
    ("bridge.readers.reaper.blocks.MAX_BLOCKS", "a.rpp", rpp(*["<A\n>"] * 11), "10 blocks"),
    ("bridge.readers.reaper.blocks.MAX_ROWS", "a.rpp", rpp(project="MARKER 1 1\n" * 11), "10 MARKER lines"),
    (
        "bridge.readers.reaper.items.MAX_TAKES",
        "a.rpp",
        rpp(block("ITEM", SOURCE, *["TAKE"] * 10)),
        "10 takes",
    ),
    (
        "bridge.readers.reaper.volume.MAX_OVERLAP",
        "a.rpp",
        rpp(block("VOLENV2", *["POOLEDENVINST 1 0 1"] * 11), project=POOL),
        "10 automation items",
    ),
    ("engine.cue.MAX_ROWS", "a.rpp", rpp(block("VOLENV2", *POINTS)), "more than 10 rows"),
    (
        "bridge.readers.live.document.MAX_ELEMENTS",
        "a.als",
        als(f"<Scenes>{'<a/>' * 11}</Scenes>"),
        "10 elements",
    ),
    ("bridge.readers.live.document.MAX_KEPT", "a.als", als('<a b="1"/>' * 5), "10 elements and attributes"),
    ("bridge.readers.live.document.MAX_TAG", "a.als", als(f'<a b="{"1" * 2**21}"/>'), "10 bytes in one tag"),
    ("bridge.readers.curves.MAX_ROWS", "a.csv", b"0,0\n" * 200, "10 rows"),
    ("bridge.readers.curves.MAX_LINE", "a.csv", b"0,0\n1,0.000000000\n", "10 characters"),
]


@pytest.mark.parametrize(("limit", "name", "data", "cause"), LIMITS, ids=[row[3] for row in LIMITS])
def test_a_file_past_a_limit_is_refused(tmp_path, refusal, monkeypatch, limit, name, data, cause):
    monkeypatch.setattr(limit, 10)
    (tmp_path / name).write_bytes(data)
    option = {"a.mid": "--midi", "a.csv": "--volume"}.get(name, "--project")
    assert cause in refusal("lanes", option, tmp_path / name)
