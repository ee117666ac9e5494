"""Temporary files, which hold users' rows, and so must not outlive a process told to stop."""

import os
import secrets
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_owners: dict[Path, int] = {}  # the process that made each path: a forked one must leave it


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Yield a new folder that only this user can read, and remove it afterwards."""
    with temporary(Path(tempfile.gettempdir(), f"textprior-{secrets.token_hex(8)}")) as folder:
        folder.mkdir(0o700)
        yield folder


@contextmanager
def temporary(path: Path) -> Iterator[Path]:
    """Remove whatever is at `path` on leaving, or when SIGTERM or SIGHUP ends the process.

    The signal still ends it at once: unwinding would wait for every running job.
    """
    _owners[path] = os.getpid()
    _swap_handlers(signal.SIG_DFL, _remove_and_stop)
    try:
        yield path
    finally:
        _remove(path)
        del _owners[path]
        if not _owners:  # a Python handler would have to wait for compiled code to return
            _swap_handlers(_remove_and_stop, signal.SIG_DFL)


def _swap_handlers(old: object, new: object) -> None:
    """Replace the handler `old` with `new`. A program's own handlers stay, as does `nohup`'s."""
    if threading.current_thread() is threading.main_thread():
        for number in _STOPS:
            if signal.getsignal(number) is old:
                signal.signal(number, new)  # type: ignore[arg-type]


def _remove_and_stop(number: int, frame: object) -> None:
    for path, owner in list(_owners.items()):
        if owner == os.getpid():
            _remove(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process survives signals that it does not handle


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink()
