"""A track as any reader gives it, and which track the user means."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bridge.readers.envelope import Volume
from bridge.readers.midi_events import Channel
from bridge.readers.timeline import SLACK, Timeline
from engine.errors import CueLatchError


class Notice(NamedTuple):
    """Something that was not read as the host plays it, and the seconds that it bears on."""

    text: str
    since: float = -math.inf
    until: float = math.inf
    hides_notes: bool = False  # so an empty selection may not be the user's slip

    def touches(self, start: float, seconds: float) -> bool:
        return self.since + SLACK < start + seconds and self.until - SLACK > start


@dataclass(frozen=True)
class Track:
    """Times are seconds on the project's timeline."""

    name: str
    channels: list[Channel]
    timeline: Timeline
    markers: Sequence[float] = ()
    selection: tuple[float, float] | None = None
    volume: Volume | None = None
    notices: Sequence[Notice] = ()


def notices_within(notices: Iterable[Notice], start: float, seconds: float) -> tuple[str, ...]:
    return tuple(dict.fromkeys(notice.text for notice in notices if notice.touches(start, seconds)))


def choose_track(names: Sequence[str], wanted: str | None, source: str, likely: Sequence[int] = ()) -> int:
    """The index of the track with that number (from 1), that name, or that part of a name.

    Where none is wanted, the choice is among the `likely` ones, if there are any.
    """
    if not names:
        raise CueLatchError(f"{source} has no track with notes.")
    everything = list(range(len(names)))
    text = _folded(wanted or "")
    if wanted is None:
        found = list(likely) or everything
        problem = f"{source} has {len(found)} tracks" + (" with notes or a volume envelope" if likely else "")
    else:
        found = [i for i in everything if text == str(i + 1)]
        found = found or [i for i in everything if text == _folded(names[i])]
        if not found and not text.isdecimal():
            found = [i for i in everything if text in _folded(names[i])]
        problem = f"{source} has {'several tracks called' if found else 'no track'} {wanted!r}"
    if len(found) == 1:
        return found[0]
    choices = ", ".join(f"{i + 1} ({printable(names[i]) or 'unnamed'})" for i in found or everything)
    raise CueLatchError(f"{problem}; choose with --track from {choices}.")


def choose_project_track(
    names: Sequence[str], wanted: str | None, source: str, has_lanes: Callable[[int], bool]
) -> int | None:
    """As `choose_track`, but None where no track is wanted and none has lanes: tempo and markers remain."""
    if wanted is not None and not names:
        raise CueLatchError(f"{source} has no tracks.")
    if wanted is not None or len(names) == 1:
        return choose_track(names, wanted, source)
    likely = list(filter(has_lanes, range(len(names))))
    return choose_track(names, None, source, likely) if likely else None


def printable(name: str) -> str:
    return "".join(filter(str.isprintable, name)).strip()


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()
