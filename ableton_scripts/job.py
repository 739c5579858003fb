"""One cue on its way through the bridge, and starting a bridge that is not there."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

from . import osc
from .connection import Connection

QUIET = 1.0  # s of silence before asking again
BUSY = (
    600.0  # s of silence before giving up on a bridge that holds the connection, as under a long take's load
)
PATIENCE = 10.0  # the same, for one that has gone
STARTING = 60.0  # and for one that has not come up yet
MAX_RESENDS = 2


class Bridge:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.port: int = settings["port"]
        self.command_line: str = settings["command_line"]
        self._program: str = settings["command"][0]
        self.started: float | None = None  # when, unless it has answered since

    def start(self) -> bool:
        """Once for all jobs, and without `subprocess`, which Live 11 cannot import on Windows."""
        if self.started is None or monotonic() - self.started > STARTING:
            with suppress(OSError, ValueError):
                if not Path(self._program).is_file():
                    return False
                if sys.platform == "win32":
                    os.spawnv(os.P_NOWAIT, self._program, [self.command_line])
                else:
                    os.system(f"unset PYTHONHOME PYTHONPATH; nohup {self.command_line} >/dev/null 2>&1 &")
                self.started = monotonic()
        return self.started is not None


class Job:
    """Ends with either `error` or `takes`."""

    def __init__(self, bridge: Bridge, cue_id: str, packet: bytes) -> None:
        self.doing = "Sending the cue"
        self.error: str | None = None
        self.takes: list[tuple[str, float]] = []  # path and seconds
        self.notices: list[str] = []
        self._bridge, self._id, self._packet = bridge, cue_id, packet
        self._arrived: dict[int, tuple[str, float]] = {}
        self._heard = self._cancelled = False
        self._resends = 0
        self._heard_at = self._asked_at = monotonic()
        self._connection = Connection(bridge.port, packet)

    @property
    def ended(self) -> bool:
        return bool(self.error or self.takes)

    def poll(self) -> None:
        for name, values in self._connection.poll():
            if not self.ended and values[0] in (self._id, ""):
                self._hear(name, *values[1:])
        if self._cancelled and (self.ended or self._connection.closed or not self._connection.made):
            self.error, self.takes = "The render was cancelled.", []
        if not self.ended and monotonic() - self._asked_at > (QUIET if self._connection.made else QUIET / 4):
            self._ask_again()
        if self.ended:
            self.close()

    def cancel(self) -> None:
        """It ends when the bridge answers, since closing the connection at once can lose the message."""
        if not self._cancelled:
            self._cancelled = True
            self._connection.send(osc.message("cue/cancel", self._id))

    def close(self) -> None:
        self._connection.close()

    def _hear(self, name: str, *values: Any) -> None:
        self._heard, self._bridge.started = True, None
        self._heard_at = self._asked_at = monotonic()
        if name == "loading":
            self.doing = "Loading the model"
        elif name == "progress":
            self.doing = f"Rendering {values[0]:.0%}" if values[0] else "Waiting for the engine"
        elif name == "notice":
            self.notices.append(values[0])
        elif name == "error":
            self.error = values[0]
        elif name == "take":
            path, seconds, _, index, count = values
            self._arrived[index] = path, seconds
            if len(self._arrived) == count:
                self.takes = [take for _, take in sorted(self._arrived.items())]

    def _ask_again(self) -> None:
        # Live stops its timers while it is busy, and that is not the bridge's silence.
        self._heard_at += max(monotonic() - self._asked_at - 2 * QUIET, 0)
        self._asked_at = monotonic()
        patience = BUSY if self._connection.made else PATIENCE if self._heard else STARTING
        if monotonic() - self._heard_at > patience:
            self._give_up("stopped answering" if self._heard else "did not answer")
        elif self._connection.closed:
            self._reconnect()
        elif self._connection.made and not self._connection.unsent:
            self._connection.send(osc.message("cue/status", self._id))

    def _reconnect(self) -> None:
        """The whole cue goes again: a new bridge renders it, and the old one only repeats its replies."""
        if self._connection.made:
            self._resends, self._heard_at = self._resends + 1, monotonic()
            if self._resends > MAX_RESENDS:
                self._give_up("keeps dropping the connection")
                return
        elif not self._heard:
            if not self._bridge.start():
                self._give_up("is not running")
                return
            self.doing = "Starting the bridge"
        self._arrived.clear()
        self._connection = Connection(self._bridge.port, self._packet)

    def _give_up(self, cause: str) -> None:
        advice = f"Run this in a terminal, then render again: {self._bridge.command_line}"
        self.error = f"The bridge {cause}. {advice}"
