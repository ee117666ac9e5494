"""Long ids that a spreadsheet or a float has rounded, so that different ids became one."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from textprior.runtime.display import quoted
from textprior.runtime.errors import warn

# 9.06E+17, as Excel writes it, or a float past 2^53 that is written out.
_ROUNDED = re.compile(r"-?[0-9](?:[.,][0-9]+)?[eE]\+[1-9][0-9]|-?[0-9]{17,}\.0")
_KEPT_DIGITS = 16


def warn_of_rounded_ids(cells: Sequence[Any], column: str) -> None:
    if set(map(type, cells)) == {str} and "+" not in "".join(cells) and max(map(len, cells)) < 17:
        return  # most columns, quickly
    texts = {cell for cell in cells if type(cell) is str and cell[-1:].isdigit()}
    # A sheet's number comes back with zeros for its lost digits. A few ids end so by chance.
    tails = "".join(text[_KEPT_DIGITS:] for text in texts if text.isdigit())
    if (
        (len(tails) > 2 and not tails.strip("0"))
        or any(map(_ROUNDED.fullmatch, texts))
        or any(_is_inexact(cell) for cell in cells if isinstance(cell, float | np.floating))
    ):
        warn_that_ids_were_rounded(column)


def warn_that_ids_were_rounded(column: str) -> None:
    warn(
        f"Column {quoted(column)} has long ids that were rounded on the way, as to 9.06E+17, "
        "so different ids may have become one. Export or read the column again as text."
    )


def _is_inexact(number: Any) -> bool:
    return bool((2**24 if isinstance(number, np.float32) else 2**53) <= abs(number) < np.inf)
