"""The render queue: one job at a time, in order of arrival.

One thread reads each job's lanes and recordings ahead of its turn, and another renders.
"""

from __future__ import annotations

import logging
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from bridge.lanes import Request
from bridge.takes import Destination, Take, render_takes
from engine.errors import CueLatchError
from engine.files import create_own_folder

if TYPE_CHECKING:
    from pathlib import Path

    from engine.render import Renderer

MAX_WAITING = 256
READ_AHEAD = 500_000_000  # bytes of recordings in waiting jobs, past which the next is read later
PROGRESS_STEP = 0.02
CANCELLED = "The render was cancelled."
STOPPED = "The bridge was stopped before this take was ready."

log = logging.getLogger(__name__)


class Watcher(Protocol):
    """Hears how a job goes: progress, then all its takes or one failure. Called from any thread."""

    def progress(self, fraction: float) -> None: ...
    def take(self, take: Take) -> None: ...
    def fail(self, sentence: str) -> None: ...


@dataclass(eq=False)
class Job:
    read: Callable[[], Request]  # may take long
    watcher: Watcher
    request: Request | None = None
    size: int = 0  # bytes of its recordings
    stop: str | None = None  # why it must stop


class JobQueue:
    def __init__(self, renderer: Renderer | None, folder: Path, score: Callable[[Path, bool], None]) -> None:
        """`score` is handed each announced take and whether to plot it, and must return at once.

        Without a renderer, jobs wait for `begin`.
        """
        self.renderer = renderer
        self._destination = Destination(folder)
        self._score = score
        self._waiting: deque[Job] = deque()
        self._running: Job | None = None
        self._closed: str | None = None  # why
        self._changed = threading.Condition()
        self._threads = [
            threading.Thread(target=self._keep, args=(work,), daemon=True)
            for work in (self._read_next, self._render_next)
        ]
        for thread in self._threads:
            thread.start()

    def begin(self, renderer: Renderer) -> None:
        with self._changed:
            self.renderer = renderer
            self._changed.notify_all()

    def submit(self, job: Job) -> None:
        with self._changed:
            if self._closed:
                raise CueLatchError(self._closed)
            if len(self._waiting) >= MAX_WAITING:
                raise CueLatchError(
                    f"{MAX_WAITING} cues are waiting already; try again when some have finished."
                )
            self._waiting.append(job)
            self._changed.notify_all()

    def cancel(self, job: Job, why: str = CANCELLED) -> None:
        """A waiting job fails now, and the running one at its next step."""
        with self._changed:
            job.stop = why
            if job not in self._waiting:
                return
            self._waiting.remove(job)
            self._changed.notify_all()
        job.watcher.fail(why)

    def close(self, why: str = STOPPED) -> None:
        with self._changed:
            self._closed = self._closed or why
            jobs = [*filter(None, [self._running]), *self._waiting]
            self._changed.notify_all()
        for job in jobs:
            self.cancel(job, why)
        for thread in self._threads:
            thread.join()

    def _keep(self, work: Callable[[], None]) -> None:
        while not self._closed:
            work()

    def _read_next(self) -> None:
        with self._changed:
            while not (job := self._unread()):
                if self._closed:
                    return
                self._changed.wait()
        try:
            request = job.read()
        except Exception as error:
            self.cancel(job, explain(error))
            return
        with self._changed:
            job.request = request
            job.size = _bytes_of_sound(request)
            self._changed.notify_all()

    def _unread(self) -> Job | None:
        if self._closed or sum(job.size for job in self._waiting) >= READ_AHEAD:
            return None
        return next((job for job in self._waiting if not job.request), None)

    def _render_next(self) -> None:
        with self._changed:
            self._changed.wait_for(
                lambda: self._closed or (self.renderer and self._waiting and self._waiting[0].request)
            )
            if self._closed:
                return
            job = self._running = self._waiting.popleft()
            self._changed.notify_all()
        try:
            self._render(job)
        except Exception as error:
            job.watcher.fail(explain(error))
        self._running = None

    def _render(self, job: Job) -> None:
        reported = 0.0

        def progress(fraction: float) -> None:
            nonlocal reported
            if job.stop:
                raise CueLatchError(job.stop)
            if fraction >= min(reported + PROGRESS_STEP, 1.0) > reported:
                reported = fraction
                job.watcher.progress(fraction)

        assert self.renderer and job.request
        create_own_folder(self._destination.folder)
        for take in render_takes(self.renderer, job.request, self._destination, progress):
            job.watcher.take(take)
            self._score(take.path, job.request.plot)


def _bytes_of_sound(request: Request) -> int:
    other = request.replay and request.replay.otherwise
    requests = [request, other] if isinstance(other, Request) else [request]
    return sum(sound.audio.nbytes for each in requests for sound in each.cue.sounds().values())


def explain(error: Exception) -> str:
    """For any fault at all, since the next job deserves its turn."""
    if isinstance(error, CueLatchError):
        return str(error)
    log.error("A render failed", exc_info=error)
    cause = (str(error).splitlines() or [type(error).__name__])[0][:300].rstrip(".")
    return f"The render failed ({cause}); the bridge's terminal has the details."
