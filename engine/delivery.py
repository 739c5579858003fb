"""From the decoder's audio to a take: its rate and length, a loop's join, and a source's kept samples."""

from __future__ import annotations

import numpy as np
import soxr
import torch

from engine.cue import Cue
from engine.errors import CueLatchError
from engine.finish import finish
from engine.sampling.takes import JOIN, Plan
from engine.splice import splice

BRIEF = 0.003  # seconds of a join that must not blunt a new attack, or let an old one through
DIFFERENT_DB = 10.0


def deliver(audio: np.ndarray, first: int, plan: Plan, usual_error: float) -> np.ndarray:
    """`audio` is [samples, channels], and starts at the frame `first`."""
    cue = plan.cue
    if not np.isfinite(audio).all():
        raise CueLatchError("Guidance drove the take out of range; follow the lanes less strongly.")
    audio = _converted(audio, plan.rate, cue)
    offset, join = round(first * plan.canvas.hop * cue.rate / plan.rate), round(JOIN * cue.rate)
    lead, audio = audio[: max(-offset, 0)], audio[max(-offset, 0) :]
    if cue.redo:  # the finish hears the part in its place
        take, offset = untouched(cue), max(offset, 0)
        take[offset : offset + len(audio)] = audio[: len(take) - offset]
    else:
        take = _fitted(audio, cue)
        if cue.loop:  # its end becomes what led into its start
            take[-join:] = _spliced(take[-join:], lead[-join:])
    if not cue.raw:
        take = finish(take, cue.rate, cue, plan.canvas, usual_error)
    return _let_in(take, cue, join) if cue.redo else take


def untouched(cue: Cue) -> np.ndarray:
    assert cue.source
    return _fitted(_converted(cue.source.audio, cue.source.rate, cue), cue).copy()


def _let_in(new: np.ndarray, cue: Cue, join: int) -> np.ndarray:
    """The source with the part to redo from `new`. Both joins lie inside the part."""
    assert cue.redo
    take = untouched(cue)
    start, end = int(np.ceil(cue.redo[0] * cue.rate)), int(min(cue.redo[1] * cue.rate, len(take)))
    if end >= len(take) - 1 and not cue.loop:
        end = len(take)
    join = min(join, (end - start) // 2)
    struck = any(
        0 <= time - cue.redo[0] + 0.002 < JOIN for time in (*cue.hits, *(n.start for n in cue.notes))
    )
    brief = struck or _differ(take[start : start + join], new[start : start + join])
    opening = slice(start, start + (min(round(BRIEF * cue.rate), join) if brief else join))
    closing = slice(end - join, end)
    if start or cue.loop:
        new[opening] = _spliced(take[opening], new[opening])
    if end < len(take) or cue.loop:
        new[closing] = _spliced(new[closing], take[closing])
    take[start:end] = new[start:end]
    return take


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    def levels(audio: np.ndarray) -> np.ndarray:
        return 10 * np.log10([np.square(part).mean() + 1e-12 for part in np.array_split(audio, 3)])

    return bool(np.abs(levels(first) - levels(second)).max() > DIFFERENT_DB)


def _converted(audio: np.ndarray, rate: float, cue: Cue) -> np.ndarray:
    if rate != cue.rate:
        audio = soxr.resample(audio, rate, cue.rate)
    channels = cue.channels or (cue.source.audio if cue.source else audio).shape[1]
    return audio if channels == audio.shape[1] else audio.mean(1, keepdims=True).repeat(channels, 1)


def _fitted(audio: np.ndarray, cue: Cue) -> np.ndarray:
    samples = round((cue.seconds + cue.tail) * cue.rate)
    return audio[:samples] if len(audio) >= samples else np.pad(audio, ((0, samples - len(audio)), (0, 0)))


def _spliced(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return splice(torch.from_numpy(before.T), torch.from_numpy(after.T)).numpy().T
