"""What a check reports."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

FAULT = "FAULT"


class Finding(NamedTuple):
    level: str
    text: str
    fix: str = ""


fine = partial(Finding, "ok")
warning = partial(Finding, "note")  # rendering works all the same
fault = partial(Finding, FAULT)
