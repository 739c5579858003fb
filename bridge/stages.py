"""Progress bars for work that goes in stages."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from tqdm import tqdm

BAR = "{desc:>20} {percentage:3.0f}% |{bar:24}| {elapsed}<{remaining}{postfix}"


@contextmanager
def stage_bars() -> Iterator[Callable[[str, float, str], None]]:
    """A function to call with a stage's name, the fraction of it done, and a remark."""
    bars: dict[str, tqdm] = {}
    follower = os.environ.get("RANK", "0") != "0"  # of several processes, the first speaks for all
    pause = 0.1 if sys.stderr.isatty() else 10.0

    with ExitStack() as current:

        def report(stage: str, fraction: float, remark: str) -> None:
            if stage not in bars:
                current.close()
                bars[stage] = current.enter_context(
                    tqdm(
                        desc=stage,
                        total=1,
                        initial=fraction,
                        bar_format=BAR,
                        disable=follower,
                        mininterval=pause,
                    )
                )
            bars[stage].set_postfix_str(remark, refresh=False)
            bars[stage].update(fraction - bars[stage].n)

        yield report
