"""OSC over TCP. With a token, a client must prove it first, and then gets each take's files too."""

from __future__ import annotations

import queue
import socket
import threading
from contextlib import closing, nullcontext, suppress
from pathlib import Path

from bridge.osc import link
from bridge.osc.packets import check_size
from bridge.osc.protocol import read_reply, reply
from bridge.osc.stream import Stream
from bridge.osc.transport import WAKE, Handler, Transport, binding, deliver
from engine.errors import CueLatchError

MAX_CONNECTIONS = 128
BULKY = 1_000_000  # bytes of a packet that must wait its turn
MAX_BULKY = 2  # being received at once
MAX_UNSENT = 20_000  # replies; a client that lets more pile up is not reading
LAST_WORDS = 1.0  # s that a closing connection has for its unsent replies


class _Connection:
    """Replies leave by a thread of their own, so that a slow client holds up nobody else."""

    def __init__(
        self, stream: Stream, token: bytes | None, handler: Handler, bulky: threading.Semaphore
    ) -> None:
        self.silent = True  # it has sent neither a packet nor the token
        self._stream = stream
        self._token = token
        self._bulky = bulky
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
            if not self._token:
                self._hand_over(handler)
            elif link.admit(self._stream, self._token):
                self.silent = False
                self._hand_over(handler)
        self.finish()

    def _hand_over(self, handler: Handler) -> None:
        try:
            while True:
                self._stream.idle()
                check_size(size := self._stream.next_size())
                self.silent = False
                with self._bulky if size > BULKY else nullcontext():
                    deliver(handler, self._stream.read(size), self)
        except CueLatchError as error:
            self(reply("error", "", error))
            self._stream.discard(LAST_WORDS)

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
        self._bulky = threading.Semaphore(MAX_BULKY)
        self._connections: list[_Connection] = []

    def serve(self, handler: Handler) -> None:
        while not self._stopping.is_set():
            with suppress(OSError):  # nobody came, or they left at once
                self._admit(Stream(self._socket.accept()[0]), handler)

    def close(self) -> None:
        self._socket.close()
        for connection in self._connections:
            connection.finish()
        for connection in self._connections:
            connection.join()

    def _admit(self, stream: Stream, handler: Handler) -> None:
        self._connections = [each for each in self._connections if each.is_alive()]
        silent = next((each for each in self._connections if each.silent), None)
        if len(self._connections) >= MAX_CONNECTIONS and silent:  # a browser opens such ones just in case
            silent.finish()
            silent.join()
            self._connections.remove(silent)
        if len(self._connections) < MAX_CONNECTIONS:
            self._connections.append(_Connection(stream, self._token, handler, self._bulky))
            return
        with closing(stream):
            stream.send(reply("error", "", f"The bridge has {MAX_CONNECTIONS} connections already."))
            stream.discard(WAKE)
