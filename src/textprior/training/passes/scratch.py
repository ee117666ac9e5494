"""The folder that holds a run's rows, and the result of each step, from which it can resume."""

import pickle
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from textprior.runtime.errors import InputError, Parameter
from textprior.runtime.reading import open_for_reading, retried

Result = TypeVar("Result")


@dataclass(frozen=True)
class Scratch:
    """A file is whole or absent, so a job that is killed, or runs twice, does no harm."""

    folder: Path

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
