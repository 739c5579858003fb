"""Stands where the service would, on the DAW's machine: forwards cues to an engine and lands its takes."""

from __future__ import annotations

import logging
import re
import socket
import threading
from collections import defaultdict, deque
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path, PureWindowsPath
from urllib.parse import urlsplit

from pythonosc.osc_message import OscMessage

from bridge.jobs import STOPPED
from bridge.osc import link, protocol
from bridge.osc.protocol import Message, reply
from bridge.osc.service import MAX_CUES
from bridge.osc.stream import Stream
from bridge.osc.transport import Send
from bridge.osc.uploads import Uploads
from bridge.places import PORT
from bridge.take_files import publish
from bridge.takes import Destination
from engine.cue import SOUNDS
from engine.errors import CueLatchError
from engine.files import explained

CONNECT = 2.0  # s; less than a script waits for its first reply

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
    listeners: set[Send] = field(default_factory=set)
    uploads: Uploads = field(default_factory=Uploads)
    waiting: bool = True
    fault: str | None = None  # lasting, since some of its lanes may never have reached the engine


class Relay:
    def __init__(self, address: tuple[str, int], token: bytes, folder: Path) -> None:
        self._address = address
        self._engine = "the engine at {} port {}".format(*address)
        self._token = token
        self._destination = Destination(folder)
        self._listener: threading.Thread | None = None
        self._stream: Stream | None = None
        self._cues: dict[str, _Cue] = {}
        self._pingers: deque[Send] = deque()  # a message without an id gets one reply, in order
        self._lock = threading.RLock()  # over the three above
        self._sending = threading.RLock()  # taken first

    def connect(self) -> Stream:
        with self._sending:
            if stream := self._stream:
                return stream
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
        ids = [""]
        try:
            messages = [raw for raw in protocol.unpack(packet) if not protocol.is_reply(raw)]
            ids = [protocol.cue_id(raw) for raw in messages]
            self._forward(packet, messages, ids, send)
        except CueLatchError as error:
            log.info("%s", error)
            for cue_id in set(ids):
                send(reply("error", cue_id, error))

    def close(self) -> None:
        if stream := self._stream:
            self._drop(stream, STOPPED)
        if self._listener:  # it may be writing a take
            self._listener.join()

    def _forward(self, packet: bytes, messages: list[OscMessage], ids: list[str], send: Send) -> None:
        with self._sending:
            with self._lock:
                cues = [self._cues.setdefault(cue_id, _Cue()) for cue_id in ids if cue_id]
                while len(self._cues) > MAX_CUES:
                    done = (cue_id for cue_id, cue in self._cues.items() if not cue.waiting)
                    del self._cues[next(chain(done, self._cues))]
            try:
                if fault := next((cue.fault for cue in cues if cue.fault), None):
                    raise CueLatchError(fault)
                named = [raw for raw in messages if protocol.cue_id(raw)]
                ahead = {raw: cue.uploads.before(raw) for raw, cue in zip(named, cues, strict=True)}
                packets = [packet]
                if any(ahead.values()):
                    packets = [each for raw in messages for each in (*ahead.get(raw, ()), raw.dgram)]
                stream = self.connect()
                with self._lock:
                    self._pingers += [send] * ids.count("")
                    for cue in cues:
                        cue.listeners.add(send)
                        cue.waiting = True
                with explained(f"reach {self._engine}"):
                    for each in packets:
                        stream.send(each)
            except CueLatchError as error:
                for cue in cues:
                    cue.waiting, cue.fault = False, str(error)
                raise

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
        stem = re.sub(r'[<>:"|?*.\x00-\x1f]', "-", name) or "take"
        endings = chain([""], (f"-{number}" for number in count(2)))
        names = (self._destination.folder / f"{stem}{ending}.wav" for ending in endings)
        try:
            self._destination.create()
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
                for send in cue.listeners:
                    send(packet)

    def _drop(self, stream: Stream, why: str) -> None:
        with self._lock:
            if self._stream is stream:
                log.info("%s", why)
                for cue_id, cue in self._cues.items():
                    if cue.waiting and cue.listeners:
                        cue.fault = why
                        self._tell(cue_id, reply("error", cue_id, why))
                while self._pingers:
                    self._tell("", reply("error", "", why))
                self._stream = None
        stream.close()
