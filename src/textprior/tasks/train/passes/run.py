"""What a command says of a run beside its model, and the run's scratch folder."""

import os
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from textprior.runtime.budget import Budget
from textprior.runtime.display import listed
from textprior.runtime.errors import InputError, warn
from textprior.runtime.temporary import temporary_folder
from textprior.training.passes.scratch import Scratch

_INPUTS = "inputs"


@dataclass(frozen=True)
class Run:
    """memory: bytes. scratch: where to make the scratch folder, if not beside the output."""

    output: Path | None = None
    memory: int | None = None
    scratch: Path | None = None
    cluster: str | None = None
    resume: bool = False
    refit: bool = False
    dry: bool = False
    budget: Budget = field(default_factory=Budget)

    @property
    def folder(self) -> Path | None:
        """The same for the same output, so that a killed run is found. A pipe has none."""
        if self.output is None or (self.output.exists() and not self.output.is_file()):
            return self.scratch and self.scratch.absolute() / f"textprior-{os.getpid()}.passes"
        output = self.output.absolute()
        if self.scratch is None:
            return output.with_name(f"{output.name}.passes")
        mark = zlib.crc32(os.fsencode(output))
        return self.scratch.absolute() / f"{output.name}-{mark:08x}.passes"

    @property
    def resumes(self) -> bool:
        return self.resume and self.folder is not None and Scratch(self.folder).has(_INPUTS)


class Kept(InputError):
    """A failure that leaves the scratch folder, since its work is still good."""


@contextmanager
def scratch_of(run: Run) -> Iterator[Scratch | None]:
    """It is removed at the end and on an error. A signal leaves it, for `--resume`."""
    if run.dry or (folder := run.folder) is None:
        with temporary_folder() as own:
            yield None if run.dry else Scratch(own)
        return
    _make(folder, run)
    try:
        yield Scratch(folder)
    except (Kept, KeyboardInterrupt):
        warn(f"The work so far is in {folder}. Go on with --resume, or delete that folder.")
        raise
    except BaseException:
        _remove(folder)
        raise
    _remove(folder)


def check_unchanged(scratch: Scratch, paths: Sequence[str], options: dict[str, Any]) -> None:
    """Note the files and the options of a new run, or refuse to resume one that had others."""
    now = {os.path.realpath(path): _stamp(path) for path in paths}, options
    files, before = scratch.once(_INPUTS, lambda: now)
    names = [name for name in files | now[0] if files.get(name) != now[0].get(name)]
    if names or list(files) != list(now[0]):
        cause = (
            f"these files have changed, come or gone: {listed(list(map(_short, names or files)))}"
        )
    elif names := [name for name in options if before.get(name) != options[name]]:
        cause = f"these options differ: {listed(names)}"
    else:
        return
    raise Kept(f"Since the run that was killed, {cause}. Leave out --resume to start afresh.")


def is_stream(path: str) -> bool:
    """Whether it can be read only once, and only here."""
    own = Path(path)
    return path == "-" or (own.exists() and not own.is_file() and not own.is_dir())


def _make(folder: Path, run: Run) -> None:
    try:
        if folder.exists():
            # Its files are pickles, which could run code; and it is about to be deleted.
            ours = not hasattr(os, "getuid") or folder.lstat().st_uid == os.getuid()
            names = (path.name.partition(".")[0] for path in folder.iterdir())
            if not ours or not (Scratch(folder).has(_INPUTS) or set(names) <= {_INPUTS}):
                raise InputError(f"{folder} is in the way. Move it, or give --scratch FOLDER.")
            if run.resumes:
                return
            warn(f"Training starts afresh, without --resume, and removes the old {folder}.")
            _remove(folder)
        if run.resume:
            warn("There is no checkpoint to resume from, so training starts from the beginning.")
        folder.mkdir(0o700)
    except OSError as error:
        raise InputError(
            f"Cannot make the scratch folder {folder}: {error.strerror or error}. "
            "Give --scratch a folder that exists and that you may write to."
        ) from error


def _remove(folder: Path) -> None:
    for _ in range(3):  # a cluster's last jobs may still be writing
        shutil.rmtree(folder, ignore_errors=True)


def _stamp(path: str) -> Any:
    """What differs once a file or a folder of texts has changed. A stream always has."""
    if is_stream(path) or not Path(path).exists():
        return os.urandom(8)
    stats = map(Path.stat, filter(Path.exists, Path(path).rglob("*")))
    own = Path(path).stat()
    return own.st_size, own.st_mtime_ns, sum(one.st_size + one.st_mtime_ns for one in stats)


def _short(path: str) -> str:
    return Path(path).name
