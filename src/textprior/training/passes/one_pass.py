"""One pass over the table: running it, showing its progress, and adding up its chunks."""

import ctypes
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Protocol, Self, TypeVar

from textprior.inference.acceleration import ACCELERATION
from textprior.runtime.jobs import remote_runner, run_jobs
from textprior.runtime.progress import Progress
from textprior.training.passes.scratch import Scratch
from textprior.training.passes.table import Chunk, Table

Tick = Callable[[int, float], None]
"""Takes the rows that are newly done, and their share of the pass."""

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _LARGE_BLOCK = -1, -3, 4 << 20
_MOST_CHUNKS_A_JOB, _JOBS_A_WORKER = 10, 4
_MOST_BRANCHES, _FEWEST_BRANCHES = 16, 4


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


class Addable(Protocol):
    def add(self, other: Self) -> None: ...

    def settle(self) -> None:
        """Do the work that `add` put off."""


Total = TypeVar("Total", bound=Addable)


def total_of(count: Callable[[Chunk], Total], table: Table, tick: Tick) -> Total:
    """The sum over all chunks. On a cluster, parts go through the scratch folder, so that the
    command's work does not grow with the table."""
    workers, scratch, rows = table.sizes.readers, table.scratch, table.rows

    def ticked(results: Iterable, jobs: Iterable[Sequence[Chunk]]) -> Iterable:
        for result, chunks in zip(results, jobs, strict=True):
            tick(done := sum(chunk.rows for chunk in chunks), done / rows)
            yield result

    if remote_runner.get() is None:
        parts = run_jobs(count, iter(table.chunks), at_once=workers)  # few wait in memory
        return _sum(ticked(parts, ([chunk] for chunk in table.chunks)))
    jobs = _runs(table.chunks, _JOBS_A_WORKER * workers, _MOST_CHUNKS_A_JOB)
    names = list(ticked(run_jobs(partial(_count, count, scratch), jobs), jobs))
    while len(names) > 2:
        least = workers if len(names) >= 2 * workers else -(-len(names) // _FEWEST_BRANCHES)
        sums = list(run_jobs(partial(_join, scratch), _runs(names, least, _MOST_BRANCHES)))
        scratch.remove(*names)
        names = sums
    total = _sum(map(scratch.load, names))
    scratch.remove(*names)
    return total


def _runs(items: Sequence, least: int, longest: int) -> list[Sequence]:
    """In even runs, whose number is a multiple of `least` where there are that many items."""
    count = min(len(items), least * -(-len(items) // (least * longest)))
    return [items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count)]


def _count(count: Callable[[Chunk], Addable], scratch: Scratch, chunks: Sequence[Chunk]) -> str:
    ACCELERATION.load()
    scratch.save(name := f"sum-{chunks[0].name}", _sum(map(count, chunks)))
    return name


def _join(scratch: Scratch, names: Sequence[str]) -> str:
    scratch.save(name := names[0] + "+", _sum(map(scratch.load, names)))
    return name


def _sum(parts: Iterable[Total]) -> Total:
    rest = iter(parts)
    total = next(rest)
    for part in rest:
        total.add(part)
    total.settle()
    return total
