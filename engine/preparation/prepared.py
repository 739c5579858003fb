"""A model with its heads and calibrated recipes."""

from __future__ import annotations

import shlex
from pathlib import Path

from engine.controls import steering
from engine.controls.control import played
from engine.cue import Cue
from engine.errors import CueLatchError
from engine.models.backbone import Backbone
from engine.models.heads import load_heads
from engine.models.weights import file_hash
from engine.preparation.profile import FILE, YARDSTICKS, Outcome
from engine.preparation.shelf import find_profile, prepared_models
from engine.sampling.readers import Reader, through_decoder, through_heads
from engine.sampling.takes import Plan


def load_reader(backbone: Backbone, reader: str, heads: Path) -> Reader:
    return (
        through_decoder(backbone)
        if reader == "decoder"
        else through_heads(reader, load_heads(heads, backbone))
    )


class Prepared:
    def __init__(self, backbone: Backbone) -> None:
        self.backbone, self.remedy = backbone, f"run cuelatch prepare {shlex.quote(backbone.name)}"
        if not (found := find_profile(backbone)):
            raise CueLatchError(f"The model {backbone.name} has no control heads yet; {self.remedy}.")
        folder, self.profile = found
        # All are read now, since a `prepare` that runs beside a bridge may replace their files.
        kinds = {(tuned.recipe.reader, tuned.heads) for tuned in self.profile.recipes.values()}
        self.readers = {heads: load_reader(backbone, reader, folder / heads) for reader, heads in kinds}
        self.hashes = {**backbone.hashes, "calibration": file_hash(folder / FILE)}  # which covers the heads'

    def plan(self, cue: Cue) -> Plan:
        tuned = self.profile.recipes.get(cue.recipe)
        missing = [name for name in steering(cue) if not tuned or name not in tuned.outcomes]
        if missing or not tuned:
            raise CueLatchError(
                f"The model {self.backbone.name} is not prepared for the {cue.recipe} recipe"
                f"{' on ' + ' and '.join(missing) if tuned else ''}; {self.remedy} --recipes {cue.recipe}"
                f"{' --audio FOLDER' if cue.recipe == 'latch-f' and not tuned else ''}."
            )
        return Plan(self.backbone, self.readers[tuned.heads], tuned.recipe, cue)

    def outcomes(self, cue: Cue) -> dict[str, Outcome]:
        return {name: self.profile.recipes[cue.recipe].outcomes[name] for name in steering(cue)}

    def notices(self, cue: Cue) -> list[str]:
        """What the model is known to do badly, of all that the cue asks."""
        notices = self.backbone.doubts(cue.prompt)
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
        if cue.avoid and self.profile.recipes[cue.recipe].recipe.cfg == 1:
            notices.append("This model samples without CFG, so the text to avoid has no effect.")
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
