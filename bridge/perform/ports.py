"""MIDI ports, each opened once however many listen, since Windows allows no more."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import mido

from bridge.perform import devices
from bridge.perform.source import Unplugged

ROLL_CALL = 2.0  # s between looks at the list of ports; a port that is gone just falls silent

Listener = Callable[[float, mido.Message], None]  # called on the port's thread


class Ports:
    def __init__(self) -> None:
        self._listeners: dict[str, list[Listener]] = defaultdict(list)
        self._open: dict[str, Any] = {}
        self._checked = -math.inf

    def listen(self, wanted: str, listener: Listener) -> str:
        """Gives the port's full name."""
        name = devices.midi_port(wanted)
        listeners = self._listeners[name]
        listeners.append(listener)

        def receive(message: mido.Message) -> None:
            now = time.perf_counter()
            for each in listeners:
                each(now, message)

        if len(listeners) == 1:
            self._open[name] = devices.open_midi(name, receive)
        return f"the virtual port {devices.OWN_PORT}" if name == devices.VIRTUAL else name

    def check(self) -> None:
        if time.perf_counter() - self._checked > ROLL_CALL:
            self._checked = time.perf_counter()
            for name, port in self._open.items():
                if name != devices.VIRTUAL and not devices.is_present(port):
                    raise Unplugged(name)

    def close(self) -> None:
        for port in self._open.values():
            devices.close_midi(port)
