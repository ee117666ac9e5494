"""The folder that holds a run's rows, and the result of each step, from which it can resume."""

import os
import pickle
import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import filelock

from textprior.runtime.cluster import ClusterFailed
from textprior.runtime.display import listed
from textprior.runtime.errors import InputError, Parameter, warn
from textprior.runtime.reading import ReadFailed, open_for_reading, retried
from textprior.runtime.temporary import temporary_folder

Result = TypeVar("Result")

_INPUTS, _LOCK = "inputs", "lock"


class InputsChanged(InputError):
    """A run cannot be resumed with these files or options, but its work is still good."""


@dataclass(frozen=True)
class Scratch:
    """A file is whole or absent, so a job that is killed, or runs twice, does no harm."""

    folder: Path

    def part(self, name: str) -> "Scratch":
        """Return a folder inside this one, for a fit with steps of the same names."""
        (self.folder / name).mkdir(exist_ok=True)
        return Scratch(self.folder / name)

    def has(self, name: str) -> bool:
        path = self.folder / name
        return retried(path.exists, path)

    @contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        partial = self.folder / f"{name}.{secrets.token_hex(4)}.partial"
        try:
            with partial.open("xb") as file:
                yield file
            partial.replace(self.folder / name)
        except OSError as error:
            raise InputError(
                f"Cannot write to the scratch folder {self.folder}: {error.strerror or error}. "
                "Make room, or name another disk with ",
                Parameter("scratch"),
                ". A dry run says how much it takes.",
            ) from error

    @contextmanager
    def reading(self, name: str) -> Iterator[BinaryIO]:
        try:
            with open_for_reading(self.folder / name) as file:
                yield file
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise InputError(
                f"The scratch folder {self.folder} has lost {name}, or it is damaged. "
                "Train again, without ",
                Parameter("resume"),
                ".",
            ) from error

    def save(self, name: str, value: Any) -> None:
        with self.writing(name) as file:
            pickle.dump(value, file, protocol=5)

    def load(self, name: str, offset: int = 0) -> Any:
        with self.reading(name) as file:
            file.seek(offset)
            return pickle.load(file)

    def once(self, name: str, step: Callable[[], Result]) -> Result:
        """The result of `step`, which a resumed run finds done."""
        if self.has(name):
            return self.load(name)
        self.save(name, result := step())
        return result

    def remove(self, *names: str) -> None:
        for name in names:
            (self.folder / name).unlink(missing_ok=True)

    def check_unchanged(self, paths: Sequence[str], options: dict[str, str]) -> None:
        """Note the files and the options of a new run, or refuse to resume one that had others."""
        files = {os.path.realpath(path): _stamp(path) for path in paths}
        files_before, options_before = self.once(_INPUTS, lambda: (files, options))
        changed = [
            path for path in {**files_before, **files} if files_before.get(path) != files.get(path)
        ]
        other_options = [name for name in options if options_before.get(name) != options[name]]
        if changed or list(files_before) != list(files):
            names = [Path(path).name for path in changed or files]
            cause = f"these files have changed, come or gone: {listed(names)}"
        elif other_options:
            cause = f"these options differ: {listed(other_options)}"
        else:
            return
        raise InputsChanged(
            f"Since the run that was killed, {cause}. Leave out ",
            [Parameter("resume"), " to start afresh."],
        )


@contextmanager
def scratch_folder(folder: Path | None, resume: bool) -> Iterator[Scratch]:
    """Hold a run's folder, or a temporary one. No other run can use it meanwhile.

    It is removed at the end, and after a mistake. Where the work is still good, it stays.
    """
    if folder is None:
        with temporary_folder() as own:
            yield Scratch(own)
        return
    lock = _acquire(folder, resume)
    keep = False
    try:
        yield Scratch(folder)
    except (InputsChanged, ClusterFailed, ReadFailed, KeyboardInterrupt):
        keep = True
        warn(
            f"The work so far is in {folder}. Go on with ",
            [Parameter("resume"), ", or delete that folder."],
        )
        raise
    finally:
        if not keep:
            _empty(folder)
        lock.release()
        if not keep:
            with suppress(OSError):  # the next run may have begun
                (folder / _LOCK).unlink(missing_ok=True)
                folder.rmdir()


def has_work(folder: Path) -> bool:
    """Return whether a run has left something in this folder."""
    return Scratch(folder).has(_INPUTS)


def is_stream(path: str) -> bool:
    """Return whether a file can be read only once, and only here."""
    own = Path(path)
    return path == "-" or (own.exists() and not own.is_file() and not own.is_dir())


def _acquire(folder: Path, resume: bool) -> filelock.BaseFileLock:
    """Make the folder and lock it. Unless the run resumes, what was in it goes."""
    try:
        folder.mkdir(0o700, exist_ok=True)
        # Its files are pickles, which could run code; and they may be about to be deleted.
        is_ours = not hasattr(os, "getuid") or folder.lstat().st_uid == os.getuid()
        names = {path.name.partition(".")[0] for path in folder.iterdir()}
        if not is_ours or not (has_work(folder) or names <= {_INPUTS, _LOCK}):
            raise InputError(
                f"{folder} is in the way. Move it, or give another folder as ",
                [Parameter("scratch"), "."],
            )
        lock = filelock.FileLock(folder / _LOCK)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"Another run is training in {folder}. Wait for it, or save this model elsewhere."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot make the scratch folder {folder}: {error.strerror or error}. Give ",
            [Parameter("scratch"), " a folder that exists and that you may write to."],
        ) from error
    if not resume and has_work(folder):
        warn("Training starts afresh, without ", Parameter("resume"), f", and empties {folder}.")
        _empty(folder)
    return lock


def _empty(folder: Path) -> None:
    """Remove all but the lock."""
    for _ in range(3):  # a cluster's last jobs may still be writing
        with suppress(OSError):
            for path in list(folder.iterdir()):
                if path.is_dir():
                    shutil.rmtree(path, ignore_errors=True)
                elif path.name != _LOCK:
                    path.unlink(missing_ok=True)


def _stamp(path: str) -> Any:
    """Return what differs once a file or a folder of texts has changed. A stream always has."""
    if is_stream(path) or not Path(path).exists():
        return os.urandom(8)
    stats = map(Path.stat, filter(Path.exists, Path(path).rglob("*")))
    own = Path(path).stat()
    return own.st_size, own.st_mtime_ns, sum(one.st_size + one.st_mtime_ns for one in stats)
