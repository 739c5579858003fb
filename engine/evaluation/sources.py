"""The classes of sound that the evaluation asks for and its judge can name."""

from __future__ import annotations

from dataclasses import dataclass

SPLITS = ("tune", "test")


@dataclass(frozen=True)
class Source:
    name: str
    kind: str  # held or plucked (instruments), drums, ambience, call (a long event) or impact (a short one)
    wordings: str  # prompts between bars, dealt to the splits in turn
    program: int | None = None  # General MIDI, from 0; None where the soundfont has no such sound
    compass: tuple[int, int] = (60, 60)  # lowest and highest MIDI note
    recorded_as: tuple[str, ...] = ()  # the corpus's categories, where they are not just `name`

    def prompts(self, split: str) -> list[str]:
        return self.wordings.split("|")[SPLITS.index(split) :: len(SPLITS)]


SOURCES = (
    Source("piano", "plucked", "a piano line|piano|acoustic piano|grand piano melody", 0, (48, 84)),
    Source(
        "electric piano",
        "plucked",
        "electric piano line|electric piano|e-piano|mellow electric piano",
        4,
        (48, 79),
    ),
    Source(
        "acoustic guitar",
        "plucked",
        "picked acoustic guitar|acoustic guitar|an acoustic guitar line|fingerpicked acoustic guitar",
        25,
        (43, 72),
        ("acoustic guitar", "nylon-string guitar"),
    ),
    Source(
        "electric guitar",
        "plucked",
        "electric guitar line|clean electric guitar|an electric guitar|electric guitar melody",
        27,
        (43, 76),
    ),
    Source(
        "electric bass",
        "plucked",
        "bass guitar line|electric bass|fingered electric bass|bass guitar",
        33,
        (29, 53),
    ),
    Source("harp", "plucked", "plucked harp|harp|a harp line|concert harp", 46, (48, 84)),
    Source("organ", "held", "an organ|organ|organ line|pipe organ", 19, (48, 77)),
    Source("accordion", "held", "an accordion|accordion|accordion line|solo accordion", 21, (53, 79)),
    Source("violin", "held", "bowed violin|violin|a violin line|solo violin", 40, (57, 86)),
    Source("cello", "held", "a cello|bowed cello|cello line|solo cello", 42, (38, 67)),
    Source("flute", "held", "a flute|flute|flute line|concert flute", 73, (62, 91)),
    Source("clarinet", "held", "a clarinet|clarinet|clarinet line|solo clarinet", 71, (52, 81)),
    Source("bassoon", "held", "a bassoon|bassoon|bassoon line|solo bassoon", 70, (41, 67)),
    Source("saxophone", "held", "a saxophone|saxophone|sax line|tenor sax", 66, (46, 75)),
    Source("trumpet", "held", "a trumpet|trumpet|trumpet line|solo trumpet", 56, (55, 81)),
    Source("trombone", "held", "a trombone|trombone|trombone line|solo trombone", 57, (41, 66)),
    Source("tuba", "held", "a tuba|tuba|tuba line|solo tuba", 58, (31, 55)),
    Source(
        "singing voice", "held", "a singing voice|a man singing ah|sung aah|male vocal, aah", 52, (43, 60)
    ),
    Source(
        "drums",
        "drums",
        "drum beat|drum groove|a rock beat on a drum kit|a steady drum kit beat|k"
        "ick, snare and hi-hat pattern|drum loop|a drummer keeping time|acoustic drums playing a groove",
        0,
        recorded_as=("kick", "snare", "hi-hat", "tom", "cymbal", "drum loop"),
    ),
    Source("rain", "ambience", "rain falling|rain|heavy rain|steady rainfall"),
    Source("fire", "ambience", "a fire burning|crackling fire|log fire|campfire"),
    Source(
        "sea waves", "ambience", "sea waves|ocean waves|waves on the shore|waves breaking on a beach", 122
    ),
    Source("helicopter", "ambience", "a helicopter|helicopter|helicopter rotor|helicopter hovering", 125),
    Source("chainsaw", "ambience", "a chainsaw|chainsaw|chainsaw cutting wood|a chainsaw running"),
    Source("birds", "call", "birds chirping|birdsong|small birds tweeting|birds singing", 123),
    Source("dog", "call", "dog barks|a dog barking|barking|dog"),
    Source("rooster", "call", "rooster|a rooster crowing|a cock crowing|rooster at dawn"),
    Source("baby", "call", "crying baby|a baby crying|an infant wailing|newborn cries"),
    Source("sneeze", "call", "a sneeze|someone sneezing|sneezes|a person sneezes"),
    Source("whoosh", "call", "a whoosh|whoosh|swish through the air|fast swooshes"),
    Source("door", "call", "a door|door opening and closing|a door shuts|closing a door"),
    Source("clock tick", "impact", "clock ticks|a clock ticking|ticking|tick of a wall clock"),
    Source("footsteps", "impact", "someone walking|footsteps|steps on a floor|slow footsteps"),
    Source("impact metal", "impact", "metal impact|metal hits|a metallic clang|striking metal"),
    Source("impact wood", "impact", "wood impact|wooden hits|a knock on wood|striking a wooden plank"),
    Source("gunshot", "impact", "a gunshot|gunshots|gun firing|shots from a gun", 127),
)
_BY_PROMPT = {prompt: source for source in SOURCES for split in SPLITS for prompt in source.prompts(split)}


def source_of(prompt: str) -> Source:
    """The class that one of the evaluation's prompts asks for."""
    return _BY_PROMPT[prompt]


def sources(*names_or_kinds: str) -> tuple[Source, ...]:
    return tuple(source for source in SOURCES if {source.name, source.kind} & set(names_or_kinds))


CHORDAL = sources(
    "piano", "electric piano", "organ", "accordion", "acoustic guitar", "electric guitar", "harp"
)
