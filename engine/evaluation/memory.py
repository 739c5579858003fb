"""The peak of memory in use while something runs."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TypeVar

import psutil
import torch

T = TypeVar("T")

INTERVAL = 0.005  # seconds between readings, where the system keeps no peak that can be reset


def with_peak(work: Callable[[], T], device: str) -> tuple[T, int]:
    """The result of `work`, and the most bytes allocated on a GPU, or else resident in this process."""
    if device.startswith("cuda"):
        torch.cuda.reset_peak_memory_stats(device)
        return work(), torch.cuda.max_memory_allocated(device)
    process, done = psutil.Process(), threading.Event()

    def read() -> int:
        return torch.mps.current_allocated_memory() if device.startswith("mps") else process.memory_info().rss

    peak = read()

    def watch() -> None:
        nonlocal peak
        while not done.wait(INTERVAL):
            peak = max(peak, read())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = work()
    finally:
        done.set()
        watcher.join()
    return result, max(peak, read())
