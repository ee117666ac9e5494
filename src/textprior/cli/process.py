"""What a run changes in its process, and puts back: standard output and warnings."""

import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from textprior.cli.terminal import is_lead_process, message
from textprior.runtime.errors import InputError, InputWarning


class _Output(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise InputError(
                f"Cannot write standard output: {error.strerror or error}. What it holds is "
                "incomplete. Send it to a disk that has room."
            ) from error


@contextmanager
def checked_output() -> Iterator[None]:
    """Whatever is printed arrives whole, or raises.

    Under PYTHONUNBUFFERED, Python's own stream drops the rest of a write that was cut short.
    """
    own = sys.stdout
    if isinstance(own, io.TextIOWrapper):
        own.reconfigure(errors="backslashreplace")
    buffer = getattr(own, "buffer", None)
    if not isinstance(getattr(buffer, "raw", buffer), io.FileIO):
        yield
        return
    raw = _Output(own.fileno(), "w", closefd=False)
    checked = io.TextIOWrapper(io.BufferedWriter(raw), own.encoding, "backslashreplace")
    sys.stdout = checked
    try:
        yield
        checked.flush()
    finally:
        sys.stdout = own
        with suppress(InputError, BrokenPipeError):  # the first failure has been raised already
            checked.close()


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Print each distinct warning once, as a line."""
    printed: set[str] = set()

    def show(*details: Any, **more: Any) -> None:
        warning = details[0]
        if str(warning) not in printed and is_lead_process():
            printed.add(str(warning))
            message("Warning", warning)

    with warnings.catch_warnings():
        warnings.simplefilter("always", InputWarning)
        warnings.showwarning = show
        yield
