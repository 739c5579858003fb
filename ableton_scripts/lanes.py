"""A track's lanes over a span, as messages."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterable, Iterator

from . import osc
from .clips import Refusal, marker, once_through, overlapping
from .envelope import trace

if TYPE_CHECKING:
    from Live.Clip import Clip
    from Live.Song import Song
    from Live.Track import Track

ROWS = 256  # of the volume lane in one message
DRUMS = ("DrumGroupDevice", "InstrumentImpulse")
MIDI_EFFECT = 4  # Live.Device.DeviceType


class Lanes:
    def __init__(self, song: Song, cue_id: str, first: float, last: float) -> None:
        self.messages: list[bytes] = []
        self.notices: list[str] = []
        self.saved = ""  # words on when the set was saved, if it is read
        self.drums = False
        self._song, self._id, self._first, self._last = song, cue_id, first, last

    def read_arrangement(self, track: Track, selected: list[Clip], grid: bool) -> None:
        self._read_devices(track)
        # Dynamics are relative to the whole track, so all its clips go. One in a take lane stands alone.
        clips = list(track.arrangement_clips)
        clips = [c for c in clips if c in selected or not c.muted] if selected[0] in clips else selected
        clips = [clip for clip in clips if clip.is_midi_clip]
        for clip in clips:
            self._read_clip(clip, clip.start_time, clip.end_time, clip.has_envelopes)
        volume = bool(track.mixer_device.volume.automation_state)
        own = volume or any(clip.has_envelopes for clip in clips)
        self.read_saved(grid, track if own else None, volume)

    def read_saved(self, grid: bool, track: Track | None = None, volume: bool = False) -> None:
        """Without a track, only the tempo and the meter."""
        song = self._song
        tempo = bool(song.master_track.mixer_device.song_tempo.automation_state)
        if (tempo or track) and not song.file_path:
            raise Refusal("Save the set first; Live shows its automation to no script.")
        if tempo or track or (song.file_path and grid):
            when = time.localtime(Path(song.file_path).stat().st_mtime)
            today = when[:3] == time.localtime()[:3]
            self.saved = time.strftime(
                f"Automation as saved {'' if today else 'on %Y-%m-%d '}at %H:%M:%S.", when
            )
            named = (list(song.tracks).index(track) + 1, track.name) if track else (0, "")
            self.messages.append(osc.message("live/saved", self._id, song.file_path, *named, tempo, volume))

    def read_session(self, track: Track, clip: Clip) -> None:
        """Position 0 is the clip's start marker."""
        self._read_devices(track)
        start, loop_start, loop_end = marker(clip), clip.loop_start, clip.loop_end
        if clip.is_midi_clip:
            once = once_through(self._song, clip)
            self._read_clip(clip, 0.0, max(once, self._last) if clip.looping else once, False)
        fader = track.mixer_device.volume
        envelope = clip.automation_envelope(fader)
        if envelope:

            def text_at(played: float) -> str:
                at = start + played
                if clip.looping and at >= loop_end:
                    at = loop_start + (at - loop_start) % (loop_end - loop_start)
                return fader.str_for_value(envelope.value_at_time(at))

            points = trace(text_at, self._last, 60 / self._song.tempo)
            for at in range(0, len(points), ROWS):
                self.messages.append(osc.message("live/volume", self._id, *osc.flat(points[at : at + ROWS])))
        elif clip.has_envelopes:
            self.notices.append("Of a Session clip's envelopes, only the track's volume is read.")

    def _read_devices(self, track: Track) -> None:
        devices = list(_devices(track.devices))
        self.drums = any(device.class_name in DRUMS for device in devices)
        if any(device.type == MIDI_EFFECT for device in devices):
            self.notices.append("The track has MIDI effects; its notes are read as written.")

    def _read_clip(self, clip: Clip, start: float, end: float, envelopes: bool) -> None:
        notes = [note for note in clip.get_all_notes_extended() if not note.mute]
        if start < self._last and end > self._first:
            if clip.has_groove:
                self.notices.append("A clip's groove is not applied; commit the groove and save to hear it.")
            if any(note.probability < 1 for note in notes):
                self.notices.append("Notes that play by chance are all read as playing.")
        loop = (clip.loop_start, clip.loop_end) if clip.looping else (0, 0)
        rows = osc.flat((n.start_time, n.start_time + n.duration, n.pitch, n.velocity) for n in notes)
        self.messages.append(
            osc.message("live/clip", self._id, start, end, marker(clip), *loop, envelopes, *rows)
        )


def source_clips(track: Track, row: int | None, first: float, last: float) -> list[Clip]:
    """Those behind a take. Deactivated ones count where there is no other, as when the take replaces them."""
    if row is not None:
        return [slot.clip for slot in list(track.clip_slots)[row : row + 1] if slot.clip]
    clips = overlapping(track, first, last)
    return [clip for clip in clips if not clip.muted] or clips


def _devices(devices: Iterable[Any]) -> Iterator[Any]:
    for device in devices:
        yield device
        if device.can_have_chains and device.class_name not in DRUMS:
            for chain in device.chains:
                yield from _devices(chain.devices)
