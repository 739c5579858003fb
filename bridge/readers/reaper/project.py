"""One track of an .rpp file, with the project's tempo, markers and time selection."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from bridge.readers.clips import play_clips
from bridge.readers.reaper.blocks import Block, read_blocks
from bridge.readers.reaper.items import ClipReader, is_midi, midi_takes
from bridge.readers.reaper.shapes import LINEAR, SQUARE
from bridge.readers.reaper.volume import in_use, read_volume, volume_envelopes
from bridge.readers.timeline import Timeline
from bridge.readers.tracks import Notice, Track, choose_project_track
from bridge.readers.values import TEMPO_RANGE, Damaged, reading

REGION = 1  # among a marker's flags
FROZEN = "The MIDI that was frozen on this track is not read; unfreeze it and save to follow those notes."


def read_reaper(path: Path, wanted: str | None) -> Track:
    with reading(path):
        project = read_blocks(path)
        tracks = project.blocks("TRACK")
        names = [track.row("NAME").text(1) for track in tracks]
        index = choose_project_track(names, wanted, path.name, lambda i: _has_lanes(tracks[i]))
        track = Block("TRACK") if index is None else tracks[index]

        notices = [Notice(text) for text in _unread(project, track)]
        if _frozen(track):
            notices.append(Notice(FROZEN, hides_notes=True))
        timeline = _timeline(project, notices)
        channels = play_clips(ClipReader(project, timeline, notices).clips(track))
        volume = read_volume(project, track, timeline, notices)
        if volume:  # its points are parsed only when they are selected
            volume = volume._replace(lane=reading(path)(volume.lane))
        markers = [row.number(2) for row in project.rows("MARKER") if not int(row.number(4, 0)) & REGION]
        first, last = sorted(project.row("SELECTION").number(field, 0) for field in (1, 2))
        return Track(track.row("NAME").text(1), channels, timeline, markers, (first, last), volume, notices)


def _has_lanes(track: Block) -> bool:
    return any(midi_takes(track)) or bool(volume_envelopes(track)) or _frozen(track)


def _frozen(track: Block) -> bool:
    return any(is_midi(source) for block in track.blocks("FREEZE") for source in block.descendants("SOURCE"))


def _timeline(project: Block, notices: list[Notice]) -> Timeline:
    """The points of the tempo map override the TEMPO line, even while their envelope is marked inactive."""
    tempo = project.row("TEMPO")
    rows = [row for block in project.blocks("TEMPOENVEX") for row in block.rows("PT")]
    points = [(round(max(row.number(1), 0), 12), row.number(2, None, *TEMPO_RANGE), row) for row in rows]
    points.sort(key=lambda point: point[0])
    timeline = Timeline(points[0][1] if points and points[0][0] == 0 else tempo.number(1, 120, *TEMPO_RANGE))
    timeline.set_meter(0, int(tempo.number(2, 4, 1, 255)), int(tempo.number(3, 4, 1, 255)))
    for (time, bpm, row), (until, next_bpm, _) in zip(points, points[1:] + points[-1:], strict=True):
        shape = row.number(3, SQUARE)
        ramps = shape != SQUARE and until > time and next_bpm != bpm
        if ramps and shape != LINEAR:
            notices.append(
                Notice("A curved tempo ramp is read as a straight one, so beats may be off.", time)
            )
        position = timeline.position(time)
        timeline.set_tempo(position, 60 / bpm, (next_bpm - bpm) / 60 / (until - time) if ramps else 0.0)
        if (meter := int(row.number(4, 0))) > 0:
            denominator, numerator = divmod(meter, 65536)
            if not (0 < numerator < 256 and 0 < denominator < 256):
                raise Damaged(f"the meter at {time:g} s is {numerator}/{denominator}")
            timeline.set_meter(round(position, 6), numerator, denominator)
    return timeline


def _unread(project: Block, track: Block) -> Iterator[str]:
    if any(in_use(block) for block in track.blocks("MUTEENV")):
        yield "The track's mute envelope is not read."
    offset = track.row("PLAYOFFS")
    if offset.number(1, 0) and not int(offset.number(2, 0)) & 1:
        yield "The track's playback offset is not applied."
    speed = project.blocks("MASTERPLAYSPEEDENV")
    if project.row("PLAYRATE").number(1, 1) != 1 or any(map(in_use, speed)):
        yield "The project's play rate is not applied."
    if any(project.row("PROJOFFS").number(field, 0) for field in (1, 2)):
        yield "The project's ruler has an offset; times here count from 0 and bars from 1."
