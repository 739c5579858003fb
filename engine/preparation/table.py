"""What a prepared model follows, and how well."""

from __future__ import annotations

from engine.preparation.calibration import TOLERANCE, means
from engine.preparation.profile import YARDSTICKS, Profile

HEADER = ("recipe", "lane", "score", "unguided", "guided", "class heard", "by", "follows")


def summary(profile: Profile, frame_seconds: float) -> str:
    rows = [HEADER]
    for name, tuned in profile.recipes.items():
        for control, stick in YARDSTICKS.items():
            if one := tuned.outcomes.get(control):
                scores = stick.words, stick.show(one.unguided_error), stick.show(one.error)
                quality = f"{one.unguided_quality:.0%} to {one.quality:.0%}"
                verdict = "poorly" if one.error > stick.poor else "well"
                verdict += ", less like the prompt" * (one.unguided_quality - one.quality > TOLERANCE)
                used = ", ".join(means(tuned.recipe, control)) or "nothing that holds quality"
                rows.append((name, control, *scores, quality, used, verdict))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    window = f", on a window of {profile.window * frame_seconds:.1f} s or more" if profile.window else ""
    lines += ["", f"The fast recipe takes {profile.steps} steps{window}."]
    if profile.compass:
        lines.append("Notes came out in tune from MIDI {} to {}.".format(*profile.compass))
    return "\n".join(lines)
