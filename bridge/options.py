"""The options that the command line and OSC clients share, as one table."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.cue import LANES, RECIPES, check_range
from engine.errors import CueLatchError
from engine.settings import at_home

BPM_RANGE = (1, 1000)
INHERITED = ("loop", "raw")  # switches that --from may turn on, and so need a way off
SWITCHES = {"1": True, "true": True, "on": True, "0": False, "false": False, "off": False}


def _switch(text: str) -> bool:
    return SWITCHES[text.lower()]


def user_path(text: str) -> Path:
    return Path(at_home(text))


def within(
    kind: Callable[[str], float], what: str, low: float, high: float, unit: str = ""
) -> Callable[[str], float]:
    def read(text: str) -> float:
        check_range(what, kind(text), low, high, unit)
        return kind(text)

    return read


read_tempo = within(float, "The tempo", *BPM_RANGE, " BPM")


def _follow(text: str) -> dict[str, float]:
    strengths = {}
    for item in text.lower().split(","):
        lane, equals, strength = (part.strip() for part in item.partition("="))
        if lane not in (*LANES, "auto", "none"):
            raise CueLatchError(f"Cannot follow {lane!r}; choose from {', '.join(LANES)}, auto and none.")
        if lane != "none":
            strengths[lane] = float(strength) if equals else 1.0
    return strengths


def _part(text: str) -> tuple[float, float]:
    start, end = re.split(r"(?<![eE])[-\N{EN DASH}]", text)
    first, last = (float(x.strip().removesuffix("s").replace(",", ".")) for x in (start, end))
    if last < first:
        raise CueLatchError(f"The part to redo, {text}, ends before it starts.")
    return first, last


@dataclass(frozen=True)
class Option:
    name: str
    convert: Callable[[str], Any]
    shape: str  # how its value is shown in help
    expects: str  # and in an error
    help: str

    @property
    def key(self) -> str:
        """Its name among parsed values, as argparse spells it."""
        return self.name.replace("-", "_")

    def parse(self, text: str) -> Any:
        try:
            return self.convert(text)
        except (ValueError, KeyError):
            raise CueLatchError(f"The {self.name} option takes {self.expects}, not {text!r}.") from None


FOLLOW = Option(
    "follow",
    _follow,
    "LANE[=STRENGTH],...",
    "a list such as notes,volume=0.5",
    f"steer by exactly these lanes: {', '.join(LANES)}; auto for the usual ones; or none",
)
LANE_OPTIONS = (Option("bpm", read_tempo, "N", "a number", "follow a steady grid at this tempo"), FOLLOW)
SKETCH_SPAN = (
    Option(
        "sketch-start", float, "S", "seconds", "where in that file the take starts; negative for before it"
    ),
    Option("sketch-seconds", float, "S", "seconds", "how much of the take it covers (default: all it can)"),
    Option("sketch-rate", float, "R", "a number", "its play rate; 2 is twice as fast (default 1)"),
    Option("sketch-keeps-pitch", _switch, "", "1 or 0", "the play rate leaves its pitch alone"),
)
TIMBRE = Option("timbre", user_path, "AUDIO", "a path", "a recording whose timbre to borrow")
SOUND_OPTIONS = (
    Option(
        "sketch", user_path, "AUDIO", "a path", "a recording whose loudness, pitch and brightness to follow"
    ),
    *SKETCH_SPAN,
    TIMBRE,
)
PALETTE_OPTIONS = (
    Option(
        "literal", float, "X", "a number", "0 follows a sketch's broad gesture, 1 every detail (default 0.7)"
    ),
    Option(
        "transpose",
        float,
        "SEMITONES",
        "a number",
        "move a sketch's pitch (default: by octaves, into the range of the sound)",
    ),
    *(
        Option(f"{name}-scale", float, "X", "a number", f"how hard {what} (default: the model's own)")
        for name, what in (
            ("text", "the prompt guides"),
            ("dynamics", "loudness, pitch and brightness guide"),
            ("timbre", "the timbre recording guides"),
        )
    ),
)
TAKE_OPTIONS = (
    Option("takes", int, "N", "a whole number", "how many takes to render (default 1)"),
    Option("seed", int, "N", "a whole number", "seed of the first take; the next adds 1 (default random)"),
    Option("avoid", str, "TEXT", "text", "what the take should not sound like"),
    Option("recipe", str.lower, "NAME", "text", f"how to guide: {', '.join(RECIPES)} (default fast)"),
    Option("raw", _switch, "", "1 or 0", "the decoder's own output, with no gain applied"),
    Option("rate", int, "HZ", "a whole number", "sample rate (default 44100)"),
    Option("channels", int, "N", "1 or 2", "1 for mono, 2 for stereo (default: the model's own)"),
    Option("tail", float, "S", "seconds", "seconds added after the selection, to ring out (default 0)"),
    Option("plot", _switch, "", "1 or 0", "draw asked against heard in a PNG beside each take"),
)
LOOP = Option("loop", _switch, "", "1 or 0", "a loop with no seam, on the grid if there is a tempo")
CHANGE_OPTIONS = (
    Option(
        "from", user_path, "TAKE", "a path", "a take to make again, vary, repair or extend, or any recording"
    ),
    Option("from-start", float, "S", "seconds", "where in that file the new take starts (default 0)"),
    Option("from-seconds", float, "S", "seconds", "how much of it counts; a longer take extends that"),
    Option("vary", float, "AMOUNT", "a number", "how far to move from it, from 0 to 1"),
    Option("redo", _part, "A-B", "seconds such as 1.5-3", "make only the part from A to B seconds anew"),
)
START = Option(
    "start", float, "S", "seconds", "where the selection starts on the file's timeline (default 0)"
)
CLIENT_OPTIONS = {
    option.name: option
    for option in (
        *LANE_OPTIONS,
        *SOUND_OPTIONS,
        *PALETTE_OPTIONS,
        *TAKE_OPTIONS,
        *CHANGE_OPTIONS,
        LOOP,
        START,
    )
}


def client_setting(name: str, value: str | float) -> tuple[str, Any]:
    """The key and the value that a `cue/set` stands for."""
    if name not in CLIENT_OPTIONS:
        raise CueLatchError(f"There is no option {name!r:.60}; a client can set {', '.join(CLIENT_OPTIONS)}.")
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # many clients have only floats
    return CLIENT_OPTIONS[name].key, CLIENT_OPTIONS[name].parse(str(value))


def add_options(parser: argparse._ActionsContainer, options: Iterable[Option]) -> None:
    for option in options:
        if option.shape:
            parser.add_argument(f"--{option.name}", type=option.parse, metavar=option.shape, help=option.help)
        else:
            parser.add_argument(
                f"--{option.name}",
                action=argparse.BooleanOptionalAction if option.name in INHERITED else "store_true",
                default=None,
                help=option.help,
            )


def add_model_options(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--model",
        metavar="MODEL",
        help="the model to render with (default: as in the settings, which prepare sets)",
    )
    parser.add_argument("--device", metavar="DEVICE", help="cuda, mps or cpu (default: the fastest present)")
    parser.add_argument(
        "--adapter",
        type=_adapter,
        metavar="FILE|none",
        help="a Palette adapter from cuelatch finetune (default: the model's own)",
    )


def _adapter(text: str) -> str:
    """In full, since a bridge that a DAW starts runs in another folder."""
    return "none" if text.lower() == "none" else str(user_path(text).absolute())


def some_of(choices: Sequence[str]) -> Callable[[str], list[str]]:
    """An argument type for a list with commas, or "all"."""

    def read(text: str) -> list[str]:
        names = list(choices if text == "all" else dict.fromkeys(x.strip() for x in text.lower().split(",")))
        for name in names:
            if name not in choices:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(choices)}")
        return names

    return read
