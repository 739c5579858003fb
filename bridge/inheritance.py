"""What a take inherits from its origin: the prompt, the options, and each lane that is not given anew."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bridge.lanes import Lanes, Request, followed, make_request
from bridge.origin import Origin
from engine.cue import LANES, Cue, Note
from engine.retiming import Rows, running_on, value_at

STEERING = ("avoid", "recipe", "literal", "transpose", "text_scale", "dynamics_scale", "timbre_scale")
OUTPUT = ("raw", "tail", "rate", "channels")
ROUNDING = 0.002  # in seconds or semitones, and 50 times this in dB: what a DAW's rounding may cost


def inherited(
    origin: Origin,
    prompt: str,
    seconds: float,
    found: Lanes,
    asked: Lanes,
    options: Mapping[str, Any],
    keeps_seed: bool,
) -> Request:
    given = {name: value for name, value in options.items() if value is not None}
    if not (old := origin.cue):
        assert origin.sound
        form = {"rate": origin.sound.rate, "channels": origin.sound.audio.shape[1]}
        return make_request(prompt, seconds, found, asked, form | given)
    settings = {name: getattr(old, name) for name in (*STEERING, *OUTPUT, *["seed"] * keeps_seed)}
    settings["loop"] = origin.is_whole_loop and seconds >= old.seconds
    if given.get("loop"):
        del settings["tail"]
    settings["start"] = origin.position
    settings |= given

    before = carried(origin, seconds)
    drawn = before.volume if origin.drawn else ()
    tapped = found.notes and before.hits == tuple(sorted({note.start for note in before.notes}))
    found = Lanes(
        volume=found.volume or before.volume,
        notes=found.notes or before.notes,
        hits=found.hits or (() if asked.hits or tapped else before.hits),
        beats=found.beats or before.beats,
    )
    asked = replace(
        asked,
        volume=asked.volume or drawn,
        brightness=asked.brightness or before.brightness,
        sketch=asked.sketch or before.sketch,
        timbre=asked.timbre or before.timbre,
    )
    prompt = prompt.strip() or old.prompt
    cue = make_request(prompt, seconds, found, asked, settings | {"follow": None, "loop": False}).cue
    new = {lane for lane in cue.follow if not _alike(cue, before, lane)}
    if (asked.beats or given.get("loop")) and cue.beats:
        new.add("grid")
    usual = {
        lane: old.follow.get(lane, 1.0)
        for lane in LANES
        if lane in new or (lane in old.follow and (cue.rows(lane) or (lane == "hits" and tapped)))
    }
    request = make_request(
        prompt, seconds, found, asked, settings | {"follow": followed(usual, given.get("follow"))}
    )
    repeats = [lane for lane in ("notes", "hits", "sketch") if lane in request.cue.follow.keys() - new]
    if repeats and seconds > origin.seconds + ROUNDING:
        notice = f"Past {origin.seconds:g} s the original's lanes repeat: {', '.join(repeats)}."
        request = replace(request, notices=(*request.notices, notice))
    lost = [f"The {x} of {origin.name} is missing, so it is not followed." for x in origin.lost if x in LANES]
    return replace(request, notices=(*request.notices, *lost))


def carried(origin: Origin, seconds: float) -> Lanes:
    """The origin's lanes over `seconds`. Past their end, what is played repeats and the rest holds."""
    old, start, kept = origin.cue, origin.start, origin.seconds
    assert old
    rows, sketch = Rows.of(old), old.sketch
    if not start and seconds == old.seconds == kept:
        return Lanes(**vars(rows), sketch=sketch, timbre=old.timbre)
    rows, period = rows.excerpt(start, min(kept, seconds)), None
    if seconds > kept + ROUNDING:
        beats = running_on(rows.beats, kept + min(rows.beats, default=0.0))
        period = max(beats[-1] - beats[0], kept) if len(beats) > 1 else kept  # whole beats
        if old.follow.keys() & {"notes", "hits", "sketch"}:
            again = rows.excerpt(0, seconds, period)
            volume = rows.volume if origin.drawn else again.volume
            rows = replace(rows, notes=again.notes, hits=again.hits, volume=volume)
        rows = replace(
            rows, beats=tuple(t for t in running_on(rows.beats, seconds) if t < seconds - ROUNDING)
        )
    if sketch:
        sketch = sketch.excerpt(start, min(kept, seconds), period or seconds, seconds)
    return Lanes(**vars(rows), sketch=sketch, timbre=sketch if old.timbre == old.sketch else old.timbre)


def same_steering(cue: Cue, origin: Origin) -> bool:
    """Whether the cue asks the model for what the origin did."""
    old, before = origin.cue, carried(origin, cue.seconds)
    assert old
    settings = all(getattr(cue, name) == getattr(old, name) for name in ("prompt", *STEERING))
    kept = {lane: pull for lane, pull in old.follow.items() if _held(before, lane)}
    if cue.loop and not old.loop and "grid" in cue.follow:  # which a loop adds by itself
        kept.setdefault("grid", 1.0)
    return settings and cue.follow == kept and all(_alike(cue, before, lane) for lane in cue.follow)


def _held(lanes: Lanes | Cue, lane: str) -> Any:
    return getattr(lanes, "beats" if lane == "grid" else lane)


def _alike(cue: Cue, before: Lanes, lane: str) -> bool:
    ours, theirs = _held(cue, lane), _held(before, lane)
    if ours == theirs or not (ours and theirs) or lane in ("sketch", "timbre"):
        return ours == theirs
    if lane in ("volume", "brightness"):
        times = [cue.seconds * (step + 0.5) / 997 for step in range(997)]
        return all(abs(value_at(ours, time) - value_at(theirs, time)) < 50 * ROUNDING for time in times)
    if lane == "notes":
        ours, theirs = (
            [x for note in notes for x in (note.start, note.end, note.pitch, *_bends(note))]
            for notes in (ours, theirs)
        )
    return len(ours) == len(theirs) and all(abs(a - b) < ROUNDING for a, b in zip(ours, theirs, strict=True))


def _bends(note: Note) -> list[float]:
    """Just after its start, and at each change from then on."""
    early = [value for time, value in note.bend if time <= note.start + ROUNDING]
    later = (point for point in note.bend if note.start + ROUNDING < point[0] < note.end)
    return [early[-1] if early else 0.0, *(x for point in later for x in point)]
