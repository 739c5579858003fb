"""What `prepare` found out about a model: `calibration.json`, in a folder with the heads it names."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from engine.errors import CueLatchError
from engine.files import explained, write_whole
from engine.sampling.recipes import Recipe

FORMAT = 1
FILE = "calibration.json"


class Yardstick(NamedTuple):
    """How a control is scored. Its error is the score itself, or with no unit, what a share lacks of 1."""

    score: str  # its name in the meter's reading
    words: str
    unit: str
    goal: float  # an error far under this is not worth any quality
    poor: float  # an error over this is worth a warning
    rows: tuple[str, ...]  # of the evaluation, whose tuning cues it is calibrated on

    def error(self, score: float) -> float:
        return score if self.unit else 1 - score

    def show(self, error: float) -> str:
        return f"{error:.2f} {self.unit}" if self.unit else f"{1 - error:.0%}"


# In the order of calibration: a control is tuned with those before it in place.
YARDSTICKS = {
    "notes": Yardstick("pitch_accuracy", "pitch accuracy", "", 0.03, 0.2, ("notes", "notes-fast")),
    "chords": Yardstick("chord_tones", "chord tones heard", "", 0.1, 0.3, ("chords",)),
    "hits": Yardstick("onset_f", "onset F", "", 0.05, 0.3, ("hits",)),
    "grid": Yardstick("beat_f", "beat F", "", 0.02, 0.25, ("grid", "grid-ramp", "grid-meter")),
    "volume": Yardstick(
        "error_db2", "volume error", "dB²", 0.3, 9.0, ("volume", "volume+notes", "volume+notes-fast")
    ),
    "sketch": Yardstick("error", "sketch error", "dB or st", 1.0, 6.0, ("sketch",)),
    "brightness": Yardstick("error_st", "brightness error", "st", 1.0, 6.0, ("brightness",)),
    "timbre": Yardstick("error_db", "timbre error", "dB", 1.5, 8.0, ("timbre",)),
}


class Outcome(NamedTuple):
    """Means over cues kept out of the search. Quality is the judge's belief in the prompt's class."""

    unguided_error: float
    error: float
    unguided_quality: float
    quality: float


@dataclass(frozen=True)
class Tuned:
    recipe: Recipe
    heads: str  # the name of a file in the same folder; empty where the recipe needs none
    outcomes: dict[str, Outcome]  # for each control that was calibrated
    family: str = ""  # of the adapter that it was calibrated with, if any


@dataclass(frozen=True)
class Profile:
    weights: dict[str, str]  # the hashes of the model that it is for
    steps: int
    window: int | None
    compass: tuple[int, int] | None = None  # the lowest and highest MIDI notes that it played in tune
    recipes: dict[str, Tuned] = field(default_factory=dict)

    @property
    def heads(self) -> set[str]:
        return {tuned.heads for tuned in self.recipes.values()} - {""}


def write_profile(folder: Path, profile: Profile) -> None:
    fields = asdict(profile)
    for name, tuned in profile.recipes.items():
        fields["recipes"][name]["outcomes"] = {key: one._asdict() for key, one in tuned.outcomes.items()}
    write_whole(folder / FILE, (json.dumps({"format": FORMAT, **fields}, indent=1) + "\n").encode())


def read_profile(folder: Path) -> Profile:
    path = folder / FILE
    with explained(f"read {path}"):
        data = path.read_bytes()
    try:
        fields = json.loads(data)
        if fields.pop("format") != FORMAT:
            raise CueLatchError(f"{path} is in a format that this version of cuelatch does not read.")
        recipes = {
            name: Tuned(
                Recipe.from_dict(tuned["recipe"]),
                Path(tuned["heads"]).name,  # a shared folder cannot point outside itself
                {control: Outcome(**one) for control, one in tuned["outcomes"].items()},
                tuned["family"],
            )
            for name, tuned in fields["recipes"].items()
        }
        return Profile(
            **{**fields, "recipes": recipes, "compass": fields["compass"] and tuple(fields["compass"])}
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise CueLatchError(f"{path} is damaged; delete it and run cuelatch prepare again.") from error
