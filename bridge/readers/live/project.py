"""One track of an .als file, with the set's tempo, locators and time selection."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple
from xml.etree.ElementTree import Element

from bridge.readers.clips import Clip, play_clips
from bridge.readers.live.automation import Meter, is_automated, main_track, read_timeline, read_volume
from bridge.readers.live.clips import arranged, read_clips, read_enveloped_clips
from bridge.readers.live.document import read_set, text, value
from bridge.readers.timeline import Timeline
from bridge.readers.tracks import Notice, Track, choose_project_track, notices_within
from bridge.readers.values import reading
from engine.cue import Curve, check_seconds
from engine.errors import CueLatchError
from engine.files import explained

_LOADING = threading.Lock()  # a cue waits for a preload instead of parsing beside it


class SavedAutomation(NamedTuple):
    timeline: Timeline  # of the whole set
    start: float  # of the span, in seconds on that timeline
    seconds: float
    volume: Curve  # from the span's start; empty where the track has no automation
    notices: tuple[str, ...]
    clips: list[Clip]  # those that have envelopes
    tempo_lane: bool


def read_live(path: Path, wanted: str | None) -> Track:
    with reading(path):
        live_set = read_set(path)
        tracks = live_set.findall("Tracks/*")
        index = choose_project_track(
            list(map(_name, tracks)), wanted, path.name, lambda i: _has_lanes(tracks[i])
        )
        track = Element("AudioTrack") if index is None else tracks[index]

        notices = [Notice(problem) for problem in _unread(track)]
        timeline = read_timeline(live_set)
        channels = play_clips(read_clips(track, timeline, notices))
        volume = read_volume(track, timeline, notices)
        markers = [
            timeline.time(value(locator, "Time")) for locator in live_set.iterfind("Locators/Locators/*")
        ]
        edges = (value(live_set, f"TimeSelection/{edge}", 0) for edge in ("AnchorTime", "OtherTime"))
        first, last = sorted(map(timeline.time, edges))
        return Track(_name(track), channels, timeline, markers, (first, last), volume, notices)


def read_saved_automation(
    path: Path,
    index: int | None,
    name: str,
    first: float,
    last: float,
    bpm: float | None = None,
    meter: Meter | None = None,
    channel: int = 0,
) -> SavedAutomation:
    """What a Remote Script cannot see, for quarter notes `first` to `last` of one track, or of none.

    `index` counts from 0, as in `song.tracks`. A track that has moved since the save is found by its name.
    `bpm` and `meter` are the open set's, as `read_timeline` takes them.
    """
    with reading(path):
        live_set = load_set(path)
        tracks = live_set.findall("Tracks/*")
        named = [i for i, track in enumerate(tracks) if _name(track) == name]
        if index is None:
            track = Element("AudioTrack")
        elif index in named or len(named) == 1:
            track = tracks[index if index in named else named[0]]
        else:
            raise CueLatchError(
                f"Track {index + 1} ({name}) is not in {path.name} as last saved; save the set."
            )
        timeline = read_timeline(live_set, bpm, meter)
        start = timeline.time(first)
        seconds = round(timeline.time(last) - start, 9)
        check_seconds(seconds)
        notices: list[Notice] = []
        volume = read_volume(track, timeline, notices)
        lane = volume.lane(start, seconds) if volume else ()
        clips = list(read_enveloped_clips(track, channel, timeline, notices))
        tempo_lane = is_automated(main_track(live_set), "Tempo")
        said = notices_within(notices, start, seconds)
        return SavedAutomation(timeline, start, seconds, lane, said, clips, tempo_lane)


def load_set(path: Path) -> Element:
    """As `read_set`, but the latest set is kept until it is saved again."""
    with explained(f"read {path}"):
        if path.suffix.lower() != ".als" or not S_ISREG((file := path.stat()).st_mode):
            raise CueLatchError(f"{path} is not a Live set.")
    with _LOADING:
        return _latest(path, file.st_mtime_ns, file.st_size)


@lru_cache(maxsize=1)
def _latest(path: Path, *_: int) -> Element:
    return read_set(path)


def _name(track: Element) -> str:
    return text(track, "Name/EffectiveName") or ""


def _has_lanes(track: Element) -> bool:
    return bool(arranged(track)) or is_automated(track, "Volume")


def _unread(track: Element) -> Iterator[str]:
    if track.tag == "MidiTrack" and not arranged(track):
        yield "The track has no clips in the Arrangement, and Session clips are not read."
    devices = (device.tag for device in track.iterfind(".//Devices/*"))
    if any(tag.startswith(("Midi", "MxDeviceMidi")) for tag in devices):
        yield "The track has MIDI effects; its notes are read as written."
    if is_automated(track, "Speaker"):
        yield "The automation of the track's on/off switch is not read."
    if value(track, "TrackDelay/Value", 0):
        yield "The track's delay is not applied."
