"""An audio clip as a sketch, and the file of a timbre."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Iterator

from . import osc
from .clips import EDGE, OURS, REPITCH, TAKES_FOLDER, Refusal, all_clips, marker, semitones, speed

if TYPE_CHECKING:
    from Live.Clip import Clip
    from Live.Song import Song
    from Live.Track import Track


def is_wanted(follow: str) -> bool:
    """Whether the lanes to follow, as typed, leave room for a sketch."""
    named = dict(lane.partition("=")[::2] for lane in follow.lower().replace(" ", "").split(","))
    strength = named.get("sketch", named.get("auto", "0"))
    return not strength or bool(strength.strip("0."))


def is_take(clip: Clip, track: Track) -> bool:
    return bool(track.get_data(OURS, False)) or Path(clip.file_path).parts[-3:-1] == TAKES_FOLDER


def messages(cue_id: str, clip: Clip, first: float, last: float, options: dict[str, str]) -> Iterator[bytes]:
    """For a clip that plays from `first` to `last`. Its settings are added to `options`."""
    options["sketch"] = clip.file_path
    if not clip.warping:  # its markers are in seconds
        options.update({"sketch-start": repr(marker(clip)), "sketch-rate": repr(speed(clip))})
        return
    if clip.looping and marker(clip) + last - first > clip.loop_end + EDGE:
        raise Refusal("The sketch goes round its loop; consolidate it, or switch Loop off.")
    if clip.has_groove:
        raise Refusal("The sketch has a groove, which scripts cannot read; consolidate it first.")
    if clip.warp_mode != REPITCH:
        options["sketch-keeps-pitch"] = "1"
        if semitones(clip):
            options["transpose"] = repr(_transposed(options.get("transpose", "0"), semitones(clip)))
    rows = ((first + at.beat_time - marker(clip), at.sample_time) for at in clip.warp_markers)
    yield osc.message("live/warp", cue_id, *osc.flat(rows))


def timbre_file(song: Song, named: str) -> str:
    """`named` is a file's full path, or the name of an audio clip."""
    if Path(named.strip('"')).is_absolute():  # Windows copies a path with quotes
        return named.strip('"')
    for clip in (clip for track in song.tracks for clip in all_clips(track)):
        if clip.name == named and not clip.is_midi_clip:
            return clip.file_path
    raise Refusal(f'The timbre "{named}" is neither the name of an audio clip nor the full path of a file.')


def _transposed(typed: str, by: float) -> float:
    try:
        return float(typed) + by
    except ValueError:
        raise Refusal(f"The transpose option takes a number, not {typed!r}.") from None
