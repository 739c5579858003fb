"""OSC as files in a folder, for hosts that have no sockets.

A client writes CLIENT.K.request and reads CLIENT.K.1.reply, CLIENT.K.2.reply and so on. Replies follow the
client's latest request, so it never lists the folder, and it gets past a lost file by asking again.
"""

from __future__ import annotations

import os
import re
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from weakref import WeakValueDictionary

from filelock import FileLock, Timeout

from bridge.osc.packets import LARGE, MAX_PACKET
from bridge.osc.protocol import reply
from bridge.osc.transport import Handler, Transport, deliver
from engine.errors import CueLatchError
from engine.files import explained, read_limited

CLAIM = "bridge.lock"
STOP = "bridge.stop"  # a file and not a message, so that nothing on the network can ask for it
POLL = 0.004  # s
STOPPING = 30.0  # s that a bridge has to stop
CLAIMING = 0.5  # s to wait for the claim, which `in_use` holds for a moment
ABANDONED = 60.0  # s after which an unread file is cleared
MAX_UNREAD = 1000  # replies to one request
REQUEST = re.compile(r"([\w-]{1,100})\.(\d{1,9})\.request", re.ASCII)
MAIL = re.compile(r"[\w-]+(\.\d+){1,2}\.(request|reply)(\.part)?", re.ASCII)  # others' files are left


def in_use(folder: Path) -> bool:
    """Whether a bridge is serving this mailbox."""
    if not (folder / CLAIM).exists():
        return False
    try:
        with FileLock(folder / CLAIM, timeout=0):
            return False
    except Timeout:
        return True


def stop_bridge(folder: Path) -> None:
    """Ask the bridge that serves this mailbox to stop, and wait until it has."""
    with explained(f"stop the bridge of the mailbox {folder}"):
        if not in_use(folder):
            raise CueLatchError(f"No bridge is running with the mailbox {folder}; --mailbox names another.")
        (folder / STOP).touch()
        deadline = time.monotonic() + STOPPING
        while in_use(folder):
            if time.monotonic() > deadline:
                raise CueLatchError(
                    f"The bridge has not stopped after {STOPPING:g} s; end it from the system's task list."
                )
            time.sleep(0.05)
        (folder / STOP).unlink(missing_ok=True)


def create_mailbox(folder: Path) -> None:
    with explained(f"create the mailbox {folder}"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if sys.platform == "win32":
            return
        found = folder.stat()
        if found.st_uid != os.getuid() or found.st_mode & 0o022:
            raise CueLatchError(
                f"Other users can write to the mailbox {folder}; choose a folder of your own."
            )
        folder.chmod(0o700)


class _Client:
    """A reply that is not written ends those to its request. The client asks again, and misses nothing."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._request: str | None = None
        self._sent = 0
        self._lock = threading.Lock()

    def answer(self, request: str) -> None:
        with self._lock:
            self._request, self._sent = request, 0

    def __call__(self, packet: bytes) -> None:
        with self._lock:
            self._sent += 1
            if self._request and not self._write(packet):
                self._request = None

    def _write(self, packet: bytes) -> bool:
        path = self._reply(self._sent)
        part = path.with_suffix(".reply.part")
        try:
            if self._sent > MAX_UNREAD and self._reply(self._sent - MAX_UNREAD).exists():
                return False
            with part.open("xb") as file:  # never through a link
                file.write(packet)
            part.replace(path)
        except OSError:
            with suppress(OSError):
                part.unlink()
            return False
        return True

    def _reply(self, number: int) -> Path:
        return self._folder / f"{self._request}.{number}.reply"


class MailboxTransport(Transport):
    """Claims the folder at once, and empties it: whoever still wants an older request sends it again."""

    def __init__(self, folder: Path, on_stop: Callable[[], object] | None = None) -> None:
        """`on_stop` is called once, from the serving thread, when `stop_bridge` asks."""
        super().__init__()
        self.folder = folder
        self._on_stop = on_stop
        self._clients: WeakValueDictionary[str, _Client] = WeakValueDictionary()  # while a cue waits
        self._slow: dict[str, Future[None]] = {}  # by client, a large request that is being collected
        self._claim = FileLock(folder / CLAIM, thread_local=False)
        self._take_claim()
        self._clear(before=float("inf"))

    def serve(self, handler: Handler) -> None:
        cleared = time.monotonic()
        with ThreadPoolExecutor(1) as aside:
            while not self._stopping.wait(POLL):
                names = self._names()
                if not (CLAIM in names and self._claim.is_locked) and not self._claim_again():
                    continue
                if STOP in names and self._on_stop:
                    self._on_stop()
                    self._on_stop = None
                self._collect_all(names, handler, aside)
                if time.monotonic() - cleared > ABANDONED / 4:
                    cleared = time.monotonic()
                    self._clear(before=time.time() - ABANDONED)
            aside.shutdown(cancel_futures=True)

    def close(self) -> None:
        self._claim.release()

    def _take_claim(self) -> None:
        create_mailbox(self.folder)
        with explained(f"use the mailbox {self.folder}"):
            try:
                self._claim.acquire(timeout=CLAIMING)
            except Timeout:
                raise CueLatchError(
                    f"Another bridge is using the mailbox {self.folder}; stop that or change --mailbox."
                ) from None
            (self.folder / STOP).unlink(missing_ok=True)

    def _claim_again(self) -> bool:
        """Someone has emptied or deleted the folder, and so left it free for a second bridge."""
        self._claim.release()
        with suppress(CueLatchError):
            self._take_claim()
        return self._claim.is_locked

    def _collect_all(self, names: list[str], handler: Handler, aside: ThreadPoolExecutor) -> None:
        """A large request holds up only its own client's later ones."""
        self._slow = {name: work for name, work in self._slow.items() if not work.done()}
        for request in sorted(filter(None, map(REQUEST.fullmatch, names)), key=lambda match: int(match[2])):
            path, name = self.folder / request[0], request[1]
            with suppress(OSError):  # withdrawn
                if name in self._slow or not S_ISREG((found := path.lstat()).st_mode):  # a pipe would hang
                    continue
                if found.st_size > LARGE:
                    self._slow[name] = aside.submit(self._collect, path, name, handler)
                else:
                    self._collect(path, name, handler)

    def _collect(self, path: Path, name: str, handler: Handler) -> None:
        packet, fault = b"", None
        try:
            packet = read_limited(path, MAX_PACKET)
        except CueLatchError as error:
            if error.__cause__:  # withdrawn, or held for a moment by a virus scanner
                return
            fault = error
        try:
            path.unlink()
        except OSError:
            return
        client = self._clients.setdefault(name, _Client(self.folder))
        client.answer(path.stem)
        if fault:
            client(reply("error", "", fault))
        else:
            deliver(handler, packet, client)

    def _names(self) -> list[str]:
        try:
            return [path.name for path in self.folder.iterdir()]
        except OSError:  # deleted under us
            return []

    def _clear(self, before: float) -> None:
        for name in filter(MAIL.fullmatch, self._names()):
            with suppress(OSError):
                if (self.folder / name).lstat().st_mtime < before:
                    (self.folder / name).unlink()
