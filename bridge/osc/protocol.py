"""OSC protocol version 1, as one table that drives checking, encoding and the reference page.

`python -m bridge.osc.protocol` prints the tables of docs/osc.md.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import OscMessageBuilder

from bridge.osc.packets import unpack
from engine.cue import check_finite
from engine.errors import CueLatchError

VERSION = 1
PREFIX = "/cuelatch/"
MAX_ID = 200  # characters
MAX_SENTENCE = 2000  # characters; any reply then fits the 9,216 bytes of a datagram on macOS
ROWS_AT_ONCE = 4096  # few enough to let other threads in between

# What each argument is. Any other is a number.
TEXT = {"id", "prompt", "name", "version", "model", "device", "path", "text", "nonce", "proof", "kind"}
WHOLE = {"count", "status", "data 1", "data 2", "protocol", "seed", "index", "track", "upper", "lower"}
WHOLE |= {"rate", "channels", "offset"}
BLOB = {"bytes"}
ANYTHING = {"setting"}


@dataclass(frozen=True)
class Spec:
    name: str  # the address, after PREFIX
    fixed: tuple[str, ...]
    meaning: str
    row: tuple[str, ...] = ()  # arguments that follow the fixed ones any number of times
    optional: tuple[str, ...] = ()

    @property
    def address(self) -> str:
        return PREFIX + self.name

    @property
    def shape(self) -> str:
        rows = [f"({', '.join(self.row)})..."] if self.row else []
        return ", ".join([*self.fixed, *(f"[{name}]" for name in self.optional), *rows]) or "no arguments"


REQUESTS = (
    Spec("ping", (), "asks for a pong"),
    Spec(
        "cue/new",
        ("id", "prompt", "seconds"),
        "opens a cue; with `from`, an empty prompt and 0 s mean the original's",
    ),
    Spec("cue/volume", ("id",), "adds points to the volume lane", row=("time", "dB")),
    Spec("cue/brightness", ("id",), "adds points to the brightness lane", row=("time", "Hz")),
    Spec("cue/notes", ("id",), "adds notes", row=("start", "end", "pitch", "velocity")),
    Spec(
        "cue/midi",
        ("id",),
        "adds raw events, read as in a MIDI file",
        row=("time", "status", "data 1", "data 2"),
    ),
    Spec("cue/beats", ("id",), "adds beats, and so asks for the grid", row=("time",)),
    Spec("cue/hits", ("id",), "adds hits", row=("time",)),
    Spec("cue/set", ("id", "name", "setting"), "sets an option"),
    Spec(
        "cue/render",
        ("id",),
        "queues the cue, if `count` different messages followed `new`",
        optional=("count",),
    ),
    Spec("cue/status", ("id",), "repeats the last reply"),
    Spec("cue/cancel", ("id",), "drops the cue, or stops its render"),
)
LIVE = (
    Spec(
        "live/new",
        ("id", "prompt", "from", "to", "tempo", "upper", "lower", "drums"),
        "in place of `cue/new`: a span, at a steady tempo and meter; with `drums`, notes are hits",
    ),
    Spec(
        "live/clip",
        ("id", "from", "to", "marker", "loop from", "loop to", "envelopes"),
        "a MIDI clip that plays from `marker`; a loop of no length is off",
        row=("start", "end", "pitch", "velocity"),
    ),
    Spec("live/volume", ("id",), "a Session clip's volume envelope", row=("position", "dB")),
    Spec(
        "live/saved",
        ("id", "path", "track", "name", "tempo lane", "volume lane"),
        "adds what only the saved set holds; `track` counts from 1, and 0 is none",
    ),
    Spec("live/warp", ("id",), "the warp markers of a sketch or an original", row=("position", "time")),
    Spec(
        "live/from",
        ("id", "start", "seconds", "speed", "resized", "redo from", "redo to"),
        "what the original plays of the file that `from` names; with `resized`, the result lasts the span",
    ),
    Spec(
        "live/place",
        ("id",),
        "where it was rendered; the track's lanes are used if it still plays there",
        row=("position", "time"),
    ),
    Spec("live/was", ("id", "name", "setting"), "its `follow` or `bpm` at that render"),
    Spec("live/preload", ("path",), "parses a set ahead of the next cue, and is not answered"),
)
REPLIES = (
    Spec("pong", ("version", "protocol", "model", "device"), "the bridge is ready"),
    Spec("loading", ("id",), "the model is loading and the cue waits; with an empty `id`, answers a ping"),
    Spec("progress", ("id", "fraction"), "0 once queued, rising to 1"),
    Spec("notice", ("id", "text"), "a sentence for the user; notices come before the takes"),
    Spec(
        "take",
        ("id", "path", "seconds", "seed", "index", "count"),
        "a WAV is ready; `index` runs from 1 to `count`",
    ),
    Spec("error", ("id", "text"), "a sentence that names the cause; `id` is empty if the message had none"),
)
LINK = (
    Spec("link/hello", (), "the relay's first packet"),
    Spec("link/challenge", ("nonce",), "the engine's answer, different each time"),
    Spec("link/login", ("proof",), "HMAC-SHA256 of `nonce` under the token, in hex"),
    Spec("link/welcome", (), "the proof is right, and cues may follow"),
    Spec(
        "link/recording",
        ("id", "kind", "name", "rate", "channels", "detune", "offset", "bytes"),
        "ahead of `render`, the next part of a recording as little-endian float32, or of a record",
    ),
    Spec(
        "link/file",
        ("id", "kind", "bytes"),
        "the next part of a take's `wav`, `record`, `sketch`, `timbre` or `source`, ahead of its `take`",
    ),
)
_REPLIES = {spec.name: spec for spec in REPLIES + LINK}


@dataclass(frozen=True)
class Message:
    name: str
    fields: dict[str, Any]
    rows: list[tuple[Any, ...]]


def cue_id(raw: OscMessage) -> str:
    """The id that a message carries, even a faulty message; empty if it has none."""
    first = next(iter(raw), "")
    return first if isinstance(first, str) and len(first) <= MAX_ID else ""


def is_reply(raw: OscMessage) -> bool:
    return any(raw.address == spec.address for spec in REPLIES)


def adds_to_cue(raw: OscMessage) -> bool:
    """Whether a message is meant as part of a cue. One for a lane that this version lacks is, too."""
    orders = ("new", "render", "status", "cancel")
    folder, _, leaf = raw.address.rpartition("/")
    return folder == f"{PREFIX}cue" and leaf not in orders and bool(cue_id(raw))


def check(raw: OscMessage, specs: tuple[Spec, ...] = REQUESTS) -> Message:
    """A request's arguments by name, or a sentence on what is wrong with them."""
    if not (spec := next((spec for spec in specs if spec.address == raw.address), None)):
        raise CueLatchError(f"{raw.address[:100]} is not an address of protocol version {VERSION}.")
    given = raw.params
    names = spec.fixed + spec.optional
    extra = given[len(names) :]
    if len(given) < len(spec.fixed) or (len(extra) % len(spec.row) if spec.row else extra):
        raise CueLatchError(f"{spec.address} takes {spec.shape}, but {len(given)} arguments came.")
    fields = {name: _typed(spec, name, value) for name, value in zip(names, given, strict=False)}
    if "id" in fields and not cue_id(raw):
        raise CueLatchError(f"An id must be from 1 to {MAX_ID} characters long.")
    rows: list[tuple[Any, ...]] = []
    width = len(spec.row)
    for at in range(0, len(extra), ROWS_AT_ONCE * width or 1):
        values = extra[at : at + ROWS_AT_ONCE * width]
        rows += zip(*(_column(spec, name, values[i::width]) for i, name in enumerate(spec.row)), strict=True)
    return Message(spec.name, fields, rows)


def _column(spec: Spec, name: str, values: list[Any]) -> list[Any]:
    if name not in WHOLE and {int, float}.issuperset(map(type, values)) and all(map(math.isfinite, values)):
        return list(map(float, values))  # as below, many times faster
    return [_typed(spec, name, value) for value in values]


def _typed(spec: Spec, name: str, value: Any) -> Any:
    if name in ANYTHING and isinstance(value, (str, int, float)):
        return value
    if (name in TEXT and isinstance(value, str)) or (name in BLOB and isinstance(value, bytes)):
        return value
    if name not in TEXT and name not in BLOB and type(value) in (int, float):
        check_finite(f"The {name} of {spec.address}", [value])
        if name not in WHOLE:
            return float(value)
        if value == int(value):
            return int(value)
    kind = "a string" if name in TEXT else "a whole number" if name in WHOLE else "a number"
    raise CueLatchError(f"The {name} of {spec.address} must be {kind}, not {value!r:.60}.")


def reply(name: str, *values: Any) -> bytes:
    spec = _REPLIES[name]
    builder = OscMessageBuilder(spec.address)
    for field, value in zip(spec.fixed, values, strict=True):
        if field in TEXT:
            text = str(value)[: MAX_SENTENCE if field == "text" else None]
            builder.add_arg(text.replace("\0", "").encode(errors="replace").decode())
        elif field in BLOB:
            builder.add_arg(value, "b")
        elif field in WHOLE:
            builder.add_arg(int(value))
        else:
            builder.add_arg(float(value), "d" if field in ("seconds", "detune") else "f")
    return builder.build().dgram


def read_reply(packet: bytes) -> Message:
    """The inverse of `reply`."""
    messages = unpack(packet)
    spec = _REPLIES.get(messages[0].address.removeprefix(PREFIX)) if len(messages) == 1 else None
    if not spec or len(messages[0].params) != len(spec.fixed):
        raise CueLatchError(f"A packet is not a reply of protocol version {VERSION}.")
    pairs = zip(spec.fixed, messages[0].params, strict=True)
    return Message(spec.name, {name: _typed(spec, name, value) for name, value in pairs}, [])


def reference() -> Iterator[str]:
    tables = {
        "To the bridge": REQUESTS,
        "To the client": REPLIES,
        "From Live": LIVE,
        "Relay and engine": LINK,
    }
    for title, specs in tables.items():
        rows = (f"| `{spec.address}` | {spec.shape} | {spec.meaning} |" for spec in specs)
        yield "\n".join([f"| {title} | Arguments | Meaning |", "|---|---|---|", *rows])


if __name__ == "__main__":
    print(*reference(), sep="\n\n")
