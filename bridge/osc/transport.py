"""What the transports share. Each hands packets to a handler, with a way to answer."""

from __future__ import annotations

import errno
import logging
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from bridge.osc.live import LiveCues
from engine.cue import check_range
from engine.errors import CueLatchError
from engine.files import explained

WAKE = 0.2  # s that a transport may take to notice `stop`
MAX_LISTENERS = 16  # to one cue

Send = Callable[[bytes], None]  # equal for one client, safe from any thread, and never raising

log = logging.getLogger(__name__)


class Handler(Protocol):
    def handle(self, packet: bytes, send: Send) -> None: ...


class Listeners:
    """Who hears of a cue: the client that asked first, and the latest of those that asked since."""

    def __init__(self) -> None:
        self._sends: list[Send] = []

    def add(self, send: Send) -> None:
        if send not in self._sends:
            self._sends.append(send)
        if len(self._sends) > MAX_LISTENERS:
            del self._sends[1]

    def tell(self, *packets: bytes) -> None:
        for send in self._sends:
            for packet in packets:
                send(packet)


class Transport(ABC):
    local = True  # whether all its clients are on this machine

    def __init__(self) -> None:
        self._stopping = threading.Event()

    @abstractmethod
    def serve(self, handler: Handler) -> None: ...

    def stop(self) -> None:
        """Make `serve` return. Replies can still be sent until `close`."""
        self._stopping.set()

    @abstractmethod
    def close(self) -> None: ...


@contextmanager
def serving(transports: Sequence[Transport], handler: Handler) -> Iterator[None]:
    handler = LiveCues(handler, all(each.local for each in transports))
    threads = [threading.Thread(target=each.serve, args=(handler,), daemon=True) for each in transports]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        for transport in transports:
            transport.stop()
        for thread in threads:
            thread.join()


def deliver(handler: Handler, packet: bytes, send: Send) -> None:
    try:
        handler.handle(packet, send)
    except Exception:  # no packet may take the bridge down
        log.exception("A packet could not be handled")


@contextmanager
def binding(host: str, port: int) -> Iterator[socket.AddressFamily]:
    """The family of an address, and a sentence if it cannot be bound."""
    check_range("The port", port, 0, 65_535)
    with explained(f"listen on {host} port {port}"):
        try:
            yield socket.AF_INET6 if ":" in host else socket.AF_INET
        except PermissionError as error:  # Windows says this of ports that Hyper-V or a program has reserved
            raise CueLatchError(f"Port {port} is reserved on this system; change --port.") from error
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise CueLatchError(
                f"Port {port} is in use, perhaps by another bridge; stop that or change --port."
            ) from error
