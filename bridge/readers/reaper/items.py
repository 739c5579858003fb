"""The MIDI takes that a track plays."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from bridge.readers.clips import Clip
from bridge.readers.reaper.blocks import Block
from bridge.readers.reaper.sources import Source, read_source
from bridge.readers.reaper.volume import in_use
from bridge.readers.timeline import Timeline
from bridge.readers.tracks import Notice
from bridge.readers.values import TEMPO_RANGE
from engine.errors import CueLatchError

MAX_TAKES = 10_000
FIXED_LANES = 2
NEXT_TAKE = re.compile(r"(?=\n[ \t]*TAKE(?!\S))")


def is_midi(source: Block) -> bool:
    return source.heading.strip().startswith("MIDI") or any(map(is_midi, source.blocks("SOURCE")))


def midi_takes(track: Block) -> Iterator[tuple[Block, Block]]:
    """Each item that is heard, with each of its MIDI takes that is."""
    lanes = track.row("LANESOLO") if track.row("FREEMODE").number(1, 0) == FIXED_LANES else None
    for item in track.blocks("ITEM"):
        if not any(map(is_midi, item.blocks("SOURCE"))):
            continue
        mute, place = item.row("MUTE"), item.row("YPOS")
        if (mute.number(2, 0) or mute.number(1, 0)) > 0:  # an item solo, -1 or 1, overrides the mute
            continue
        if lanes:
            word, bit = divmod(round(place.number(1, 0, low=0) / place.number(2, 1, low=1e-6)), 32)
            if not int(lanes.number(1 + word, -1)) >> bit & 1:
                continue
        takes = _takes(item)
        if not item.row("ALLTAKES").number(1, 0):
            takes = [take for take in takes if "SEL" in take.row("TAKE")] or takes[:1]
        yield from ((item, take) for take in takes if any(map(is_midi, take.blocks("SOURCE"))))


def _takes(item: Block) -> list[Block]:
    """An item's lines are its first take's, up to the first TAKE."""
    takes = [Block("TAKE")]
    for part in item.parts:
        first, *others = NEXT_TAKE.split(part, MAX_TAKES) if isinstance(part, str) else [part]
        takes[-1].parts.append(first)
        takes += (Block("TAKE", parts=[text]) for text in others)
        if len(takes) > MAX_TAKES:
            raise CueLatchError(f"An item has more than the limit of {MAX_TAKES:,} takes.")
    return takes


@dataclass
class ClipReader:
    project: Block
    timeline: Timeline
    notices: list[Notice]
    _sources: dict[Block, Source] = field(default_factory=dict)

    def clips(self, track: Block) -> Iterator[Clip]:
        for item, take in midi_takes(track):
            start = item.row("POSITION").number(1)
            end = start + item.row("LENGTH").number(1, low=0)
            block = take.blocks("SOURCE")[0]
            if source := self._source(block):
                self.notices += (Notice(text, start, end) for text in _unread(item, take))
                yield self._clip(take, block, source, start, end, bool(item.row("LOOP").number(1, 0)))
            else:
                text = "A MIDI item was left out: its notes are not in the project file. Glue it and save."
                self.notices.append(Notice(text, start, end, hides_notes=True))

    def _clip(
        self, take: Block, block: Block, source: Source, start: float, end: float, looped: bool
    ) -> Clip:
        playrate, offset, own_tempo = take.row("PLAYRATE"), take.row("SOFFS"), block.row("IGNTEMPO")
        rate, shift = playrate.number(1, 1, low=1e-6), round(playrate.number(3, 0))
        if own_tempo.number(1, 0):
            timeline = Timeline(own_tempo.number(2, None, *TEMPO_RANGE))
            first = timeline.position(offset.number(1, 0))
        else:
            timeline = self.timeline
            first = offset.number(
                2, timeline.position(start + offset.number(1, 0)) - timeline.position(start)
            )
        origin = timeline.position(start)
        looped = looped and source.length > 0
        return Clip(
            source.notes,
            source.controls,
            first=first % source.length if looped else first,
            length=(timeline.position(end) - origin) * rate,
            loop=(0.0, source.length) if looped else None,
            time=lambda played: timeline.time(origin + played / rate),
            transpose=shift,
        )

    def _source(self, block: Block) -> Source | None:
        holder = block if _has_events(block) else self._pools.get(block.row("POOLEDEVTS").text(1))
        if holder is None:
            return None
        if holder not in self._sources:
            self._sources[holder] = read_source(holder)
        return self._sources[holder]

    @cached_property
    def _pools(self) -> dict[str, Block]:
        """Of the sources that share events, only one stores them, and it may be on any track."""
        sources = (source for source in self.project.descendants("SOURCE") if _has_events(source))
        return {pool: source for source in sources if (pool := source.row("POOLEDEVTS").text(1))}


def _has_events(source: Block) -> bool:
    return any(source.rows("[EeXx]m?"))


def _unread(item: Block, take: Block) -> Iterator[str]:
    if any(in_use(block) for block in take.blocks() if block.name in ("VOLENV", "PITCHENV", "MUTEENV")):
        yield "A take's own envelopes are not read; draw volume on the track's envelope."
    if take.blocks("TAKEFX"):
        yield "A take has effects of its own; its notes are read as written."
    gains = (
        item.row("VOLPAN").number(1, 1),
        take.row("VOLPAN").number(3, 1),
        take.row("TAKEVOLPAN").number(2, 1),
    )
    if any(abs(gain) != 1 for gain in gains) or any(
        item.row(fade).number(2, 0) > 0.1 for fade in ("FADEIN", "FADEOUT")
    ):
        yield "An item's own volume and fades are not read; draw volume on the track's envelope."
