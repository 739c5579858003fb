"""Turns a bundle from Live into an ordinary cue, on the machine that holds the set."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import OscMessageBuilder

from bridge.options import LANE_OPTIONS
from bridge.osc import protocol
from bridge.osc.protocol import reply
from bridge.readers.live.clips import WHEEL_CENTRE
from bridge.readers.live.open_set import OpenClip, OpenCue, SavedTrack, read_open_cue
from bridge.readers.live.project import load_set
from bridge.readers.live.warp import steady_play
from bridge.readers.midi_events import BEND
from bridge.readers.values import Damaged
from engine.cue import RECORDINGS, Cue
from engine.errors import CueLatchError

if TYPE_CHECKING:
    from bridge.osc.transport import Handler, Send

FOLDER = f"{protocol.PREFIX}live/"
WHEEL_RANGE = 2  # semitones
ROWS = 256  # in one message, since python-osc reads a long one in quadratic time
WARP = protocol.Spec("live/warp", ("id",), "the warp markers of the sketch's clip", row=("position", "time"))


class LiveCues:
    """Stands before a service or a relay. Only a `local` one, which serves no other machine, opens files."""

    def __init__(self, behind: Handler, local: bool) -> None:
        self._behind = behind
        self._local = local

    def handle(self, packet: bytes, send: Send) -> None:
        messages: list[OscMessage] = []
        try:
            if FOLDER.encode() in packet:
                messages = protocol.unpack(packet)
            if not any(raw.address.startswith(FOLDER) for raw in messages):
                self._behind.handle(packet, send)
            elif not self._local:
                raise CueLatchError(
                    "This bridge serves other machines and opens no set; give Live a relay with --remote."
                )
            elif [raw.address for raw in messages] == [f"{FOLDER}preload"]:
                with suppress(CueLatchError, Damaged):  # the next cue will say why
                    load_set(Path(protocol.check(messages[0], protocol.LIVE).fields["path"]))
            else:
                self._behind.handle(_translate(messages, send), send)
        except CueLatchError as error:
            send(reply("error", protocol.cue_id(messages[0]) if messages else "", error))


def _translate(messages: list[OscMessage], send: Send) -> bytes:
    checked = [protocol.check(raw, (*protocol.REQUESTS, *protocol.LIVE, WARP)) for raw in messages]
    names = [message.name for message in checked]
    parts = {"live/clip", "live/volume", "live/saved", "live/warp", "cue/set"}
    whole = (names[0], names[-1]) == ("live/new", "cue/render") and parts.issuperset(names[1:-1])
    if not whole or len(set(map(protocol.cue_id, messages))) > 1:
        raise CueLatchError(f"Send a cue from Live as one bundle, from {FOLDER}new to cue/render.")

    cue_id, prompt, first, last, bpm, upper, lower, drums = checked[0].fields.values()
    seen = OpenCue(prompt, first, last, bpm, (upper, lower), bool(drums))
    options, settings, markers = {}, {}, []
    for raw, message in zip(messages[1:-1], checked[1:-1], strict=True):
        _, *fields = message.fields.values()
        if message.name == "live/clip":
            seen.clips.append(OpenClip._make([*fields, message.rows]))
        elif message.name == "live/volume":
            seen.volume += message.rows
        elif message.name == "live/saved":
            seen.saved = SavedTrack._make(fields)
        elif message.name == "live/warp":
            markers += message.rows
        elif option := next((option for option in LANE_OPTIONS if option.name == fields[0]), None):
            options[option.name] = option.parse(str(fields[1]))
        else:
            settings[fields[0]] = raw
    # Recordings are read further on, so whether they steer is settled here from their being named.
    asked = options.get("follow", {"auto": 1.0})
    sounds = {lane: asked.get("auto", 0.0) for lane in RECORDINGS if lane in settings}
    sounds.update((lane, asked[lane]) for lane in RECORDINGS if lane in asked)
    options["follow"] = {lane: strength for lane, strength in asked.items() if lane not in RECORDINGS}
    request = read_open_cue(seen, options)
    if markers:
        for name, value in zip(("sketch-start", "sketch-rate"), steady_play(seen, markers), strict=True):
            settings[name] = _message("set", cue_id, name, value)

    # The lanes are named outright, so that the engine does not decide again from less than was known here.
    follow = {**request.cue.follow, **sounds}
    listed = ",".join(f"{lane}={strength}" for lane, strength in follow.items()) or "none"
    opening = _message("new", cue_id, prompt, request.cue.seconds)
    closing = _message("set", cue_id, "follow", listed), _message("render", cue_id)
    bundle = OscBundleBuilder(IMMEDIATELY)
    for content in (opening, *_lanes(cue_id, request.cue), *settings.values(), *closing):
        bundle.add_content(content)
    for notice in request.notices:
        send(reply("notice", cue_id, notice))
    return bundle.build().dgram


def _lanes(cue_id: str, cue: Cue) -> Iterator[OscMessage]:
    bends = dict(point for note in cue.notes for point in note.bend or [(note.start, 0.0)])
    wheel = [(time, round(WHEEL_CENTRE * (1 + bend / WHEEL_RANGE))) for time, bend in sorted(bends.items())]
    lanes: dict[str, list[Any]] = {
        "notes": [(note.start, note.end, note.pitch, note.velocity) for note in cue.notes],
        "midi": [(time, BEND, value % 128, value // 128) for time, value in wheel],
        "volume": list(cue.volume),
        "hits": [(time,) for time in cue.hits],
        "beats": [(time,) for time in cue.beats],
    }
    for lane, rows in lanes.items():
        for at in range(0, len(rows), ROWS):
            yield _message(lane, cue_id, *(x for row in rows[at : at + ROWS] for x in row))


def _message(name: str, *values: str | float) -> OscMessage:
    builder = OscMessageBuilder(f"{protocol.PREFIX}cue/{name}")
    for value in values:
        builder.add_arg(value, "s" if isinstance(value, str) else "d")
    return builder.build()
