"""The bridge's side of the conversation. A transport hands it packets, each with a way to answer."""

from __future__ import annotations

import hashlib
import logging
import threading
from importlib.metadata import version

from pythonosc.osc_message import OscMessage

from bridge.jobs import CANCELLED, Job, JobQueue
from bridge.osc import protocol
from bridge.osc.draft import Draft
from bridge.osc.protocol import reply
from bridge.osc.transport import Send
from bridge.takes import Take
from engine.cue import check_seconds
from engine.errors import CueLatchError

MAX_CUES = 4096  # remembered, open or finished; the oldest that is not rendering makes room

log = logging.getLogger(__name__)


class Ticket:
    """One id: open while it has a draft, busy while it has a job, and finished after that."""

    def __init__(self, cue_id: str, lock: threading.RLock) -> None:
        self.id = cue_id
        self.header: tuple[str, float] | None = None  # prompt and seconds; lanes may overtake them
        self.draft: Draft | None = Draft()
        self.job: Job | None = None
        self.seen: set[bytes] = set()  # digests of the messages that followed `new`
        self.spoilt: str | None = None  # why `render` may neither start nor repeat it
        self.listeners: set[Send] = set()
        self._latest: list[bytes] = []  # progress, or the error
        self._results: list[bytes] = []  # notices and takes
        self._lock = lock

    def add(self, raw: OscMessage, specs: tuple[protocol.Spec, ...], send: Send) -> None:
        try:
            if self.draft:
                self.draft.add(protocol.check(raw, specs))
        except CueLatchError as error:  # rendering without this message would give a wrong take
            self.drop(str(error), send)

    def repeat(self, send: Send) -> None:
        for packet in self._results + self._latest:
            send(packet)

    def progress(self, fraction: float) -> None:
        with self._lock:
            self._latest = [reply("progress", self.id, fraction)]
            self._tell(self._latest)

    def take(self, take: Take) -> None:
        log.info("%s: %s", self.id, take.path)
        packets = [reply("notice", self.id, notice) for notice in take.notices if take.index == 1]
        packets.append(reply("take", self.id, take.path, take.seconds, take.seed, take.index, take.count))
        with self._lock:
            self._results += packets
            self._latest = []
            self._tell(packets)
            if take.index == take.count:
                self._finish()

    def fail(self, sentence: str) -> None:
        log.info("%s: %s", self.id, sentence)
        with self._lock:
            self._latest = [reply("error", self.id, sentence)]
            self._tell(self._latest)
            self._finish()

    def drop(self, sentence: str, send: Send) -> None:
        """End a cue that is still open."""
        self.spoilt = sentence
        self.listeners.add(send)
        self.fail(sentence)

    def refusal(self) -> CueLatchError:
        return CueLatchError(f"Send the cue {self.id!r} again under a new id: {self.spoilt}")

    def _tell(self, packets: list[bytes]) -> None:
        for send in self.listeners:
            for packet in packets:
                send(packet)

    def _finish(self) -> None:
        self.draft = self.job = None
        self.listeners = set()


class Service:
    def __init__(self, jobs: JobQueue, local: bool = False) -> None:
        """Only a `local` service, which serves no other machine, opens the files that a cue names."""
        self._local = local
        self._jobs = jobs
        self._tickets: dict[str, Ticket] = {}
        self._lock = threading.RLock()
        self._version = version("cuelatch")

    def handle(self, packet: bytes, send: Send) -> None:
        try:
            messages = protocol.unpack(packet)
        except CueLatchError as error:
            send(reply("error", "", error))
            return
        with self._lock:
            for raw in messages:
                try:
                    self._dispatch(raw, send)
                except CueLatchError as error:
                    log.info("%s: %s", protocol.cue_id(raw) or "no id", error)
                    send(reply("error", protocol.cue_id(raw), error))

    def _dispatch(self, raw: OscMessage, send: Send) -> None:
        if protocol.is_reply(raw):  # answering an echo of our own words would never end
            return
        if protocol.adds_to_cue(raw):
            self._add(raw, send)
            return
        if raw.address == f"{protocol.PREFIX}link/recording" and not self._local:
            self._receive(raw, send)
            return
        message = protocol.check(raw)
        if message.name == "ping":
            self._ping(send)
        elif message.name == "cue/new":
            self._open(message.fields["id"], (message.fields["prompt"], message.fields["seconds"]))
        elif message.name == "cue/render":
            self._render(self._known(message.fields["id"]), message.fields.get("count"), send)
        elif message.name == "cue/status":
            self._status(self._known(message.fields["id"]), send)
        else:
            self._cancel(self._known(message.fields["id"]), send)

    def _ping(self, send: Send) -> None:
        if renderer := self._jobs.renderer:
            send(reply("pong", self._version, protocol.VERSION, renderer.model, renderer.device))
        else:
            send(reply("loading", ""))

    def _explain_wait(self, ticket: Ticket, send: Send) -> None:
        if not self._jobs.renderer:
            send(reply("loading", ticket.id))

    def _open(self, cue_id: str, header: tuple[str, float]) -> None:
        ticket = self._ticket(cue_id)
        if ticket.header not in (None, header):
            if ticket.job:
                raise CueLatchError(f"The id {cue_id!r} belongs to a cue that is rendering; pick another.")
            del self._tickets[cue_id]
            ticket = self._ticket(cue_id)
        ticket.header = header
        if header[1] != 0:  # 0 leaves the length to an option
            check_seconds(header[1])

    def _add(self, raw: OscMessage, send: Send) -> None:
        ticket = self._ticket(protocol.cue_id(raw))
        digest = hashlib.blake2b(raw.dgram, digest_size=12).digest()
        if digest in ticket.seen:
            return
        if not ticket.draft:
            if ticket.spoilt:  # the client has been told
                return
            ticket.spoilt = "Part of it came after its render."
            raise ticket.refusal()
        ticket.seen.add(digest)
        ticket.add(raw, protocol.REQUESTS, send)

    def _receive(self, raw: OscMessage, send: Send) -> None:
        """A relay adds these itself, so they are no part of the client's count."""
        self._known(protocol.cue_id(raw)).add(raw, protocol.LINK, send)

    def _render(self, ticket: Ticket, count: int | None, send: Send) -> None:
        if ticket.spoilt:
            raise ticket.refusal()
        if not (ticket.draft and ticket.header):
            self._status(ticket, send)
            return
        if count not in (None, arrived := len(ticket.seen)):
            raise CueLatchError(f"The cue should have {count} messages but {arrived} arrived; send it again.")
        job = Job(ticket.draft.request(*ticket.header, self._local), ticket)
        self._jobs.submit(job)
        ticket.draft, ticket.job = None, job
        ticket.listeners.add(send)
        ticket.progress(0.0)
        self._explain_wait(ticket, send)

    def _status(self, ticket: Ticket, send: Send) -> None:
        if ticket.draft:
            raise CueLatchError(f"The cue {ticket.id!r} is not queued; send /cuelatch/cue/render.")
        ticket.repeat(send)
        if ticket.job:
            ticket.listeners.add(send)
            self._explain_wait(ticket, send)

    def _cancel(self, ticket: Ticket, send: Send) -> None:
        if ticket.job:
            ticket.listeners.add(send)
            self._jobs.cancel(ticket.job)
        elif ticket.draft:
            ticket.drop(CANCELLED, send)
        else:
            ticket.repeat(send)

    def _known(self, cue_id: str) -> Ticket:
        ticket = self._tickets.get(cue_id)
        if not ticket or (ticket.draft and not ticket.header):
            raise CueLatchError(
                f"The bridge has no cue {cue_id!r}; send it, starting with /cuelatch/cue/new."
            )
        return ticket

    def _ticket(self, cue_id: str) -> Ticket:
        if cue_id not in self._tickets:
            if len(self._tickets) >= MAX_CUES:
                del self._tickets[next(old.id for old in self._tickets.values() if not old.job)]
            self._tickets[cue_id] = Ticket(cue_id, self._lock)
        return self._tickets[cue_id]
