"""The options that the command line and OSC clients share, as one table."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from engine.cue import LANES, RECIPES, check_range
from engine.errors import CueLatchError

BPM_RANGE = (1, 1000)
SWITCHES = {"1": True, "true": True, "on": True, "0": False, "false": False, "off": False}


def _switch(text: str) -> bool:
    return SWITCHES[text.lower()]


def _bpm(text: str) -> float:
    check_range("The tempo", float(text), *BPM_RANGE, " BPM")
    return float(text)


def _follow(text: str) -> dict[str, float]:
    strengths = {}
    for item in text.lower().split(","):
        lane, equals, strength = (part.strip() for part in item.partition("="))
        if lane not in (*LANES, "auto", "none"):
            raise CueLatchError(f"Cannot follow {lane!r}; choose from {', '.join(LANES)}, auto and none.")
        if lane != "none":
            strengths[lane] = float(strength) if equals else 1.0
    return strengths


@dataclass(frozen=True)
class Option:
    name: str
    convert: Callable[[str], Any]
    shape: str  # how its value is shown in help
    expects: str  # and in an error
    help: str

    def parse(self, text: str) -> Any:
        try:
            return self.convert(text)
        except (ValueError, KeyError):
            raise CueLatchError(f"The {self.name} option takes {self.expects}, not {text!r}.") from None


LANE_OPTIONS = (
    Option("bpm", _bpm, "N", "a number", "follow a steady grid at this tempo"),
    Option(
        "follow",
        _follow,
        "LANE[=STRENGTH],...",
        "a list such as notes,volume=0.5",
        f"steer by exactly these lanes: {', '.join(LANES)}; auto for the usual ones; or none",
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
CLIENT_OPTIONS = {option.name: option for option in LANE_OPTIONS + TAKE_OPTIONS}


def add_options(parser: argparse._ActionsContainer, options: Iterable[Option]) -> None:
    for option in options:
        if option.shape:
            parser.add_argument(f"--{option.name}", type=option.parse, metavar=option.shape, help=option.help)
        else:
            parser.add_argument(f"--{option.name}", action="store_true", help=option.help)


def add_model_options(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--model",
        metavar="MODEL",
        help="the model to render with (default: the last one prepared, or built-in)",
    )
    parser.add_argument("--device", metavar="DEVICE", help="cuda, mps or cpu (default: the fastest present)")


def some_of(choices: Sequence[str]) -> Callable[[str], list[str]]:
    """An argument type for a list with commas, or "all"."""

    def read(text: str) -> list[str]:
        names = list(choices if text == "all" else dict.fromkeys(x.strip() for x in text.lower().split(",")))
        for name in names:
            if name not in choices:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(choices)}")
        return names

    return read
