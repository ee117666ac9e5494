"""Keeping BLAS to one thread while our own threads use the cores."""

import threading
from contextlib import ExitStack

from threadpoolctl import threadpool_limits


class _OneThread:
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


one_blas_thread = _OneThread()
