"""Finds what has just been recorded on the tracks whose names hold `--perform`."""

from __future__ import annotations

import re
from time import monotonic
from typing import TYPE_CHECKING, Hashable, Iterator

from .clips import OURS, all_clips
from .triggers import exists

if TYPE_CHECKING:
    from Live.Clip import Clip
    from Live.Song import Song
    from Live.Track import Track

SWITCH = re.compile(r"(?:^|\s)--perform\b")
FILING_TIME = 3.0  # s after a recording within which Live shows what it recorded


class Performer:
    """Watches one track."""

    def __init__(self, song: Song, track: Track) -> None:
        self.track, self._song = track, song
        self.recording = False
        self._known: set[Hashable] | None = None  # what it held before the recording
        self._recorded_at = 0.0

    def new_clips(self) -> list[Clip]:
        """Once after each recording."""
        track, song, before = self.track, self._song, self.recording
        self.recording = track.arm and (
            (song.record_mode and song.is_playing) or any(slot.is_recording for slot in track.clip_slots)
        )
        if self.recording:
            self._recorded_at = monotonic()
            if not before:
                self._known = {_content(clip) for clip in all_clips(track) if not clip.is_recording}
        if self.recording or self._known is None:
            return []
        held = ((clip, _content(clip)) for clip in all_clips(track) if not clip.is_recording)
        fresh = [clip for clip, content in held if content and content not in self._known]
        if fresh or monotonic() - self._recorded_at > FILING_TIME:
            self._known = None
        return fresh


class Performance:
    def __init__(self, song: Song) -> None:
        self._song = song
        self._performers: list[Performer] = []

    @property
    def recording(self) -> bool:
        return any(performer.recording for performer in self._performers)

    def find_tracks(self) -> list[Track]:
        """Gives those that have just been switched on."""
        named = [t for t in self._song.tracks if SWITCH.search(t.name) and t.can_be_armed]
        kept = [performer for performer in self._performers if performer.track in named]
        new = [t for t in named if not t.get_data(OURS, False) and all(p.track != t for p in kept)]
        self._performers = kept + [Performer(self._song, track) for track in new]
        return new

    def new_clips(self) -> Iterator[tuple[Clip, str]]:
        """Each with its track's name, which is its prompt."""
        for performer in self._performers:
            if exists(performer.track):
                yield from ((clip, performer.track.name) for clip in performer.new_clips())


def _content(clip: Clip) -> Hashable:
    """What a split or a trim leaves alone."""
    if clip.is_midi_clip:
        return tuple((note.start_time, note.pitch) for note in clip.get_all_notes_extended())
    return clip.file_path
