"""When the compiled kernels take over from NumPy. Both give the same answers.

Loading numba takes most of a second, so it waits for a large batch or for many single rows.
Every later call then gains too.
"""

import os
import threading
from collections.abc import Collection
from contextlib import suppress
from importlib import import_module
from typing import Any

_LARGE_BATCH_TEXTS, _LARGE_BATCH_CHARACTERS = 1_000, 200_000
_CHARACTERS_THAT_REPAY = 5_000_000  # NumPy loses about as long on these as numba takes to load
_MANY_SINGLE_ROWS = 1_000
_FEWEST_ITEMS = 200


class Acceleration:
    """patient: for a job that ends with its rows, and so cannot count on more batches."""

    def __init__(self) -> None:
        self.patient = False
        self.kernels: Any = None
        self._scoring_kernels: Any = None
        self.lock = threading.RLock()
        self._characters = 0
        self._single_rows = 0
        self._tried = False

    def predicting(self, texts: Collection[str]) -> None:
        """A program that predicts one large batch is likely to predict more."""
        if self._tried or self.patient:
            return
        if len(texts) >= _LARGE_BATCH_TEXTS or sum(map(len, texts)) >= _LARGE_BATCH_CHARACTERS:
            self.load()

    def predicting_one(self) -> None:
        """So is one that has predicted many rows one by one."""
        self._single_rows += 1
        if self._single_rows >= _MANY_SINGLE_ROWS and not (self._tried or self.patient):
            self.load()

    def tokenizing(self, characters: int) -> None:
        self._characters += characters
        if self._characters >= _CHARACTERS_THAT_REPAY and not self._tried:
            self.load()

    def load(self) -> None:
        """Without numba, nothing changes."""
        with self.lock, suppress(ImportError):
            self._tried = True
            self.kernels = import_module("textprior.inference.fast.kernels")

    def scoring_kernels(self) -> Any:
        """Return the kernels that score texts if the others are loaded, and else None."""
        if self.kernels and not self._scoring_kernels:
            with self.lock:
                self._scoring_kernels = import_module("textprior.inference.fast.scoring_kernels")
        return self.kernels and self._scoring_kernels

    def kernels_for(self, items: int) -> Any:
        """Those to use on so many tokens or stored values."""
        return self.kernels if items >= _FEWEST_ITEMS else None


ACCELERATION = Acceleration()

if hasattr(os, "register_at_fork"):  # a child must not inherit numba's locks while they are held
    _lock = ACCELERATION.lock
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
