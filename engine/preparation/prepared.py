"""A model with its heads and calibrated recipes."""

from __future__ import annotations

from pathlib import Path

from engine.controls import steering
from engine.controls.control import played
from engine.cue import Cue
from engine.errors import CueLatchError
from engine.models.backbone import Backbone
from engine.models.heads import load_heads
from engine.models.weights import file_hash
from engine.palette.adapter import load_palette
from engine.preparation.profile import FILE, YARDSTICKS, Outcome, Tuned
from engine.preparation.shelf import find_adapter, find_profile, prepared_models
from engine.sampling.readers import Reader, through_decoder, through_heads
from engine.sampling.recipes import ADAPTED
from engine.sampling.takes import Plan
from engine.shell import command_line


def load_reader(backbone: Backbone, reader: str, heads: Path) -> Reader:
    return (
        through_decoder(backbone)
        if reader == "decoder"
        else through_heads(reader, load_heads(heads, backbone))
    )


def _adapter_file(backbone: Backbone, choice: str | None) -> Path | None:
    """`choice` is a file, "none", or else the model's own, if it has one."""
    if choice is None:
        return find_adapter(backbone)
    return None if choice == "none" else Path(choice)


class Prepared:
    def __init__(self, backbone: Backbone, adapter: str | None = None) -> None:
        self.backbone, self.remedy = backbone, f"run cuelatch prepare {command_line([backbone.name])}"
        if not (found := find_profile(backbone)):
            raise CueLatchError(f"The model {backbone.name} has no control heads yet; {self.remedy}.")
        folder, self.profile = found
        # All are read now, since a `prepare` that runs beside a bridge may replace their files.
        kinds = {(tuned.recipe.reader, tuned.heads) for tuned in self.profile.recipes.values()}
        self.readers = {heads: load_reader(backbone, reader, folder / heads) for reader, heads in kinds}
        self.hashes = {**backbone.hashes, "calibration": file_hash(folder / FILE)}  # which covers the heads'
        path = _adapter_file(backbone, adapter)
        self.palette = load_palette(path, backbone) if path else None
        if path:
            self.hashes["adapter"] = file_hash(path)

    def tuned(self, cue: Cue) -> Tuned | None:
        """An adapter cannot follow one lane loosely and another closely, so then heads follow them all."""
        adapted, controls = self.profile.recipes.get(ADAPTED), steering(cue)
        if adapted and self.palette and adapted.family == self.palette.family and cue.recipe == "fast":
            loose = any(
                cue.follow[lane] < 1 for lane in cue.follow.keys() & {"volume", "notes", "hits", "grid"}
            )
            if controls and not loose and controls.keys() <= adapted.outcomes.keys():
                return adapted
        return self.profile.recipes.get(cue.recipe)

    def plan(self, cue: Cue) -> Plan:
        tuned = self.tuned(cue)
        missing = [name for name in steering(cue) if not tuned or name not in tuned.outcomes]
        if missing or not tuned:
            raise CueLatchError(
                f"The model {self.backbone.name} is not prepared for the {cue.recipe} recipe"
                f"{' on ' + ' and '.join(missing) if tuned else ''}; {self.remedy} --recipes {cue.recipe}"
                f"{' --audio FOLDER' if cue.recipe == 'latch-f' and not tuned else ''}."
            )
        return Plan(self.backbone, self.readers[tuned.heads], tuned.recipe, cue, self.palette)

    def outcomes(self, cue: Cue) -> dict[str, Outcome]:
        tuned = self.tuned(cue)
        return {name: tuned.outcomes[name] for name in steering(cue)} if tuned else {}

    def notices(self, cue: Cue) -> list[str]:
        """What the model is known to do badly, of all that the cue asks."""
        # An adapter may have taught the built-in model sounds that it knows nothing of by itself.
        taught = self.palette and self.palette.always and self.backbone.examples
        notices = [] if taught else self.backbone.doubts(cue.prompt)
        poor = {
            name: one.error for name, one in self.outcomes(cue).items() if one.error > YARDSTICKS[name].poor
        }
        notices += [self._poorly(name, error, cue.recipe) for name, error in poor.items()]
        if "notes" in cue.follow and "notes" not in poor and self.profile.compass:
            low, high = self.profile.compass
            if not all(low <= note.pitch <= high for note in played(cue.notes)[0].notes):
                notices.append(
                    f"Some notes lie outside MIDI {low} to {high}, where this model often misses the pitch."
                )
        return notices

    def _poorly(self, control: str, error: float, recipe: str) -> str:
        stick = YARDSTICKS[control]
        rivals = [
            (profile.recipes["fast"].outcomes[control].error, model)
            for model, profile in prepared_models()
            if "fast" in profile.recipes and control in profile.recipes["fast"].outcomes
        ]
        least, better = min(rivals, default=(error, ""))
        how = "" if recipe == "fast" else f" under the {recipe} recipe"
        figure = f"{stick.words} {stick.show(error)}"
        notice = f"The model {self.backbone.name} follows {control} poorly{how} ({figure})"
        if least < error:
            notice += f"; {better}{' under fast' if how else ''} does better ({stick.show(least)})"
        return notice + "."
