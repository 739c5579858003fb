"""What starts a render: a clip renamed to end in "!", or the switch of any track called cuelatch."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from .clips import OURS

if TYPE_CHECKING:
    from Live.Clip import Clip
    from Live.Song import Song
    from Live.Track import Track

MARK = "!"
# Options may follow. Live puts a letter before a return track's name: "A-cuelatch".
SWITCH = re.compile(r"(?:.[- ])?cuelatch(?:\s+--.*)?", re.IGNORECASE)


def exists(thing: object) -> bool:
    """An object that the user has deleted equals None, without being None."""
    return thing != None  # noqa: E711


class Triggers:
    def __init__(self, song: Song) -> None:
        self._song = song
        self._clip: Clip | None = None
        self._name = ""
        self._switches: list[tuple[Track, bool]] = []  # each with whether it was muted

    def find_switches(self) -> None:
        tracks = (*self._song.tracks, *self._song.return_tracks)
        named = [t for t in tracks if SWITCH.fullmatch(t.name) and not t.get_data(OURS, False)]
        self._switches = [next((s for s in self._switches if s[0] == t), (t, t.mute)) for t in named]

    def pressed(self) -> str:
        """The name of a switch that has just been flipped, if any."""
        for index, (track, muted) in enumerate(self._switches):
            if exists(track) and track.mute != muted:
                self._switches[index] = track, not muted
                return track.name
        return ""

    def renamed(self) -> Clip | None:
        """Looks at the clip that was selected last time, since a click elsewhere also ends a rename."""
        clip, before = self._clip, self._name
        self._clip = self._song.view.detail_clip
        self._name = self._clip.name if self._clip else ""
        if clip and exists(clip) and clip.name.endswith(MARK) and not before.startswith(clip.name):
            return clip
        return None
