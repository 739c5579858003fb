"""What the bridge remembers of each cue, and how much it remembers of them all."""

from __future__ import annotations

import logging
import threading
from typing import Any

from bridge.jobs import Job
from bridge.osc.draft import Draft
from bridge.osc.protocol import Message, reply
from bridge.osc.transport import Listeners, Send
from bridge.takes import Take
from engine.errors import CueLatchError

MAX_CUES = 4096  # remembered, open or finished; the oldest that is not rendering makes room
MAX_HELD = 1_000_000_000  # bytes of memory for all of them
# Bytes that a cue is reckoned to hold, besides its strings and samples. A finished one keeps only digests.
PER_VALUE, PER_MESSAGE, PER_DIGEST = 80, 200, 120

log = logging.getLogger(__name__)


class Ticket:
    """One id: open while it has a draft, busy while it has a job, and finished after that."""

    def __init__(self, cue_id: str, tickets: Tickets) -> None:
        self.id = cue_id
        self.header: tuple[str, float] | None = None  # prompt and seconds; lanes may overtake them
        self.draft: Draft | None = Draft()
        self.job: Job | None = None
        self.seen: set[bytes] = set()  # digests of the messages that followed `new`
        self.counted = False  # whether `render` vouched that they were all
        self.spoilt: str | None = None  # why `render` may neither start nor repeat it
        self.listeners = Listeners()
        self.size = 0  # bytes
        self._settings: dict[str, Any] = {}
        self._latest: list[bytes] = []  # progress, or the error
        self._results: list[bytes] = []  # notices and takes
        self._tickets = tickets

    def add(self, message: Message) -> None:
        assert self.draft
        if message.name == "cue/set":
            name, setting = message.fields["name"], message.fields["setting"]
            if self._settings.setdefault(name, setting) != setting:  # which came last is the network's whim
                raise CueLatchError(f"The {name} option was set twice, in different ways.")
        size = _size(message)
        self._tickets.make_room(size, self)
        self._resize(self.size + size)
        self.draft.add(message)

    def repeat(self, send: Send) -> None:
        for packet in self._results + self._latest:
            send(packet)

    def progress(self, fraction: float) -> None:
        with self._tickets.lock:
            self._latest = [reply("progress", self.id, fraction)]
            self.listeners.tell(*self._latest)

    def take(self, take: Take) -> None:
        log.info("%s: %s", self.id, take.path)
        packets = [reply("notice", self.id, notice) for notice in take.notices if take.index == 1]
        packets.append(reply("take", self.id, take.path, take.seconds, take.seed, take.index, take.count))
        with self._tickets.lock:
            self._results += packets
            self._latest = []
            self.listeners.tell(*packets)
            if take.index == take.count:
                self._finish()

    def fail(self, sentence: str) -> None:
        log.info("%s: %s", self.id, sentence)
        with self._tickets.lock:
            self._latest = [reply("error", self.id, sentence)]
            self.listeners.tell(*self._latest)
            self._finish()

    def drop(self, sentence: str) -> None:
        """End a cue that is still open."""
        self.spoilt = sentence
        self.seen.clear()
        self.fail(sentence)

    def refusal(self) -> CueLatchError:
        return CueLatchError(f"Send the cue {self.id!r} again under a new id: {self.spoilt}")

    def _finish(self) -> None:
        self.draft = self.job = None
        self.listeners, self._settings = Listeners(), {}
        self._resize(PER_DIGEST * len(self.seen))

    def _resize(self, size: int) -> None:
        self._tickets.held += size - self.size
        self.size = size


class Tickets:
    """By id, oldest first. Hold `lock` to use them."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.held = 0  # bytes
        self._by_id: dict[str, Ticket] = {}

    def known(self, cue_id: str) -> Ticket:
        ticket = self._by_id.get(cue_id)
        if not ticket or (ticket.draft and not ticket.header):
            raise CueLatchError(
                f"The bridge has no cue {cue_id!r}; send it, starting with /cuelatch/cue/new."
            )
        return ticket

    def known_or_new(self, cue_id: str) -> Ticket:
        if cue_id not in self._by_id:
            if len(self._by_id) >= MAX_CUES:
                self.forget(next(old for old in self._by_id.values() if not old.job))
            self._by_id[cue_id] = Ticket(cue_id, self)
        return self._by_id[cue_id]

    def forget(self, ticket: Ticket) -> None:
        self.held -= self._by_id.pop(ticket.id).size

    def make_room(self, size: int, growing: Ticket) -> None:
        """At the cost of the oldest cues that are not queued."""
        if self.held + size <= MAX_HELD:
            return
        full = f"The cues in the bridge may hold {MAX_HELD // 1_000_000:,} MB together"
        idle = [old for old in self._by_id.values() if old.size and not old.job and old is not growing]
        if self.held - sum(old.size for old in idle) + size > MAX_HELD:
            raise CueLatchError(f"{full}; send less, or wait until some have finished.")
        for old in idle:
            if old.draft:
                old.drop(f"{full}, and this one had been open the longest.")
            else:
                self.forget(old)
            if self.held + size <= MAX_HELD:
                return


def _size(message: Message) -> int:
    values = len(message.rows) * len(message.rows[0]) if message.rows else 0
    text = sum(len(field) for field in message.fields.values() if isinstance(field, (str, bytes)))
    return PER_MESSAGE + PER_DIGEST + PER_VALUE * values + text
