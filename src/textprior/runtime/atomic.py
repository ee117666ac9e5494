"""Writes that either finish or leave the earlier file as it was."""

import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from textprior.runtime.errors import InputError
from textprior.runtime.temporary import temporary


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse now a path that `atomic_write` would refuse after the work is done."""
    target = _target(path)
    if _is_stream(target):
        return
    with _as_input_error(path), temporary(_beside(target)) as probe:
        probe.touch(exist_ok=False)


@contextmanager
def atomic_write(path: str | os.PathLike[str], private: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that is written beside `path` and renamed into place on success.

    A file that replaces another gets its permissions, and only its owner can read it until then.
    A `private` file is always for its owner alone.
    """
    target = _target(path)
    if _is_stream(target):
        with _as_input_error(path), target.open("wb") as stream:
            yield stream
        return
    with _as_input_error(path), temporary(_beside(target)) as partial:
        mode = 0o600 if private or target.exists() else 0o666
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists() and not private:
            _copy_permissions(target, partial)
        partial.replace(target)


def _copy_permissions(source: Path, copy: Path) -> None:
    status = source.stat()
    mode = status.st_mode
    if sys.platform != "win32":
        try:
            os.chown(copy, -1, status.st_gid)
        except OSError:  # the rights of that group must not pass to ours
            mode &= ~stat.S_IRWXG
    copy.chmod(mode)


def _target(path: str | os.PathLike[str]) -> Path:
    target = Path(path)
    with _as_input_error(path):
        if target.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
        # Resolved, so that a link is written through and not replaced.
        return target if _is_stream(target) else target.resolve()


def _is_stream(target: Path) -> bool:
    """Tell whether this is a pipe or a device, which a renamed file must not replace."""
    return target.exists() and not target.is_file()


def _beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")


@contextmanager
def _as_input_error(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose a folder that exists, that you may write to and that has room."
        ) from error
