"""When the compiled kernels take over from NumPy. Both give the same answers.

Loading numba takes most of a second, so only a large batch does it. Smaller ones then gain too.
"""

import os
import threading
from contextlib import suppress
from importlib import import_module
from typing import Any

_LARGE_BATCH_TEXTS, _LARGE_BATCH_CHARACTERS = 1_000, 200_000
_CHARACTERS_THAT_REPAY = 10_000_000  # NumPy is through about this many while numba loads
_FEWEST_ITEMS = 200


class Acceleration:
    """patient: for a job that ends with its rows, and should load nothing that does not repay."""

    def __init__(self) -> None:
        self.patient = False
        self._characters = 0
        self._tried = False
        self.kernels: Any = None
        self.lock = threading.RLock()

    def expect(self, texts: int, characters: int) -> None:
        """Load the kernels, if numba is installed and this batch is worth it."""
        if self._tried:
            return
        self._characters += characters
        large = texts >= _LARGE_BATCH_TEXTS or characters >= _LARGE_BATCH_CHARACTERS
        if self._characters >= _CHARACTERS_THAT_REPAY if self.patient else large:
            with self.lock, suppress(ImportError):
                self._tried = True
                self.kernels = import_module("textprior.inference.kernels")

    def kernels_for(self, items: int) -> Any:
        """Those to use on so many tokens or stored values."""
        return self.kernels if items >= _FEWEST_ITEMS else None


ACCELERATION = Acceleration()

if hasattr(os, "register_at_fork"):  # a child must not inherit numba's locks while they are held
    _lock = ACCELERATION.lock
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
