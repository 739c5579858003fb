"""Scoring for the server, in a process of its own: the meters hold Python's lock for seconds at a time."""

from __future__ import annotations

import logging
import multiprocessing
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from bridge.takes import score_take

Score = Callable[[Path, bool], object]

log = logging.getLogger(__name__)


class Scorer:
    """Not a Pool, which hangs on exit once a signal to the whole process group has ended its worker."""

    def __init__(self, score: Score = score_take) -> None:
        self._score = score
        self._waiting: queue.SimpleQueue[tuple[Path, bool] | None] = queue.SimpleQueue()
        self._worker: BaseProcess | None = None
        self._pipe: Any = None
        self._closed = False
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._feed, name="score", daemon=True)
        self._thread.start()

    def submit(self, path: Path, plot: bool) -> None:
        self._waiting.put((path, plot))

    def finish(self) -> None:
        """Wait until every take so far has its scores."""
        self._waiting.put(None)
        self._thread.join()

    def close(self) -> None:
        """Takes that are still waiting keep a record without scores."""
        with self._lock:
            self._closed = True
            self._end_worker()
        self._waiting.put(None)
        self._thread.join()

    def _feed(self) -> None:
        for path, plot in iter(self._waiting.get, None):
            try:
                with self._lock:
                    if self._closed:
                        return
                    if not (self._worker and self._worker.is_alive()):
                        self._start_worker()
                self._pipe.send((path, plot))
                fault = self._pipe.recv()
            except (EOFError, OSError):
                fault = self._why_ended()
            if fault:
                log.warning("%s was not scored: %s", path.name, fault)

    def _why_ended(self) -> str | None:
        """Nothing if the bridge is stopping, which a SIGTERM to its process group tells the worker first."""
        with self._lock:
            self._end_worker()
            terminated = self._worker and self._worker.exitcode == -signal.SIGTERM
            return None if self._closed or terminated else "the scoring process ended."

    def _start_worker(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        with far_end:
            worker = context.Process(target=_work, args=(self._score, far_end), daemon=True)
            worker.start()
        self._worker = worker

    def _end_worker(self) -> None:
        if self._worker:
            self._worker.kill()
            self._worker.join()


def _work(score: Score, pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server
    _yield_the_cores()
    with suppress(EOFError, OSError):  # the server has gone
        while True:
            path, plot = pipe.recv()
            try:
                score(path, plot)
                fault = None
            except Exception as error:
                fault = str(error) or repr(error)
            pipe.send(fault)


def _yield_the_cores() -> None:
    if sys.platform == "win32":
        import ctypes

        this_process, idle_priority = ctypes.c_void_p(-1), 0x40
        ctypes.windll.kernel32.SetPriorityClass(this_process, idle_priority)
    else:
        os.nice(19)
