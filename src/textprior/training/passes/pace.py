"""Running one pass over the table, and showing how it goes."""

import ctypes
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from textprior.runtime.progress import Progress

Tick = Callable[[int, float], None]
"""Takes the rows that are newly done, and their share of the pass."""

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _LARGE_BLOCK = -1, -3, 4 << 20


@contextmanager
def one_pass(progress: Progress, label: str) -> Iterator[Tick]:
    started, lock, done = time.monotonic(), threading.Lock(), 0

    def status() -> str:
        return f"{done:,} rows, {done / max(time.monotonic() - started, 1e-3):,.0f} rows a second"

    def tick(rows: int, share: float) -> None:
        nonlocal done
        with lock:
            done += rows
            advance(status(), share)

    with progress.bar(label, 1) as advance:
        yield tick
    progress.note(f"{label}: {status()}.")
    release_memory()


def release_memory() -> None:
    """glibc keeps what is freed, up to 64 MB for each thread, which would count as in use."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGE_BLOCK)
        libc.malloc_trim(0)
