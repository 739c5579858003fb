"""What the REAPER scripts and the bridge add to a render, with stand-ins for REAPER and the renderer.

python benchmarks/reaper_latency.py
"""

from __future__ import annotations

import io
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, redirect_stdout
from pathlib import Path

import numpy as np

from bridge.cli import main as cuelatch
from bridge.jobs import JobQueue
from bridge.osc.mailbox import MailboxTransport
from bridge.osc.service import Service
from bridge.osc.transport import serving

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from conftest import StandInRenderer
from reaper_stand_in import Reaper
from sessions import as_rpp, example

RUNS = 50
SECONDS = 6
TICK = 1 / 30  # s between REAPER's calls of a deferred script


def measure(reaper: Reaper, media: Path) -> Iterator[float]:
    """Milliseconds from the action, at a random moment between two ticks, to the item."""
    for phase in np.random.default_rng(0).uniform(0, TICK, RUNS):
        project = reaper.open(as_rpp(example()), media)
        project.children[0].selected, project.selection = True, (0, SECONDS)
        reaper.answers = [{"Prompt": "cello"}]
        reaper.press("Settings")
        reaper.settle()
        time.sleep(-time.perf_counter() % TICK + phase)
        began, tracks = time.perf_counter(), len(project.children)
        reaper.press("Render selection")
        while len(project.children) == tracks:
            assert reaper.scripts, reaper.messages
            time.sleep(-time.perf_counter() % TICK)
            reaper.resume(reaper.scripts[0], True)
        yield 1000 * (time.perf_counter() - began)
        reaper.quit()


def main() -> None:
    with tempfile.TemporaryDirectory() as name, closing(MailboxTransport(Path(name, "mailbox"))) as mailbox:
        with redirect_stdout(io.StringIO()):
            cuelatch(["install", "reaper", "--path", name, "--mailbox", str(mailbox.folder)])
        jobs = JobQueue(StandInRenderer(), Path(name, "takes"), lambda *_: None)
        with closing(jobs), serving([mailbox], Service(jobs)):
            times = list(measure(Reaper("lua5.4", Path(name, "Scripts/cuelatch")), Path(name, "media")))
    middle, high = np.percentile(times, [50, 95])
    print(f"{SECONDS} s cue: median {middle:.0f} ms, 95th percentile {high:.0f} ms")


if __name__ == "__main__":
    main()
