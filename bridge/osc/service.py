"""The bridge's side of the conversation. A transport hands it packets, each with a way to answer."""

from __future__ import annotations

import hashlib
import logging
import threading
from contextlib import nullcontext
from functools import partial
from importlib.metadata import version

from pythonosc.osc_message import OscMessage

from bridge.jobs import CANCELLED, Job, JobQueue
from bridge.osc import protocol
from bridge.osc.packets import LARGE, unpack
from bridge.osc.protocol import Message, reply
from bridge.osc.tickets import Ticket, Tickets
from bridge.osc.transport import Send
from engine.cue import check_seconds
from engine.errors import CueLatchError

log = logging.getLogger(__name__)


class Service:
    """Nothing slow happens under the tickets' lock, and a ping takes no lock at all."""

    def __init__(self, jobs: JobQueue, local: bool = False) -> None:
        """Only a `local` service, which serves no other machine, opens the files that a cue names."""
        self._local = local
        self._jobs = jobs
        self._tickets = Tickets()
        self._large = threading.Lock()  # unpacked, a packet takes many times its size
        self._version = version("cuelatch")

    def handle(self, packet: bytes, send: Send) -> None:
        with self._large if len(packet) > LARGE else nullcontext():
            try:
                messages = unpack(packet)
            except CueLatchError as error:
                send(reply("error", "", error))
                return
            for raw in messages:
                try:
                    self._dispatch(raw, send)
                except CueLatchError as error:
                    log.info("%s: %s", protocol.cue_id(raw) or "no id", error)
                    send(reply("error", protocol.cue_id(raw), error))

    def _dispatch(self, raw: OscMessage, send: Send) -> None:
        if protocol.adds_to_cue(raw):
            self._add(raw, send)
        elif raw.address == f"{protocol.PREFIX}link/recording" and not self._local:
            with self._tickets.lock:  # a relay adds these itself, so they are no part of the client's count
                _extend(self._tickets.known(protocol.cue_id(raw)), _checked(raw, protocol.LINK), send)
        elif not protocol.is_reply(raw):  # answering an echo of our own words would never end
            self._obey(protocol.check(raw), send)

    def _obey(self, message: Message, send: Send) -> None:
        if message.name == "ping":
            self._ping(send)
            return
        cue_id = message.fields["id"]
        with self._tickets.lock:
            if message.name == "cue/new":
                self._open(cue_id, (message.fields["prompt"], message.fields["seconds"]))
            elif message.name == "cue/render":
                self._render(self._tickets.known(cue_id), message.fields.get("count"), send)
            elif message.name == "cue/status":
                self._status(self._tickets.known(cue_id), send)
            else:
                self._cancel(self._tickets.known(cue_id), send)

    def _ping(self, send: Send) -> None:
        if renderer := self._jobs.renderer:
            send(reply("pong", self._version, protocol.VERSION, renderer.model, renderer.device))
        else:
            send(reply("loading", ""))

    def _explain_wait(self, ticket: Ticket, send: Send) -> None:
        if not self._jobs.renderer:
            send(reply("loading", ticket.id))

    def _open(self, cue_id: str, header: tuple[str, float]) -> None:
        ticket = self._tickets.known_or_new(cue_id)
        if ticket.header not in (None, header):
            if ticket.job:
                raise CueLatchError(f"The id {cue_id!r} belongs to a cue that is rendering; pick another.")
            self._tickets.forget(ticket)
            ticket = self._tickets.known_or_new(cue_id)
        ticket.header = header
        if header[1] != 0:  # 0 leaves the length to an option
            check_seconds(header[1])

    def _add(self, raw: OscMessage, send: Send) -> None:
        digest = hashlib.blake2b(raw.dgram, digest_size=12).digest()
        part = _checked(raw, protocol.REQUESTS)
        with self._tickets.lock:
            ticket = self._tickets.known_or_new(protocol.cue_id(raw))
            if digest in ticket.seen or ticket.spoilt:
                return
            if ticket.draft:
                ticket.seen.add(digest)
                _extend(ticket, part, send)
                return
            ticket.spoilt = "Part of it came after its render."
            if ticket.job and not ticket.counted:  # its take would lack this part
                self._jobs.cancel(ticket.job, str(ticket.refusal()))
            raise ticket.refusal()

    def _render(self, ticket: Ticket, count: int | None, send: Send) -> None:
        if ticket.spoilt:
            raise ticket.refusal()
        if not (ticket.draft and ticket.header):
            self._status(ticket, send)
            return
        if count not in (None, arrived := len(ticket.seen)):
            raise CueLatchError(f"The cue should have {count} messages but {arrived} arrived; send it again.")
        job = Job(partial(ticket.draft.request, *ticket.header, self._local), ticket)
        self._jobs.submit(job)
        ticket.draft, ticket.job, ticket.counted = None, job, count is not None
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
            ticket.listeners.add(send)
            ticket.drop(CANCELLED)
        else:
            ticket.repeat(send)


def _checked(raw: OscMessage, specs: tuple[protocol.Spec, ...]) -> Message | str:
    """The message, or what is wrong with it."""
    try:
        return protocol.check(raw, specs)
    except CueLatchError as error:
        return str(error)


def _extend(ticket: Ticket, part: Message | str, send: Send) -> None:
    """A part that cannot be added ends the cue, since rendering without it would give a wrong take."""
    if not ticket.draft:
        return
    if isinstance(part, Message):
        try:
            ticket.add(part)
            return
        except CueLatchError as error:
            part = str(error)
    ticket.listeners.add(send)
    ticket.drop(part)
