"""A clip as a cue. Positions are Live's beats, which are quarter notes; the bridge makes them seconds."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import names, osc, sketch
from .clips import Refusal, brace, once_through
from .lanes import Lanes, source_clips
from .origin import LANE_OPTIONS, Origin, remember
from .rework import Original
from .shape import Shape
from .triggers import MARK, exists

if TYPE_CHECKING:
    from Live.Clip import Clip
    from Live.Song import Song
    from Live.Track import Track

TAIL = "1"  # s
MAX_SECONDS = 600


class Cue:
    """Reads everything at once, so that later edits do not reach it."""

    def __init__(self, song: Song, clip: Clip | None, name: str = "", switch: str = "") -> None:
        """`name` holds the prompt and options, where the clip's own does not. `switch` adds options."""
        if not clip:
            raise Refusal("Select a clip first; its name is the prompt.")
        self.id = "live-" + os.urandom(8).hex()
        self.prompt, self._options = names.split(name or clip.name, switch)
        self.clip, self.marked = clip, clip.name.endswith(MARK)
        self.track = _track_of(song, clip)
        self.notices: list[str] = []
        self._song = song
        self._row = None
        if not clip.is_arrangement_clip:
            self._row = list(self.track.clip_slots).index(clip.canonical_parent)
        self.scene = None if self._row is None else song.scenes[self._row]

        self.original = self._find_original(clip)
        record = self.original.record if self.original else {}
        self.prompt = self.prompt or record.get("prompt", "")
        if not self.prompt:
            named = "track" if name else "clip"
            raise Refusal(f'Name the {named} after the sound that you want, such as "bowed cello".')
        self.source_name = self.prompt if name else self.track.name
        lanes = self._rework(self.original) if self.original else self._fresh(clip)
        if not (record or names.loops(self._options)):
            self._options.setdefault("tail", TAIL)
        self.notices += lanes.notices
        self.saved = lanes.saved
        if "timbre" in self._options:
            self._options["timbre"] = sketch.timbre_file(song, self._options["timbre"])
        meter = song.signature_numerator, song.signature_denominator
        opening = osc.message("live/new", self.id, self.prompt, *self._span, song.tempo, *meter, lanes.drums)
        settings = (osc.message("cue/set", self.id, *option) for option in self._options.items())
        self.packet = osc.bundle([opening, *lanes.messages, *settings, osc.message("cue/render", self.id)])

    def remember(self, take: Path, seconds: float) -> None:
        """Notes where a take's lanes came from, so that an action on it can read them anew."""
        options = {name: self._options[name] for name in LANE_OPTIONS if name in self._options}
        source, origin = self._source, self.original and self.original.origin
        if source and exists(source):
            row, ties = self._row, [(self._span[0], 0.0), (self._span[1], seconds)]
            if self.original and origin:
                row, options = origin.row, {**origin.options, **options}
                ties = [(position, second - self.original.start) for position, second in origin.ties]
            remember(source, Origin(str(take), row, ties, options))

    def _find_original(self, clip: Clip) -> Original | None:
        """A loop is made of a take's own sound, but from any other clip as usual."""
        action = next((action for action in names.ACTIONS if action in self._options), None)
        if action and clip.is_midi_clip:
            raise Refusal(f"--{action} works on an audio clip; select the take.")
        if action or (names.loops(self._options) and not clip.is_midi_clip):
            original = Original(self._song, clip)
            if action or original.record:
                return original
        return None

    def _fresh(self, clip: Clip) -> Lanes:
        song, options = self._song, self._options
        names.add_grid(options, "auto")
        sketched = self._is_sketch(clip)
        if options.pop("brace", None):
            span = brace(song, clip)
        else:
            span = (0.0, once_through(song, clip)) if self.scene else (clip.start_time, clip.end_time)
        self.shape = Shape(song, *span)
        if names.loops(options):
            self.notices += self.shape.make_loop()
            span = span[0], self.shape.last
        lanes = self._begin_lanes(*span)
        self._read(lanes, self.track, [clip])
        self._source = self.track if self.scene or clip in list(self.track.arrangement_clips) else None
        if sketched:
            lanes.messages += sketch.messages(self.id, clip, *span, options)
        return lanes

    def _rework(self, original: Original) -> Lanes:
        """The source's lanes go along, and the bridge uses them if the clip lies where it was rendered."""
        source, origin = original.source, original.origin
        names.add_grid(self._options, origin.options.get("follow", "auto") if origin else "auto")
        original.plan(self._options)
        self.shape, self._source = original.shape, source
        self.notices += original.notices
        lanes = self._begin_lanes(original.first, original.last)
        lanes.messages += original.messages(self.id)
        if source and origin:
            clips = source_clips(source, origin.row, *self._span) if origin.row == self._row else []
            if clips:
                self._read(lanes, source, clips)
                lanes.messages.append(osc.message("live/place", self.id, *osc.flat(origin.ties)))
                lanes.messages += (osc.message("live/was", self.id, *was) for was in origin.options.items())
                return lanes
            self.notices.append("The take keeps its own lanes, since its source clip is not beside it.")
        if not self.scene:
            lanes.read_saved("grid" in self._options.get("follow", ""))
        return lanes

    def _begin_lanes(self, first: float, last: float) -> Lanes:
        seconds = (last - first) * 60 / self._song.tempo
        if self.scene and seconds > MAX_SECONDS:  # before its envelope is traced
            raise Refusal(f"The clip runs for {seconds:.0f} s and a take may last {MAX_SECONDS} s.")
        self._span = first, last
        return Lanes(self._song, self.id, first, last)

    def _read(self, lanes: Lanes, track: Track, clips: list[Clip]) -> None:
        if self.scene:
            lanes.read_session(track, clips[0])
        else:
            origin = self.original and self.original.origin
            options = {**origin.options, **self._options} if origin else self._options
            lanes.read_arrangement(track, clips, "grid" in options.get("follow", ""))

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


def _track_of(song: Song, clip: Clip) -> Track:
    """A clip's parent is a track, a slot or a take lane."""
    parent: Any = clip.canonical_parent
    return next(track for track in song.tracks if track == parent or track == parent.canonical_parent)
