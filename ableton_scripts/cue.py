"""A clip as a cue. Positions are Live's beats, which are quarter notes; the bridge makes them seconds."""

from __future__ import annotations

import os
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterable, Iterator

from . import osc, sketch
from .clips import Refusal, marker
from .envelope import trace
from .triggers import MARK

if TYPE_CHECKING:
    from Live.Clip import Clip
    from Live.Scene import Scene
    from Live.Song import Song
    from Live.Track import Track

TAIL = 1.0  # s
MAX_SECONDS = 600
ROWS = 256  # of the volume lane in one message
DRUMS = ("DrumGroupDevice", "InstrumentImpulse")
MIDI_EFFECT = 4  # Live.Device.DeviceType


class Cue:
    """Reads everything at once, so that later edits do not reach it."""

    def __init__(self, song: Song, clip: Clip | None, name: str = "") -> None:
        """`name` holds the prompt and options, where the clip's own does not."""
        if not clip:
            raise Refusal("Select a clip first; its name is the prompt.")
        self.id = "live-" + os.urandom(8).hex()
        self.prompt, self._options = _split(name or clip.name)
        if not self.prompt:
            named = "track" if name else "clip"
            raise Refusal(f'Name the {named} after the sound that you want, such as "bowed cello".')
        self.clip, self.marked = clip, clip.name.endswith(MARK)
        self.track = _track_of(song, clip)
        self.source_name = self.prompt if name else self.track.name
        self.scene: Scene | None = None  # for a Session clip
        self.notices: list[str] = []
        self.saved = ""  # words on when the set was saved, if it is read
        self.tail = float(self._options.setdefault("tail", str(TAIL)))
        self._song = song

        devices = list(_devices(self.track.devices))
        if any(device.type == MIDI_EFFECT for device in devices):
            self.notices.append("The track has MIDI effects; its notes are read as written.")
        sketched = self._is_sketch(clip)
        lanes = list(self._arrangement(clip) if clip.is_arrangement_clip else self._session(clip))
        if sketched:
            lanes += sketch.messages(self.id, clip, self.first, self.last, self._options)
        if "timbre" in self._options:
            self._options["timbre"] = sketch.timbre_file(song, self._options["timbre"])
        drums = any(device.class_name in DRUMS for device in devices)
        meter = song.signature_numerator, song.signature_denominator
        opening = osc.message(
            "live/new", self.id, self.prompt, self.first, self.last, song.tempo, *meter, drums
        )
        settings = (osc.message("cue/set", self.id, *option) for option in self._options.items())
        self.packet = osc.bundle([opening, *lanes, *settings, osc.message("cue/render", self.id)])

    def _is_sketch(self, clip: Clip) -> bool:
        if clip.is_midi_clip or not sketch.is_wanted(self._options.get("follow", "auto")):
            return False
        if "sketch" in self._options:  # it names a file of its own
            return False
        if "brace" in self._options or sketch.is_take(clip, self.track):
            reason = "--brace is given" if "brace" in self._options else "it is a take"
            self.notices.append(f"The clip's sound is not followed, since {reason}.")
            return False
        if clip.has_envelopes and clip.is_arrangement_clip:
            self.notices.append("A sketch's own envelopes are not read; draw volume on the track.")
        return True

    def _arrangement(self, selected: Clip) -> Iterator[bytes]:
        song = self._song
        self.first: float = selected.start_time
        self.last: float = selected.end_time
        if self._options.pop("brace", None):
            self.first, self.last = song.loop_start, song.loop_start + song.loop_length
        # Dynamics are relative to the whole track, so all its clips go. One in a take lane stands alone.
        clips = list(self.track.arrangement_clips)
        clips = [c for c in clips if c == selected or not c.muted] if selected in clips else [selected]
        clips = [clip for clip in clips if clip.is_midi_clip]
        for clip in clips:
            yield self._clip(clip, clip.start_time, clip.end_time, clip.has_envelopes)

        tempo = bool(song.master_track.mixer_device.song_tempo.automation_state)
        volume = bool(self.track.mixer_device.volume.automation_state)
        own = volume or any(clip.has_envelopes for clip in clips)
        if (tempo or own) and not song.file_path:
            raise Refusal("Save the set first; Live shows its automation to no script.")
        if tempo or own or (song.file_path and "grid" in self._options.get("follow", "")):
            when = time.localtime(Path(song.file_path).stat().st_mtime)
            today = when[:3] == time.localtime()[:3]
            self.saved = time.strftime(
                f"Automation as saved {'' if today else 'on %Y-%m-%d '}at %H:%M:%S.", when
            )
            number = list(song.tracks).index(self.track) + 1 if own else 0
            yield osc.message("live/saved", self.id, song.file_path, number, self.track.name, tempo, volume)

    def _session(self, clip: Clip) -> Iterator[bytes]:
        """Once through the clip, from its start marker."""
        if "brace" in self._options:
            raise Refusal("--brace needs a clip in the Arrangement.")
        self.scene = self._song.scenes[list(self.track.clip_slots).index(clip.canonical_parent)]
        start, loop_start, loop_end = marker(clip), clip.loop_start, clip.loop_end
        pace = 60 / self._song.tempo
        self.first, self.last = 0.0, loop_end - min(start, loop_start)
        if clip.is_midi_clip:
            yield self._clip(clip, self.first, self.last, False)
        elif not clip.warping:  # its markers are in seconds
            self.last /= pace * sketch.speed(clip)
        if self.last * pace > MAX_SECONDS:
            raise Refusal(f"The clip runs for {self.last * pace:.0f} s and a take may last {MAX_SECONDS} s.")

        fader = self.track.mixer_device.volume
        envelope = clip.automation_envelope(fader)
        if envelope:

            def text_at(played: float) -> str:
                at = start + played
                return fader.str_for_value(envelope.value_at_time(at if at < loop_end else at - self.last))

            points = trace(text_at, self.last, pace)
            for at in range(0, len(points), ROWS):
                yield osc.message("live/volume", self.id, *_flat(points[at : at + ROWS]))
        elif clip.has_envelopes:
            self.notices.append("Of a Session clip's envelopes, only the track's volume is read.")

    def _clip(self, clip: Clip, start: float, end: float, envelopes: bool) -> bytes:
        notes = [note for note in clip.get_all_notes_extended() if not note.mute]
        if start < self.last and end > self.first:
            if clip.has_groove:
                self.notices.append("A clip's groove is not applied; commit the groove and save to hear it.")
            if any(note.probability < 1 for note in notes):
                self.notices.append("Notes that play by chance are all read as playing.")
        loop = (clip.loop_start, clip.loop_end) if clip.looping else (0, 0)
        rows = ((n.start_time, n.start_time + n.duration, n.pitch, n.velocity) for n in notes)
        return osc.message("live/clip", self.id, start, end, marker(clip), *loop, envelopes, *_flat(rows))


def _split(name: str) -> tuple[str, dict[str, str]]:
    """A name such as `rain --takes 3 --raw!` is a prompt and two options."""
    prompt, *words = re.split(r"(?:^|\s)--(?=[a-z])", name.rstrip(MARK))
    pairs = (word.strip().partition(" ") for word in words)
    options = {option: setting.strip() or "1" for option, _, setting in pairs}
    options.pop("perform", None)  # a recorded clip is named after its track
    if options.pop("grid", None):
        options["follow"] = options.get("follow", "auto") + ",grid"
    if not re.fullmatch(r"\d*\.?\d+", options.get("tail", "0")):
        raise Refusal(f"The tail option takes seconds, not {options['tail']!r}.")
    return prompt.strip(), options


def _track_of(song: Song, clip: Clip) -> Track:
    """A clip's parent is a track, a slot or a take lane."""
    parent: Any = clip.canonical_parent
    return next(track for track in song.tracks if track == parent or track == parent.canonical_parent)


def _devices(devices: Iterable[Any]) -> Iterator[Any]:
    for device in devices:
        yield device
        if device.can_have_chains and device.class_name not in DRUMS:
            for chain in device.chains:
                yield from _devices(chain.devices)


def _flat(rows: Iterable[Iterable[float]]) -> Iterator[float]:
    return (value for row in rows for value in row)
