"""`cuelatch lanes`"""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence

from bridge.lanes import Request, describe_follow
from bridge.selection import add_selection_options, read_request
from engine.cue import LANES, RECORDINGS, Cue, Note

HELP = "show the lanes that render would read, without loading a model"
NOTE_NAMES = ("C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B")
UNITS = {"volume": "dB", "brightness": "Hz"}
SHOWN = 8  # rows of a lane in the summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection_options(parser)
    parser.add_argument("--json", action="store_true", help="print every row, as JSON")


def run(args: argparse.Namespace) -> None:
    request = read_request("any sound", args)
    print(_as_json(request) if args.json else _summary(request))


def _as_json(request: Request) -> str:
    cue = request.cue
    return json.dumps(
        {
            "seconds": cue.seconds,
            "follow": cue.follow,
            "notes": [[note.start, note.end, note.pitch, note.velocity] for note in cue.notes],
            "bends": [note.bend for note in cue.notes],
            "hits": cue.hits,
            "beats": cue.beats,
            "volume": cue.volume,
            "brightness": cue.brightness,
            **{lane: cue.rows(lane)[0].summary() if cue.rows(lane) else None for lane in RECORDINGS},
            "notices": request.notices,
        }
    )


def _summary(request: Request) -> str:
    cue = request.cue
    lines = [f"{cue.seconds:.3f} s, following {describe_follow(cue)}"]
    present = [lane for lane in LANES if cue.rows(lane)]
    width = max(map(len, ["volume", *present]))
    for lane in present:
        lines.append(
            f"{lane:{width}} {_describe(cue, lane)}{'' if lane in cue.follow else ' (not followed)'}"
        )
    return "\n".join([*lines, *request.notices])


def _describe(cue: Cue, lane: str) -> str:
    if lane in RECORDINGS:
        return "{name}, {seconds:.3f} s at {rate} Hz, peak {peak:.1f} dBFS".format(
            **cue.rows(lane)[0].summary()
        )
    if lane in UNITS:
        levels = [level for _, level in cue.rows(lane)]
        span = f"lowest {min(levels):.1f}, highest {max(levels):.1f}"
        return f"from {levels[0]:.1f} to {levels[-1]:.1f} {UNITS[lane]}, {span}"
    if lane == "notes":
        bent = sum(bool(note.bend) for note in cue.notes)
        return _first([_name(note) for note in cue.notes]) + (f", {bent} with bend" if bent else "")
    return _first([f"{time:.3f}" for time in cue.rows(lane)])


def _first(rows: Sequence[str]) -> str:
    return " ".join(rows[:SHOWN]) + (f" ... {len(rows)} in all" if len(rows) > SHOWN else "")


def _name(note: Note) -> str:
    octave, step = divmod(round(note.pitch), 12)
    return f"{NOTE_NAMES[step]}{octave - 1}"
