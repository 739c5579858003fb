"""Turns a bundle from Live into an ordinary cue, on the machine that holds the set."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import OscMessageBuilder

from bridge.lanes import Lanes
from bridge.options import LANE_OPTIONS
from bridge.osc import protocol
from bridge.osc.packets import unpack
from bridge.osc.protocol import reply
from bridge.readers.live.clips import WHEEL_CENTRE
from bridge.readers.live.open_set import OpenClip, OpenCue, SavedTrack, read_open_cue
from bridge.readers.live.project import load_set
from bridge.readers.live.rework import SAME, Part, Rework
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
TRACK_LANES = ("volume", "notes", "hits", "grid")


class LiveCues:
    """Stands before a service or a relay. Only a `local` one, which serves no other machine, opens files."""

    def __init__(self, behind: Handler, local: bool) -> None:
        self._behind = behind
        self._local = local

    def handle(self, packet: bytes, send: Send) -> None:
        messages: list[OscMessage] = []
        try:
            if FOLDER.encode() in packet:
                messages = unpack(packet)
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


@dataclass
class Sent:
    """A bundle's contents."""

    cue: OpenCue
    options: dict[str, Any] = field(default_factory=dict)  # those that choose lanes, parsed
    settings: dict[str, str | float] = field(default_factory=dict)  # the rest
    markers: list[tuple[float, ...]] = field(default_factory=list)
    part: Part | None = None
    place: list[tuple[float, ...]] = field(default_factory=list)
    earlier: dict[str, Any] = field(default_factory=dict)  # the original's `options`


@dataclass
class Translation:
    seconds: float
    lanes: Lanes
    follow: Mapping[str, float] | None
    notices: tuple[str, ...]


def _translate(messages: list[OscMessage], send: Send) -> bytes:
    cue_id, sent = protocol.cue_id(messages[0]), _read(messages)
    made = _rework(sent, sent.part) if sent.part else _fresh(sent)
    if made.follow is not None:
        listed = ",".join(f"{lane}={strength}" for lane, strength in made.follow.items())
        sent.settings["follow"] = listed or "none"
    opening = _message("new", cue_id, sent.cue.prompt, made.seconds)
    settings = (_message("set", cue_id, *setting) for setting in sent.settings.items())
    bundle = OscBundleBuilder(IMMEDIATELY)
    for content in (opening, *_lanes(cue_id, made.lanes), *settings, _message("render", cue_id)):
        bundle.add_content(content)
    for notice in made.notices:
        send(reply("notice", cue_id, notice))
    return bundle.build().dgram


def _read(messages: list[OscMessage]) -> Sent:
    checked = [protocol.check(raw, (*protocol.REQUESTS, *protocol.LIVE)) for raw in messages]
    names = [message.name for message in checked]
    parts = {"cue/set", *(spec.name for spec in protocol.LIVE)} - {"live/new", "live/preload"}
    whole = (names[0], names[-1]) == ("live/new", "cue/render") and parts.issuperset(names[1:-1])
    if not whole or len(set(map(protocol.cue_id, messages))) > 1:
        raise CueLatchError(f"Send a cue from Live as one bundle, from {FOLDER}new to cue/render.")

    _, prompt, first, last, bpm, upper, lower, drums = checked[0].fields.values()
    sent = Sent(OpenCue(prompt, first, last, bpm, (upper, lower), bool(drums)))
    for message in checked[1:-1]:
        _, *fields = message.fields.values()
        if message.name == "live/clip":
            sent.cue.clips.append(OpenClip._make([*fields, message.rows]))
        elif message.name == "live/volume":
            sent.cue.volume += message.rows
        elif message.name == "live/saved":
            sent.cue.saved = SavedTrack._make(fields)
        elif message.name == "live/warp":
            sent.markers += message.rows
        elif message.name == "live/from":
            sent.part = Part._make(fields)
        elif message.name == "live/place":
            sent.place += message.rows
        elif option := next((option for option in LANE_OPTIONS if option.name == fields[0]), None):
            options = sent.earlier if message.name == "live/was" else sent.options
            options[option.name] = option.parse(str(fields[1]))
        else:
            sent.settings[fields[0]] = fields[1]
    return sent


def _fresh(sent: Sent) -> Translation:
    """The lanes are named outright, so that the engine does not decide again from less than is known here."""
    # Recordings are read further on, so whether they steer is settled here from their being named.
    asked = sent.options.get("follow", {"auto": 1.0})
    sounds = {lane: asked.get("auto", 0.0) for lane in RECORDINGS if lane in sent.settings}
    sounds.update((lane, asked[lane]) for lane in RECORDINGS if lane in asked)
    others = {lane: strength for lane, strength in asked.items() if lane not in RECORDINGS}
    request = read_open_cue(sent.cue, {**sent.options, "follow": others})
    if sent.markers:
        sent.settings["sketch-start"], sent.settings["sketch-rate"] = steady_play(sent.cue, sent.markers)
    cue, sent.settings["start"] = request.cue, request.position or 0.0
    return Translation(cue.seconds, _held(cue), {**cue.follow, **sounds}, request.notices)


def _rework(sent: Sent, part: Part) -> Translation:
    rework = Rework(sent.cue, part, sent.markers)
    sent.settings.update(rework.settings())
    if sent.place and rework.lies_at(sent.place):
        return _in_place(sent, rework)
    if "bpm" in sent.options:
        sent.settings["bpm"] = sent.options["bpm"]
    follow = sent.options.get("follow")
    lanes = Lanes(beats=rework.beats() if "grid" in (follow or ()) else ())
    moved = "The take keeps its own lanes, since it has moved or its speed or the tempo has changed."
    return Translation(rework.seconds, lanes, follow, (moved,) if sent.place else ())


def _in_place(sent: Sent, rework: Rework) -> Translation:
    """The track's lanes as they are now. Those that no track holds, such as a sketch, stay the record's."""
    options = {"follow": {"auto": 1.0}, **sent.earlier, **sent.options}
    asked = options["follow"]
    others = {lane: strength for lane, strength in asked.items() if lane in (*TRACK_LANES, "auto")}
    request = read_open_cue(sent.cue, {**options, "follow": others})
    cue, lanes = request.cue, _held(request.cue)
    goes_on = any(note.end > rework.kept + SAME for note in cue.notes)
    goes_on |= any(time > rework.kept - SAME for time in cue.hits)
    if rework.seconds > rework.kept and (cue.notes or cue.hits) and not goes_on:  # it would fall silent
        lanes = Lanes(volume=cue.volume if sent.cue.drawn else (), beats=cue.beats)
    follow = {**asked, **dict.fromkeys(TRACK_LANES, 0.0), **cue.follow}
    if follow.get("auto") and follow["auto"] == sent.earlier.get("follow", {}).get("auto"):
        follow["auto"] = 1.0  # the record's strengths hold it already
    return Translation(rework.seconds, lanes, follow, request.notices)


def _held(cue: Cue) -> Lanes:
    return Lanes(cue.volume, cue.notes, cue.hits, cue.beats)


def _lanes(cue_id: str, cue: Lanes) -> Iterator[OscMessage]:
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
