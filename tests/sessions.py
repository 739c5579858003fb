"""One session, written as a MIDI file, a REAPER project or a Live set.

The files hold only what the readers look at, laid out as in real ones. No DAW has opened them.
Positions are quarter notes.
"""

import gzip
import math
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from xml.sax.saxutils import quoteattr

import mido
import pytest

REAL_FILES = Path(__file__).parents[2] / "shared" / "real-files"
PPQ = 960
WHEEL = "wheel"  # a controller that runs from -8192 to 8191


def real_file(name):
    if not REAL_FILES.is_dir():
        pytest.skip("the real files are not here")
    return REAL_FILES / name


@dataclass
class Clip:
    """Its content plays from `offset`, and wraps from `loop` to 0."""

    start: float
    length: float
    notes: list = field(default_factory=list)  # start, end, pitch, velocity
    controls: list = field(default_factory=list)  # position, CC number or WHEEL, value
    offset: float = 0
    loop: float | None = None
    muted: bool = False


@dataclass
class Track:
    name: str
    clips: list = field(default_factory=list)
    volume: list = field(default_factory=list)  # position, dB; joined by the host's plain line
    drums: bool = False


@dataclass
class Session:
    tracks: list
    tempos: list = field(default_factory=lambda: [(0, 120)])  # position, BPM; each held
    meters: list = field(default_factory=lambda: [(0, 4, 4)])
    markers: list = field(default_factory=list)
    selection: tuple = (0, 0)

    def seconds(self, position):
        spans = pairwise([*self.tempos, (math.inf, None)])
        return sum(max(min(position, until) - since, 0) * 60 / bpm for (since, bpm), (until, _) in spans)

    def write(self, path):
        """In the format that the suffix names."""
        if path.suffix == ".mid":
            as_midi(self).save(path)
        else:
            path.write_bytes(
                as_rpp(self).encode() if path.suffix == ".rpp" else gzip.compress(as_als(self).encode())
            )
        return path


def example():
    """A looped line with bend, pedal and expression, drums, and a swell, under tempo and meter changes."""
    line = [(0, 1, 60, 100), (1, 1.5, 64, 80), (2, 3.75, 67, 112)]
    moves = [(0, 11, 127), (0, WHEEL, 0), (1, 64, 127), (1.75, 64, 0), (2.5, WHEEL, 4096), (3, 11, 90)]
    beat = [(0, 0.25, 36, 110), (0.5, 0.75, 42, 70), (1, 1.25, 38, 100)]
    return Session(
        [
            Track('Cello, "solo" チェロ', [Clip(1, 10, line, moves, offset=1, loop=4)]),
            Track("Drums", [Clip(0, 11, beat, loop=2), Clip(11, 2, beat, muted=True)], drums=True),
            Track("Pad", [Clip(0, 14, [(0, 14, 48, 100)])], volume=[(0, -12), (6, -12), (6, -3), (14, -3)]),
        ],
        tempos=[(0, 120), (4, 75), (9, 150)],
        meters=[(0, 4, 4), (8, 6, 8)],
        markers=[2, 6.5],
        selection=(2, 11),
    )


def _messages(track, notes, controls):
    channel = 9 if track.drums else 0
    events = [(end, mido.Message("note_off", note=pitch, velocity=0)) for _, end, pitch, _ in notes]
    events += [(start, mido.Message("note_on", note=pitch, velocity=hard)) for start, _, pitch, hard in notes]
    for at, number, value in controls:
        if number == WHEEL:
            events.append((at, mido.Message("pitchwheel", pitch=value)))
        else:
            events.append((at, mido.Message("control_change", control=number, value=value)))
    return [(at, message.copy(channel=channel)) for at, message in events]


def _deltas(events):
    now = 0
    for at, message in sorted(events, key=lambda event: event[0]):
        yield round(at * PPQ) - now, message
        now = round(at * PPQ)


# MIDI has no volume envelope and no selection, and its loops are written out.


def as_midi(session):
    def meta(at, kind, **fields):
        return at, mido.MetaMessage(kind, **fields)

    conductor = [meta(at, "set_tempo", tempo=mido.bpm2tempo(bpm)) for at, bpm in session.tempos]
    conductor += [meta(at, "time_signature", numerator=n, denominator=d) for at, n, d in session.meters]
    conductor += [meta(at, "marker", text="hit") for at in session.markers]
    chunks = [conductor]
    for track in session.tracks:
        chunks.append([meta(0, "track_name", name=track.name)])
        for clip in track.clips:
            chunks[-1] += [] if clip.muted else _messages(track, *_written_out(clip))
    song = mido.MidiFile(ticks_per_beat=PPQ, charset="utf-8")
    for events in chunks:
        song.add_track().extend(message.copy(time=delta) for delta, message in _deltas(events))
    return song


def _written_out(clip):
    first, last = clip.start, clip.start + clip.length
    repeats = math.ceil((clip.offset + clip.length) / clip.loop) if clip.loop else 1
    notes, controls = [], []
    for repeat in range(repeats):
        shift = clip.start - clip.offset + repeat * (clip.loop or 0)
        for start, end, *rest in clip.notes:
            start, end = max(shift + start, first), min(shift + min(end, clip.loop or end), last)
            notes += [(start, end, *rest)] * (start < end)
        controls += [(max(shift + at, first), *rest) for at, *rest in clip.controls if shift + at < last]
    return notes, controls


# REAPER


def block(heading, *lines):
    body = "\n".join(lines).splitlines()
    return "\n".join([f"<{heading}", *(f"  {line}" for line in body), ">"])


def rpp_project(*lines):
    return block('REAPER_PROJECT 0.1 "7.0/test" 0', *lines) + "\n"


# C for a quarter note and then E for one, in a source of four.
EVENTS = "E 0 90 3c 64", "e 960 80 3c 00", "E 0 90 40 64", "E 960 80 40 00", "E 1920 b0 7b 00"


def source(*lines, kind="MIDI"):
    return block(f"SOURCE {kind}", "HASDATA 1 960 QN", *lines)


def item(*lines, at=0, length=2):
    return block("ITEM", f"POSITION {at}", f"LENGTH {length}", *lines)


def one_note(pitch):
    return source(f"E 0 90 {pitch:x} 64", f"E 960 80 {pitch:x} 00")


def as_rpp(session):
    meters = {at: 65536 * denominator + numerator for at, numerator, denominator in session.meters}
    points = []
    for at in sorted({*meters, *dict(session.tempos)}):
        bpm = [bpm for since, bpm in session.tempos if since <= at][-1]
        points.append(f"PT {session.seconds(at):.12f} {bpm} 1 {meters.get(at, '')}")
    return rpp_project(
        "TEMPO 120 4 4",
        "SELECTION {} {}".format(*map(session.seconds, session.selection)),
        block("TEMPOENVEX", "ACT 0 -1", *points),
        *(f'MARKER {n} {session.seconds(at)} "" 0' for n, at in enumerate(session.markers, 1)),
        *(_rpp_track(session, track) for track in session.tracks),
    )


def _rpp_track(session, track):
    quote = next(mark for mark in "\"'`" if mark not in track.name)
    points = [f"PT {session.seconds(at)} {10 ** (level / 20)} 0" for at, level in track.volume]
    envelope = [block("VOLENV2", "ACT 1 -1", *points)] if points else []
    items = (_rpp_item(session, track, clip) for clip in track.clips)
    return block("TRACK", f"NAME {quote}{track.name}{quote}", *envelope, *items)


def _rpp_item(session, track, clip):
    events = _messages(track, clip.notes, clip.controls)
    end = clip.loop or max([clip.offset + clip.length, *(at for at, _ in events)])
    events.append((end, mido.Message("control_change", control=123)))
    lines = [f"E {delta} {message.hex().lower()}" for delta, message in _deltas(events)]
    start = session.seconds(clip.start)
    return block(
        "ITEM",
        f"POSITION {start}",
        f"LENGTH {session.seconds(clip.start + clip.length) - start}",
        f"LOOP {int(bool(clip.loop))}",
        f"MUTE {int(clip.muted)} 0",
        f"SOFFS {session.seconds(clip.start + clip.offset) - start} {clip.offset}",
        "PLAYRATE 1 1 0 -1 0 0.0025",
        block("SOURCE MIDI", f"HASDATA 1 {PPQ} QN", *lines, "IGNTEMPO 0 120 4 4"),
    )


# Live

BEFORE_ALL = -63072000


def tag(path, *children, **attributes):
    """`A/B` puts B inside A; the attributes are the innermost's."""
    name, _, inner = path.partition("/")
    if inner:
        return tag(name, tag(inner, *children, **attributes))
    opening = name + "".join(f" {key}={quoteattr(str(value))}" for key, value in attributes.items())
    return f"<{opening}>\n{''.join(children)}</{name}>\n" if children else f"<{opening} />\n"


def values(**fields):
    return "".join(
        tag(name, Value=str(v).lower() if isinstance(v, bool) else v) for name, v in fields.items()
    )


def as_als(session, version=12):
    codes = [(at, n - 1 + 99 * int(math.log2(d))) for at, n, d in session.meters]
    main = _als_mixer(version, Tempo=_held(session.tempos), TimeSignature=codes)
    live_set = tag(
        "LiveSet",
        tag("Tracks", *(_als_track(track, version) for track in session.tracks)),
        tag("MainTrack" if version >= 12 else "MasterTrack", main[0], tag("DeviceChain", main[1])),
        tag("Locators/Locators", *(tag("Locator", values(Time=at)) for at in session.markers)),
        tag("TimeSelection", values(AnchorTime=session.selection[0], OtherTime=session.selection[1])),
    )
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tag(
        "Ableton", live_set, Creator=f"Ableton Live {version}"
    )


def _held(steps):
    """Live has only lines, so a step is two points."""
    return steps[:1] + [point for (_, old), (at, new) in pairwise(steps) for point in ((at, old), (at, new))]


def _als_events(points, kind="FloatEvent"):
    return tag("Events", *(tag(kind, Time=at, Value=v) for at, v in [(BEFORE_ALL, points[0][1]), *points]))


def _als_envelope(kind, target, events):
    return tag(kind, tag("EnvelopeTarget", values(PointeeId=target)), tag("Automation", events))


def _als_mixer(version, **controls):
    """A track's envelopes, and its mixer."""
    envelopes, mixer = [], []
    for target, (name, points) in enumerate(controls.items(), 1):
        parts = [values(Manual=1), tag("AutomationTarget", Id=target)]
        if points:
            events = _als_events(points, "EnumEvent" if name == "TimeSignature" else "FloatEvent")
            if version == 9:
                parts.append(tag("ArrangerAutomation", events))
            else:
                envelopes.append(_als_envelope("AutomationEnvelope", target, events))
        mixer.append(tag(name, *parts))
    return tag("AutomationEnvelopes/Envelopes", *envelopes), tag("Mixer", *mixer)


def _als_target(number):
    return 0 if number == WHEEL else number + 2


def _als_track(track, version):
    envelopes, mixer = _als_mixer(version, Volume=[(at, 10 ** (level / 20)) for at, level in track.volume])
    used = sorted({_als_target(number) for clip in track.clips for _, number, _ in clip.controls})
    sequencer = tag(
        "MainSequencer",
        tag("ClipTimeable/ArrangerAutomation/Events", *map(_als_clip, track.clips)),
        tag("MidiControllers", *(tag(f"ControllerTargets.{index}", Id=100 + index) for index in used)),
    )
    devices = tag("DeviceChain/Devices", tag("DrumGroupDevice" if track.drums else "Operator"))
    name = tag("Name", values(EffectiveName=track.name))
    kind = "MidiTrack" if track.clips else "AudioTrack"
    return tag(kind, name, envelopes, tag("DeviceChain", mixer, sequencer, devices))


def _als_clip(clip):
    if clip.loop:
        loop = values(LoopStart=0, LoopEnd=clip.loop, StartRelative=clip.offset, LoopOn=True)
    else:
        loop = values(LoopStart=clip.offset, LoopEnd=clip.offset + clip.length, StartRelative=0, LoopOn=False)
    keys = []
    for key in sorted({note[2] for note in clip.notes}):
        own = [note for note in clip.notes if note[2] == key]
        events = (
            tag("MidiNoteEvent", Time=start, Duration=end - start, Velocity=v) for start, end, _, v in own
        )
        keys.append(tag("KeyTrack", tag("Notes", *events), values(MidiKey=key)))
    envelopes = []
    for number in dict.fromkeys(number for _, number, _ in clip.controls):
        steps = [(at, value) for at, own, value in clip.controls if own == number]
        if steps[0][0] > 0:
            steps.insert(0, (0, {7: 100, 11: 127}.get(number, 0)))
        envelopes.append(_als_envelope("ClipEnvelope", 100 + _als_target(number), _als_events(_held(steps))))
    return tag(
        "MidiClip",
        values(CurrentStart=clip.start, CurrentEnd=clip.start + clip.length, Disabled=clip.muted),
        tag("Loop", loop),
        tag("Envelopes/Envelopes", *envelopes),
        tag("GrooveSettings", values(GrooveId=-1)),
        tag("Notes", tag("KeyTracks", *keys)),
        Time=clip.start,
    )
