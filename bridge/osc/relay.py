"""Stands where the service would, on the DAW's machine: forwards cues to an engine and lands its takes."""

from __future__ import annotations

import heapq
import logging
import re
import socket
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PureWindowsPath
from urllib.parse import urlsplit

from pythonosc.osc_message import OscMessage

from bridge.jobs import STOPPED, explain
from bridge.osc import link, protocol
from bridge.osc.packets import LARGE, MAX_PACKET, unpack
from bridge.osc.protocol import Message, reply
from bridge.osc.stream import Stream
from bridge.osc.tickets import MAX_CUES
from bridge.osc.transport import Listeners, Send
from bridge.osc.uploads import WATCHED, Uploads
from bridge.take_files import publish
from engine.cue import SOUNDS
from engine.errors import CueLatchError
from engine.files import create_own_folder, explained, numbered
from engine.settings import PORT

CONNECT = 2.0  # s; less than a script waits for its first reply
MAX_ASIDE = 2 * MAX_PACKET  # bytes of the packets that wait for recordings to be sent

_Part = tuple[bytes, int]  # a packet for the engine, and how many of its messages have no id

log = logging.getLogger(__name__)


def parse_address(text: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{text}")
        if parts.hostname and parts.hostname.encode("idna") and not parts.path:
            return parts.hostname, parts.port or PORT
    except ValueError:
        pass
    raise CueLatchError(f"--remote takes HOST or HOST:PORT, not {text!r}.")


@dataclass
class _Cue:
    listeners: Listeners = field(default_factory=Listeners)
    uploads: Uploads = field(default_factory=Uploads)
    waiting: bool = True
    aside: int = 0  # its packets that wait for recordings to be sent
    fault: str | None = None  # lasting, since some of its lanes may never have reached the engine


def _split(messages: list[OscMessage], ahead: Mapping[OscMessage, Iterable[bytes] | None]) -> Iterator[_Part]:
    for raw in messages:
        yield from ((packet, 0) for packet in ahead.get(raw) or ())
        yield raw.dgram, not protocol.cue_id(raw)


class Relay:
    def __init__(self, address: tuple[str, int], token: bytes, folder: Path) -> None:
        self._address = address
        self._engine = "the engine at {} port {}".format(*address)
        self._token = token
        self._folder = folder
        self._closed = False
        self._aside = ThreadPoolExecutor(1)
        self._listener: threading.Thread | None = None
        self._stream: Stream | None = None
        self._cues: dict[str, _Cue] = {}
        self._pingers: deque[Send] = deque()  # a message without an id gets one reply, in order
        self._held = 0  # bytes that are aside
        self._lock = threading.RLock()  # over the four above
        self._sending = threading.RLock()  # taken first

    def connect(self) -> Stream:
        with self._sending:
            if stream := self._stream:
                return stream
            if self._closed:
                raise CueLatchError(STOPPED)
            with explained(f"reach {self._engine}"), ExitStack() as failed:
                stream = Stream(socket.create_connection(self._address, CONNECT))
                link.log_in(failed.enter_context(closing(stream)), self._token)
                failed.pop_all()
            self._stream = stream
            listener = threading.Thread(target=self._listen, args=(stream,), daemon=True)
            listener.start()
            self._listener = listener
            return stream

    def handle(self, packet: bytes, send: Send) -> None:
        """A packet whose cue has files to read and send goes aside, so that it holds up no other."""
        try:
            messages = [raw for raw in unpack(packet) if not protocol.is_reply(raw)]
            ids = Counter(map(protocol.cue_id, messages))
            if len(ids) > MAX_CUES:
                raise CueLatchError(f"A packet may hold no more than {MAX_CUES:,} cues.")
        except CueLatchError as error:
            send(reply("error", "", error))
            return
        watched = [raw for raw in messages if raw.address in WATCHED and protocol.cue_id(raw)]
        with self._lock:
            cues = self._remember(ids, send)
            ahead = {raw: cues[protocol.cue_id(raw)].uploads.before(raw) for raw in watched}
            parts = _split(messages, ahead) if any(ahead.values()) else [(packet, ids[""])]
            forward = partial(self._forward, parts, ids, cues, send)
            slow = any(ahead.values()) or any(cue.aside for cue in cues.values())
            if slow and self._put_aside(forward, cues, max(len(packet), LARGE), send):
                return
        forward()

    def close(self) -> None:
        self._closed = True
        with suppress(CueLatchError):
            self._drop(self._stream or self.connect(), STOPPED)  # one may be in the making
        self._aside.shutdown()
        if self._listener:  # it may be writing a take
            self._listener.join()

    def _remember(self, ids: Iterable[str], send: Send) -> dict[str, _Cue]:
        cues = {cue_id: self._cues.setdefault(cue_id, _Cue()) for cue_id in ids if cue_id}
        for cue in cues.values():
            cue.listeners.add(send)
            cue.waiting = not cue.fault
        if (extra := len(self._cues) - MAX_CUES) > 0:
            for cue_id in heapq.nsmallest(extra, self._cues, key=lambda old: self._cues[old].waiting):
                del self._cues[cue_id]
        return cues

    def _put_aside(self, forward: Callable[[], None], cues: dict[str, _Cue], size: int, send: Send) -> bool:
        def count_in(sign: int) -> None:
            with self._lock:
                self._held += sign * size
                for cue in cues.values():
                    cue.aside += sign

        if self._held + size > MAX_ASIDE:
            for cue in cues.values():
                cue.fault = "Too many cues are waiting for their recordings to be sent; try again later."
        if any(cue.fault for cue in cues.values()):
            return False
        for cue_id in cues:
            send(reply("progress", cue_id, 0.0))  # silence would look like a dead bridge
        count_in(1)
        self._aside.submit(forward).add_done_callback(lambda _: count_in(-1))
        return True

    def _forward(self, parts: Iterable[_Part], ids: Iterable[str], cues: dict[str, _Cue], send: Send) -> None:
        try:
            if fault := next((cue.fault for cue in cues.values() if cue.fault), None):
                raise CueLatchError(fault)
            stream = self.connect()
            for packet, pings in parts:
                with self._sending, explained(f"reach {self._engine}"):
                    with self._lock:
                        self._pingers += [send] * pings
                    stream.send(packet)
        except Exception as error:
            sentence = explain(error)
            log.info("%s", sentence)
            for cue in cues.values():
                cue.waiting, cue.fault = False, sentence
            for cue_id in ids:
                send(reply("error", cue_id, sentence))

    def _listen(self, stream: Stream) -> None:
        files: dict[str, bytearray] = defaultdict(bytearray)  # of the take that is on its way
        landed: dict[bytes, bytes] = {}  # the engine's `take`, and ours
        try:
            while True:
                packet = stream.wait()
                message = protocol.read_reply(packet)
                cue_id = message.fields.get("id", "")
                if message.name == "link/file":
                    files[message.fields["kind"]] += message.fields["bytes"]
                    self._reassure(cue_id)
                    continue
                if message.name == "take":
                    if files:
                        landed[packet] = self._land(message, files)
                    packet = landed[packet]
                files.clear()
                self._tell(cue_id, packet)
        except (OSError, CueLatchError, KeyError):
            self._drop(stream, f"The connection to {self._engine} was lost; render again once it is back.")

    def _land(self, take: Message, files: dict[str, bytearray]) -> bytes:
        # The engine only suggests a name: no folder, no other suffix, nothing that a system forbids.
        name = PureWindowsPath(take.fields["path"]).stem
        stem = re.sub(r'[<>:"|?*.\x00-\x1f]', "-", name) if "-seed" in name else "take"
        names = numbered(self._folder / f"{stem}.wav")
        try:
            create_own_folder(self._folder)
            recordings = {lane: bytes(files[lane]) for lane in SOUNDS if lane in files}
            path = publish(bytes(files["wav"]), bytes(files["record"]), recordings, names)
        except CueLatchError as error:
            return reply("error", take.fields["id"], error)
        log.info("%s: %s", take.fields["id"], path)
        return reply("take", *{**take.fields, "path": path}.values())

    def _reassure(self, cue_id: str) -> None:
        """A long take holds up the answer to `status`, which would look like a dead bridge."""
        self._tell(cue_id, reply("progress", cue_id, 1.0))

    def _tell(self, cue_id: str, packet: bytes) -> None:
        message = protocol.read_reply(packet)
        with self._lock:
            if not cue_id and self._pingers:
                self._pingers.popleft()(packet)
            elif cue := self._cues.get(cue_id):
                last = message.name == "take" and message.fields["index"] == message.fields["count"]
                cue.waiting = not last and message.name != "error"
                cue.listeners.tell(packet)

    def _drop(self, stream: Stream, why: str) -> None:
        with self._lock:
            if self._stream is stream:
                log.info("%s", why)
                for cue_id, cue in self._cues.items():
                    if cue.waiting:
                        cue.fault = why
                        self._tell(cue_id, reply("error", cue_id, why))
                while self._pingers:
                    self._tell("", reply("error", "", why))
                self._stream = None
        stream.close()
