"""A track's volume envelopes, with their automation items."""

from __future__ import annotations

import math
import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from operator import attrgetter, gt

from bridge.readers.envelope import Envelope, Volume, gain_to_db, trace
from bridge.readers.reaper.blocks import Block, Row
from bridge.readers.reaper.shapes import Node, shaped
from bridge.readers.timeline import Timeline
from bridge.readers.tracks import Notice
from bridge.readers.values import number
from engine.cue import Curve, check_rows
from engine.errors import CueLatchError

MAX_OVERLAP = 32  # automation items at one time
ENVELOPES = ("VOLENV2", "VOLENV", "VOLENV3")  # volume, before the effects, trim
FADER_TOP = 10 ** (12 / 20)
ITEM_TOP = 2.0  # the gain at the top of an automation item
POINT = re.compile(r"\n[ \t]*(PT)(?!\S)[ \t]*(\S*)")
LONGEST_POINT = 500  # characters of its line that are looked at


def in_use(envelope: Block) -> bool:
    """Showing an envelope gives it one point at 0 dB, which nobody drew."""
    points = envelope.rows("PT")
    drawn = any(index or point.number(2) != 1 for index, point in enumerate(points))
    return bool(envelope.row("ACT").number(1, 1)) and (drawn or any(envelope.rows("POOLEDENVINST")))


def volume_envelopes(track: Block) -> list[Block]:
    return [block for block in track.blocks() if block.name in ENVELOPES and in_use(block)]


def read_volume(project: Block, track: Block, timeline: Timeline, notices: list[Notice]) -> Volume | None:
    pools = {pool.row("ID").text(1): _Pool(pool) for pool in project.blocks("POOLEDENV")}
    stages = [_Stage(block, pools, timeline, notices) for block in volume_envelopes(track)]
    if not stages:
        return None

    def lane(start: float, seconds: float) -> Curve:
        drawn = [(stage, stage.envelope(start, start + seconds)) for stage in stages]

        def level(time: float) -> float:
            gain = 1.0
            for stage, envelope in drawn:
                gain *= stage.gain(envelope, time)
            return gain_to_db(gain)

        corners = (
            time for stage, envelope in drawn for time in stage.corners(envelope, start, start + seconds)
        )
        return trace(level, corners, start, seconds)

    return Volume(lane, max(stage.end for stage in stages))


class _Points:
    """An envelope's points in order. Recorded ones run to millions, so at first only their times are read."""

    def __init__(self, block: Block) -> None:
        self._text = block.text
        self._places, self.times = array("q"), array("d")
        for line in POINT.finditer(self._text):
            self._places.append(line.start(1))
            self.times.append(number(line[2], "field 1 of PT"))
        if any(map(gt, self.times, self.times[1:])):
            order = sorted(range(len(self.times)), key=self.times.__getitem__)
            self._places = array("q", map(self._places.__getitem__, order))
            self.times = array("d", sorted(self.times))

    def rows(self, since: float, until: float) -> Iterator[Row]:
        """Those between two times, and the neighbours that shape the curve there."""
        first, last = bisect_left(self.times, since), bisect_right(self.times, until)
        check_rows("volume", last - first)
        for place in self._places[max(first - 2, 0) : last + 2]:
            yield Row(self._text[place : place + LONGEST_POINT].partition("\n")[0].split())


class _Stage:
    """One envelope. Under fader scaling its shapes apply to the fader's height, though it stores gains."""

    def __init__(
        self, block: Block, pools: dict[str, _Pool], timeline: Timeline, notices: list[Notice]
    ) -> None:
        self.fader = block.row("VOLTYPE").number(1, 0) == 1
        self.points = _Points(block)
        items = []
        for row in block.rows("POOLEDENVINST"):
            if row.number(13, 0):  # muted
                continue
            pool = pools.get(row.text(1))
            if pool and pool.drawn:
                items.append(_Item(row, pool, timeline))
                text = "Automation items are read for a volume envelope range of +6 dB, REAPER's default."
            else:
                text = (
                    "An automation item on the volume envelope has no points in the file, and was left out."
                )
            notices.append(Notice(text, row.number(2), row.number(2) + row.number(3)))
        self.layers = _layers(items)
        self.end = max([*(self.points.times[-1:] or [0.0]), *(layer[-1].end for layer in self.layers)])

    def envelope(self, since: float, until: float) -> Envelope:
        nodes = [
            Node(row.number(1), self._height(row.number(2)), row.number(3, 0), row.number(7, 0))
            for row in self.points.rows(since, until)
        ]
        return shaped(nodes or [Node(0, self._height(1), 0)])

    def gain(self, envelope: Envelope, time: float) -> float:
        """Items replace the envelope under them, and multiply where they overlap."""
        if self.layers and (items := list(self._items(time, time))):
            return math.prod(self._gain(item.share(time) * self._height(ITEM_TOP)) for item in items)
        return self._gain(envelope.at(time))

    def corners(self, envelope: Envelope, since: float, until: float) -> Iterator[float]:
        yield from envelope.corners(since, until)
        for item in self._items(since, until):
            yield from item.corners(max(since, item.start), min(until, item.end))

    def _items(self, since: float, until: float) -> Iterator[_Item]:
        for layer in self.layers:
            first = bisect_right(layer, since, key=attrgetter("end"))
            yield from layer[first : bisect_right(layer, until, key=attrgetter("start"))]

    # The fader's law is not documented. This fit is within 0.02 dB of published values from -90 to +12 dB.
    def _gain(self, height: float) -> float:
        return FADER_TOP * (height**3 + height**6) / 2 if self.fader else height

    def _height(self, gain: float) -> float:
        gain = max(gain, 0)
        return ((math.sqrt(1 + 8 * gain / FADER_TOP) - 1) / 2) ** (1 / 3) if self.fader else gain


def _layers(items: list[_Item]) -> list[list[_Item]]:
    """Rows of items that do not overlap, each in order."""
    layers: list[list[_Item]] = []
    for item in sorted(items, key=attrgetter("start")):
        if layer := next((layer for layer in layers if layer[-1].end <= item.start), None):
            layer.append(item)
        elif len(layers) < MAX_OVERLAP:
            layers.append([item])
        else:
            raise CueLatchError(
                f"More than the limit of {MAX_OVERLAP} automation items overlap at {item.start:g} s."
            )
    return layers


class _Pool:
    """What automation items share: points in quarter notes, with values as shares of the envelope's range."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.length = block.row("SRCLEN").number(1, 0)
        self.drawn = any(block.rows("PPT"))
        self._envelopes: dict[bool, Envelope] = {}

    def envelope(self, looped: bool) -> Envelope:
        if looped not in self._envelopes:
            rows = self.block.rows("PPT")
            nodes = [Node(row.number(1), row.number(2), row.number(3, 0), row.number(4, 0)) for row in rows]
            shifts = (-self.length, 0, self.length) if looped else (0,)  # the last point leads to the first
            self._envelopes[looped] = shaped(n._replace(x=n.x + shift) for shift in shifts for n in nodes)
        return self._envelopes[looped]


class _Item:
    def __init__(self, row: Row, pool: _Pool, timeline: Timeline) -> None:
        self.timeline = timeline
        self.start, self.end = row.number(2), row.number(2) + row.number(3, low=0)
        self.origin = timeline.position(self.start)
        self.offset = timeline.position(self.start + row.number(4, 0)) - self.origin
        self.rate = row.number(5, 1, low=1e-6)
        self.baseline, self.amplitude = row.number(7, 0.5), row.number(8, 1)
        self.period = pool.length if row.number(9, 1) and pool.length > 1e-6 else 0.0
        self.envelope = pool.envelope(bool(self.period))

    def share(self, time: float) -> float:
        position = self._position(time)
        value = self.envelope.at(position % self.period if self.period else position)
        return min(max(self.baseline + self.amplitude * (value - 0.5), 0), 1)

    def corners(self, since: float, until: float) -> list[float]:
        first, last = self._position(since), self._position(until)
        if self.period:
            turn = self.envelope.corners(0, self.period)
            repeats = range(math.floor(first / self.period), math.ceil(last / self.period))
            check_rows("volume", (repeats.stop - repeats.start) * max(len(turn), 1))
            positions = [x for n in repeats for at in turn if first < (x := n * self.period + at) < last]
        else:
            positions = self.envelope.corners(first, last)
        return [
            since,
            until,
            *(self.timeline.time(self.origin + (x - self.offset) / self.rate) for x in positions),
        ]

    def _position(self, time: float) -> float:
        return self.offset + (self.timeline.position(time) - self.origin) * self.rate
