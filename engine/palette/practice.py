"""How signals are made rough and left out in training, so that an adapter can do with any few of them."""

from __future__ import annotations

import math
from functools import cache

import torch
from torch import Tensor

from engine.controls import volume
from engine.palette.signals import SIZES, blurred, mean_timbre, part

MAX_BLUR = 1.0  # seconds
SPANS = (0.25, 2.5)  # seconds over which a swell is taken
SKETCHED = 0.4  # the share of rows that practise a sketch; the others practise lanes
BARE = 0.45  # the share with no signal at all, of rows whose sound needs none to be explained
# The odds that each signal is kept, among lanes and in a sketch.
ODDS = {
    "loudness": (0.0, 0.9),
    "pitch": (0.0, 0.6),
    "centroid": (0.08, 0.7),
    "timbre": (0.06, 0.3),
    "swell": (0.45, 0.08),
    "notes": (0.7, 0.06),
    "attacks": (0.6, 0.15),
    "beats": (0.4, 0.03),
    "blur": (0.0, 0.0),
}
# Things done to a sound that nobody expects unasked, and the signals that must then ask for them.
TIES = {
    "ridden": (("swell",), ("loudness",)),
    "performed": ((), ("loudness", "centroid")),
    "sung": (("notes",), ("pitch",)),
}


def roughened(signals: Tensor, frame_rate: float, sounding: Tensor | None = None) -> Tensor:
    """With a swell, taken where the clips are `sounding`, and one random blur for the whole batch."""
    wide, long = torch.rand(2).tolist()
    rough = blurred(signals, MAX_BLUR * wide**4, frame_rate)
    still = torch.rand(len(signals), 1, 1, device=signals.device) < 0.6
    part(rough, "timbre").copy_(torch.where(still, mean_timbre(signals), part(signals, "timbre")))

    span = SPANS[0] * (SPANS[1] / SPANS[0]) ** long
    power = (10 ** (part(signals, "loudness") * volume.SPREAD_DB / 10)).mean(2)
    counts = torch.ones_like(power) if sounding is None else sounding.float()
    reach = round(span * frame_rate / 2)
    level = 10 * volume.local_mean(power, counts, reach).log10()
    swell = torch.stack([level / volume.SPREAD_DB, torch.full_like(level, math.log(span))], 2)
    part(rough, "swell").copy_(torch.where(counts[..., None] > 0, swell, math.nan))
    return rough


@cache
def _tables(device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    odds = torch.tensor([ODDS[name] for name in SIZES]).T
    needs = torch.tensor([[[name in use for name in SIZES] for use in uses] for uses in TIES.values()])
    owners = torch.arange(len(SIZES)).repeat_interleave(torch.tensor(list(SIZES.values())))
    return odds.to(device), needs.transpose(0, 1).to(device), owners.to(device)


def dropped(signals: Tensor, ties: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Each row with some signals left out, and whether it has none. `ties` is bool [batch, len(TIES)]."""
    count, device, names = len(signals), signals.device, list(SIZES)
    odds, needs, owners = _tables(device)
    if ties is None:
        ties = torch.zeros(count, len(TIES), dtype=torch.bool, device=device)
    use = ((torch.rand(count, device=device) < SKETCHED) | ties[:, list(TIES).index("performed")]).long()
    bare = (torch.rand(count, device=device) < BARE) & ~ties.any(1)
    drawn = torch.rand(count, len(SIZES), device=device) < odds[use]
    kept = dict(zip(names, ((drawn & ~bare[:, None]) | (needs[use] & ties[..., None]).any(1)).T, strict=True))
    kept["attacks"] = kept["attacks"] | kept["notes"]
    kept["pitch"] = kept["pitch"] & ~kept["notes"]
    kept["blur"] = kept["loudness"] | kept["pitch"] | kept["centroid"]
    return torch.where(torch.stack(list(kept.values()), 1)[:, None, owners], signals, math.nan), bare
