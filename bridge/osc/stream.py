"""OSC 1.0 on a TCP connection: each packet follows its length, as four bytes, big end first."""

from __future__ import annotations

import socket
import time
from contextlib import suppress

from bridge.osc.packets import MAX_PACKET

PATIENCE = 30.0  # s that a packet may stall half way, in either direction
CHUNK = 1 << 18  # bytes


class Stream:
    """Every fault, and the end of the connection, is an OSError."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        connection.settimeout(PATIENCE)
        with suppress(OSError):  # macOS refuses these once the peer has gone
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)

    def send(self, packet: bytes) -> None:
        try:
            self._socket.sendall(len(packet).to_bytes(4, "big") + packet)
        except OSError:
            self.close()  # nothing can follow half a packet
            raise

    def receive(self, limit: int = MAX_PACKET) -> bytes:
        if (size := self.next_size()) > limit:
            raise ConnectionError("the other side sent too large a packet")
        return self.read(size)

    def wait(self) -> bytes:
        self.idle()
        return self.receive()

    def idle(self) -> None:
        """Return when the next packet begins, however long that takes."""
        while True:
            with suppress(TimeoutError):
                self._socket.recv(1, socket.MSG_PEEK)
                return

    def next_size(self) -> int:
        """Whatever a browser opens with (HTTP, TLS, STUN) fails here, or has a size past every limit."""
        size = int.from_bytes(self.read(4), "big")
        if not size or self._socket.recv(1, socket.MSG_PEEK) not in (b"/", b"#"):
            raise ConnectionError("the other side does not speak OSC")
        return size

    def read(self, size: int) -> bytes:
        parts = []
        while size:
            if not (more := self._socket.recv(min(size, CHUNK))):
                raise ConnectionError("the connection was closed")
            parts.append(more)
            size -= len(more)
        return b"".join(parts)

    def discard(self, seconds: float) -> None:
        """Read on for a while. Closing on unread bytes is a reset, and Windows then drops our last words."""
        deadline = time.monotonic() + seconds
        with suppress(OSError):
            self._socket.settimeout(seconds)
            while self._socket.recv(CHUNK) and time.monotonic() < deadline:
                pass

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # wakes a thread that is reading
        self._socket.close()
