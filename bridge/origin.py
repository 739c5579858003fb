"""The take or recording that `from` names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bridge.options import CHANGE_OPTIONS
from engine.cue import MAX_SECONDS, MAX_START, MAX_TAIL, MIN_SECONDS, SOUNDS, Cue, check_range, check_seconds
from engine.errors import CueLatchError
from engine.files import read_limited

if TYPE_CHECKING:
    from engine.recording import Recording

SLACK = 1e-3  # seconds by which two lengths may differ and be the same
MAX_RECORD = 200_000_000  # bytes


@dataclass(frozen=True)
class Origin:
    name: str
    sound: Recording | None  # from `start` on; None where only the record is left
    record: Mapping[str, Any] | None
    kept: Mapping[str, Recording]  # the recordings beside the take
    start: float
    trim: float | None  # how much of it counts, if that was said

    @cached_property
    def cue(self) -> Cue | None:
        """Of this take alone."""
        from bridge.records import sound_record

        if not self.record:
            return None
        with sound_record(self.name):
            sounds = {name: self.kept.get(name) for name in SOUNDS}
            follow = {lane: x for lane, x in self.record["cue"]["follow"].items() if lane not in self.lost}
            own = {"seed": self.record["seed"], "takes": 1, "follow": follow}
            return Cue.from_dict({**self.record["cue"], **sounds, **own})

    @property
    def lost(self) -> list[str]:
        """The recordings that its record names, and that no longer lie beside it."""
        return [name for name in SOUNDS if self.record and self.record["cue"][name] and name not in self.kept]

    @property
    def drawn(self) -> bool:
        return bool(self.record and self.record.get("drawn"))

    @property
    def is_whole_loop(self) -> bool:
        return bool(self.cue and self.cue.loop and not self.start and self.seconds == self.cue.seconds)

    @property
    def position(self) -> float | None:
        """On the timeline."""
        own = self.record.get("position") if self.record else None
        return own + self.start if isinstance(own, (int, float)) else None

    @property
    def seconds(self) -> float:
        """How much of it counts: not its tail, unless that is said."""
        own = self.cue.seconds - self.start if self.cue and self.start < self.cue.seconds else None
        stated = own if own and abs((self.trim or own) - own) <= SLACK else self.trim
        if self.sound and (not stated or stated > self.sound.seconds + 1 / self.sound.rate):
            return self.sound.seconds
        return stated or 0.0


def check_alone(options: Mapping[str, Any]) -> None:
    for option in CHANGE_OPTIONS[1:]:
        if options.get(option.key) is not None:
            raise CueLatchError(f"--{option.name} needs --from, to name the take that it changes.")


def read_origin(options: Mapping[str, Any], seconds: float | None) -> Origin | None:
    """No more of the audio is read than a take of `seconds` can use."""
    if not (path := options.get("from")):
        check_alone(options)
        return None
    from bridge.records import kept_sounds, parse_record, sound_record
    from bridge.take_files import record_path
    from engine.recording import read_source

    start, trim = options.get("from_start") or 0.0, options.get("from_seconds")
    check_range(f"The start in {path.name}", start, 0, MAX_START, " s")
    if trim is not None:
        check_range(f"The length to use of {path.name}", trim, MIN_SECONDS, MAX_SECONDS, " s")
    take = path.with_suffix(".wav") if path.suffix.lower() == ".json" else path
    record, kept = None, {}
    if take.suffix.lower() == ".wav" and record_path(take).is_file():
        record = parse_record(read_limited(record_path(take), MAX_RECORD), take.name)
    if record:
        with sound_record(take.name):
            kept = kept_sounds(take, record)
    length = min(filter(None, (seconds, trim, MAX_SECONDS * bool(record))), default=None)
    if length is not None:
        check_seconds(length)
        check_range("The tail", tail := options.get("tail") or MAX_TAIL * bool(record), 0, MAX_TAIL, " s")
        length += tail
    if record and not take.exists():
        return Origin(take.name, None, record, kept, start, trim)
    keeps = options.get("vary") is None or options.get("redo")  # some of its samples, as they are
    sound, whole = read_source(take if record else path, start, length, exactly=bool(keeps))
    with sound_record(take.name):
        if record and abs(whole - (rendered := record["cue"]["seconds"] + record["cue"]["tail"])) > SLACK:
            raise CueLatchError(
                f"{take.name} lasts {whole:g} s and was rendered with {rendered:g} s, so its lanes no longer "
                f"fit; move {record_path(take).name} away to use it as a plain recording."
            )
    return Origin(take.name, sound, record, kept, start, trim)
