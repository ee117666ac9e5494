"""A column of vectors that the user made, as a matrix."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from textprior.inference.cells import CellError, plain
from textprior.inference.numbers import is_missing
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError, Parameter

_VECTORS_FOR_LENGTH = 100
_BRACKETS = ("[]", "()", "{}")
_LARGEST = np.finfo(np.float32).max


def settle_length(cells: Sequence[Any], column: str) -> int:
    """Return the commonest length among the first vectors."""
    vectors = (_vector(cell, column, row) for row, cell in enumerate(cells, 1))
    lengths = Counter(islice(filter(None, map(len, vectors)), _VECTORS_FOR_LENGTH))
    if not lengths:
        raise InputError(
            f"Column {quoted(column)} has no vector in any row. Fill it, or take it out of ",
            Parameter("embedding"),
            ".",
        )
    return lengths.most_common(1)[0][0]


def read_vectors(cells: Sequence[Any], column: str, length: int, first_row: int = 1) -> np.ndarray:
    """Return the vectors, (rows, length). A missing one is all zeros."""
    matrix = np.zeros((len(cells), length), np.float32)
    for place, cell in enumerate(cells):
        row = first_row + place
        vector = _vector(cell, column, row)
        if not len(vector):
            continue
        if len(vector) != length:
            fault = f"{len(vector):,} numbers, where the column's vectors have {length:,}"
            raise _refusal(column, row, fault, "Make all of them with the same model.")
        if not (np.abs(vector) <= _LARGEST).all():
            fault = "a value that is not finite"
            raise _refusal(column, row, fault, "Make the vector again, or leave the cell empty.")
        matrix[place] = vector
    return matrix


def _vector(cell: Any, column: str, row: int) -> np.ndarray:
    """Return a cell's numbers. A missing cell has none."""
    if isinstance(cell, str) and is_missing(cell.strip()):
        return np.zeros(0)
    if not hasattr(cell, "__len__") and plain(cell) is None:
        return np.zeros(0)
    try:
        vector = np.asarray(_items(cell) if isinstance(cell, str) else cell, np.float64)
    except (TypeError, ValueError, OverflowError):
        vector = np.zeros(())
    if vector.ndim != 1:
        fix = "Write each vector in full, as in [0.12, -0.5, 0.03], or leave the cell empty."
        raise _refusal(column, row, "no list of numbers", fix)
    return vector


def _items(text: str) -> list[str]:
    """Split a list as JSON, PostgreSQL or NumPy prints it."""
    text = text.strip()
    if text[0] + text[-1] not in _BRACKETS:
        raise ValueError("no brackets")
    inside = text[1:-1]
    return inside.split(",") if "," in inside else inside.split()


def _refusal(column: str, row: int, fault: str, fix: str) -> CellError:
    return CellError.at(row, column, f"has {fault}. {fix}")
