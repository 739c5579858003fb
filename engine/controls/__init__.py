"""A file for each control. `control.py` says what one holds."""

from __future__ import annotations

from types import ModuleType

from engine.controls import chords, grid, hits, notes, volume
from engine.controls.control import played
from engine.cue import Cue

# Volume comes last, since its rough sound is a gain on the others'.
CONTROLS = {"notes": notes, "chords": chords, "hits": hits, "grid": grid, "volume": volume}


def steering(cue: Cue) -> dict[str, ModuleType]:
    """The controls that the cue's lanes call for."""
    followed = {name: control for name, control in CONTROLS.items() if control.LANE in cue.follow}
    if "chords" in followed and not played(cue.notes)[1].has_chords:
        del followed["chords"]
    return followed
