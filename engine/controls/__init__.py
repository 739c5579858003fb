"""A file for each control. `control.py` says what one holds."""

from __future__ import annotations

from types import ModuleType

from engine.controls import brightness, chords, grid, hits, notes, sketch, timbre, volume
from engine.controls.control import played
from engine.cue import Cue

# The rough sounds of the sketch and of volume are gains on those before them.
CONTROLS = {
    control.__name__.rpartition(".")[2]: control
    for control in (notes, chords, hits, grid, sketch, volume, brightness, timbre)
}
TEACHERS = {control.FEATURE: control for control in CONTROLS.values() if control is not sketch}


def steering(cue: Cue) -> dict[str, ModuleType]:
    """The controls that the cue's lanes call for."""
    followed = {name: control for name, control in CONTROLS.items() if control.LANE in cue.follow}
    if "chords" in followed and not played(cue.notes)[1].has_chords:
        del followed["chords"]
    return followed
