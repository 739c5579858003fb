"""A request for an earlier take: again, varied, repaired or extended."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from bridge.inheritance import inherited, same_steering
from bridge.lanes import Lanes, Request, make_request
from bridge.origin import SLACK, Origin
from engine.cue import Cue
from engine.errors import CueLatchError

if TYPE_CHECKING:
    from engine.recording import Recording

RETOUCH = 0.1  # seconds at the end of an original in which its extension takes over
RESTEER, CLOSE = 0.65, 0.25  # the variation that follows a changed lane or prompt, and that closes a loop
LOOSELY = 0.45  # how literally a restyled recording is taken


@dataclass(frozen=True)
class Replay:
    """A seed makes the same performance only on the weights and the kind of device that made it first."""

    record: Mapping[str, Any]
    otherwise: Request | str  # the same from the take's audio, or why that cannot be had

    def suits(self, hashes: Mapping[str, str], device: str) -> bool:
        return (
            self.record["hashes"] == hashes
            and str(self.record.get("device")).split(":")[0] == device.split(":")[0]
        )

    def instead(self) -> Request:
        if isinstance(self.otherwise, str):
            raise CueLatchError(self.otherwise)
        return self.otherwise


def changed_request(
    origin: Origin | None, prompt: str, seconds: float, found: Lanes, asked: Lanes, options: Mapping[str, Any]
) -> Request:
    """As `make_request`. What is not given is the origin's."""
    if not origin:
        return make_request(prompt, seconds, found, asked, options)
    longer, old = seconds > origin.seconds + SLACK, origin.cue
    if not longer and seconds > origin.seconds - SLACK:
        seconds = origin.seconds
    vary, redo = options.get("vary"), options.get("redo")
    if vary == 0 and not redo and (longer or options.get("loop")):  # those change it all the same
        vary = None
    if not (old or prompt.strip()):
        raise CueLatchError(f"{origin.name} has no record beside it, so name the sound with a prompt.")
    if not (old or longer or redo or options.get("loop") or vary is not None):
        raise CueLatchError(f"{origin.name} has no record to make it again from; add --vary to restyle it.")
    if longer and redo:
        raise CueLatchError("Redo a part and extend a take one at a time.")
    anew = longer or redo or vary is not None
    if vary and origin.sound and not (old or found.notes or found.hits or asked.hits or asked.sketch):
        asked = _timing_of(origin.sound, asked)
        if options.get("literal") is None:
            options = {**options, "literal": LOOSELY}
    request = inherited(origin, prompt, seconds, found, asked, options, keeps_seed=not anew)
    cue = request.cue
    if redo:
        if cue.loop and not (origin.is_whole_loop and _is_whole(origin, cue)):
            raise CueLatchError(f"Make a loop of {origin.name} first, and then redo a part of that.")
        return _from_audio(request, origin, vary, redo)
    if longer and vary is None and (not cue.loop or origin.is_whole_loop):
        return _extended(request, origin, origin.seconds)
    if anew:
        return _from_audio(request, origin, CLOSE if vary is None else vary)
    return _again(request, origin, seeded=options.get("seed") is not None)


def _is_whole(origin: Origin, cue: Cue) -> bool:
    return bool(origin.cue and not origin.start and abs(cue.seconds - origin.cue.seconds) <= SLACK)


def _again(request: Request, origin: Origin, seeded: bool) -> Request:
    """The seed gives the same performance on the same canvas. On any other, the audio has to."""
    cue, old, record = request.cue, origin.cue, origin.record
    same = bool(old) and same_steering(cue, origin)
    whole = old and _is_whole(origin, cue) and (cue.tail, cue.loop) == (old.tail, old.loop)

    def from_audio() -> Request:
        if not same or seeded or cue.takes > 1 or (cue.loop and not whole):
            return _from_audio(request, origin, RESTEER if old and not same else CLOSE)
        if _sound(origin).seconds < cue.seconds + cue.tail - SLACK:
            return _extended(request, origin, _sound(origin).seconds)
        return _from_audio(request, origin, 0.0)

    if not (old and record and whole) or origin.lost or (old.source and not same):
        return from_audio()
    if same and origin.sound and record.get("count") != 1 and record.get("device") != "cpu" and not seeded:
        return from_audio()  # a GPU rounds a take by what else is in its batch
    otherwise = f"{origin.name} is missing, and its record is for other weights or another device."
    again = replace(cue, source=old.source, vary=old.vary, restyle=old.restyle, redo=old.redo)
    return replace(request, cue=again, replay=Replay(record, from_audio() if origin.sound else otherwise))


def _extended(request: Request, origin: Origin, kept: float) -> Request:
    end = request.cue.seconds + request.cue.tail
    longer = _from_audio(request, origin, None, (max(kept - RETOUCH, 0), end), kept)
    if not (longer.cue.loop and longer.cue.source):
        return longer
    # It ends as the original did, since that is what leads into its start.
    return replace(longer, cue=replace(longer.cue, source=longer.cue.source.ending_at(end)))


def _timing_of(sound: Recording, asked: Lanes) -> Lanes:
    """A recording has no lanes, so it gives its own: its level, and its attacks and tune as a sketch."""
    from engine.tracing import level_lane, mono_sketch

    if not sound.audio.any():
        raise CueLatchError(f"{sound.name} is silent there, so there is nothing to restyle.")
    return replace(asked, volume=asked.volume or level_lane(sound), sketch=mono_sketch(sound))


def _from_audio(
    request: Request,
    origin: Origin,
    vary: float | None,
    redo: tuple[float, float] | None = None,
    kept: float | None = None,
) -> Request:
    cue, sound = request.cue, _sound(origin)
    if kept is None:
        kept = origin.seconds if cue.seconds > origin.seconds + SLACK else cue.seconds + cue.tail
    source = replace(sound, audio=sound.audio[: round(kept * sound.rate)])
    if redo and vary is None:  # then it says only whether the new sound is to match the old
        restyle = bool(origin.cue and origin.cue.prompt != cue.prompt)
    else:
        restyle = not same_steering(cue, origin) if origin.cue else bool(cue.follow.keys() - {"grid"})
    if redo:  # its samples stay as they are
        cue = replace(cue, rate=source.rate, channels=source.audio.shape[1])
    return replace(request, cue=replace(cue, source=source, vary=vary, restyle=restyle, redo=redo))


def _sound(origin: Origin) -> Recording:
    if not origin.sound:
        raise CueLatchError(
            f"{origin.name} is missing; make it again from its record, with no change, first."
        )
    return origin.sound
