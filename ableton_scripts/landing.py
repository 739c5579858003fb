"""Takes into the set's folder and onto a track, never over a clip."""

from __future__ import annotations

from itertools import count, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .clips import OURS, TAKES_FOLDER, Refusal, overlapping
from .cue import Cue
from .origin import recorded_cue
from .triggers import exists

if TYPE_CHECKING:
    from Live.Clip import Clip
    from Live.Song import Song
    from Live.Track import Track

FAMILY = (".wav", ".json", ".sketch.wav", ".timbre.wav", ".source.wav")  # all that makes a take again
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
        record = recorded_cue(path)
        if cue.scene:
            clip, place = _in_slot(song, cue, path)
        else:
            pace = max(cue.shape.length / record["seconds"], song.tempo / 60)
            clip, place = _in_arrangement(song, cue, path, WARP_ROOM * seconds * pace)
        clip.name = cue.prompt
        cue.shape.apply(clip, record, seconds)
        cue.remember(path, record["seconds"])
    except Exception as error:  # Live has errors of its own, as when an edition's tracks are used up
        raise Refusal(f"The take could not be placed ({error}); it is at {take}.") from error
    return place


def _copy(take: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    names = (folder / (take.name if n == 1 else f"{take.stem}-{n}.wav") for n in count(1))
    copy = next(name for name in names if not any(name.with_suffix(end).exists() for end in FAMILY))
    for end in FAMILY:
        if take.with_suffix(end).exists():
            copy.with_suffix(end).write_bytes(take.with_suffix(end).read_bytes())
    return copy


def _in_slot(song: Song, cue: Cue, path: Path) -> tuple[Clip, str]:
    if not (cue.scene and exists(cue.scene)):
        cue.scene = song.create_scene(-1)
    row = list(song.scenes).index(cue.scene)
    ours = _our_tracks(song, cue)
    taken = bool(cue.original) or any(track.clip_slots[row].has_clip for track in ours)
    free = (track for track in ours if _usable(track) and not track.clip_slots[row].has_clip)
    track = next(free, None) or _new_track(song, cue)
    track.clip_slots[row].create_audio_clip(str(path))
    return _beside(track.clip_slots[row].clip, track, taken)


def _in_arrangement(song: Song, cue: Cue, path: Path, room: float) -> tuple[Clip, str]:
    ours, first, last = _our_tracks(song, cue), cue.shape.first, cue.shape.last
    taken = [track for track in ours if overlapping(track, first, last)]
    if cue.original and exists(cue.track):
        taken.insert(0, cue.track)
    for track in taken:
        if _usable(track) and hasattr(track, "create_take_lane"):  # Live 12.2
            lane = track.create_take_lane()
            return lane.create_audio_clip(str(path), first), f"in a take lane of {track.name}"
    reach = max(first + room, last)
    free = (track for track in ours if _usable(track) and not overlapping(track, first, reach))
    track = next(free, None) or _new_track(song, cue)
    track.create_audio_clip(str(path), first)  # gives the clip only from 12.2 on
    return _beside(overlapping(track, first, reach)[0], track, bool(taken))


def _beside(clip: Clip, track: Track, taken: bool) -> tuple[Clip, str]:
    """Two takes of one passage should not play together."""
    clip.muted = taken
    return clip, f"on {track.name}" + (", deactivated beside the earlier one" if taken else "")


def _usable(track: Track) -> bool:
    return not (track.is_frozen or track.arm)


def _our_tracks(song: Song, cue: Cue) -> list[Track]:
    """Those that we made and that lie right below the source, or around the take that is reworked."""
    if not exists(cue.track):
        return []
    tracks = list(song.tracks)
    index = tracks.index(cue.track)
    above = list(takewhile(_is_ours, tracks[index::-1]))
    return [*reversed(above), *takewhile(_is_ours, tracks[index + 1 :])]


def _is_ours(track: Track) -> bool:
    return bool(track.get_data(OURS, False))


def _new_track(song: Song, cue: Cue) -> Track:
    source: Any = cue.track if exists(cue.track) else None
    index = list(song.tracks).index([source, *_our_tracks(song, cue)][-1]) + 1 if source else -1
    armed = source and source.arm
    track = song.create_audio_track(index)
    name = cue.source_name if source else cue.prompt
    track.name = name if source and _is_ours(source) else f"{name} takes"
    track.arm = False
    if armed:  # exclusive arming may have moved to the new track
        source.arm = True
    track.set_data(OURS, True)
    return track
