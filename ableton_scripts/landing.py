"""Takes into the set's folder and onto a track, never over a clip."""

from __future__ import annotations

from itertools import count, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .clips import EDGE, OURS, TAKES_FOLDER, Refusal
from .cue import Cue
from .triggers import exists

if TYPE_CHECKING:
    from Live.Clip import Clip
    from Live.Song import Song
    from Live.Track import Track

WARP_ROOM = 4  # Live may stretch a new clip to a tempo that it guesses, before warping can be turned off


def land(song: Song, cue: Cue, takes: list[tuple[str, float]]) -> str:
    """In one undo step. Gives a sentence on where they went."""
    view = song.view
    track, clip = view.selected_track, view.detail_clip
    song.begin_undo_step()
    try:
        places = [_land(song, cue, Path(path), seconds) for path, seconds in takes]
    finally:
        song.end_undo_step()
        view.selected_track = track  # a new track takes the selection, which the next trigger needs
        if clip:
            view.detail_clip = clip
    if not song.file_path:
        cue.notices.append("The set has no folder yet; use Collect All and Save to keep its takes.")
    return f"The take is {places[0]}." if len(takes) == 1 else f"Take 1 of {len(takes)} is {places[0]}."


def _land(song: Song, cue: Cue, take: Path, seconds: float) -> str:
    try:
        path = _copy(take, Path(song.file_path).parent.joinpath(*TAKES_FOLDER)) if song.file_path else take
        clip, place = _in_slot(song, cue, path) if cue.scene else _in_arrangement(song, cue, path, seconds)
        clip.name = cue.prompt
        clip.looping = False
        clip.warping = False  # from here on its markers are in seconds
        clip.loop_start = clip.start_marker = 0.0
        clip.loop_end = clip.end_marker = seconds - cue.tail
    except Exception as error:  # Live has errors of its own, as when an edition's tracks are used up
        raise Refusal(f"The take could not be placed ({error}); it is at {take}.") from error
    return place


def _copy(take: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    names = (folder / (take.name if n == 1 else f"{take.stem}-{n}.wav") for n in count(1))
    copy = next(name for name in names if not (name.exists() or name.with_suffix(".json").exists()))
    for suffix in (".wav", ".json"):
        copy.with_suffix(suffix).write_bytes(take.with_suffix(suffix).read_bytes())
    return copy


def _in_slot(song: Song, cue: Cue, path: Path) -> tuple[Clip, str]:
    if not (cue.scene and exists(cue.scene)):
        cue.scene = song.create_scene(-1)
    row = list(song.scenes).index(cue.scene)
    ours = _our_tracks(song, cue)
    taken = any(track.clip_slots[row].has_clip for track in ours)
    free = (track for track in ours if _usable(track) and not track.clip_slots[row].has_clip)
    track = next(free, None) or _new_track(song, cue)
    track.clip_slots[row].create_audio_clip(str(path))
    return _beside(track.clip_slots[row].clip, track, taken)


def _in_arrangement(song: Song, cue: Cue, path: Path, seconds: float) -> tuple[Clip, str]:
    ours = _our_tracks(song, cue)
    taken = [track for track in ours if _clips(track, cue.first, cue.last)]
    for track in taken:
        if _usable(track) and hasattr(track, "create_take_lane"):  # Live 12.2
            lane = track.create_take_lane()
            return lane.create_audio_clip(str(path), cue.first), f"in a take lane of {track.name}"
    beats_per_second = max((cue.last - cue.first) / (seconds - cue.tail), song.tempo / 60)
    reach = cue.first + WARP_ROOM * seconds * beats_per_second
    free = (track for track in ours if _usable(track) and not _clips(track, cue.first, reach))
    track = next(free, None) or _new_track(song, cue)
    track.create_audio_clip(str(path), cue.first)  # gives the clip only from 12.2 on
    return _beside(_clips(track, cue.first, reach)[0], track, bool(taken))


def _beside(clip: Clip, track: Track, taken: bool) -> tuple[Clip, str]:
    """Two takes of one passage should not play together."""
    clip.muted = taken
    return clip, f"on {track.name}" + (", deactivated beside the earlier one" if taken else "")


def _clips(track: Track, first: float, last: float) -> list[Clip]:
    return [c for c in track.arrangement_clips if c.start_time < last - EDGE and c.end_time > first + EDGE]


def _usable(track: Track) -> bool:
    return not (track.is_frozen or track.arm)


def _our_tracks(song: Song, cue: Cue) -> list[Track]:
    """Those that we made and that lie right below the source."""
    tracks = list(song.tracks)
    below = tracks[tracks.index(cue.track) + 1 :] if exists(cue.track) else []
    return list(takewhile(lambda track: track.get_data(OURS, False), below))


def _new_track(song: Song, cue: Cue) -> Track:
    source: Any = cue.track if exists(cue.track) else None
    index = list(song.tracks).index(source) + len(_our_tracks(song, cue)) + 1 if source else -1
    armed = source and source.arm
    track = song.create_audio_track(index)
    track.name = f"{cue.source_name if source else cue.prompt} takes"
    track.arm = False
    if armed:  # exclusive arming may have moved to the new track
        source.arm = True
    track.set_data(OURS, True)
    return track
