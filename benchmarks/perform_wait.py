"""From the end of a 3 s phrase to its take: `cuelatch perform` and a real model, on a virtual device.

python benchmarks/perform_wait.py VOICE.wav [OPTIONS OF PERFORM]
"""

from __future__ import annotations

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soxr

from engine.recording import read_recording

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from studio import RATE, open_studio

RUNS, SECONDS, REST = 7, 3, 2
PROGRAM = "import sys; from bridge.cli import main; sys.exit(main())"


def main() -> None:
    voice = read_recording(Path(sys.argv[1]), seconds=SECONDS)
    sound = soxr.resample(voice.audio / np.abs(voice.audio).max() / 2, voice.rate, RATE)
    waits = []
    with tempfile.TemporaryDirectory() as folder, open_studio(Path(folder)) as studio:
        running = studio.perform("--speaker", "none", *sys.argv[2:], program=PROGRAM)
        for _ in range(RUNS):
            studio.play(sound)
            waits.append(running.take()[1])
            time.sleep(REST)
        running.end(interrupt=True)
    print(f"median {statistics.median(waits):.2f} s, longest {max(waits):.2f} s, over {RUNS} phrases")


if __name__ == "__main__":
    main()
