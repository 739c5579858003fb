"""How a new clip plays its file: trim, warping and loop."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import Live

from .clips import CLOSE, EDGE

if TYPE_CHECKING:
    from Live.Clip import Clip
    from Live.Song import Song


class Shape:
    """Unwarped and played once, unless it is told otherwise. Beats count from the start of the file."""

    def __init__(self, song: Song, first: float, last: float) -> None:
        self.first, self.last = first, last  # what the clip covers in the Arrangement
        self.length = last - first
        self.markers: list[tuple[float, float]] = []  # beat and second; a loop without any gets the set's
        self.start = 0.0
        self.loop_start: float | None = None
        self.settings: dict[str, Any] = {}
        unit, count = 4 / song.signature_denominator, song.signature_numerator
        self._beat = 3 * unit if unit < 1 and count > 3 and count % 3 == 0 else unit  # as the bridge's grid

    def resize(self, length: float) -> None:
        """A clip that repeats keeps its span, unless once through is longer."""
        repeats = self.last - self.first > self.length + EDGE
        self.length, self.last = length, max(self.first + length, self.last if repeats else 0)

    def make_loop(self) -> list[str]:
        """Of whole beats. Gives a notice if that changes its length."""
        beats, before = max(round(self.length / self._beat), 1), self.length
        self.resize(beats * self._beat)
        self.loop_start = 0.0
        return [f"The loop is rounded to whole beats: {beats}."] * (abs(self.length - before) > CLOSE)

    def apply(self, clip: Clip, cue: dict[str, Any], file_seconds: float) -> None:
        """`cue` is from the take's record."""
        clip.looping = False
        clip.warping = bool(self.markers) or self.loop_start is not None
        for name, value in self.settings.items():
            setattr(clip, name, value)
        if not clip.warping:  # its markers are in seconds
            _trim(clip, cue["seconds"])
            return
        markers = self.markers or self._grid(cue)
        _warp(clip, [(beat, min(second, file_seconds)) for beat, second in markers])
        _trim(clip, self.last - self.first)  # once it loops, no script can change its span in the Arrangement
        if self.loop_start is not None:
            clip.looping = True
            _trim(clip, self.length)
            clip.loop_start, clip.start_marker = self.loop_start, self.start

    def _grid(self, cue: dict[str, Any]) -> list[tuple[float, float]]:
        """The two ends, and each beat too if the tempo changed on the way."""
        offset = math.ceil(self.first / self._beat - EDGE) * self._beat - self.first
        beats = [(offset + n * self._beat, second) for n, second in enumerate(cue["beats"])]
        steady = all(abs(beat / self.length * cue["seconds"] - second) < CLOSE for beat, second in beats)
        if steady or not math.isclose(len(beats) * self._beat, self.length):  # or the meter changed
            beats = []
        return [(0.0, 0.0), *(tie for tie in beats if tie[0] > CLOSE), (self.length, cue["seconds"])]


def _trim(clip: Clip, end: float) -> None:
    """The start goes first, since Live refuses an end that lies before it."""
    clip.loop_start = clip.start_marker = 0.0
    clip.loop_end = clip.end_marker = end


def _warp(clip: Clip, markers: list[tuple[float, float]]) -> None:
    """Replaces Live's guess. A clip must keep one marker, and a hidden one that follows the last."""
    (beat, second), *others = ((at.beat_time, at.sample_time) for at in list(clip.warp_markers)[:-1])
    for other, _ in reversed(others):
        clip.remove_warp_marker(other)
    if second:  # Live put it on the first sound
        guessed, beat = beat, beat - second  # any tempo that Live allows will do
        clip.add_warp_marker(Live.Clip.WarpMarker(0.0, beat))
        clip.remove_warp_marker(guessed)
    if beat:
        clip.move_warp_marker(beat, -beat)
    for beat, second in markers[1:]:
        clip.add_warp_marker(Live.Clip.WarpMarker(second, beat))
