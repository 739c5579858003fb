"""Finding a good setting in few tries, by moving along one axis at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

GAIN = 0.95  # a move must bring the cost under this share of what it was, or it may be only luck
LOST = 0.8  # while the cost is over this, its slope says nothing, so whole axes are tried


class Axis(NamedTuple):
    values: Sequence[Any]
    first: int  # the index to start from
    whole: bool = False  # its cost has more than one dip, so every value is tried once


def descend(axes: dict[str, Axis], cost: Callable[..., float], strides: Sequence[int]) -> dict[str, Any]:
    """The best values found for `cost`'s keyword arguments, in one sweep of the axes for each stride."""
    best = tuple(axis.first for axis in axes.values())

    def values(point: tuple[int, ...]) -> dict[str, Any]:
        return {name: axis.values[index] for (name, axis), index in zip(axes.items(), point, strict=True)}

    at = cache(lambda point: cost(**values(point)))

    def move(place: int, index: int) -> bool:
        nonlocal best
        point = (*best[:place], index, *best[place + 1 :])
        if better := GAIN * at(best) > at(point):
            best = point
        return better

    for sweep, stride in enumerate(strides):
        for place, axis in enumerate(axes.values()):
            indices, origin = range(len(axis.values)), best[place]
            for step in (stride, -stride):
                while best[place] + step in indices and move(place, best[place] + step):
                    pass
                if best[place] != origin:
                    break
            if sweep == 0 and (axis.whole or at(best) > LOST):
                for index in indices[origin % stride :: stride]:
                    move(place, index)
    return values(best)
