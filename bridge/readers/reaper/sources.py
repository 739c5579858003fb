"""The events of a MIDI source."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from bridge.readers.clips import ClipNote, check_size, controller_events
from bridge.readers.midi_events import BEND, CONTROL, EXPRESSION, NOTES_OFF, PEDAL, VOLUME, Event, play
from bridge.readers.reaper.blocks import MOST_WORDS, Block, Row
from bridge.readers.reaper.shapes import LINEAR, SQUARE, Node, shaped
from bridge.readers.values import Damaged

# A small letter marks a selected event, and m a muted one. X has a second time field before its bytes.
EVENT_KEYS = {key + mute: at for key, at in (("E", 2), ("e", 2), ("X", 3), ("x", 3)) for mute in ("", "m")}
CONTROL_SHAPES = {0: SQUARE, 1: LINEAR}  # the other way round from an envelope's; the rest are the same
LINE = re.compile(r"\S.*")


class Source(NamedTuple):
    """Positions are quarter notes."""

    notes: list[ClipNote]
    controls: list[Event]
    length: float


def read_source(block: Block) -> Source:
    ticks_per_quarter = block.row("HASDATA").number(2, 960, low=1)
    keys: dict[int, list[Event]] = defaultdict(list)
    controls: list[Event] = []
    shapes: dict[Event, Row] = {}
    tick, event = 0, None
    for count, words in enumerate(_lines(block)):
        check_size(count)
        if at := EVENT_KEYS.get(words[0]):
            delta, message = _parse(words, at)
            tick += delta
            event = Event(tick / ticks_per_quarter, *message) if message else None
            if event and (event.strikes or event.releases):
                keys[event.status & 0x0F].append(event)
            elif event and event.status & 0xF0 in (CONTROL, BEND):
                controls.append(event)
        elif words[0] == "ENV" and event:
            shapes[event] = Row(words)
    if controls and controls[-1] is event and (event.status, event.first) == (CONTROL, NOTES_OFF):
        controls.pop()  # it only marks the end, and must not silence an item that overlaps this one
    length = tick / ticks_per_quarter
    notes = [
        ClipNote(key.start, key.released, channel, int(key.pitch), int(key.velocity))
        for channel, events in keys.items()
        for key in play(events, length)[0].keys
    ]
    return Source(notes, _glide(controls, shapes, length) if shapes else controls, length)


def _lines(block: Block) -> Iterator[list[str]]:
    for part in block.parts:
        if isinstance(part, str):
            yield from (line[0].split(maxsplit=MOST_WORDS) for line in LINE.finditer(part))
        elif part.name in EVENT_KEYS:  # text or SysEx takes time, as a muted event does
            yield ["Em", *part.heading.split()[:1]]


def _parse(words: list[str], at: int) -> tuple[int, bytes]:
    """The ticks since the last event, and the three bytes of this one unless it is muted."""
    try:
        delta = int(words[1])
        message = b"" if words[0][-1] == "m" else bytes.fromhex(words[at] + words[at + 1] + words[at + 2])
        if abs(delta) < 2**63 and (not message or (len(message) == 3 and message[1] | message[2] < 128)):
            return delta, message
    except (ValueError, IndexError):
        pass
    raise Damaged(f"{' '.join(words)[:40]!r} is not a MIDI event")


def _glide(controls: list[Event], shapes: dict[Event, Row], length: float) -> list[Event]:
    """The controls, with the ramps that are drawn between them filled in."""
    plain = []
    lanes: dict[tuple[int, int], list[Node]] = defaultdict(list)
    for event in controls:
        wheel = event.status & 0xF0 == BEND
        if wheel or event.first in (VOLUME, EXPRESSION, PEDAL):
            row = shapes.get(event, Row(["ENV"]))
            shape = int(row.number(1, 0))
            number, value = (0, event.second * 128 + event.first) if wheel else (event.first, event.second)
            node = Node(event.time, value, CONTROL_SHAPES.get(shape, shape), row.number(2, 0))
            lanes[event.status, number].append(node)
        else:
            plain.append(event)
    for (status, number), nodes in lanes.items():
        plain += controller_events(shaped(nodes), status, number, nodes[0].x, length)
    return sorted(plain, key=lambda event: event.time)
