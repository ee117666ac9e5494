"""Compiling a function with numba, with a cache on disk that can never stop a run."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache


def jit(function: Callable[..., Any], signature: tuple | None = None, **options: Any) -> Any:
    """Return the function compiled, so that it releases the GIL.

    With a signature it is compiled now, for those types alone. Otherwise it is compiled for the
    types of each call.
    """
    dispatcher: Any = numba.njit(nogil=True, **options)(function)
    with suppress(RuntimeError):  # no folder can hold the cache
        dispatcher._cache = _RepairingCache(function)  # what `cache=True` does
    if signature is not None:
        dispatcher.compile(signature)
        dispatcher.disable_compile()
    return dispatcher


class _RepairingCache(FunctionCache):
    """numba's cache, in which a damaged file is a miss and is then replaced.

    The files are pickles, and a damaged pickle can raise an exception of any type.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError:
            pass  # the disk is full or read-only, so the next run compiles again
        except Exception:
            with suppress(OSError):
                self.flush()  # the index is damaged
                super().save_overload(signature, compiled)
