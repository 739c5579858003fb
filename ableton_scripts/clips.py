"""What every part of the script needs to know of clips and tracks."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from Live.Clip import Clip
    from Live.Track import Track

OURS = "cuelatch.takes"  # marks a track, and is saved with the set
TAKES_FOLDER = ("Samples", "cuelatch")  # beside the set
EDGE = 1e-6  # beats


class Refusal(Exception):
    """A sentence for the status bar."""


def marker(clip: Clip) -> float:
    """Without a loop, Live reports a clip's start as `loop_start`."""
    return clip.start_marker if clip.looping else clip.loop_start


def all_clips(track: Track) -> list[Clip]:
    if not track.can_be_armed:  # a group, which raises when asked for its Arrangement clips
        return []
    return [*track.arrangement_clips, *(slot.clip for slot in track.clip_slots if slot.clip)]
