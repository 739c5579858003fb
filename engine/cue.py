"""The one request: a prompt, a length, a seed and lanes. Times are seconds from the take's start."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from engine.errors import CueLatchError

if TYPE_CHECKING:
    from engine.recording import Recording

LANES = ("volume", "notes", "hits", "grid", "sketch", "brightness", "timbre")
RECORDINGS = ("sketch", "timbre")  # the lanes that hold a sound
SOUNDS = (*RECORDINGS, "source")  # all the fields that do
RECIPES = ("fast", "paper", "latch-f", "readouts", "end-to-end")
UNITY_DBFS = -18.0  # the RMS level that 0 dB on the volume lane asks for

MIN_SECONDS = 0.01
OWN_COLOUR = 0.5  # a sketch that is taken less literally than this leaves the brightness to the prompt
MIN_LOOP = 0.25
MIN_REDO = 0.05
MAX_SECONDS = 600.0
MAX_TAIL = 60.0
MAX_START = 86_400.0  # seconds into a file
MAX_TAKES = 64
MAX_TOTAL_SECONDS = 3600.0  # all takes of one cue, which are held in memory together
MAX_ROWS = 500_000  # in one lane
MAX_TEXT = 2000  # characters of a prompt
MAX_SEED = 2**62
MAX_STRENGTH = 10.0
MAX_SCALE = 20.0
MAX_TRANSPOSE = 48.0
BRIGHTNESS_RANGE = (20.0, 20_000.0)
DB_RANGE = (-1000.0, 24.0)
RATE_RANGE = (8000, 192_000)

Curve = tuple[tuple[float, float], ...]  # (time, value) in time order; a repeated time is a jump


def check_range(what: str, value: float, low: float, high: float, unit: str = "") -> None:
    """Refuse a value outside low..high. NaN is outside every range."""
    if not low <= value <= high:
        first, last, given = (f"{x:g}" if isinstance(x, float) else str(x) for x in (low, high, value))
        raise CueLatchError(f"{what} must be from {first} to {last}{unit}, not {given}.")


def check_finite(what: str, values: Iterable[float]) -> None:
    for value in values:
        if not math.isfinite(value):
            raise CueLatchError(f"{what} holds {value}, which is not a finite number.")


def check_rows(lane: str, count: int) -> None:
    if count > MAX_ROWS:
        raise CueLatchError(f"The {lane} lane has more than {MAX_ROWS:,} rows; thin it out or select less.")


def check_seconds(seconds: float) -> None:
    if seconds <= 0:
        raise CueLatchError(f"The selection is empty: it is {seconds:g} s long.")
    check_range("The length of a take", seconds, MIN_SECONDS, MAX_SECONDS, " s")


def _in_order(curve: Curve) -> list[tuple[float, float]]:
    return sorted(((time, value) for time, value in curve), key=lambda point: point[0])


@dataclass(frozen=True)
class Note:
    start: float
    end: float
    pitch: float  # MIDI note number
    velocity: float = 100.0
    bend: Curve = ()  # semitones, each held until the next; 0 before the first

    def __post_init__(self) -> None:
        check_finite("A note", (self.start, self.end, *(x for point in self.bend for x in point)))
        if self.end <= self.start:
            raise CueLatchError(
                f"The note at {self.start:g} s must end after it starts, not at {self.end:g} s."
            )
        check_range("A note's pitch", self.pitch, 0, 127)
        check_range("A note's velocity", self.velocity, 0, 127)


@dataclass(frozen=True)
class Cue:
    """Making one checks it and puts its lanes in time order, so every Cue is fit to render."""

    prompt: str
    seconds: float
    seed: int = 0  # take number i uses seed + i
    volume: Curve = ()  # dB, joined by straight lines and held past both ends
    notes: tuple[Note, ...] = ()
    hits: tuple[float, ...] = ()
    beats: tuple[float, ...] = ()
    follow: dict[str, float] = field(default_factory=dict)  # the lanes that steer, and how hard (1 is usual)
    avoid: str = ""
    recipe: str = "fast"
    raw: bool = False
    takes: int = 1
    tail: float = 0.0
    rate: int = 44100
    channels: int | None = None  # None for the model's own
    sketch: Recording | None = None  # its time 0 is the take's start, and past its end it is silent
    timbre: Recording | None = None
    brightness: Curve = ()  # spectral centroid in Hz, joined and held as the volume is
    literal: float = 0.7  # from 0, the sketch's broad gesture only, to 1, its every detail
    transpose: float | None = None  # semitones for the sketch; None for octaves into the sound's own range
    text_scale: float | None = None  # the three guidance scales; None for the model's own
    dynamics_scale: float | None = None
    timbre_scale: float | None = None
    loop: bool = False
    source: Recording | None = None  # the sound that it is made from, [samples, channels]
    vary: float | None = None  # from 0, the source itself, to 1 or None, sound that owes it nothing
    restyle: bool = False  # the source is of another prompt or other lanes, and so gives way sooner
    redo: tuple[float, float] | None = None  # the only part of the source that changes

    def __post_init__(self) -> None:
        self._check_settings()
        self._check_lanes()
        self._check_changes()
        ordered: dict[str, list[Any]] = {
            "volume": _in_order(self.volume),
            "brightness": _in_order(self.brightness),
            "notes": sorted(self.notes, key=lambda note: (note.start, note.pitch, note.end, note.velocity)),
            "hits": sorted(set(self.hits)),
            "beats": sorted(set(self.beats)),
        }
        for name, rows in ordered.items():
            object.__setattr__(self, name, tuple(rows))
        object.__setattr__(self, "follow", {lane: pull for lane, pull in self.follow.items() if pull})

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Cue:
        """The inverse of `dataclasses.asdict`, also after a trip through JSON. Recordings come whole."""
        notes = [Note(**{**note, "bend": tuple(map(tuple, note["bend"]))}) for note in fields["notes"]]
        return cls(**{**fields, "notes": tuple(notes), "redo": fields["redo"] and tuple(fields["redo"])})

    def rows(self, lane: str) -> tuple[Any, ...]:
        """What a lane holds. A recording is one row."""
        held = getattr(self, "beats" if lane == "grid" else lane)
        return held if lane not in RECORDINGS else (held,) if held else ()

    def sounds(self) -> dict[str, Recording]:
        return {name: sound for name in SOUNDS if (sound := getattr(self, name))}

    def _check_settings(self) -> None:
        if not self.prompt.strip():
            raise CueLatchError('The prompt is empty; name a sound, such as "bowed cello".')
        if max(len(self.prompt), len(self.avoid)) > MAX_TEXT:
            raise CueLatchError(f"The prompt and the text to avoid may hold {MAX_TEXT} characters each.")
        if self.recipe not in RECIPES:
            raise CueLatchError(f"The recipe must be one of {', '.join(RECIPES)}, not {self.recipe!r}.")
        check_seconds(self.seconds)
        check_range("The seed", self.seed, 0, MAX_SEED)
        check_range("The number of takes", self.takes, 1, MAX_TAKES)
        check_range("The tail", self.tail, 0, MAX_TAIL, " s")
        check_range("The sample rate", self.rate, *RATE_RANGE, " Hz")
        if self.channels is not None:
            check_range("The number of channels", self.channels, 1, 2)
        check_range("How literally the sketch is taken", self.literal, 0, 1)
        if self.transpose is not None:
            check_range("The transposition", self.transpose, -MAX_TRANSPOSE, MAX_TRANSPOSE, " semitones")
        for name in ("text", "dynamics", "timbre"):
            if (scale := getattr(self, f"{name}_scale")) is not None:
                check_range(f"The {name} scale", scale, 0, MAX_SCALE)
        if self.takes * (self.seconds + self.tail) > MAX_TOTAL_SECONDS:
            raise CueLatchError(
                f"The takes of one cue may last {MAX_TOTAL_SECONDS:g} s in all; ask for fewer."
            )

    def _check_changes(self) -> None:
        if self.loop:
            check_range("The length of a loop", self.seconds, MIN_LOOP, MAX_SECONDS, " s")
            if self.tail:
                raise CueLatchError("A loop has no tail; its end rings into its start.")
        if self.vary is not None:
            check_range("The amount of variation", self.vary, 0, 1)
        if self.redo:
            start, end = self.redo
            if not 0 <= start <= min(end, self.seconds + self.tail) - MIN_REDO + 1e-9:
                raise CueLatchError(
                    f"The part to redo, {start:g} to {end:g} s, must cover at least {MIN_REDO:g} s of "
                    f"the take, which runs from 0 to {self.seconds + self.tail:g} s."
                )

    def _check_lanes(self) -> None:
        for lane in LANES:
            check_rows(lane, len(self.rows(lane)))
        check_finite("The volume lane", (x for point in self.volume for x in point))
        check_finite("The hits lane", self.hits)
        check_finite("The grid lane", self.beats)
        for time, level in self.volume:
            check_range(f"The volume at {time:g} s", level, *DB_RANGE, " dB")
        check_finite("The brightness lane", (time for time, _ in self.brightness))
        for time, hertz in self.brightness:
            check_range(f"The brightness at {time:g} s", hertz, *BRIGHTNESS_RANGE, " Hz")
        for lane, strength in self.follow.items():
            if lane not in LANES:
                raise CueLatchError(f"There is no lane called {lane!r}; the lanes are {', '.join(LANES)}.")
            if not self.rows(lane):
                raise CueLatchError(f"The {lane} lane cannot be followed, because it is empty here.")
            check_range(f"The strength of the {lane} lane", strength, 0, MAX_STRENGTH)
