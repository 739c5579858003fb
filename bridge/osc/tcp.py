"""OSC over TCP. With a token, a client must prove it first, and then gets each take's files too."""

from __future__ import annotations

import queue
import socket
import threading
from contextlib import closing, suppress
from pathlib import Path

from bridge.osc import link
from bridge.osc.protocol import read_reply, reply
from bridge.osc.stream import Stream
from bridge.osc.transport import WAKE, Handler, Transport, binding, deliver
from engine.errors import CueLatchError

MAX_CONNECTIONS = 128
MAX_UNSENT = 20_000  # replies; a client that lets more pile up is not reading
LAST_WORDS = 1.0  # s that a closing connection has for its unsent replies


class _Connection:
    """Replies leave by a thread of their own, so that a slow client holds up nobody else."""

    def __init__(self, stream: Stream, token: bytes | None, handler: Handler) -> None:
        self._stream = stream
        self._token = token
        self._unsent: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._carried: set[bytes] = set()  # takes whose files have been sent
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._reader = threading.Thread(target=self._read, args=(handler,), daemon=True)
        self._writer.start()
        self._reader.start()

    def __call__(self, packet: bytes) -> None:
        if self._unsent.qsize() > MAX_UNSENT:
            self._stream.close()
        elif self._writer.is_alive():
            self._unsent.put(packet)

    def is_alive(self) -> bool:
        return self._writer.is_alive() or self._reader.is_alive()

    def finish(self) -> None:
        self._unsent.put(None)

    def join(self) -> None:
        """The reader holds the model, through its handler. Freeing that while Python exits is an abort."""
        self._writer.join(LAST_WORDS)
        self._stream.close()
        self._writer.join()
        self._reader.join()

    def _read(self, handler: Handler) -> None:
        with suppress(OSError):
            if not self._token or link.admit(self._stream, self._token):
                while True:
                    deliver(handler, self._stream.wait(), self)
        self.finish()

    def _write(self) -> None:
        with closing(self._stream), suppress(OSError):
            while packet := self._unsent.get():
                self._stream.send(self._after_files(packet) if self._token else packet)

    def _after_files(self, packet: bytes) -> bytes:
        message = read_reply(packet)
        if message.name == "take" and packet not in self._carried:
            try:
                for part in link.take_files(message.fields["id"], Path(message.fields["path"])):
                    self._stream.send(part)
            except CueLatchError as error:
                return reply("error", message.fields["id"], error)
            self._carried.add(packet)
        return packet


class TcpTransport(Transport):
    def __init__(self, host: str, port: int, token: bytes | None = None) -> None:
        super().__init__()
        with binding(host, port) as family:
            self._socket = socket.create_server((host, port), family=family)
        self._socket.settimeout(WAKE)
        self.host, self.port = self._socket.getsockname()[:2]
        self.local = not token  # other machines, also through a tunnel, come only with a token
        self._token = token
        self._connections: list[_Connection] = []

    def serve(self, handler: Handler) -> None:
        while not self._stopping.is_set():
            with suppress(OSError):  # nobody came, or they left at once
                stream = Stream(self._socket.accept()[0])
                self._connections = [each for each in self._connections if each.is_alive()]
                if len(self._connections) < MAX_CONNECTIONS:
                    self._connections.append(_Connection(stream, self._token, handler))
                    continue
                with closing(stream):
                    stream.send(reply("error", "", f"The bridge has {MAX_CONNECTIONS} connections already."))

    def close(self) -> None:
        self._socket.close()
        for connection in self._connections:
            connection.finish()
        for connection in self._connections:
            connection.join()
