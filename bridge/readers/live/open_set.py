"""A cue from the set that is open in Live: what the Remote Script sees, and what only the file holds."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from bridge.lanes import Lanes, Request, expect_notes, make_request
from bridge.readers.clips import EDGE, Clip, ClipNote, play_clips
from bridge.readers.live.automation import Meter
from bridge.readers.live.clips import midi_velocity
from bridge.readers.live.project import SavedAutomation, read_saved_automation
from bridge.readers.midi_events import DRUM_CHANNEL
from bridge.readers.performance import last_sound, performed_lanes
from bridge.readers.timeline import Timeline
from bridge.readers.values import TEMPO_RANGE
from engine.cue import check_range, check_seconds
from engine.errors import CueLatchError

LAST_POSITION = 1_576_800  # quarter notes; the end of Live's Arrangement


class OpenClip(NamedTuple):
    start: float
    end: float
    marker: float
    loop_start: float
    loop_end: float
    has_envelopes: float
    notes: Sequence[tuple[float, ...]]


class SavedTrack(NamedTuple):
    path: str
    number: int  # from 1; 0 where nothing of the track is needed
    name: str
    tempo_lane: float  # whether the open set has one
    volume_lane: float


@dataclass
class OpenCue:
    """Positions are quarter notes."""

    prompt: str
    first: float
    last: float
    bpm: float
    meter: Meter
    drums: bool
    clips: list[OpenClip] = field(default_factory=list)
    volume: list[tuple[float, ...]] = field(default_factory=list)
    saved: SavedTrack | None = None

    @property
    def channel(self) -> int:
        return DRUM_CHANNEL if self.drums else 0

    @property
    def drawn(self) -> bool:
        """Whether its volume is an envelope, and not the dynamics of its notes."""
        return bool(self.volume or (self.saved and self.saved.volume_lane))


def read_open_timeline(cue: OpenCue) -> Timeline:
    """The tempo and the meter alone, which need no track."""
    return _automation(cue, cue.saved and cue.saved._replace(number=0)).timeline


def read_open_cue(cue: OpenCue, options: Mapping[str, Any]) -> Request:
    saved = _automation(cue, cue.saved)
    timeline, start, seconds = saved.timeline, saved.start, saved.seconds
    notices = list(saved.notices)

    clips = []
    for seen in cue.clips:
        clip = _clip(seen, cue.channel, timeline)
        if seen.has_envelopes:
            if twin := next((old for old in saved.clips if _in_one_place(old, clip)), None):
                clip = replace(clip, controls=twin.controls, closing=twin.closing)
            elif seen.start < cue.last and seen.end > cue.first:
                notices.append("A clip is new or has moved, so its envelopes are not read; save the set.")
        clips.append(clip)
    channels = play_clips(clips)

    volume = tuple((round(timeline.time(at) - start, 6), level) for at, level in cue.volume)
    if cue.saved and cue.saved.volume_lane:
        volume = saved.volume
        if not volume:
            notices.append("The track's volume automation is not followed, since it is not saved yet.")
    found = replace(performed_lanes(channels, start, seconds), beats=timeline.beats(start, seconds))
    grid = Timeline(options["bpm"]).beats(start, seconds) if "bpm" in options else ()
    request = make_request(
        cue.prompt, seconds, found, Lanes(volume=volume, beats=grid), {**options, "start": start}
    )
    if last_sound(channels):
        request = expect_notes(request, found, "the track has no notes there")
    return replace(request, notices=(*notices, *request.notices))


def _automation(cue: OpenCue, track: SavedTrack | None) -> SavedAutomation:
    for position in (cue.first, cue.last):
        check_range("A position in the set", position, 0, LAST_POSITION)
    check_range("The tempo", cue.bpm, *TEMPO_RANGE, " BPM")
    for number in cue.meter:
        check_range("Each number of a meter", number, 1, 99)
    return _saved(cue, track) if track else _steady(cue)


def _steady(cue: OpenCue) -> SavedAutomation:
    timeline = Timeline(cue.bpm)
    timeline.set_meter(0, *cue.meter)
    seconds = round(timeline.time(cue.last - cue.first), 9)
    check_seconds(seconds)
    return SavedAutomation(timeline, timeline.time(cue.first), seconds, (), (), [], False)


def _saved(cue: OpenCue, track: SavedTrack) -> SavedAutomation:
    path, index = Path(track.path), track.number - 1 if track.number else None
    bpm = None if track.tempo_lane else cue.bpm
    saved = read_saved_automation(path, index, track.name, cue.first, cue.last, bpm, cue.meter, cue.channel)
    if track.tempo_lane and not saved.tempo_lane:
        raise CueLatchError(f"The tempo automation is not in {path.name} as last saved; save the set.")
    return saved


def _clip(seen: OpenClip, channel: int, timeline: Timeline) -> Clip:
    notes = [
        ClipNote(start, end, channel, round(pitch), midi_velocity(velocity))
        for start, end, pitch, velocity in seen.notes
    ]
    loop = (seen.loop_start, seen.loop_end) if seen.loop_end > seen.loop_start else None
    length = seen.end - seen.start
    return Clip(notes, (), seen.marker, length, loop, lambda played: timeline.time(seen.start + played))


def _in_one_place(*clips: Clip) -> bool:
    places = ((clip.time(0), clip.first, *(clip.loop or (0, 0))) for clip in clips)
    return all(math.isclose(a, b, abs_tol=EDGE) for a, b in zip(*places, strict=True))
