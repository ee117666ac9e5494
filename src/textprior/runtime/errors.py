"""The one error and the one warning that users see.

A message is a sequence of parts. Most parts are text, but a parameter or a row is kept as data.
Python spells a parameter as `meta=`, and the command line spells the same one as its flag.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Self, TypeAlias


@dataclass(frozen=True)
class Parameter:
    """A parameter under its Python name, with a value if the message suggests one.

    column: the column that its flag names. In Python, that column's cells are passed as `y`.
    """

    name: str
    value: Any = None
    column: str | None = None

    def __str__(self) -> str:
        return f"{self.name}=" if self.value is None else f"{self.name}={self.value!r}"


@dataclass(frozen=True)
class RowNumber:
    """The number of a row, counted from 1 among the rows that were being read."""

    number: int

    def __str__(self) -> str:
        return f"{self.number:,}"


Part: TypeAlias = "str | Parameter | RowNumber | Sequence[Part]"


class Message(Exception):
    """What an error and a warning share: their parts, which are the exception's `args`."""

    def __init__(self, *parts: Part) -> None:
        super().__init__(*_flattened(parts))

    def __str__(self) -> str:
        return self.spelt(str)

    @property
    def parameters(self) -> list[str]:
        """The names of the parameters that the message mentions."""
        return [part.name for part in self.args if isinstance(part, Parameter)]

    @property
    def rows(self) -> list[int]:
        """The numbers of the rows that the message mentions."""
        return [part.number for part in self.args if isinstance(part, RowNumber)]

    def renumbered(self, number_of: Callable[[int], int]) -> Self:
        """Return the same message with other row numbers, such as those in the whole file."""
        return type(self)(
            [RowNumber(number_of(p.number)) if isinstance(p, RowNumber) else p for p in self.args]
        )

    def spelt(self, spell: Callable[[Parameter], str]) -> str:
        """Return the message, with each parameter written by `spell`."""
        return "".join(spell(one) if isinstance(one, Parameter) else str(one) for one in self.args)

    def after(self, *context: Part) -> Self:
        """Return the same message with some context, such as a file's name, before it."""
        return type(self)(context, ": ", self.args)


class InputError(Message, ValueError):
    """A mistake in the data or the arguments. The message gives the cause and the fix.

    It is a `ValueError`.

    Examples
    --------
    >>> from textprior import InputError, TextClassifier
    >>> try:
    ...     TextClassifier(target_precision=90).fit(["superb", "awful"], ["good", "bad"])
    ... except InputError as error:
    ...     print(error)
    The target precision is 90. Give a share such as 0.95.
    """


class InputWarning(Message, UserWarning):
    """Something about the data or the run that the user should know."""


def warn(*parts: Part) -> None:
    """Tell the user. The command line prints these on standard error."""
    warnings.warn(InputWarning(*parts), stacklevel=2)


@contextmanager
def about(*context: Part) -> Iterator[None]:
    """Start any refusal in this block with the file or the parameter that it is about."""
    try:
        yield
    except InputError as error:
        raise error.after(*context) from error


def require_extra(extra: str, *modules: str) -> None:
    """Refuse with the install command unless the modules of an optional extra are present."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        names = " and ".join(filter(None, [", ".join(missing[:-1]), missing[-1]]))
        raise InputError(f"This needs {names}, from the extra '{extra}'. {install_advice(extra)}")


def install_advice(extra: str) -> str:
    """Return the sentence that says how to add an extra, with or without a clone."""
    return (
        f'Run pip install "textprior[{extra}] @ git+URL" with the repository\'s address, '
        f'or in a clone: pip install ".[{extra}]"'
    )


def _flattened(parts: Sequence[Part]) -> Iterator[Any]:
    for part in parts:
        if isinstance(part, tuple | list):
            yield from _flattened(part)
        else:
            yield part
