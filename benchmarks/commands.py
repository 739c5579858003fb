"""Time commands from a cold start, on small and large inputs: to the first line, to the end, and memory.

python -m benchmarks.commands [NAME...]
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import mido
import numpy as np
import psutil
import soundfile

CUELATCH = [sys.executable, "-c", "import sys; from bridge.cli import main; sys.exit(main())"]
THREE = "render clarinet --midi song.mid --follow auto,grid"
CASES = {
    "help": "--help",
    "lanes": "lanes --midi song.mid",
    "shortest": "render click --seconds 0.2",
    "unguided": "render rain --seconds 8",
    "three lanes": f"{THREE} --seconds 8",
    "eight takes": f"{THREE} --seconds 8 --takes 8",
    "loop": f"{THREE} --seconds 8 --loop",
    "one minute": f"{THREE} --seconds 60",
    "five minutes": f"{THREE} --seconds 300 -o long.wav",
    "redo in those": "render --from long.wav --redo 150-152",
    "100,000 points": "render rain --volume lane.csv --seconds 60",
    "long sketch": "render siren --sketch hum.wav",
}


def write_inputs(folder: Path) -> None:
    rng, song = np.random.default_rng(0), mido.MidiFile()
    track = song.add_track()
    for pitch, velocity in rng.integers((55, 70), (76, 110), (600, 2)).tolist():
        track.append(mido.Message("note_on", note=pitch, velocity=velocity, time=80 * bool(track)))
        track.append(mido.Message("note_off", note=pitch, time=400))
    song.save(folder / "song.mid")
    times = np.linspace(0, 60, 100_000)
    np.savetxt(folder / "lane.csv", np.c_[times, 10 * np.sin(times) - 10], "%.5f", ",")
    times = np.arange(150 * 44100) / 44100
    hum = np.sin(2 * np.pi * 200 * times + 200 * np.sin(times)) * (times % 3 < 2)
    soundfile.write(folder / "hum.wav", 0.3 * hum, 44100)


def timed(command: list[str], folder: Path) -> str:
    """`render` prints its first line once the takes are on disk, and scores them afterwards."""
    start, sizes = time.perf_counter(), [0]
    with psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:

        def watch() -> None:
            with suppress(psutil.Error):
                while True:
                    sizes.append(process.memory_info().rss)
                    time.sleep(0.02)

        threading.Thread(target=watch, daemon=True).start()
        process.stdout.readline()
        first, early = time.perf_counter() - start, max(sizes)
        process.stdout.read()
    if process.returncode:
        raise SystemExit(f"{command[3:]} failed")
    last = time.perf_counter() - start
    return f"{first:.2f} s | {early / 1e9:.2f} GB | {last:.2f} s | {max(sizes) / 1e9:.2f} GB"


def main() -> None:
    print("| Command | To the take | Memory | To the end | Memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name))
        print(f"| `import torch` | {timed([sys.executable, '-uc', 'import torch; print()'], folder)} |")
        for case in sys.argv[1:] or CASES:
            print(f"| {case} | {timed(CUELATCH + CASES[case].split(), folder)} |", flush=True)


if __name__ == "__main__":
    main()
