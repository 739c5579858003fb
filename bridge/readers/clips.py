"""MIDI clips on a timeline, unrolled into what an instrument would play."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

from bridge.readers.envelope import Envelope
from bridge.readers.midi_events import BEND, MAX_EVENTS, NOTE_OFF, NOTE_ON, Channel, Event, play
from engine.errors import CueLatchError

MAX_STORED = 20_000_000  # events in a track's clips, played or not; a split item's parts each hold them all
EDGE = 1e-4  # quarter notes; less than this of a note inside a clip is rounding
CONTROL_GRID = 1 / 32  # quarter notes between the events of a gliding controller


class ClipNote(NamedTuple):
    start: float
    end: float
    channel: int
    pitch: int
    velocity: int


@dataclass(frozen=True)
class Clip:
    """Positions are quarter notes in the clip's own content."""

    notes: Sequence[ClipNote]
    controls: Sequence[Event]
    first: float  # where playing begins
    length: float  # how much is played, repeats included
    loop: tuple[float, float] | None
    time: Callable[[float], float]  # how much has been played -> seconds on the timeline
    closing: Sequence[Event] = ()  # sent when the clip ends
    transpose: int = 0


def play_clips(clips: Iterable[Clip]) -> list[Channel]:
    """Each clip is unrolled as it comes, so that a track past the limits is refused before it is all read."""
    unrolled: list[tuple[float, list[Event]]] = []
    size = stored = 0
    for clip in clips:
        stored += len(clip.notes) + len(clip.controls)
        if stored > MAX_STORED:
            raise CueLatchError(f"The track's clips hold more than {MAX_STORED:,} MIDI events; crop them.")
        events: list[Event] = []
        contents: dict[tuple[float, float], list[Event]] = {}
        for played, since, until in _passes(clip):
            if (since, until) not in contents:
                contents[since, until] = _cut(clip, since, until)
            content = contents[since, until]
            check_size(size := size + max(len(content), 1))
            # Rounded, so that what ends one pass or clip stays ahead of what starts the next.
            events += (Event(round(clip.time(played + at - since), 8), *rest) for at, *rest in content)
        events += (event._replace(time=round(clip.time(clip.length), 8)) for event in clip.closing)
        unrolled.append((clip.time(0), events))
    events = [event for _, own in sorted(unrolled, key=itemgetter(0)) for event in own]
    return play(events, max((event.time for event in events), default=0.0))


def controller_events(
    envelope: Envelope, status: int, number: int, since: float, until: float
) -> list[Event]:
    """A drawn controller as events. Its values run from 0 to 127, or to 16383 for the wheel."""
    wheel = status & 0xF0 == BEND
    events, last = [], None
    for position in envelope.changes("controller", CONTROL_GRID, since, until):
        value = min(max(round(envelope.at(position)), 0), 16383 if wheel else 127)
        if value != last:
            events.append(
                Event(position, status, *((value % 128, value // 128) if wheel else (number, value)))
            )
        last = value
    return events


def _passes(clip: Clip) -> Iterator[tuple[float, float, float]]:
    """For each time round the loop: how much was played before it, and the stretch that it plays."""
    if not clip.loop or clip.loop[1] - clip.loop[0] < EDGE:
        yield 0.0, clip.first, clip.first + clip.length
        return
    start, end = clip.loop
    first = clip.first if clip.first < end else start + (clip.first - start) % (end - start)
    yield 0.0, first, min(end, first + clip.length)
    repeats = math.ceil((clip.length - EDGE - (end - first)) / (end - start))
    check_size(repeats)
    for repeat in range(repeats):
        played = end - first + repeat * (end - start)
        yield played, start, min(end, start + clip.length - played)


def _cut(clip: Clip, since: float, until: float) -> list[Event]:
    """The events of one stretch. Notes are cut to it, and controllers set earlier are caught up with."""
    events = []
    for start, end, channel, pitch, velocity in clip.notes:
        pitch += clip.transpose
        if start < until - EDGE and (start >= since or end > since + EDGE) and 0 <= pitch < 128:
            events.append(Event(max(start, since), NOTE_ON | channel, pitch, velocity))
            events.append(Event(min(end, until), NOTE_OFF | channel, pitch, 0))
    return events + [e._replace(time=max(e.time, since)) for e in clip.controls if e.time <= until]


def check_size(events: int) -> None:
    if events > MAX_EVENTS:
        raise CueLatchError(
            f"The track plays more than {MAX_EVENTS:,} MIDI events or loops; shorten its looped clips."
        )
