"""The rows of the results table, and their cues."""

from __future__ import annotations

from dataclasses import dataclass, replace
from random import Random

from engine.cue import RECIPES, Cue, Curve, Note
from engine.evaluation import lanes
from engine.evaluation.sources import CHORDAL, SOURCES, SPLITS, Source, sources


@dataclass(frozen=True)
class Row:
    lanes: tuple[str, ...]
    sources: tuple[Source, ...]
    methods: tuple[str, ...] = ("unguided", "fast", "paper", "ceiling")
    part: str = ""  # melody, chords, drums or tempo: what the row cuts from MIDI files, if it does
    folder: str = ""  # recordings or sketches: the option that gives the row's sketches, if one does
    size: float = 1.0  # its cues, over those of other rows


WITH_GAIN = ("unguided", "gain", "fast", "paper", "ceiling")
ALL_RECIPES = ("unguided", *RECIPES, "ceiling")
ALL_WITH_GAIN = ("unguided", "gain", *RECIPES, "ceiling")
DRUMS = sources("drums")
TONGUED = sources("clarinet", "bassoon", "saxophone", "trumpet", "trombone", "tuba")
WITH_ADAPTER = ("unguided", "no-adapter", "fast")
SCALES, SCALE_ENDS = ("text", "dynamics", "timbre"), (0, 2)
SCALED = tuple(f"{scale}-{end}" for scale in SCALES for end in SCALE_ENDS)
FOLEY = tuple(source for source in SOURCES if source.family == "foley")
# The gesture that a generated sketch makes for each class.
PERFORMED = {
    **dict.fromkeys(("dog", "crow", "laser"), "bark"),
    **dict.fromkeys(("footsteps", "impact wood", "impact metal", "gunshot"), "burst"),
    **dict.fromkeys(("whoosh", "sea waves", "thunder"), "swell"),
    **dict.fromkeys(("cat", "rooster", "baby", "siren"), "hum"),
    **dict.fromkeys(("rain", "fire"), "hiss"),
}
# What a user might ask of a real voice of each kind.
SUITED = {
    "bark": ("dog", "crow", "sheep", "laser", "car horn"),
    "burst": ("footsteps", "impact wood", "impact metal", "gunshot", "door", "dog"),
    "swell": ("whoosh", "sea waves", "thunder", "explosion", "fire"),
    "hum": ("cat", "rooster", "baby", "siren", "chainsaw", "sheep"),
    "whistle": ("birds", "laser", "siren", "creak", "cat"),
}
# Roughly the median centroid in Hz of each class's training recordings.
COLOURS = {
    "rain": 4000,
    "fire": 3600,
    "sea waves": 3200,
    "water": 3200,
    "helicopter": 2000,
    "chainsaw": 2800,
    "engine": 1600,
    "thunder": 800,
    "whoosh": 1650,
    "footsteps": 3500,
}

ROWS = {
    "volume": Row(("volume",), sources("held", "ambience"), ALL_WITH_GAIN),
    "notes": Row(("notes",), sources("held", "plucked"), ALL_RECIPES),
    "notes-fast": Row(("notes",), sources("held", "plucked")),
    "chords": Row(("notes",), CHORDAL),
    "hits": Row(("hits",), sources("drums", "impact")),
    "grid": Row(("grid",), DRUMS, ALL_RECIPES),
    "grid-ramp": Row(("grid",), DRUMS),
    "grid-meter": Row(("grid",), DRUMS),
    "volume+notes": Row(("volume", "notes"), sources("held"), ALL_WITH_GAIN),
    "volume+notes-fast": Row(("volume", "notes"), sources("held")),
    "volume+chords": Row(("volume", "notes"), CHORDAL),
    "notes+grid": Row(("notes", "grid"), TONGUED + sources("plucked")),
    "hits+grid": Row(("hits", "grid"), DRUMS),
    "volume+grid": Row(("volume", "grid"), DRUMS, ALL_WITH_GAIN),
    "volume+notes+grid": Row(("volume", "notes", "grid"), TONGUED + sources("plucked"), WITH_GAIN),
    "volume+hits+grid": Row(("volume", "hits", "grid"), DRUMS, WITH_GAIN),
    "flat-pluck": Row(("volume", "notes"), sources("plucked"), ("no-volume", "fast", "paper", "ceiling")),
    "flat-steps": Row(("volume",), sources("footsteps")),
    "sketch": Row(("sketch",), sources(*PERFORMED), WITH_ADAPTER),
    "brightness": Row(("brightness",), sources(*COLOURS), WITH_ADAPTER),
    "timbre": Row(("timbre",), sources(*COLOURS), WITH_ADAPTER),
    "recorded": Row(("sketch",), FOLEY, WITH_ADAPTER, folder="recordings"),
    "signals": Row(
        ("sketch", "timbre"), FOLEY, ("unguided", "no-timbre", "no-sketch", "fast"), folder="recordings"
    ),
    "scales": Row(("sketch", "timbre"), FOLEY, SCALED, folder="recordings", size=0.5),
    "voices": Row(("sketch",), FOLEY, WITH_ADAPTER, folder="sketches", size=2),
    "classes": Row((), SOURCES + 5 * DRUMS, ("unguided", "ceiling")),  # drums are a family of one class
    "midi-melody+volume": Row(("volume", "notes"), sources("held"), part="melody"),
    "midi-melody+grid": Row(("notes", "grid"), sources("held", "plucked"), part="melody"),
    "midi-chords+volume": Row(("volume", "notes"), CHORDAL, part="chords"),
    "midi-drums+grid": Row(("hits", "grid"), DRUMS, part="drums"),
    "midi-grid+volume": Row(("volume", "grid"), DRUMS, part="tempo"),
    "midi-melody+volume+grid": Row(("volume", "notes", "grid"), sources("held", "plucked"), part="melody"),
}
MIDI_ROWS = tuple(name for name, row in ROWS.items() if row.part)
GENERATED_ROWS = tuple(name for name, row in ROWS.items() if not row.part and not row.folder)
ONE_LANE_LESS = ("no-volume", "no-timbre", "no-sketch")
METHODS = ("unguided", *ONE_LANE_LESS, "no-adapter", "gain", *RECIPES, *SCALED, "ceiling")
# The rows of the LatCH paper's Table 1, in its order, with its names for their controls.
TABLE_ONE = {
    "grid": "beats",
    "volume+grid": "beats+intensity",
    "notes": "pitch",
    "volume+notes": "pitch+intensity",
    "volume": "intensity",
}
PUBLISHED_METRICS = ("fd_openl3", "kl_passt", "clap")


def cues(row: str, split: str, count: int) -> list[Cue]:
    """A generated row's first `count` cues: raw, with the `fast` recipe. Classes and wordings take turns."""
    order = Random(f"{row}/{split}").sample(ROWS[row].sources, len(ROWS[row].sources))
    return [
        _cue(
            row, split, order[n % len(order)], Random(f"{row}/{split}/{n}"), n // len(order) + n % len(order)
        )
        for n in range(count)
    ]


def seed_for(split: str, rng: Random) -> int:
    return rng.randrange(2**29) * len(SPLITS) + SPLITS.index(split)


def _cue(row: str, split: str, source: Source, rng: Random, turn: int) -> Cue:
    prompts = source.prompts(split)
    followed = ROWS[row].lanes
    volume: Curve = ()
    notes: tuple[Note, ...] = ()
    hits: tuple[float, ...] = ()
    beats = lanes.grid(rng, ramp=row == "grid-ramp") if "grid" in followed else ()
    if row == "grid-meter":
        beats = lanes.changing_meter(rng)
    if "volume" in followed:
        volume = lanes.flat_volume(rng) if row.startswith("flat") else lanes.drawn_volume(rng)
    if "hits" in followed:
        hits = lanes.marking(rng, beats) if beats else lanes.scattered_hits(rng)
    if row == "flat-pluck":
        notes = lanes.plucks(rng, source.compass)
    elif row.endswith("fast"):
        notes = lanes.run(rng, source.compass)
    elif row.endswith("chords"):
        notes = lanes.chords(rng, source.compass)
    elif "notes" in followed and beats:
        notes = lanes.line_on(rng, source.compass, lanes.marking(rng, beats))
    elif "notes" in followed:
        # A rest takes over a second out of the volume score, so there are fewer under that lane.
        notes = lanes.tune(rng, source.compass, rests=0.06 if volume else 0.2)
    cue = Cue(
        prompt=prompts[turn % len(prompts)],
        seconds=lanes.SECONDS,
        seed=seed_for(split, rng),
        volume=volume,
        notes=notes,
        hits=hits,
        beats=beats,
        raw=True,
    )
    return replace(_performed(cue, row, source, rng), follow=dict.fromkeys(followed, 1.0))


def _performed(cue: Cue, row: str, source: Source, rng: Random) -> Cue:
    from engine.evaluation import performances  # too heavy for a command's --help

    if row == "sketch":
        return replace(cue, sketch=performances.performance(rng, PERFORMED[source.name]))
    if row == "brightness":
        return replace(cue, brightness=performances.drawn_brightness(rng, COLOURS[source.name]))
    if row == "timbre":
        return replace(cue, timbre=performances.texture(rng, COLOURS[source.name]))
    return cue
