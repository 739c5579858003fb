"""What every part of the script needs to know of clips and tracks."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from Live.Clip import Clip
    from Live.Song import Song
    from Live.Track import Track

OURS = "cuelatch.takes"  # marks a track, and is saved with the set
TAKES_FOLDER = ("Samples", "cuelatch")  # beside the set
EDGE = 1e-6  # beats
CLOSE = 1e-3  # beats or seconds; more than Live's rounding of a marker
REPITCH = 3  # Live.Clip.WarpMode


class Refusal(Exception):
    """A sentence for the status bar."""


def marker(clip: Clip) -> float:
    """Without a loop, Live reports a clip's start as `loop_start`."""
    return clip.start_marker if clip.looping else clip.loop_start


def semitones(clip: Clip) -> float:
    return clip.pitch_coarse + clip.pitch_fine / 100


def speed(clip: Clip) -> float:
    """Of an unwarped clip, which Live transposes as a tape would."""
    return float(2 ** (semitones(clip) / 12))


def once_through(song: Song, clip: Clip) -> float:
    """The beats of a Session clip, from its start marker."""
    length = clip.loop_end - min(marker(clip), clip.loop_start)
    if clip.is_midi_clip or clip.warping:
        return length
    return length / speed(clip) * song.tempo / 60  # its markers are in seconds


def brace(song: Song, clip: Clip) -> tuple[float, float]:
    if not clip.is_arrangement_clip:
        raise Refusal("--brace needs a clip in the Arrangement.")
    return song.loop_start, song.loop_start + song.loop_length


def overlapping(track: Track, first: float, last: float) -> list[Clip]:
    return [c for c in track.arrangement_clips if c.start_time < last - EDGE and c.end_time > first + EDGE]


def all_clips(track: Track) -> list[Clip]:
    if not track.can_be_armed:  # a group, which raises when asked for its Arrangement clips
        return []
    return [*track.arrangement_clips, *(slot.clip for slot in track.clip_slots if slot.clip)]
