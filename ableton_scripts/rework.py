"""An audio clip as the original of further takes. All is done in its file's own time."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from . import names, osc
from .clips import CLOSE, EDGE, REPITCH, Refusal, brace, marker, once_through, speed
from .origin import Origin, recall, recorded_cue, with_record
from .shape import Shape

if TYPE_CHECKING:
    from Live.Clip import Clip
    from Live.Song import Song
    from Live.Track import Track

VARY, RESTYLE = "0.5", "0.7"
SOUND = ("gain", "pitch_coarse", "pitch_fine", "warp_mode")  # what a result takes over


class Original:
    """Its part is what the clip plays: once through, or the loop and what leads up to it."""

    def __init__(self, song: Song, clip: Clip) -> None:
        self._song, self._clip = song, clip
        path = Path(clip.file_path)
        if not path.is_file():
            raise Refusal(f"The clip's file is missing: {path}.")
        self.source: Track | None
        self.origin: Origin | None
        self.source, self.origin = recall(song, path) or (None, None)
        self.path = with_record(path, self.origin)
        self.record = recorded_cue(self.path)
        if not self.record:
            self.source = self.origin = None
        self.notices: list[str] = []

    def plan(self, options: dict[str, str]) -> None:
        """Turns the actions among `options` into the bridge's settings, and shapes the result."""
        self._find_part()
        self._choose_amount(options)
        clip, shape, length = self._clip, self.shape, self.shape.length
        if "brace" in options and not options.keys() & {"redo", "extend"}:
            raise Refusal("On an audio clip that is reworked, --brace goes with --redo or --extend.")
        if "extend" in options:
            shape.resize(length + self._added(options))
        if names.loops(options):
            self.notices += shape.make_loop()
        self._resized = "extend" in options or names.loops(options)
        self.last = self.first + shape.length
        if self.origin and abs(self.last - self.origin.ties[-1][0]) < CLOSE:  # for the very same lanes
            self.last = self.origin.ties[-1][0]
        self._redo = self._passage(options.pop("redo")) if "redo" in options else (0.0, 0.0)

        shape.settings = {name: getattr(clip, name) for name in SOUND}
        if clip.warping:
            shape.markers = self._markers(length)
        elif names.loops(options) and speed(clip) != 1:
            shape.settings.update(warp_mode=REPITCH, pitch_coarse=0, pitch_fine=0)  # which sounds the same
        if clip.has_envelopes or clip.has_groove:
            self.notices.append("The clip's envelopes and groove are not copied to the new take.")

        if shape.loop_start == 0 and "loop" not in options:
            self._keep_seamless(options)
        for word in ("again", "extend", "brace"):
            options.pop(word, None)
        options["from"] = str(self.path)

    def messages(self, cue_id: str) -> list[bytes]:
        facts = self.start, self._seconds, speed(self._clip), self._resized, *self._redo
        rows = osc.flat((self.first + beat, self.start + second) for beat, second in self.shape.markers)
        return [osc.message("live/from", cue_id, *facts), osc.message("live/warp", cue_id, *rows)]

    def _find_part(self) -> None:
        clip, start = self._clip, marker(self._clip)
        arranged = clip.is_arrangement_clip
        span = (clip.start_time, clip.end_time) if arranged else (0.0, once_through(self._song, clip))
        shape = self.shape = Shape(self._song, *span)
        self._begin = start
        if clip.looping and (not arranged or start + shape.length > clip.loop_end - EDGE):
            self._begin = min(start, clip.loop_start)
            shape.length = clip.loop_end - self._begin
            shape.start, shape.loop_start = start - self._begin, clip.loop_start - self._begin
        begin, end = (self._second(0), self._second(shape.length)) if clip.warping else (start, clip.loop_end)
        file_end = clip.sample_length / clip.sample_rate
        if begin < -CLOSE or end > file_end + CLOSE:
            raise Refusal("The clip reaches past the ends of its file; trim or consolidate it first.")
        self.start = begin if begin > CLOSE else 0.0
        self._seconds = min(end, file_end) - self.start
        if self.record and abs(self.start + self._seconds - self.record["seconds"]) < CLOSE:
            self._seconds = self.record["seconds"] - self.start

        # Where the part's start is played. In the Session that counts from the start of the source clip.
        self.first = shape.first - shape.start
        if self.origin and not arranged:
            position, second = self.origin.ties[0]
            self.first = max(position + (self.start - second) * self._song.tempo / 60, 0.0)
        elif self.first < 0:
            self.first += shape.length

    def _second(self, beat: float) -> float:
        """Of the file, at a beat of the part."""
        return self._clip.beat_to_sample_time(self._begin + beat) / self._clip.sample_rate

    def _markers(self, length: float) -> list[tuple[float, float]]:
        """The clip's own within the part. What is added goes on at the part's mean pace."""
        total = self.shape.length
        visible = list(self._clip.warp_markers)[:-1]
        own = ((at.beat_time - self._begin, at.sample_time - self.start) for at in visible)
        markers = [(0.0, 0.0), *(tie for tie in own if CLOSE < tie[0] < min(length, total) - CLOSE)]
        if total < length - CLOSE:
            return [*markers, (total, self._second(total) - self.start)]
        if total > length + CLOSE:
            markers.append((length, self._seconds))
        return [*markers, (total, self._seconds * total / length)]

    def _choose_amount(self, options: dict[str, str]) -> None:
        if "restyle" in options:
            options["vary"] = options.pop("restyle") or options.get("vary") or RESTYLE
        elif "vary" in options:
            options["vary"] = options["vary"] or (VARY if self.record else RESTYLE)
        elif not (self.record or options.keys() & {"redo", "extend"} or names.loops(options)):
            raise Refusal("The clip has no record of a render to repeat; name a sound and use --restyle.")

    def _keep_seamless(self, options: dict[str, str]) -> None:
        """Closing a seam changes the sound, so it is done unasked only where all of that changes anyway."""
        whole_loop = self.record.get("loop") and self._seconds == self.record["seconds"]
        if "vary" in options and not any(self._redo) and (self._resized or not whole_loop):
            options["loop"] = "1"
        elif self._resized:
            self.notices.append("The longer loop may have a seam; --loop closes it.")

    def _added(self, options: dict[str, str]) -> float:
        if options["extend"]:
            return names.added_beats(self._song, options["extend"])
        if "brace" not in options:
            return self.shape.length
        added = brace(self._song, self._clip)[1] - self.first - self.shape.length
        if added < CLOSE:
            raise Refusal("The loop brace must end after the clip, to extend the clip that far.")
        return added

    def _passage(self, bars: str) -> tuple[float, float]:
        """As positions. In a clip that repeats, any of its rounds may be named."""
        shape = self.shape
        if bars:
            start, end = names.passage(self._song, bars)
        elif self._clip.is_arrangement_clip:
            start, end = (position - shape.first for position in brace(self._song, self._clip))
        else:
            raise Refusal("Say which bars of a Session clip to redo, as in --redo 2-3.")
        start, end = shape.start + max(start, 0), shape.start + min(end, shape.last - shape.first)
        if end - start < CLOSE:
            raise Refusal(f"The part to redo, {bars or 'under the loop brace'}, lies outside the clip.")
        if shape.loop_start is not None and end > shape.length + CLOSE:
            loop = shape.length - shape.loop_start
            back = max((start + EDGE - shape.loop_start) // loop, 0) * loop
            start, end = start - back, end - back
            if end > shape.length + CLOSE:
                raise Refusal("The part to redo crosses the end of the clip's loop; redo each side in turn.")
        return self.first + start, self.first + end
