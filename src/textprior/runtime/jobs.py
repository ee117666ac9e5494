"""Where independent jobs run."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()


def thread_count() -> int:
    """The cores that this process may use, or OMP_NUM_THREADS where that is set."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_jobs(
    function: Callable[[Item], Result], items: Iterable[Item], *, at_once: int | None = None
) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order.

    `function` must be picklable (a module's function, or a `functools.partial` of one that
    carries the shared data) and free of side effects. `at_once` caps the local threads, for jobs
    that need much memory or use the cores themselves. Jobs started by a job run in its thread.
    """
    yield from run_in_threads(function, items, at_once=at_once)


def run_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], *, at_once: int | None = None
) -> Iterator[Result]:
    """`run_jobs` for work that must stay on this machine; `function` need not pickle."""
    items = list(items)
    threads = min(thread_count(), len(items), at_once or len(items))
    if threads <= 1 or getattr(_worker, "busy", False):
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads, initializer=lambda: setattr(_worker, "busy", True))
    try:
        with threadpool_limits(1):
            yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
