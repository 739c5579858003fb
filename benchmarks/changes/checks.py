"""Each check yields a name for a row and that row's scores, once for each cue."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from engine.cue import Cue
from engine.evaluation.recorded import held_out
from engine.evaluation.scoring import Scores
from engine.evaluation.sources import source_of, sources
from engine.meters import events
from engine.meters.sound import Sound
from engine.recording import Recording, read_recording
from engine.retiming import Rows

from .bench import Bench
from .ears import RATE, abruptness, colour_gap, distance, level, likeness, step

Results = Iterator[tuple[str, Scores]]

ROWS = ("volume", "notes", "hits", "grid")
AMOUNTS = (0.1, 0.3, 0.5, 0.7, 0.9)
PART = (2.7, 5.3)


def _part(audio: np.ndarray, start: float, end: float) -> np.ndarray:
    return audio[round(start * RATE) : round(end * RATE)]


def _moments(seconds: float) -> list[float]:
    return np.arange(0.5, seconds - 0.5, 0.13).tolist()


def _phrase(cue: Cue) -> Cue:
    """With its first beat at 0 and whole beats in it, so that it can come round again."""
    if not cue.beats:
        return cue
    beats = cue.beats[: (len(cue.beats) - 1) // 4 * 4 + 1]
    seconds = beats[-1] - beats[0]
    return replace(cue, **vars(Rows.of(cue).excerpt(beats[0], seconds)), seconds=seconds)


def plain(bench: Bench) -> Results:
    for cue in bench.cues(ROWS):
        yield "a plain take", bench.scores(cue, bench.plain(cue))


def loops(bench: Bench) -> Results:
    """The join of a loop played twice, beside its other beats, or any other moment if it has none."""
    drones = [replace(cue, follow={}) for cue in bench.cues(["volume"])]
    for cue in map(_phrase, bench.cues(ROWS[1:]) + drones):
        for name, audio in (
            ("a loop", bench.play(replace(cue, loop=True))),
            ("a plain take, twice", bench.plain(cue)),
        ):
            if cue.notes or cue.hits:
                yield name, bench.scores(cue, audio)
                continue
            join = abruptness(np.tile(audio, (2, 1)), cue.seconds, cue.beats[1:] or _moments(cue.seconds))
            yield name, {**bench.scores(cue, audio), "join": join}


def long(bench: Bench, seconds: float) -> Results:
    """One phrase again and again. Its last turn is scored, and its colour set against the first's."""
    drones = [replace(cue, follow={}) for cue in bench.cues(["volume"])]
    for cue in map(_phrase, bench.cues(["notes", "grid"]) + drones):
        turns = round(seconds / cue.seconds)
        rows = Rows.of(cue).excerpt(0, turns * cue.seconds, cue.seconds)
        whole = replace(cue, **vars(rows), seconds=turns * cue.seconds)
        audio = bench.play(whole)
        parts = [_part(audio, turn * cue.seconds, (turn + 1) * cue.seconds) for turn in range(turns)]
        plan = bench.renderer.prepared.plan(whole)
        seams = [span.settles.start * plan.canvas.hop / plan.rate for span in plan.spans[1:]]
        around = [_part(audio, seam - 3, seam + 3) for seam in seams if seam + 3 < whole.seconds]
        scores = {
            "join": float(np.mean([abruptness(part, 3, _moments(6)) for part in around])),
            "step": float(np.mean([step(part, 3, _moments(6)[::3]) for part in around])),
            "colour_db": float(np.mean([colour_gap(parts[0], part) for part in parts[turns // 2 :]])),
        }
        yield "a long cue", {**bench.scores(cue, parts[-1]), **scores}
        others = [bench.plain(replace(cue, seed=cue.seed + n)) for n in range(3)]
        yield "other seeds", {"colour_db": float(np.mean([colour_gap(*pair) for pair in pairwise(others)]))}


def again(bench: Bench) -> Results:
    """A lane or the prompt is changed, with the seed, with the audio of a trimmed take, and with neither."""
    for cue in bench.cues(ROWS):
        old, source = bench.plain(cue), source_of(cue.prompt)
        akin = Random(cue.seed).choice(sources(source.kind)).prompts(bench.split)[-1]
        lane = Rows(
            volume=tuple((time, decibels - 6 * (time > 4)) for time, decibels in cue.volume),
            notes=tuple(replace(note, pitch=note.pitch + 2 * (3 < note.start < 5)) for note in cue.notes),
            hits=tuple(time + 0.15 * (3 < time < 5) for time in cue.hits),
            beats=tuple(time + 0.1 * (time > 4) for time in cue.beats if time < 7.8),
        )
        for name, prompt, new in ("another prompt", akin, None), ("a changed lane", "", lane):
            ways: dict[str, dict[str, Any]] = {
                "": {},
                ", trimmed": {"seconds": 7.95},
                ", another seed": {"seed": 0},
            }
            for way, options in ways.items():
                made, audio = bench.changed(cue, prompt, new=new, **options)
                scores = {} if "seed" in options else bench.scores(made, audio)
                yield name + way, {**scores, "likeness": likeness(old[: len(audio)], audio)}


def vary(bench: Bench) -> Results:
    for cue in bench.cues(ROWS):
        for amount in AMOUNTS:
            made, audio = bench.changed(cue, vary=amount, seed=cue.seed + 1)
            scores = bench.scores(made, audio) if amount in (0.5, 0.9) else {}
            yield f"vary {amount}", {**scores, "distance_db": distance(bench.plain(cue), audio)}


def redo(bench: Bench) -> Results:
    for cue in bench.cues(ROWS):
        old, (made, audio) = bench.plain(cue), bench.changed(cue, redo=PART, seed=cue.seed + 1)
        for name, sound in ("redo", audio), ("the original", old):
            joins = [abruptness(sound, edge, _moments(cue.seconds)) for edge in PART]
            yield name, {"join": float(np.mean(joins))}
        inside = _part(old, *PART), _part(audio, *PART)
        yield (
            "redo",
            {**bench.scores(made, audio), "distance_db": distance(*inside), "colour_db": colour_gap(*inside)},
        )


def extend(bench: Bench) -> Results:
    drones = [replace(cue, follow={}) for cue in bench.cues(["volume"])]
    for cue in map(_phrase, bench.cues(ROWS[1:]) + drones):
        old, (made, audio) = bench.plain(cue), bench.changed(cue, seconds=2 * cue.seconds, seed=cue.seed + 1)
        more = audio[len(old) :]
        scores = {"colour_db": colour_gap(old, more), "level_db": level(more) - level(old)}
        if not (cue.notes or cue.hits):
            scores["join"] = abruptness(
                audio, cue.seconds - 0.05 * (not cue.beats), made.beats[1:-1] or _moments(made.seconds)
            )
        yield "extend", {**bench.scores(made, audio), **scores}
        yield "other seeds", {"colour_db": colour_gap(old, bench.plain(replace(cue, seed=cue.seed + 1)))}


def restyle(bench: Bench, corpus: Path) -> Results:
    """Held-out recordings of impacts and animals, each as another such class."""
    rng, files = Random(bench.split), held_out(corpus)
    kinds = [source for source in files if not source.sustains]
    for _ in range(4 * bench.count):
        source, wanted = rng.sample(kinds, 2)
        heard = read_recording(rng.choice(files[source]))
        audio = Sound(heard.audio, heard.rate, min(max(heard.seconds, 2), 5)).channels
        times, prompt = Sound(audio, RATE, len(audio) / RATE).attacks.times, wanted.prompts(bench.split)[0]
        alone = Cue(prompt, len(audio) / RATE, raw=True)
        takes = {"the prompt alone": bench.play(alone)}
        for amount in AMOUNTS[2:]:
            takes[f"restyle {amount}"] = bench.changed(
                Recording(audio, RATE), prompt, vary=amount, seed=0, raw=True
            )[1]
        for name, take in takes.items():
            found = Sound(take, RATE, alone.seconds).attacks.times
            timing = {"onset_f": events.f_measure(times, found), "likeness": likeness(audio, take)}
            timing |= events.median_miss(times, found)
            yield name, {**bench.scores(alone, take), **timing}
