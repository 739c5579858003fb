"""Cues whose sketches are a corpus's held-out Foley recordings, each asking for its own class."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from random import Random

from engine.cue import Cue
from engine.errors import CueLatchError
from engine.evaluation.lanes import SECONDS
from engine.evaluation.rows import ROWS, seed_for
from engine.evaluation.sessions import Session
from engine.evaluation.sources import Source
from engine.recording import Recording, read_recording
from engine.training.data.recordings import usable_rows

SHORTEST = 2.0  # seconds of a take, which is as much as the judge hears at once


def held_out(corpus: Path) -> dict[Source, list[Path]]:
    """The files of each Foley class that has any in the test split."""
    rows = usable_rows(corpus, "test")
    files = {
        source: [corpus / row["file"] for row in rows if source.is_recorded_in(row)]
        for source in ROWS["recorded"].sources
    }
    if not any(files.values()):
        raise CueLatchError(f"The corpus in {corpus} has no Foley recordings in its test split.")
    return {source: paths for source, paths in files.items() if paths}


def recorded(row: str, corpus: Path, count: int) -> list[Session]:
    """Classes take turns, and then their recordings. Every row has the same sketches, prompts and seeds."""
    rng, files = Random("recorded"), held_out(corpus)
    order = [
        (source, rng.sample(files[source], len(files[source]))) for source in rng.sample([*files], len(files))
    ]

    def nth(n: int) -> tuple[Source, Recording]:
        source, paths = order[n % len(order)]
        whole = read_recording(paths[n // len(order) % len(paths)])
        return source, Recording(whole.audio[: round(SECONDS * whole.rate)], whole.rate, whole.name)

    found = []
    for n in range(count):
        source, sketch = nth(n)
        cue = sketched(source, sketch, n, rng)
        if row == "scales":  # another class's timbre, so that the three measures can move apart
            cue = replace(cue, timbre=nth(n + 1)[1])
        else:
            cue = replace(cue, timbre=sketch if row == "signals" else None, transpose=0.0)
        found.append(
            Session(replace(cue, follow=dict.fromkeys(ROWS[row].lanes, 1.0)), {"sketch": sketch.name})
        )
    return found


def sketched(source: Source, sketch: Recording, turn: int, rng: Random) -> Cue:
    """A raw cue of the test split that follows a sketch, with default settings."""
    prompts = source.prompts("test")
    seconds, seed = max(sketch.seconds, SHORTEST), seed_for("test", rng)
    return Cue(prompts[turn % len(prompts)], seconds, seed, sketch=sketch, follow={"sketch": 1.0}, raw=True)
