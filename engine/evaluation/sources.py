"""The classes of sound that the evaluation asks for and its judge can name."""

from __future__ import annotations

import re
from dataclasses import dataclass

from engine.evaluation.wordings import WORDINGS

SPLITS = ("tune", "test")
FAMILIES = ("instruments", "drums", "foley")


@dataclass(frozen=True)
class Source:
    name: str
    # Instruments are held, plucked, or brief (too soon gone to score a note's pitch). Then come drums,
    # and Foley: an ambience, a call (a long event) or an impact (a short one).
    kind: str
    program: int | None = None  # General MIDI, from 0; None where the soundfont has no such sound
    compass: tuple[int, int] = (60, 60)  # lowest and highest MIDI note
    recorded_as: tuple[str, ...] = ()  # the corpus's categories, where they are not just `name`
    captioned: str = ""  # a pattern that their captions hold, where a category has other sounds too

    @property
    def family(self) -> str:
        if self.kind in ("held", "plucked", "brief"):
            return "instruments"
        return "drums" if self.kind == "drums" else "foley"

    @property
    def sustains(self) -> bool:
        return self.kind in ("held", "ambience")

    def is_recorded_in(self, row: dict[str, str]) -> bool:
        """Whether a row of a corpus is of this class."""
        categories = self.recorded_as or (self.name,)
        return row["category"].lower() in categories and bool(re.search(self.captioned, row["caption"]))

    def prompts(self, split: str) -> list[str]:
        return WORDINGS[self.name].split("|")[SPLITS.index(split) :: len(SPLITS)]


DRUM_PARTS = ("kick", "snare", "hi-hat", "tom", "cymbal", "drum loop")
SOURCES = (
    Source("piano", "plucked", 0, (48, 84)),
    Source("electric piano", "plucked", 4, (48, 79)),
    Source("acoustic guitar", "plucked", 25, (43, 72), ("acoustic guitar", "nylon-string guitar")),
    Source("electric guitar", "plucked", 27, (43, 76)),
    Source("electric bass", "plucked", 33, (29, 53)),
    Source("upright bass", "plucked", 32, (29, 53), ("double bass", "upright bass"), "plucked|pizz"),
    Source("harp", "plucked", 46, (48, 84)),
    Source("harpsichord", "plucked", 6, (43, 84)),
    Source("vibraphone", "plucked", 11, (53, 86)),
    Source("banjo", "brief", 105, (48, 72)),
    Source("pizzicato", "brief", 45, (40, 76), ("cello", "strings"), "pizzicato"),
    Source("marimba", "brief", 12, (48, 84)),
    Source("xylophone", "brief", 13, (67, 96)),
    Source("glockenspiel", "brief", 9, (79, 98)),
    Source("kalimba", "brief", 108, (59, 84)),
    Source("organ", "held", 19, (48, 77)),
    Source("accordion", "held", 21, (53, 79)),
    Source("harmonica", "held", 22, (60, 86)),
    Source("violin", "held", 40, (57, 86), captioned="bowed"),
    Source("cello", "held", 42, (38, 67), captioned="bowed"),
    Source("double bass", "held", 43, (31, 55), captioned="bowed"),
    Source("tremolo strings", "held", 44, (43, 79), ("strings",), "tremolo"),
    Source("flute", "held", 73, (62, 91)),
    Source("clarinet", "held", 71, (52, 81)),
    Source("bassoon", "held", 70, (41, 67)),
    Source("saxophone", "held", 66, (46, 75)),
    Source("trumpet", "held", 56, (55, 81)),
    Source("trombone", "held", 57, (41, 66)),
    Source("french horn", "held", 60, (43, 72)),
    Source("tuba", "held", 58, (31, 55)),
    Source("singing voice", "held", 52, (43, 64)),
    Source("drums", "drums", 0, recorded_as=DRUM_PARTS),
    Source("rain", "ambience"),
    Source("fire", "ambience"),
    Source("sea waves", "ambience", 122),
    Source("wind", "ambience"),
    Source("water", "ambience"),
    Source("helicopter", "ambience", 125),
    Source("chainsaw", "ambience"),
    Source("engine", "ambience"),
    Source("crowd", "ambience"),
    Source("insects", "ambience"),
    Source("siren", "call"),
    Source("car horn", "call"),
    Source("train", "call"),
    Source("birds", "call", 123),
    Source("crow", "call"),
    Source("dog", "call"),
    Source("cat", "call"),
    Source("sheep", "call"),
    Source("rooster", "call"),
    Source("baby", "call"),
    Source("sneeze", "call"),
    Source("thunder", "call"),
    Source("explosion", "call"),
    Source("whoosh", "call"),
    Source("door", "call"),
    Source("creak", "call"),
    Source("glass break", "call"),
    Source("laser", "call"),
    Source("cards and dice", "call"),
    Source("clock tick", "impact"),
    Source("footsteps", "impact"),
    Source("impact metal", "impact"),
    Source("impact wood", "impact"),
    Source("gunshot", "impact", 127),
)
_BY_PROMPT = {prompt: one for one in SOURCES for prompt in (one.name, *WORDINGS[one.name].split("|"))}


def source_of(prompt: str) -> Source:
    """The class that one of the evaluation's prompts, or its own name, asks for."""
    return _BY_PROMPT[prompt]


def sources(*names_or_kinds: str) -> tuple[Source, ...]:
    return tuple(source for source in SOURCES if {source.name, source.kind} & set(names_or_kinds))


CHORDAL = sources(
    "piano", "electric piano", "organ", "accordion", "acoustic guitar", "electric guitar", "harp"
)
