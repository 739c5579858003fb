"""What a performer plays into, and a phrase as it was caught there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from bridge.lanes import Lanes
from engine.errors import CueLatchError

METER_WIDTH = 24


class Unplugged(CueLatchError):
    def __init__(self, name: str) -> None:
        super().__init__(f"The input {name!r} has stopped, or was unplugged; connect it and start again.")


class Moment(NamedTuple):
    time: float  # when it was played, with the latency taken off
    sounding: bool


@dataclass(frozen=True)
class Performance:
    seconds: float
    data: bytes  # the file to keep
    found: Lanes
    asked: Lanes
    notices: tuple[str, ...] = ()
    fault: str | None = None  # why it is not worth a take


class Source(Protocol):
    suffix: str  # of a performance's file
    acoustic: bool  # it hears the room: loudspeakers and the computer's keys
    heard: float  # the time up to which all has been read
    deaf_until: float  # what comes before this is not the room's own noise

    def start(self) -> str:
        """Begin to listen, and give a line on what is heard."""

    def read(self) -> Iterator[Moment]:
        """What has come since the last call. Raises Unplugged."""

    def cut(self, begin: float, end: float, name: str) -> Performance: ...

    def forget(self, before: float) -> None: ...

    def rehearsal(self) -> Performance:
        """A stand-in phrase, to warm the model with."""

    def meter(self) -> str: ...

    def complaint(self) -> str | None:
        """What is wrong with the input now."""


def bar(share: float, mark: float | None = None) -> str:
    cells = ["#" if i < share * METER_WIDTH else "." for i in range(METER_WIDTH)]
    if mark is not None:
        cells[min(max(round(mark * METER_WIDTH), 0), METER_WIDTH - 1)] = "|"
    return f"[{''.join(cells)}]"
