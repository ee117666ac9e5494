"""The time that a job may take."""

import math
import time


class Budget:
    """Seconds from now, or no limit."""

    def __init__(self, seconds: float | None = None) -> None:
        self.deadline = None if seconds is None else time.monotonic() + seconds

    @property
    def remaining(self) -> float:
        return math.inf if self.deadline is None else max(0.0, self.deadline - time.monotonic())

    @property
    def expired(self) -> bool:
        return self.remaining == 0

    def share(self, fraction: float) -> "Budget":
        """A budget for one step: this fraction of what is left."""
        return Budget(None if self.deadline is None else fraction * self.remaining)

    def __reduce__(self) -> tuple[type, tuple[float | None]]:
        # Another machine has another clock.
        return Budget, (None if self.deadline is None else self.remaining,)
