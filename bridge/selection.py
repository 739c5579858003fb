"""The command line's lane options: which stretch of which track, and what is drawn over it."""

from __future__ import annotations

import argparse
import re
from dataclasses import replace
from functools import partial
from itertools import count

from bridge.changes import changed_request
from bridge.lanes import Lanes, Request, expect_notes
from bridge.options import (
    CHANGE_OPTIONS,
    LANE_OPTIONS,
    LOOP,
    PALETTE_OPTIONS,
    SKETCH_SPAN,
    SOUND_OPTIONS,
    START,
    Option,
    add_options,
    user_path,
)
from bridge.origin import Origin, read_origin
from bridge.readers.curves import read_curve
from bridge.readers.performance import SLIVER, last_sound, performed_lanes
from bridge.readers.sounds import read_files, read_sounds
from bridge.readers.timeline import Timeline
from bridge.readers.tracks import Track, notices_within
from engine.cue import MAX_SECONDS, MAX_START, MIN_SECONDS, check_finite, check_range, check_seconds
from engine.errors import CueLatchError

DEFAULT_SECONDS = 8.0
AFTER_LAST_HIT = 1.0


def _bars(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d{1,6})\s*(?:[-\N{EN DASH}]\s*(\d{1,6})\s*)?", text)):
        raise ValueError(text)
    first, last = int(match[1]), int(match[2] or match[1])
    if not 1 <= first <= last:
        raise CueLatchError(
            f"Bars {text} are an empty selection; count from 1 and put the earlier bar first."
        )
    return first, last


def _times(text: str) -> tuple[float, ...]:
    return tuple(map(float, re.split(r"[,\s]+", text.strip(", "))))


WHERE = (
    Option("midi", user_path, "FILE", "a path", "read notes, dynamics and tempo from this MIDI file"),
    Option("project", user_path, "FILE", "a path", "or those and volume from a REAPER .rpp or a Live .als"),
    Option(
        "track", str, "NAME|N", "text", "its track, by name or from 1; in MIDI only those with notes count"
    ),
    START,
    Option("seconds", float, "S", "seconds", "its length (default: as selected, to the lanes' end, or 8)"),
    Option("bars", _bars, "A-B", "bars such as 5-8", "select bars A to B, with B included"),
)
DRAWN = (
    Option(
        "volume", read_curve, "CURVE", "a curve", "dB over time: pairs such as 0:-30,4:0, or a table file"
    ),
    Option(
        "brightness",
        partial(read_curve, unit="Hz"),
        "CURVE",
        "a curve",
        "spectral centroid in Hz over time: pairs such as 0:4000,4:500, or a table file",
    ),
    Option("hits", _times, "T,T...", "times such as 0.5,1.25", "an attack at each of these times"),
    Option("markers", bool, "", "", "an attack at each of the file's markers or locators"),
)


def add_selection_options(parser: argparse.ArgumentParser) -> None:
    add_options(parser.add_argument_group("where"), WHERE)
    add_options(
        parser.add_argument_group("lanes (times count from the take's start)"), (*DRAWN, *LANE_OPTIONS, LOOP)
    )
    add_options(parser.add_argument_group("recordings"), SOUND_OPTIONS + PALETTE_OPTIONS)
    add_options(parser.add_argument_group("from an earlier take"), CHANGE_OPTIONS)


def read_request(prompt: str, args: argparse.Namespace) -> Request:
    asked = Lanes(volume=args.volume or (), hits=args.hits or (), brightness=args.brightness or ())
    for trim in SKETCH_SPAN:
        if getattr(args, trim.key) and not args.sketch:
            raise CueLatchError(f"--{trim.name} needs --sketch.")
    if args.midi or args.project:
        return _from_file(prompt, args, asked)
    if args.track is not None or args.markers:
        option = "--markers" if args.markers else "--track"
        raise CueLatchError(f"{option} needs a file to choose from; add --midi or --project.")
    if not args.bpm and (args.bars or args.start):
        raise CueLatchError("--bars and --start need a timeline; add --midi, --project or --bpm.")
    start, length = _span(args, Timeline(args.bpm) if args.bpm else Timeline())
    sounds, origin = read_files(vars(args), length)
    length, asked = length or (origin.seconds if origin else None), asked.with_sounds(sounds)
    seconds = length or _drawn_length(asked)
    check_seconds(seconds)
    if args.loop and args.bpm and not length:
        seconds = _to_bar_line(Timeline(args.bpm), start, seconds)
    return _request(prompt, origin, start, seconds, Lanes(), asked, args)


def _request(
    prompt: str,
    origin: Origin | None,
    start: float,
    seconds: float,
    found: Lanes,
    asked: Lanes,
    args: argparse.Namespace,
) -> Request:
    if args.bpm:
        asked = replace(asked, beats=Timeline(args.bpm).beats(start, seconds))
    return changed_request(
        origin, prompt, seconds, found, asked, {**vars(args), "start": start or args.start}
    )


def _to_bar_line(timeline: Timeline, start: float, seconds: float) -> float:
    ends = (timeline.bar_time(bar) - start for bar in count(1))
    return round(next(end for end in ends if end >= seconds - SLIVER), 9)


def _from_file(prompt: str, args: argparse.Namespace, asked: Lanes) -> Request:
    track = _read_track(args)
    source = (args.midi or args.project).name
    notices = []
    start, length = _span(args, track.timeline)
    origin = read_origin(vars(args), length)
    if (
        origin
        and origin.record
        and not (origin.record.get("performance") or args.start is not None or args.bars)
    ):
        start = origin.position or 0.0
    elif saved := _saved_span(args, track):
        _check_length("The saved time selection", saved[1])
        notices.append(f"This is the saved time selection, from {saved[0]:g} to {sum(saved):g} s.")
        start, length = saved
    length = length or (origin.seconds if origin else None)
    asked = asked.with_sounds(read_sounds(vars(args), length))
    seconds = length or (asked.sketch.seconds if asked.sketch else _track_length(args, track, start, asked))
    if args.loop and not length:
        seconds = _to_bar_line(Timeline(args.bpm) if args.bpm else track.timeline, start, seconds)
    where = f"from {start:g} to {start + seconds:g} s of {source}"
    unread = notices_within(track.notices, start, seconds)

    played = performed_lanes(track.channels, start, seconds)
    found = replace(played, beats=track.timeline.beats(start, seconds))
    if track.volume and not asked.volume:
        asked = replace(asked, volume=track.volume.lane(start, seconds))
    markers = tuple(time + 0.0 for t in track.markers if 0 <= (time := round(t - start, 6)) < seconds)
    if args.markers and not markers:
        raise CueLatchError(f"There are no markers {where}.")
    if args.markers or ((args.follow or {}).get("hits") and not (asked.hits or found.hits or found.notes)):
        asked = replace(asked, hits=asked.hits + markers)

    request = _request(prompt, origin, start, seconds, found, asked, args)
    explained = any(notice.hides_notes and notice.touches(start, seconds) for notice in track.notices)
    if args.midi or (last_sound(track.channels) and not explained):
        request = expect_notes(request, found, f"the track has no notes {where}")
    elif not request.cue.follow and args.follow is None:
        notices.append(f"Only the prompt steers: no notes or volume envelope were read {where}.")
    return replace(request, notices=(*unread, *notices, *request.notices))


def _read_track(args: argparse.Namespace) -> Track:
    if args.midi and args.project:
        raise CueLatchError("Read lanes from --midi or from --project, but not both.")
    if args.project:
        from bridge.readers.project import read_project

        return read_project(args.project, args.track)
    from bridge.readers.midi_file import read_midi

    return read_midi(args.midi, args.track)


def _saved_span(args: argparse.Namespace, track: Track) -> tuple[float, float] | None:
    """The project's time selection, unless an option selects."""
    if not track.selection or any(given is not None for given in (args.start, args.seconds, args.bars)):
        return None
    start = max(track.selection[0], 0.0)
    seconds = round(track.selection[1] - start, 9)
    return (start, seconds) if seconds >= MIN_SECONDS else None


def _track_length(args: argparse.Namespace, track: Track, start: float, asked: Lanes) -> float:
    """To the beat on which the notes have ended or, in a project, to the end of what else there is."""
    end = last_sound(track.channels)
    if end > start:
        seconds = round(max(end, next(track.timeline.beats_from(end - SLIVER))) - start, 6)
    elif args.midi or (end and not track.volume and not args.markers):
        source = (args.midi or args.project).name
        raise CueLatchError(f"The selection is empty: {source} has no notes after {start:g} s.")
    else:
        volume = ((track.volume.end - start, 0.0),) if track.volume else ()
        hits = tuple(time - start for time in track.markers if args.markers)
        seconds = round(
            _drawn_length(replace(asked, volume=asked.volume or volume, hits=asked.hits + hits)), 6
        )
    _check_length("The track", seconds)
    return seconds


def _check_length(what: str, seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise CueLatchError(
            f"{what} runs for {seconds:.0f} s and a take may last {MAX_SECONDS:g} s; "
            "select part of it with --bars or --seconds."
        )


def _span(args: argparse.Namespace, timeline: Timeline) -> tuple[float, float | None]:
    """The selection's start, and its length if one was given."""
    start, seconds = args.start or 0.0, args.seconds
    if args.bars:
        if args.start is not None or seconds is not None:
            raise CueLatchError("Select with --bars, or with --start and --seconds, but not both.")
        start = timeline.bar_time(args.bars[0])
        seconds = round(timeline.bar_time(args.bars[1] + 1) - start, 9)
    check_range("The start", start, 0, MAX_START, " s")
    if seconds is not None:
        check_seconds(seconds)
    return start, seconds


def _drawn_length(asked: Lanes) -> float:
    if asked.sketch:
        return asked.sketch.seconds
    ends = [time for time, _ in asked.volume + asked.brightness] + [
        time + AFTER_LAST_HIT for time in asked.hits
    ]
    check_finite("A lane", ends)
    return max((end for end in ends if end > 0), default=DEFAULT_SECONDS)
