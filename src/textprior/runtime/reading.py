"""Reading files from disks and network shares that fail now and then."""

import errno
import io
import os
import time
from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar

from textprior.runtime.errors import InputError

Result = TypeVar("Result")

# These say nothing about the file or its path, and often pass.
_PASSING_ERRORS = {errno.EIO, errno.ESTALE, errno.ETIMEDOUT}
_SECONDS_BEFORE_RETRIES = (0.1, 0.5, 2.0)


class ReadFailed(InputError):
    """A disk or a network failed. The file itself may be sound."""


def open_for_reading(path: str | os.PathLike[str]) -> BinaryIO:
    """Open a file whose reads are tried again after a passing error."""
    return io.BufferedReader(retried(lambda: _RetryingFile(path), path))


def retried(read: Callable[[], Result], path: object) -> Result:
    """Return the result of `read`, which is tried again after a passing error."""
    waits = iter(_SECONDS_BEFORE_RETRIES)
    while True:
        try:
            return read()
        except OSError as error:
            if error.errno not in _PASSING_ERRORS:
                raise
            seconds = next(waits, None)
            if seconds is None:
                raise ReadFailed(
                    f"Reading {path} failed several times: {error.strerror}. Check the disk or "
                    "the network share that holds it, and try again."
                ) from error
            time.sleep(seconds)


class _RetryingFile(io.FileIO):
    # FileIO's own `readall` would lose the bytes that it had read before an error.
    read = io.RawIOBase.read  # type: ignore[assignment]

    def readinto(self, buffer: Any, /) -> Any:
        return retried(lambda: io.FileIO.readinto(self, buffer), self.name)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(1 << 22), b""))
