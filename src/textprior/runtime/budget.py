"""The time that a job may take."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import TypeVar

Result = TypeVar("Result")


class OutOfTime(Exception):
    """An optional step did not finish within its budget."""


class Budget:
    """A deadline so many seconds from now, or none."""

    def __init__(self, seconds: float | None = None) -> None:
        self.deadline = None if seconds is None else time.monotonic() + seconds

    @property
    def remaining(self) -> float:
        return math.inf if self.deadline is None else max(0.0, self.deadline - time.monotonic())

    @property
    def expired(self) -> bool:
        return self.remaining == 0

    def share(self, fraction: float) -> "Budget":
        """Return a budget for one step, with this fraction of the time that is left."""
        return Budget(None if self.deadline is None else fraction * self.remaining)

    def less(self, seconds: float) -> "Budget":
        """Return a budget that ends this much sooner."""
        return Budget(None if self.deadline is None else self.remaining - seconds)

    def check(self) -> None:
        if self.expired:
            raise OutOfTime

    def run(self, step: Callable[[], Result]) -> Result:
        """Return the result of `step`, or raise `OutOfTime` at the deadline.

        Compiled code cannot be interrupted, so the step runs in a thread that is left behind if
        need be. It should `check` now and then, so that it does not linger.
        """
        if self.deadline is None:
            return step()
        self.check()
        outcome: Future[Result] = Future()

        def work() -> None:
            try:
                outcome.set_result(step())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
        try:
            return outcome.result(min(self.remaining, threading.TIMEOUT_MAX))
        except TimeoutError:
            raise OutOfTime from None

    def __reduce__(self) -> tuple[type, tuple[float | None]]:
        # Another machine has another clock.
        return Budget, (None if self.deadline is None else self.remaining,)
