"""The control surface: watches the triggers, carries each cue to its take, and keeps the status bar."""

from __future__ import annotations

import json
import traceback
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Any, Iterator

import Live
from _Framework.ControlSurface import ControlSurface

from . import osc
from .clips import Refusal
from .connection import Connection
from .cue import Cue
from .job import Bridge, Job
from .landing import land
from .performance import Performance
from .triggers import MARK, Triggers, exists

TICK = 10  # ms; the 100 ms tick of a control surface, met at both ends of a render, is too slow
CHORES = 0.5  # s between looks at the track list and the set's file
SETTINGS = Path(__file__).with_name("settings.json")


class Surface(ControlSurface):
    def __init__(self, c_instance: Any) -> None:
        super().__init__(c_instance)
        self._set: Live.Song.Song = self.song()
        self._triggers = Triggers(self._set)
        self._performance = Performance(self._set)
        self._renders: list[tuple[Cue, Job]] = []
        self._preload: Connection | None = None
        self._last_save: tuple[str, float] | None = None
        self._chores_due = 0.0
        self._timer = Live.Base.Timer(callback=self._tick, interval=TICK, repeat=True)
        with self._reported():
            if not hasattr(Live.Track.Track, "create_audio_clip"):
                raise Refusal("This script needs Live 11.3.25 or 12.0.5, or a later one.")
            if not SETTINGS.exists():
                raise Refusal("The script has no settings; run `cuelatch install live` and restart Live.")
            self._bridge = Bridge(json.loads(SETTINGS.read_bytes()))
            self._timer.start()
            self._say('Ready. Name a clip after a sound, and end the name with "!".')

    def disconnect(self) -> None:
        self._timer.stop()
        for _, job in self._renders:
            job.close()
        if self._preload:
            self._preload.close()
        super().disconnect()

    def _tick(self) -> None:
        with self._reported():
            renamed = self._triggers.renamed()
            switch = "" if renamed else self._triggers.pressed()
            if renamed or switch:
                if self._set.can_redo:  # a fresh edit would have left nothing to redo
                    raise Refusal("An undo starts no render.")
                self._start(Cue(self._set, renamed or self._set.view.detail_clip, switch=switch))
        with self._reported():
            for clip, name in self._performance.new_clips():
                with self._reported():
                    self._start(Cue(self._set, clip, name))
        for render in list(self._renders):
            with self._reported():
                self._advance(*render)
        if monotonic() >= self._chores_due:
            self._chores_due = monotonic() + CHORES
            with self._reported():
                self._triggers.find_switches()
                for track in self._performance.find_tracks():
                    self._say(f'What you record on "{track.name}" is rendered when the recording stops.')
                self._show_progress()
                self._notice_save()

    def _start(self, cue: Cue) -> None:
        self._renders.append((cue, Job(self._bridge, cue.id, cue.packet)))
        self._chores_due = 0.0

    def _advance(self, cue: Cue, job: Job) -> None:
        self._renders.remove((cue, job))  # so that a fault ends it
        if cue.marked and exists(cue.clip) and not cue.clip.name.endswith(MARK):
            job.cancel()
        job.poll()
        if job.error:
            raise Refusal(job.error)
        if job.takes and not self._performance.recording:
            place = land(self._set, cue, job.takes)
            self._say(place, cue.saved, *dict.fromkeys(cue.notices + job.notices))
        else:
            self._renders.append((cue, job))

    def _show_progress(self) -> None:
        if self._renders:
            cue, job = self._renders[0]
            self.show_message(f"cuelatch: {job.doing}: {cue.prompt}. {cue.saved}".strip())

    def _notice_save(self) -> None:
        """A bridge that is running parses the set now, and not while the user waits for a take."""
        with suppress(OSError):
            path = self._set.file_path
            save = (path, Path(path).stat().st_mtime) if path else None
            if save and save != self._last_save and not self._preload:
                self._last_save = save
                self._preload = Connection(self._bridge.port, osc.message("live/preload", path))
        if self._preload:
            self._preload.poll()
            if self._preload.closed or not self._preload.unsent:
                self._preload.close()
                self._preload = None

    @contextmanager
    def _reported(self) -> Iterator[None]:
        """An uncaught error would stop the timer for good."""
        try:
            yield
        except Refusal as refusal:
            self._say(str(refusal))
        except Exception as error:
            self.log_message(traceback.format_exc())
            self._say(f"The script failed ({error}); Live's Log.txt has the details.")

    def _say(self, *sentences: str) -> None:
        """The status bar is short and fades, so the log gets it too."""
        text = " ".join(filter(None, ("cuelatch:", *sentences)))
        self.show_message(text)
        self.log_message(text)
