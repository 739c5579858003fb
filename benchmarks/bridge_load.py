"""How a `serve` process bears load: the time to each take, its memory, and how soon it answers `ping`.

python benchmarks/bridge_load.py [--model MODEL] [--only WORD]

Without --model the renderer is a stand-in that takes no time, and nothing is scored.
"""

from __future__ import annotations

import argparse
import multiprocessing
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil
import soundfile

from ableton_scripts import osc
from bridge import cli
from bridge.osc.stream import Stream

CLIENTS = 8
PING_EVERY = 0.01  # s
IDS = map(str, count())

Load = list[list[bytes]]  # for each client, the cues that it sends one after another


def cue(*parts: tuple[Any, ...], seconds: float = 1.0) -> bytes:
    name = next(IDS)
    every = [("new", "cello", seconds), *parts, ("render",)]
    return osc.bundle(osc.message(f"cue/{address}", name, *rest) for address, *rest in every)


def crowd(cues: int) -> Load:
    parts = ("volume", 0, -30, 1, 0), ("notes", 0, 1, 48, 100)
    return [[cue(*parts) for _ in range(cues // CLIENTS)] for _ in range(CLIENTS)]


def stand_in_loads(folder: Path) -> Iterator[tuple[str, Load]]:
    for turn in ("first", "second"):
        yield f"1,000 cues from {CLIENTS} clients, {turn} time", crowd(1000)
    for size in (1000, 10_000, 100_000):
        points = [(i / size, -i / size) for i in range(size)]
        notes = [(i / size, (i + 1) / size, 48 + i % 12, 100) for i in range(size)]
        yield f"{size:,} points in one message", [[cue(("volume", *np.ravel(points)))]]
        yield f"{size:,} points, a message each", [[cue(*(("volume", *point) for point in points))]]
        yield f"{size:,} notes in one message", [[cue(("notes", *np.ravel(notes)))]]
    for seconds in (6, 600):
        path = folder / f"{seconds}.flac"
        soundfile.write(path, np.resize(np.sin(np.arange(48_000) / 20), 48_000 * seconds), 48_000)
        yield f"a sketch of {seconds} s", [[cue(("set", "sketch", str(path)), seconds=seconds)]]


def serve(words: list[str], stand_in: bool) -> None:
    def render(cue: Any, progress: Any) -> Any:
        take = SimpleNamespace(audio=np.zeros((cue.rate, 1), np.float32), rate=cue.rate, seed=cue.seed)
        return SimpleNamespace(takes=[take], notices=[])

    if stand_in:
        renderer = SimpleNamespace(model="stand-in", device="cpu", hashes={}, render=render, warm_up=int)
        engine: Any = SimpleNamespace(Renderer=lambda *_: renderer)
        sys.modules["engine.render"] = engine
        patch("bridge.scoring.Scorer.submit", lambda *_: None).start()
    with tempfile.TemporaryFile("w") as sys.stdout, tempfile.TemporaryFile("w") as sys.stderr:
        cli.main(words)


def ping(port: int) -> str:
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(600)
        client.connect(("127.0.0.1", port))
        client.send(osc.message("ping"))
        return osc.read(client.recv(4096))[0]


def send(port: int, cues: list[bytes]) -> None:
    with closing(Stream(socket.create_connection(("127.0.0.1", port)))) as stream:
        for packet in cues:
            stream.send(packet)
            while (heard := osc.read(stream.wait()))[0] != "take":
                assert heard[0] != "error", heard


def measure(server: psutil.Process, port: int, load: Load) -> str:
    began, spent = time.perf_counter(), sum(server.cpu_times()[:2])
    waits: list[float] = []
    with ThreadPoolExecutor(len(load)) as pool:
        clients = [pool.submit(send, port, cues) for cues in load]
        while not waits or not all(client.done() for client in clients):
            asked = time.perf_counter()
            ping(port)
            waits.append(1000 * (time.perf_counter() - asked))
            time.sleep(PING_EVERY)
    for client in clients:
        client.result()
    times = f"{time.perf_counter() - began:.2f} | {sum(server.cpu_times()[:2]) - spent:.2f}"
    pings = " | ".join(f"{wait:.1f}" for wait in np.percentile(waits, [50, 99, 100]))
    return f"{times} | {server.memory_info().rss / 1e6:.0f} | {pings}"


def wait_until_ready(process: Any, port: int) -> None:
    while process.is_alive():
        time.sleep(0.2)
        try:
            if ping(port) == "pong":
                return
        except ConnectionError:
            pass
    raise SystemExit("The bridge did not start; run cuelatch serve with this model to see why.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--only", default="", help="run the loads whose names hold this")
    args = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as name:
        words = ["serve", "--port", str(port), "--mailbox", f"{name}/mailbox", "--takes-dir", f"{name}/takes"]
        words += ["--model", args.model] if args.model else []
        process = multiprocessing.get_context("spawn").Process(target=serve, args=(words, not args.model))
        process.start()
        try:
            wait_until_ready(process, port)
            print("| Load | s | CPU s | MB after | ping, median ms | 99th percentile | longest |")
            print("|---|---|---|---|---|---|---|")
            real = [(f"{2 * CLIENTS} cues from {CLIENTS} clients", crowd(2 * CLIENTS))]
            for title, load in real if args.model else stand_in_loads(Path(name)):
                if args.only in title:
                    print(f"| {title} | {measure(psutil.Process(process.pid), port, load)} |", flush=True)
        finally:
            process.terminate()
            process.join()


if __name__ == "__main__":
    main()
