"""Lanes from any source become a Cue here, and here it is decided which of them steer."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from engine.cue import LANES, Cue, check_finite, check_range
from engine.errors import CueLatchError
from engine.retiming import Rows

if TYPE_CHECKING:
    from bridge.changes import Replay
    from engine.recording import Recording

OFF_BEAT = 0.01  # seconds by which a loop may miss a whole number of beats
LATEST = 1e7  # seconds on any DAW's timeline
RANDOM_SEEDS = 1_000_000  # short enough to type, and exact in the 32-bit floats of some OSC clients


@dataclass(frozen=True)
class Lanes(Rows):
    """Times are seconds from the take's start."""

    sketch: Recording | None = None
    timbre: Recording | None = None

    def with_sounds(self, sounds: Mapping[str, Recording]) -> Lanes:
        return replace(self, sketch=sounds.get("sketch"), timbre=sounds.get("timbre"))


@dataclass(frozen=True)
class Request:
    cue: Cue
    notices: tuple[str, ...] = ()
    plot: bool = False
    position: float | None = None  # s on the timeline where it starts
    performance: str | None = None  # the name of the file that holds that performance
    drawn: bool = False  # the volume lane was given as such, and is not the dynamics of the notes
    replay: Replay | None = None  # where the cue counts on a seed to make an earlier take again


def make_request(
    prompt: str, seconds: float, found: Lanes, asked: Lanes, options: Mapping[str, Any]
) -> Request:
    """`found` is what a session holds anyway: notes, dynamics, a tempo. `asked` was given for this take.

    `options` holds parsed values by name; None means not given.
    """
    check_finite("The hits lane", asked.hits)
    check_finite("The grid lane", asked.beats)
    check_range("The start", options.get("start") or 0.0, -LATEST, LATEST, " s")
    hits = tuple(time for time in asked.hits if 0 <= time < seconds)
    loop = bool(options.get("loop"))
    beats = tuple(time for time in asked.beats if 0 <= time < seconds - OFF_BEAT * loop)
    usual_beats = tuple(time for time in found.beats if not loop or time < seconds - OFF_BEAT)
    if asked.hits and not hits:
        raise CueLatchError(f"None of the hits falls within the take, which runs from 0 to {seconds:g} s.")
    notices = []
    if len(hits) < len(asked.hits):
        notices.append(f"Hits outside the take's {seconds:g} s were left out: {len(asked.hits) - len(hits)}.")
    notes, hits = found.notes, found.hits + hits

    meant = {
        "volume": bool(asked.volume) or len({level for _, level in found.volume}) > 1,
        "notes": bool(notes),
        "hits": bool(hits),
        "grid": bool(beats or (loop and usual_beats)),
        "sketch": bool(asked.sketch),
        "brightness": bool(asked.brightness),
        "timbre": bool(asked.timbre),
    }
    follow = followed({lane: 1.0 for lane in LANES if meant[lane]}, options.get("follow"))
    if "hits" in follow and not hits:  # drums exported on a melodic channel, or a rhythm tapped on a key
        hits = tuple(note.start for note in notes)

    settings = {
        field.name: options[field.name] for field in fields(Cue) if options.get(field.name) is not None
    }
    settings.setdefault("seed", random.SystemRandom().randrange(RANDOM_SEEDS))
    settings.update(
        prompt=prompt.strip(),
        seconds=seconds,
        volume=asked.volume or (found.volume if meant["volume"] or "volume" in follow else ()),
        notes=notes,
        hits=hits,
        beats=beats or usual_beats,
        brightness=asked.brightness,
        sketch=asked.sketch,
        timbre=asked.timbre,
        follow=follow,
    )
    if loop and settings.pop("tail", 0):
        notices.append("A loop has no tail: its end rings into its start.")
    cue = Cue(**settings)
    if loop and "grid" in cue.follow:
        _check_whole_beats(cue.beats, seconds)
    return Request(
        cue, tuple(notices), bool(options.get("plot")), options.get("start"), drawn=bool(asked.volume)
    )


def _check_whole_beats(beats: Sequence[float], seconds: float) -> None:
    """The step from the last beat round to the first must be like those beside it."""
    paces = [later - time for time, later in pairwise(beats)]
    if not paces:
        return
    beside, join = (paces[0], paces[-1]), seconds + beats[0] - beats[-1]
    leeway = OFF_BEAT + 2 * (max(paces[-2:]) - min(paces[-2:]))  # a ramp goes on
    if not min(beside) - leeway <= join <= max(beside) + leeway:
        raise CueLatchError(
            f"A loop on the grid must last whole beats, and {seconds:g} s would stumble at the join; "
            f"at the grid's tempo, {seconds + paces[-1] - join:.4f} s would fit."
        )


def expect_notes(request: Request, found: Lanes, complaint: str) -> Request:
    """A selection that misses every note is an error, unless another lane steers; then it is a notice."""
    if found.notes or found.hits:
        return request
    if not request.cue.follow:
        raise CueLatchError(f"The selection is empty: {complaint}.")
    inherited = request.cue.notes and "notes" in request.cue.follow
    notice = f"{'The original keeps its notes' if inherited else 'No notes are followed'}: {complaint}."
    return replace(request, notices=(*request.notices, notice))


def followed(meant: Mapping[str, float], listed: Mapping[str, float] | None) -> dict[str, float]:
    """A list from the user is the whole list; "auto" in it stands for the lanes that would steer anyway."""
    named = dict({"auto": 1.0} if listed is None else listed)
    auto = named.pop("auto", 0.0)
    strengths = {**{lane: auto * usual for lane, usual in meant.items()}, **named}
    return {lane: strength for lane, strength in strengths.items() if strength != 0}


def describe_follow(cue: Cue) -> str:
    lanes = (lane if strength == 1 else f"{lane}={strength:g}" for lane, strength in cue.follow.items())
    return ", ".join(lanes) or "no lane"
