"""Cues whose sketches are real voices, cut into phrases and given prompts that suit how they sound."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, cycle, islice, zip_longest
from pathlib import Path
from random import Random

import numpy as np
from scipy import ndimage

from engine.errors import CueLatchError
from engine.evaluation.lanes import SECONDS
from engine.evaluation.recorded import sketched
from engine.evaluation.rows import SUITED
from engine.evaluation.sessions import Session
from engine.evaluation.sources import source_of
from engine.files import explained
from engine.meters import frames, sketch
from engine.recording import FORMATS, Recording, read_recording

SUFFIXES = (".wav", ".aif", ".aiff", ".flac", ".ogg", ".opus", ".mp3")
PROMPTS = 3  # for each phrase
LEAD = 0.1  # seconds kept before a phrase's first sound
STRONG_DB = 15.0  # under a phrase's loudest frame: what its kind is told by
BRIEF = 0.35  # seconds, of a bark or a burst
WHISTLED = 80  # MIDI pitch


def voice_files(folder: Path) -> list[Path]:
    with explained(f"read {folder}"):
        files = sorted(path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES)
    if not files:
        raise CueLatchError(f"There is no {FORMATS} audio in {folder}.")
    return files


def voices(folder: Path, count: int) -> list[Session]:
    """Every file gives a phrase before any gives a second."""
    rng, files = Random("voices"), voice_files(folder)
    by_file = (_phrases(read_recording(path)) for path in rng.sample(files, len(files)))
    in_turn = filter(None, chain.from_iterable(zip_longest(*by_file)))
    found: list[Session] = []
    for start, phrase in islice(cycle(in_turn), -(-count // PROMPTS)):
        kind = kind_of(phrase)
        for name in rng.sample(SUITED[kind], PROMPTS):
            cue = sketched(source_of(name), phrase, len(found), rng)
            found.append(Session(cue, {"sketch": phrase.name, "start": start, "kind": kind}))
    return found[:count]


def kind_of(phrase: Recording) -> str:
    """Which key of `SUITED` a phrase is like, by the pitch and the length of its strong parts."""
    levels = frames.levels(sketch.performed(phrase, phrase.seconds))
    strong = levels > levels.max() - STRONG_DB
    pitch = sketch.sung(phrase, phrase.seconds)[strong]
    brief = phrase.seconds * strong.mean() / ndimage.label(strong)[1] < BRIEF
    if np.isnan(pitch).mean() > 0.6:
        return "burst" if brief else "swell"
    return "whistle" if np.nanmedian(pitch) > WHISTLED else "bark" if brief else "hum"


def _phrases(whole: Recording) -> Iterator[tuple[float, Recording]]:
    """Each with its start. One that would run too long ends at the quietest moment of its second half."""
    sound = sketch.performed(whole, whole.seconds)
    times, levels = frames.times(sound), frames.levels(sound)
    sounding, end = times[frames.sounding(levels)], 0.0
    while len(sounding := sounding[sounding >= end]):
        start = max(float(sounding[0]) - LEAD, end)
        late = (times > start + SECONDS / 2) & (times <= start + SECONDS)
        end = float(times[late][levels[late].argmin()]) if whole.seconds > start + SECONDS else whole.seconds
        audio = whole.audio[round(start * whole.rate) : round(end * whole.rate)]
        if not start or end - start > 2 * LEAD:
            yield start, Recording(audio, whole.rate, whole.name)
