"""The checks. Each gives lines of a table: a class, and figures by their headings."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np

from engine.evaluation.sources import Source, sources
from engine.meters.sound import RATE
from engine.training.data.arranging import repitch

from . import traits
from .likeness import likeness, patches
from .material import Clip, Material, between

Lines = Iterator[tuple[Source, dict[str, float]]]

MOST = 20  # recordings behind a figure
STEADY = (0.4, 2.4)  # the seconds of a held note that are measured
SOFT_DB, LOUD_DB = -20.0, 0.0


def _percentile(values: Iterable[float], rank: float) -> float:
    known = [value for value in values if not np.isnan(value)]
    return float(np.percentile(known, rank)) if known else np.nan


def _median(values: Iterable[float]) -> float:
    return _percentile(values, 50)


def _steady(clips: Iterable[Clip]) -> list[tuple[np.ndarray, float]]:
    long = [clip for clip in clips if len(clip.audio) > 1.2 * RATE and not np.isnan(clip.pitch)]
    return [(between(clip.audio, *STEADY), clip.pitch) for clip in long[:MOST]]


def attacks(material: Material) -> Lines:
    """Rise time of an event, ms."""
    names = (
        "piano",
        "acoustic guitar",
        "harp",
        "xylophone",
        "drums",
        "impact metal",
        "impact wood",
        "gunshot",
    )
    for source in sources(*names):
        times = tuple(0.3 + 1.1 * n for n in range(7))
        takes = (material.struck(source, seed, times, 0.8) for seed in range(material.count))
        real = (clip.audio for clip in material.recordings(source)[: 3 * MOST])
        yield (
            source,
            {"takes": _median(map(traits.rise_ms, takes)), "real": _median(map(traits.rise_ms, real))},
        )


def vibrato(material: Material) -> Lines:
    """Cents to either side (the upper quartile, as many real notes have none) and Hz, under a notes lane."""
    for source in sources("violin", "cello", "flute", "singing voice"):
        line = {}
        for side, clips in (("takes", material.held(source)), ("real", material.recordings(source))):
            found = [traits.vibrato(*note) for note in _steady(clips)]
            line[f"depth, {side}"] = _percentile((depth for depth, _ in found), 75)
            line[f"rate, {side}"] = _median(rate for _, rate in found)
        yield source, dict(sorted(line.items(), key=lambda item: item[0][0]))


def breath(material: Material) -> Lines:
    """Noise between the partials of a held note, dB."""
    for source in sources("flute", "clarinet", "saxophone"):
        sides = {"takes": material.held(source), "real": material.recordings(source)}
        yield source, {k: _median(traits.breath_db(*note) for note in _steady(v)) for k, v in sides.items()}


def ringing(material: Material) -> Lines:
    """Height of tonal peaks in a noise, dB."""
    for source in sources("rain", "wind", "sea waves", "fire"):
        takes = (material.take(source, seed) for seed in range(material.count))
        real = (clip.audio for clip in material.recordings(source)[:MOST])
        yield source, {k: _median(map(traits.ringing_db, v)) for k, v in (("takes", takes), ("real", real))}


def silence(material: Material) -> Lines:
    """dB from the loudest 50 ms to the loudest in a rest, and to a real recording's quietest."""
    for source in sources("piano", "cello", "trumpet", "drums", "impact wood", "footsteps"):
        takes = [material.struck(source, seed, (0.2, 0.7, 4.2, 4.7), 0.45) for seed in range(material.count)]
        levels = [traits.short_levels(take) for take in takes]  # each rest is read from 2 s after an attack
        real = [traits.short_levels(clip.audio) for clip in material.recordings(source)[:MOST]]
        floors = (one[one > traits.FLOOR_DB].min(initial=0) for one in real)
        rest, end = (_median(one[span].max() for one in levels) for span in (slice(54, 80), slice(134, None)))
        yield source, {"takes, long rest": rest, "takes, after the end": end, "real": _median(floors)}


def copies(material: Material) -> Lines:
    """Likeness, up to 1, to the class's training recordings, and between two seeds or two real phrases."""
    rng = np.random.default_rng(0)
    for source in sources("cello", "drums", "dog", "baby", "rooster", "birds", "rain", "door", "footsteps"):
        train, test = ([clip.audio for clip in material.recordings(source, one)] for one in ("train", "test"))
        known = patches(train)
        takes = [material.take(source, seed, source.prompts("test")[0]) for seed in range(material.count + 1)]
        copied = (repitch(audio[rng.integers(441) :], rng.uniform(-3, 3)) for audio in train[:5])
        made, real = ([likeness(audio, known) for audio in sounds] for sounds in (takes, test[:8]))
        phrases = (material.phrases(source, split, 4) for split in ("train", "test"))
        pairs = (
            [likeness(a, patches([b])) for a, b in two]
            for two in (pairwise(takes), zip(*phrases, strict=True))
        )
        yield (
            source,
            {
                "takes": _median(made),
                "takes, highest": max(made),
                "held out": _median(real),
                "held out, highest": max(real),
                "a repitched copy": _median(likeness(audio, known) for audio in copied),
                **dict(zip(("two seeds", "two phrases"), map(_median, pairs), strict=True)),
            },
        )


def dynamics(material: Material) -> Lines:
    """How much brighter a loud note is than a soft one at about the same pitch, semitones."""
    for source in sources("cello", "flute", "saxophone", "electric piano"):
        real = material.recordings(source)
        layers = {
            "takes, by a lane": [material.held(source, volume=((0, db),)) for db in (SOFT_DB, LOUD_DB)],
            "takes, by words": [material.held(source, f"{word} {{}}") for word in ("quiet", "loud")],
        }
        line = {name: _median(map(_brighter, *clips)) for name, clips in layers.items()}
        # A caption starts with the instrument, which keeps an alto from being paired with a tenor.
        pairs = [
            (soft, loud)
            for soft in real
            for loud in real
            if "soft" in soft.caption and "loud" in loud.caption and abs(soft.pitch - loud.pitch) <= 2
            if soft.caption.split(",")[0] == loud.caption.split(",")[0]
        ]
        yield source, line | {"real": _median(_brighter(*pair) for pair in pairs)}


def _brighter(soft: Clip, loud: Clip) -> float:
    return traits.brightness(loud.audio, loud.pitch) - traits.brightness(soft.audio, soft.pitch)


CHECKS: dict[str, Callable[[Material], Lines]] = {
    check.__name__: check for check in (attacks, vibrato, breath, ringing, silence, copies, dynamics)
}
