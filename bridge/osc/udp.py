"""OSC over UDP: a datagram is a packet, and replies go to the address that it came from."""

from __future__ import annotations

import socket
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

from bridge.osc.packets import LARGE
from bridge.osc.transport import WAKE, Handler, Transport, binding, deliver

RECEIVE_BUFFER = 4_000_000  # bytes; a cue's messages come in one burst


@dataclass(frozen=True)
class _Sender:
    port: socket.socket
    address: Any

    def __call__(self, packet: bytes) -> None:
        with suppress(OSError):  # as good as lost on the way; `status` repeats it
            self.port.sendto(packet, self.address)


class UdpTransport(Transport):
    """Binds at once; packets wait in the socket until `serve` is called."""

    def __init__(self, host: str, port: int) -> None:
        super().__init__()
        with binding(host, port) as family, ExitStack() as failed:
            self._socket = failed.enter_context(socket.socket(family, socket.SOCK_DGRAM))
            self._socket.bind((host, port))
            failed.pop_all()
        with suppress(OSError):  # macOS refuses a size that Linux just caps
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER)
        self._socket.settimeout(WAKE)
        self.host, self.port = self._socket.getsockname()[:2]

    def serve(self, handler: Handler) -> None:
        while not self._stopping.is_set():
            try:
                packet, address = self._socket.recvfrom(LARGE)
            except OSError:  # a timeout, or one of Windows' ways to say that an earlier reply was lost
                continue
            deliver(handler, packet, _Sender(self._socket, address))

    def close(self) -> None:
        self._socket.close()
