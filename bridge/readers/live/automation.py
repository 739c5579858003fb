"""Envelopes in a set: the tempo lane, the meter and a track's volume. Positions are quarter notes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from xml.etree.ElementTree import Element

from bridge.readers.envelope import Envelope, Point, Volume, gain_to_db, trace
from bridge.readers.live.document import text, value
from bridge.readers.timeline import Timeline
from bridge.readers.tracks import Notice
from bridge.readers.values import TEMPO_RANGE, Damaged, number
from engine.cue import Curve

BEFORE_ALL = -63_072_000  # the time of the event that holds the value before the first point
TEMPO_GRID = 0.25  # Live holds the tempo for a sixteenth at a time
METER_CODES = (0, 494)  # numerator - 1 + 99 log2(denominator)
STRAIGHT_DB = -18.0  # ramps are known to be lines in dB above this
HANDLES = ("CurveControl1X", "CurveControl1Y", "CurveControl2X", "CurveControl2Y")

Meter = tuple[int, int]


def read_envelope(events: Sequence[Element], convert: Callable[[float], float] = float) -> Envelope:
    rows = sorted(
        (
            (number(e.get("Time"), "a point's time"), convert(number(e.get("Value"), "a point")), e)
            for e in events
        ),
        key=lambda row: row[0],
    )
    points = []
    for (x, y, event), (_, following, _) in zip(rows, rows[1:] + rows[-1:], strict=True):
        handles = None
        if HANDLES[0] in event.attrib:
            x1, y1, x2, y2 = (min(max(number(event.get(name), name), 0), 1) for name in HANDLES)
            handles = x1, y + y1 * (following - y), x2, y + y2 * (following - y)
        points.append(Point(x, y, x <= BEFORE_ALL or event.tag == "EnumEvent", handles))
    return Envelope(points)


def mixer_events(track: Element, parameter: str) -> list[Element]:
    """A mixer control's Arrangement automation. Live 9 keeps it in the control, later ones in the track."""
    control = f"*/Mixer/{parameter}"
    target = text(track, f"{control}/AutomationTarget", "Id")
    for envelope in track.iterfind("AutomationEnvelopes/Envelopes/AutomationEnvelope"):
        if text(envelope, "EnvelopeTarget/PointeeId") == target:
            return envelope.findall("Automation/Events/*")
    return track.findall(f"{control}/ArrangerAutomation/Events/*")


def is_automated(track: Element, parameter: str) -> bool:
    return any(number(e.get("Time"), "a point's time") > BEFORE_ALL for e in mixer_events(track, parameter))


def main_track(live_set: Element) -> Element:
    main = next((child for child in live_set if child.tag in ("MainTrack", "MasterTrack")), None)
    if main is None:
        raise Damaged("it has no main track")
    return main


def read_timeline(live_set: Element, bpm: float | None = None, meter: Meter | None = None) -> Timeline:
    """A `bpm` replaces the set's tempo, and a `meter` its meter unless that changes."""
    main = main_track(live_set)
    tempo = Envelope([Point(0, bpm)]) if bpm else _setting(main, "Tempo", *TEMPO_RANGE)
    timeline = Timeline(tempo.at(0))
    changes = tempo.changes("tempo", TEMPO_GRID, 0, math.inf)
    for step in sorted({math.ceil(position / TEMPO_GRID) for position in changes}):
        timeline.set_tempo(step * TEMPO_GRID, 60 / tempo.at(step * TEMPO_GRID))

    if meter and not is_automated(main, "TimeSignature"):
        timeline.set_meter(0, *meter)
        return timeline
    codes = _setting(main, "TimeSignature", *METER_CODES)
    for position in sorted({0.0, *codes.corners(0, math.inf)}):
        power, beats = divmod(int(codes.at(position)), 99)
        timeline.set_meter(position, beats + 1, 2**power)
    return timeline


def _setting(main: Element, parameter: str, low: float, high: float) -> Envelope:
    """Automation overrides the control's own value, which may be stale."""
    if events := mixer_events(main, parameter):
        return read_envelope(events, lambda found: number(str(found), parameter, low, high))
    return Envelope([Point(0, value(main, f"*/Mixer/{parameter}/Manual", None, low, high))])


def read_volume(track: Element, timeline: Timeline, notices: list[Notice]) -> Volume | None:
    if not is_automated(track, "Volume"):
        return None
    envelope = read_envelope(mixer_events(track, "Volume"), gain_to_db)
    doubt = (
        f"A volume ramp goes below {STRAIGHT_DB:g} dB, where Live's own curve may differ from the one read."
    )
    low = ((a, b) for a, b in envelope.ramps() if min(a.y, b.y) < STRAIGHT_DB - 0.01)
    notices += (Notice(doubt, timeline.time(a.x), timeline.time(b.x)) for a, b in low)

    def lane(start: float, seconds: float) -> Curve:
        corners = envelope.corners(timeline.position(start), timeline.position(start + seconds))
        return trace(
            lambda time: envelope.at(timeline.position(time)), map(timeline.time, corners), start, seconds
        )

    return Volume(lane, timeline.time(envelope.points[-1].x))
