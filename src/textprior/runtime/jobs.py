"""Where independent jobs run: in threads, or on the cluster that `use_cluster` chose."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from typing import TypeVar

from threadpoolctl import threadpool_limits

from textprior.runtime.quotas import thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

remote_runner: ContextVar[Callable[..., Iterator] | None] = ContextVar("runner", default=None)
remote_threads: ContextVar[Callable[[], int] | None] = ContextVar("threads", default=None)
_worker = threading.local()


def run_jobs(
    function: Callable[[Item], Result], items: Iterable[Item], *, at_once: int | None = None
) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order.

    `function` must be picklable (a module's function, or a `functools.partial` of one that
    carries the shared data) and free of side effects. `at_once` caps the local threads, for jobs
    that need much memory or use the cores themselves. Jobs started by a job run in its thread.
    Items that have no length are a stream, which is read only a little ahead of the results.
    """
    runner = remote_runner.get()
    if runner is None or _is_job():
        yield from run_in_threads(function, items, at_once=at_once)
    else:
        yield from runner(function, items)


def run_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], *, at_once: int | None = None
) -> Iterator[Result]:
    """Do as `run_jobs` does, but always on this machine. `function` need not pickle."""
    threads = 1 if _is_job() else min(thread_count(), at_once or thread_count())
    ahead = len(items) if isinstance(items, Sized) else threads + 1
    rest = iter(items)
    first = list(islice(rest, 2 if threads > 1 else 0))
    if len(first) < 2:
        yield from map(function, chain(first, rest))
        return
    pool = ThreadPoolExecutor(threads, initializer=lambda: setattr(_worker, "busy", True))
    try:
        with one_blas_thread:
            futures = (pool.submit(function, item) for item in chain(first, rest))
            for future in read_ahead(futures, lambda: ahead):
                yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead(items: Iterable[Item], count: Callable[[], int]) -> Iterator[Item]:
    """Yield the same items, each once `count()` of them are waiting or there are no more."""
    waiting: deque[Item] = deque()
    for item in items:
        waiting.append(item)
        while waiting and len(waiting) >= count():
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


@contextmanager
def as_job() -> Iterator[None]:
    """Mark this thread as a job's, so that the jobs it starts run in place."""
    before, _worker.busy = _is_job(), True
    try:
        yield
    finally:
        _worker.busy = before


def _is_job() -> bool:
    return getattr(_worker, "busy", False)


class _OneBlasThread:
    """A context that several threads may be in at once: the last to leave lifts the limit.

    NumPy and SciPy each bring a pool whose idle threads spin, so code that alternates between
    them, as L-BFGS does, is also faster under it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(threadpool_limits(1, user_api="blas"))
            self._holders += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.close()


one_blas_thread = _OneBlasThread()
