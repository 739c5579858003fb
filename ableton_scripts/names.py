"""A name such as `rain --takes 3 --raw!` is a prompt and two options."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from .clips import Refusal
from .triggers import MARK

if TYPE_CHECKING:
    from Live.Song import Song

ACTIONS = ("again", "vary", "restyle", "redo", "extend")  # on an audio clip; each may stand without a value
NUMBER = r"\d*\.?\d+"
BAR = r"([1-9]\d*)(?:\.([1-9]\d*))?"


def split(name: str, switch: str = "") -> tuple[str, dict[str, str]]:
    """A switch's options are added. Its action replaces any that an earlier render left in the name."""
    prompt, options = _split(name)
    _, pressed = _split(switch)
    if pressed.keys() & {*ACTIONS, "loop"}:
        options = {key: value for key, value in options.items() if key not in (*ACTIONS, "loop", "brace")}
    options.update(pressed)
    options.pop("perform", None)  # a recorded clip is named after its track
    if not re.fullmatch(NUMBER, options.get("tail", "0")):
        raise Refusal(f"The tail option takes seconds, not {options['tail']!r}.")
    if options.keys() & {"from", "from-start", "from-seconds"}:
        raise Refusal("Live has no --from; select the clip and use --again, --vary, --redo or --extend.")
    return prompt, options


def loops(options: dict[str, str]) -> bool:
    return options.get("loop", "").lower() in ("1", "true", "on")


def add_grid(options: dict[str, str], usual: str) -> None:
    """A loop follows the grid unless its lanes are named, and needs the beats either way."""
    follow = options.get("follow", usual)
    if options.pop("grid", None) or (loops(options) and "follow" not in options):
        options["follow"] = follow + ",grid"
    elif loops(options):
        options["follow"] = "grid=0," + follow


def bar_length(song: Song) -> float:
    return 4 * song.signature_numerator / song.signature_denominator


def added_beats(song: Song, bars: str) -> float:
    if not re.fullmatch(NUMBER, bars) or not float(bars):
        raise Refusal(f"The extend option takes a number of bars to add, not {bars!r}.")
    return float(bars) * bar_length(song)


def passage(song: Song, text: str) -> tuple[float, float]:
    """`2`, `2-3` or `2.3-2.4`: bars, or beats as Live writes them. The last one is included."""
    ends = []
    for word in text.split("-", 1):
        found = re.fullmatch(BAR, word.strip())
        if not found or int(found[2] or 1) > song.signature_numerator:
            raise Refusal(f"The redo option takes the clip's bars, such as 2-3 or 2.3-2.4, not {text!r}.")
        length = 4 / song.signature_denominator if found[2] else bar_length(song)
        start = (int(found[1]) - 1) * bar_length(song) + (int(found[2] or 1) - 1) * length
        ends.append((start, start + length))
    return ends[0][0], ends[-1][1]


def _split(name: str) -> tuple[str, dict[str, str]]:
    prompt, *words = re.split(r"(?:^|\s)--(?=[a-z])", name.rstrip(MARK))
    pairs = (word.strip().partition(" ") for word in words)
    return prompt.strip(), {key: value.strip() or ("" if key in ACTIONS else "1") for key, _, value in pairs}
