"""When a solver stops."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Stop:
    """At a relative gap of `tol`, after `max_iter` iterations, or at a time.monotonic deadline.

    Without `certify`, a method that estimates its gap as it goes may stop on that estimate.
    """

    tol: float
    max_iter: int | None = None
    deadline: float | None = None
    certify: bool = True

    def precision(self, dtype: np.dtype) -> np.dtype:
        """Work in the data's own type, unless float32 is too coarse for the tolerance."""
        return dtype if self.tol >= 1e-4 else np.dtype(np.float64)

    def out_of_time(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline

    def iterations(self, default: int) -> Iterator[int]:
        """1, 2, … up to the limit. The first always runs, so that there is a model to return."""
        for iteration in range(1, (self.max_iter or default) + 1):
            yield iteration
            if self.out_of_time():
                return


def relative_gap(value: float, bound: float) -> float:
    return float(max(value - bound, 0.0) / max(value, 1e-300))
