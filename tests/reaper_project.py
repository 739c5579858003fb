"""A stand-in for what REAPER holds once it has opened an .rpp file. It shares no code with the readers.

It follows the API reference and public descriptions of the format, and was never compared with REAPER.
"""

import math
import re
import struct
import uuid
from bisect import bisect_right
from functools import cache
from itertools import pairwise
from types import SimpleNamespace

import numpy as np


class Chunk:
    def __init__(self, words):
        self.words, self.lines = words, []

    def all(self, key):
        return [line for line in self.lines if line[0] == key]

    def get(self, key, *defaults):
        """The fields of a line, as many as there are defaults."""
        return fields(next(iter(self.all(key)), [key]), *defaults)

    def __getitem__(self, index):
        return self.words[index]


def fields(line, *defaults):
    given = [word if isinstance(d, str) else float(word) for word, d in zip(line[1:], defaults, strict=False)]
    return (*given, *defaults[len(given) :])


@cache
def parse(text):
    stack = [Chunk([])]
    for line in filter(None, map(str.strip, text.splitlines())):
        words = line.split()
        if words[0] == "NAME" and line[5:6] in ("'", '"', "`"):
            words = ["NAME", line[6:-1]]
        elif words[0] == "MARKER":
            words = re.sub(r'".*"', "name", line).split()
        if line == ">":
            stack.pop()
        elif line[0] == "<":
            stack.append(Chunk(words))
            stack[-2].lines.append(stack[-1])
        else:
            stack[-1].lines.append(words)
    return stack[0].lines[0]


class TempoMap:
    def __init__(self, bpm, meter=(4, 4), points=()):
        points = [fields(point, 0, 0, 1, 0) for point in points]
        if not points or points[0][0] > 0:
            points.insert(0, (0, bpm, 1, 0))
        self.times, self.quarters, self.speeds, self.meters = [], [0], [], {0: meter}
        for (time, bpm, shape, code), after in zip(points, [*points[1:], None], strict=True):
            span = after[0] - time if after else 0
            slope = (after[1] - bpm) / 60 / span if span and shape != 1 else 0
            if code > 0:
                self.meters[round(self.quarters[-1], 6)] = int(code) & 0xFFFF, int(code) >> 16
            self.times.append(time)
            self.speeds.append((bpm / 60, slope))
            self.quarters.append(self.quarters[-1] + span * (bpm / 60 + slope * span / 2))
        self.quarters.pop()

    def to_quarters(self, time):
        i = max(bisect_right(self.times, time) - 1, 0)
        (speed, slope), span = self.speeds[i], time - self.times[i]
        return self.quarters[i] + span * (speed + slope * span / 2)

    def to_time(self, quarters):
        i = max(bisect_right(self.quarters, quarters) - 1, 0)
        (speed, slope), span = self.speeds[i], quarters - self.quarters[i]
        return self.times[i] + (
            (math.sqrt(speed**2 + 2 * slope * span) - speed) / slope if slope else span / speed
        )

    def bars(self):
        """Start and end in quarter notes, and meter."""
        start = 0
        while True:
            top, bottom = self.meters[max(at for at in self.meters if at <= start + 1e-6)]
            end = min([start + 4 * top / bottom, *(at for at in self.meters if at > start + 1e-6)])
            yield start, end, int(top), int(bottom)
            start = end


# In fader scaling the API's values are positions from 0 to 1000.
POSITIONS = np.linspace(0, 1200, 120_001)
GAINS = 10**0.6 * (POSITIONS / 1000) ** 3 * (1 + (POSITIONS / 1000) ** 3) / 2


def from_raw(mode, raw):
    return float(np.interp(raw, POSITIONS, GAINS)) if mode else raw


def to_raw(mode, gain):
    return float(np.interp(gain, GAINS, POSITIONS)) if mode else gain


class Curve:
    """Points are x, y, shape and tension."""

    def __init__(self, points):
        self.points = sorted(points, key=lambda point: point[0])
        self.xs = [point[0] for point in self.points]
        bent = (i for i, (a, b) in enumerate(pairwise(self.points)) if a[2] == 5 and a[0] < b[0])
        self.paths = {i: self.bezier(i) for i in bent}

    def at(self, x):
        i = bisect_right(self.xs, x) - 1
        if not 0 <= i < len(self.xs) - 1:
            return self.points[max(i, 0)][1]
        (x0, y0, shape, _), (x1, y1, *_) = self.points[i : i + 2]
        u = (x - x0) / (x1 - x0)
        if shape == 5:
            return float(np.interp(x, *self.paths[i]))
        return y0 + (y1 - y0) * (u, 0, 3 * u**2 - 2 * u**3, 1 - (1 - u) ** 3, u**3)[int(shape)]

    def bezier(self, i):
        last = len(self.points) - 1
        before, a, b, after = (np.array(self.points[min(max(i + n, 0), last)][:2]) for n in (-1, 0, 1, 2))
        tension, reach = self.points[i][3], (b[0] - a[0]) / 4
        corner = np.array((b[0], a[1]) if tension > 0 else (a[0], b[1]))
        handles = a + reach * (b - before) / (b - before)[0], b - reach * (after - a) / (after - a)[0]
        p, q = (np.maximum(h + abs(tension) * (corner - h), (-np.inf, 0)) for h in handles)
        t = np.linspace(0, 1, 1001)[:, None]
        path = (1 - t) ** 3 * a + 3 * t * (1 - t) * ((1 - t) * p + t * q) + t**3 * b
        return path.T.copy()


class Envelope:
    def __init__(self, chunk, project):
        self.tempo = project.tempo
        self.active, self.mode = int(*chunk.get("ACT", 1)), int(*chunk.get("VOLTYPE", 0))
        points = (fields(line, *[0] * 7) for line in chunk.all("PT"))
        self.curve = Curve((p[0], to_raw(self.mode, p[1]), p[2], p[6]) for p in points)
        self.items = []
        for line in chunk.all("POOLEDENVINST"):
            pool, start, length, offset, rate, _, base, depth, looped = fields(line, *[0] * 9)
            pool = project.pools[pool]
            origin, (period,) = self.tempo.to_quarters(start), pool.get("SRCLEN", 0)
            skipped = self.tempo.to_quarters(start + offset) - origin
            played = skipped + (self.tempo.to_quarters(start + length) - origin) * rate
            points = [
                (
                    origin + (n * period + x - skipped) / rate,
                    (base + depth * (y - 0.5)) * to_raw(self.mode, 2),
                    *rest,
                )
                for n in range(math.ceil(played / period) if looped else 1)
                for x, y, *rest in (fields(point, 0, 0, 0, 0) for point in pool.all("PPT"))
            ]
            self.items.append(SimpleNamespace(D_POSITION=start, D_LENGTH=length, curve=Curve(points)))

    def points(self, index):
        if index < 0:
            return self.curve.points
        item = self.items[index]
        points = [(self.tempo.to_time(x), *rest) for x, *rest in item.curve.points]
        return [point for point in points if 0 <= point[0] - item.D_POSITION <= item.D_LENGTH]

    def at(self, time):
        for item in self.items:
            if 0 <= time - item.D_POSITION < item.D_LENGTH:
                return item.curve.at(self.tempo.to_quarters(time))
        return self.curve.at(time)


class Holder:
    """A track, item or take, with its attributes under the API's names."""

    def __init__(self, parent, **values):
        self.parent, self.values, self.children = parent, values, []
        self.selected, self.source, self.active, self.envelopes = False, None, None, {}
        self.guid = f"{{{uuid.uuid4()}}}".upper()


def new_track(project):
    return Holder(project, P_NAME="", I_FOLDERDEPTH=0, I_FREEMODE=0)


def new_item(track):
    plain = dict.fromkeys(("D_POSITION", "D_LENGTH", "B_MUTE", "B_ALLTAKESPLAY"), 0)
    item = Holder(track, **plain, C_LANEPLAYS=1, B_LOOPSRC=1, D_FADEINLEN=0.01, C_BEATATTACHMODE=-1)
    item.values.update(GUID=item.guid, D_FADEOUTLEN=0.01)
    track.children.append(item)
    return item


def new_take(item):
    take = Holder(item, P_NAME="", D_STARTOFFS=0, D_PITCH=0, D_PLAYRATE=1, B_PPITCH=1, I_PITCHMODE=-1)
    take.values.update(D_VOL=1, D_PAN=0, D_PANLAW=-1, I_CHANMODE=0, GUID=take.guid)
    take.stretch_markers = 0
    item.children.append(take)
    item.active = item.active or take
    return take


def audio_source(path, seconds, kind="WAVE", parent=None, offset=0, reverse=False):
    """With a `parent` it is a section of that, and has no file of its own."""
    return SimpleNamespace(path=path, seconds=seconds, kind=kind, parent=parent, section=(offset, reverse))


def audio_item(track, source, at, seconds, **take_values):
    item = new_item(track)
    item.values.update(D_POSITION=at, D_LENGTH=seconds)
    take = new_take(item)
    take.source = source
    take.values.update({"P_NAME": "voice", **take_values})
    return item


class MidiSource:
    def __init__(self, chunk, stored, take, project):
        (_, self.ppq), (self.rate,) = stored.get("HASDATA", 0, 960), take.get("PLAYRATE", 1)
        own, bpm = chunk.get("IGNTEMPO", 0, 120)
        self.tempo = TempoMap(bpm) if own else project.tempo
        self.origin = self.tempo.to_quarters(*take.position)
        seconds, self.offset = take.get("SOFFS", 0, None)
        if own or self.offset is None:
            self.offset = self.tempo.to_quarters(take.position[0] + seconds) - self.origin
        self.events = []  # ticks since the last, flags, message
        for line in stored.lines:
            if line[0] in ("E", "e", "Em", "em"):
                flags = (line[0][0] == "e") | (len(line[0]) == 2) << 1
                self.events.append([int(line[1]), flags, bytes.fromhex("".join(line[2:5]))])
            elif line[0] in ("<X", "<x"):
                self.events.append([int(line[1]), 0, b"\xff\x01text"])
            elif line[0] == "ENV":
                shape, tension = fields(line, 0, 0)
                self.events[-1][1] |= int(shape) << 4
                if shape == 5:
                    self.events.append([0, 0, b"\xff\x0fCCBZ \0" + struct.pack("<f", tension)])

    def buffer(self):
        return b"".join(
            struct.pack("<iBi", delta, flags, len(data)) + data for delta, flags, data in self.events
        )

    def to_time(self, tick):
        return self.tempo.to_time(self.origin + (tick / self.ppq - self.offset) / self.rate)

    def to_tick(self, time):
        return ((self.tempo.to_quarters(time) - self.origin) * self.rate + self.offset) * self.ppq


class Project:
    def __init__(self, text, media):
        chunk = parse(text)
        self.media, self.state, self.undo, self.depth = media, {}, [], 0
        self.play_state = 0
        self.rate, self.rate_fixed = chunk.get("SAMPLERATE", 44100, 0)
        self.selection = sorted(chunk.get("SELECTION", 0, 0))
        bpm, *meter = chunk.get("TEMPO", 120, 4, 4)
        self.tempo = TempoMap(bpm, meter, [p for env in chunk.all("<TEMPOENVEX") for p in env.all("PT")])
        self.pools = {pool.get("ID", 0)[0]: pool for pool in chunk.all("<POOLEDENV")}
        marks = {}
        for line in chunk.all("MARKER"):
            number, time, _, flags = fields(line, 0, 0, "", 0)
            mark = SimpleNamespace(B_ISREGION=int(flags) & 1, D_STARTPOS=time, B_UISEL=0)
            marks.setdefault((number, mark.B_ISREGION), mark).D_ENDPOS = time
        self.marks = sorted(marks.values(), key=lambda mark: mark.D_STARTPOS)
        sources = [s for track in chunk.all("<TRACK") for i in track.all("<ITEM") for s in i.all("<SOURCE")]
        self.pooled = {s.get("POOLEDEVTS", ""): s for s in sources if s.all("E") or s.all("e")}
        self.children = [self.load_track(track) for track in chunk.all("<TRACK")]

    def load_track(self, chunk):
        track = new_track(self)
        (name,), (_, step), (mode,) = (
            chunk.get("NAME", ""),
            chunk.get("ISBUS", 0, 0),
            chunk.get("FREEMODE", 0),
        )
        track.values.update(P_NAME=name, I_FOLDERDEPTH=step, I_FREEMODE=mode)
        for name in ("<VOLENV", "<VOLENV2", "<VOLENV3"):
            for envelope in chunk.all(name):
                track.envelopes[name] = Envelope(envelope, self)
        for lines in chunk.all("<ITEM"):
            item = new_item(track)
            keys = {"D_POSITION": "POSITION", "D_LENGTH": "LENGTH", "B_LOOPSRC": "LOOP", "B_MUTE": "MUTE"}
            for name, key in {**keys, "B_ALLTAKESPLAY": "ALLTAKES"}.items():
                (item.values[name],) = lines.get(key, 0)
            if mode == 2:
                top, height = lines.get("YPOS", 0, 1)
                item.values["C_LANEPLAYS"] = int(*chunk.get("LANESOLO", -1)) >> round(top / height) & 1
            self.load_takes(item, lines)
        return track

    def load_takes(self, item, chunk):
        parts = [Chunk(["TAKE"])]
        for line in chunk.lines:
            parts.append(Chunk(line)) if line[0] == "TAKE" else parts[-1].lines.append(line)
        for part in parts:
            take, part.position = new_take(item), chunk.get("POSITION", 0)
            item.active = take if "SEL" in part.words else item.active
            take.values["D_PITCH"] = part.get("PLAYRATE", 1, 1, 0)[2]
            take.envelopes = dict(enumerate(part.all("<VOLENV")))
            for source in part.all("<SOURCE"):
                if source[1].startswith("MIDI"):
                    has_events = source.all("E") or source.all("e")
                    stored = source if has_events else self.pooled[source.get("POOLEDEVTS", "")]
                    take.source = MidiSource(source, stored, part, self)
                else:
                    take.source = audio_source("", 0, source[1])
