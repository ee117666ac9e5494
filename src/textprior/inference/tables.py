"""Tables of weights, dense or sparse, and the contrasts of the classes that are their columns."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from textprior.inference.model import State
from textprior.inference.sparse import SparseMatrix, pointers_of

_SMALL_TABLE = 4_000_000
_DENSE_ENOUGH = 4  # cells for each stored value


def for_scoring(table: Any) -> Any:
    """Dense, which is quicker to read, unless that takes far more memory."""
    if isinstance(table, np.ndarray):
        return np.ascontiguousarray(table)
    small = table.shape[0] * table.shape[1] <= max(_SMALL_TABLE, _DENSE_ENOUGH * len(table.data))
    return table.toarray() if small else table


def stacked(tables: list[Any]) -> Any:
    """The rows of all, in a table that is sparse if any is."""
    if all(isinstance(table, np.ndarray) for table in tables):
        return np.concatenate(tables)
    return SparseMatrix.stack(
        [SparseMatrix.of_dense(one) if isinstance(one, np.ndarray) else one for one in tables]
    )


def table_state(table: Any) -> State:
    """In half precision, where that loses nothing."""
    values = table if isinstance(table, np.ndarray) else table.data
    with np.errstate(over="ignore"):
        half = values.astype(np.float16)
    state = {"values": half if np.array_equal(half, values) else values}
    if values is table:
        return state
    return state | {
        "columns": table.indices.astype(np.min_scalar_type(table.shape[1])),
        "lengths": table.lengths.astype(np.int32),
        "width": table.shape[1],
    }


def table_from_state(state: State) -> Any:
    values = state["values"].astype(np.float32)
    if "columns" not in state:
        return values
    columns, lengths, width = state["columns"].astype(np.int32), state["lengths"], state["width"]
    whole = lengths.min(initial=0) >= 0 and lengths.sum() == len(values) == len(columns)
    if not whole or not 0 <= columns.min(initial=0) <= columns.max(initial=0) < width:
        raise ValueError("a table of weights is out of shape")
    return SparseMatrix(values, columns, pointers_of(lengths), (len(lengths), width))


@dataclass(frozen=True)
class ClassContrasts:
    """matrix: (classes, contrasts); None where the contrasts are the classes themselves."""

    matrix: np.ndarray | None = None

    @classmethod
    def polynomial(cls, classes: int) -> Self:
        """Orthonormal polynomials of a class's position: "higher", "more extreme", and so on."""
        polynomials = np.polynomial.legendre.legvander(np.linspace(-1, 1, classes), classes - 1)
        return cls(np.linalg.qr(polynomials)[0][:, 1:].astype(np.float32))

    def project(self, scores: Any) -> Any:
        """(rows, classes) → (rows, contrasts)"""
        return scores if self.matrix is None else scores @ self.matrix

    def restore(self, values: np.ndarray) -> np.ndarray:
        """(rows, contrasts) → (rows, classes)"""
        return values if self.matrix is None else values @ self.matrix.T
