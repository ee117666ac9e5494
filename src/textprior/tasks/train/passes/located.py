"""Naming the file and the row behind a refusal of one batch."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from textprior.runtime.errors import InputError

_ROW = re.compile(r"(?<=[Rr]ow )[0-9](?:,?[0-9])*")


@contextmanager
def located(place_of: Callable[[int], tuple[str, int]]) -> Iterator[None]:
    """A refusal that names a row of a batch then names the file, and the row in that."""
    try:
        yield
    except InputError as error:
        found = _ROW.search(message := str(error))
        name, row = place_of(int(found[0].replace(",", "")) - 1 if found else 0)
        raise InputError(f"{name}: {_ROW.sub(f'{row:,}', message, 1)}") from None
