"""As much of a sparse matrix as prediction needs, without SciPy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from textprior.inference.acceleration import ACCELERATION

_PRODUCTS_AT_ONCE = 1_000_000
_ONES = np.ones(4096)
_as = np.ascontiguousarray


@dataclass(frozen=True)
class SparseMatrix:
    """Compressed sparse rows, under SciPy's names, so that code can take either.

    A row's columns may be in any order.
    """

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    shape: tuple[int, int]

    __array_ufunc__ = None  # so that NumPy leaves `array @ self` to `__rmatmul__`

    @classmethod
    def of_cells(cls, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Self:
        """How often each (row, column) occurs."""
        cells, counts = np.unique(rows.astype(np.int64) << 32 | columns, return_counts=True)
        pointers = np.searchsorted(cells, np.arange(shape[0] + 1, dtype=np.int64) << 32)
        return cls(counts.astype(np.float32), cells.astype(np.int32), pointers, shape)

    @classmethod
    def of_runs(cls, columns: np.ndarray, pointers: np.ndarray, width: int) -> Self:
        """Row i counts `columns[:, pointers[i] : pointers[i + 1]]`, but for those that are -1."""
        shape = len(pointers) - 1, width
        if kernels := ACCELERATION.kernels_for(columns.size):
            counted = kernels.count(_as(columns, np.int32), _as(pointers, np.int64), width)
            return cls(counted[0], counted[1], counted[2], shape)
        kind = np.int32 if (shape[0] + 1) * width < 2**31 else np.int64  # which sorts faster
        firsts = np.arange(shape[0] + 1, dtype=kind) * width
        cells = np.compress((columns >= 0).ravel(), firsts[:-1].repeat(np.diff(pointers)) + columns)
        cells.sort()
        new = np.ones(len(cells) + 1, bool)
        np.not_equal(cells[1:], cells[:-1], out=new[1:-1])
        places = np.flatnonzero(new)
        cells = cells.take(places[:-1])
        indptr = cells.searchsorted(firsts)
        cells -= firsts[:-1].repeat(np.diff(indptr))
        return cls(np.diff(places).astype(np.float32), _as(cells, np.int32), indptr, shape)

    @classmethod
    def of_dense(cls, matrix: np.ndarray) -> Self:
        rows, columns = np.nonzero(matrix)
        pointers = rows.searchsorted(np.arange(len(matrix) + 1))
        return cls(matrix[rows, columns], columns.astype(np.int32), pointers, matrix.shape)

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        pointers = pointers_of(np.concatenate([part.lengths for part in parts]))
        return cls(
            np.concatenate([part.data for part in parts]),
            np.concatenate([part.indices for part in parts]),
            pointers,
            (len(pointers) - 1, parts[0].shape[1]),
        )

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.indptr)

    @property
    def rows(self) -> np.ndarray:
        """The row of each stored value."""
        return np.repeat(np.arange(self.shape[0]), self.lengths)

    def over_root(self, sizes: np.ndarray) -> Self:
        """With 1/√size in place of each row's stored values."""
        scale = 1 / np.sqrt(np.maximum(sizes, 1), dtype=np.float32)
        return replace(self, data=np.repeat(scale, self.lengths))

    def divided(self, divisors: np.ndarray) -> Self:
        """Return the matrix with each row divided by its divisor."""
        return replace(self, data=self.data / np.repeat(divisors, self.lengths))

    def also_in(self, other: Self) -> np.ndarray:
        """Return whether `other` stores a value too, for each of the stored values."""
        own, others = (matrix.rows << 32 | matrix.indices for matrix in (self, other))
        others = np.append(np.sort(others), -1)
        return others.take(others[:-1].searchsorted(own)) == own

    def toarray(self) -> np.ndarray:
        matrix = np.zeros(self.shape, self.data.dtype)
        matrix[self.rows, self.indices] = self.data
        return matrix

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self.shape[0])
            indptr = self.indptr[start : stop + 1]
            cells, indptr = slice(indptr[0], indptr[-1]), indptr - indptr[0]
        else:
            starts = self.indptr.take(rows)
            lengths = self.indptr.take(rows + 1) - starts
            cells, indptr = ranges(starts, lengths), pointers_of(lengths)  # type: ignore[assignment]
        shape = len(indptr) - 1, self.shape[1]
        return type(self)(self.data[cells], self.indices[cells], indptr, shape)

    def renumbered(self, columns: np.ndarray, width: int) -> Self:
        """Return the matrix with column j moved to `columns[j]`; -1 drops it."""
        moved = columns.take(self.indices)
        kept = np.flatnonzero(moved >= 0)
        pointers, shape = kept.searchsorted(self.indptr), (self.shape[0], width)
        return type(self)(self.data.take(kept), moved.take(kept), pointers, shape)

    def __rmatmul__(self, matrix: np.ndarray) -> np.ndarray:
        return matrix @ self.toarray()

    def __matmul__(self, table: Any) -> np.ndarray:
        """The dense product with a dense or sparse (columns, outputs) table."""
        height, width = self.shape[0], table.shape[1]
        kernels = ACCELERATION.kernels_for(len(self.data))
        if kernels and table.shape[0] >= self.shape[1]:
            out = np.zeros((height, width))
            if isinstance(table, SparseMatrix):
                kernels.times_sparse(out, *self._arrays(), *table._arrays())
            else:
                kernels.times_dense(out, *self._arrays(), _as(table, np.float32))
            return out
        if len(self.data) * width <= _PRODUCTS_AT_ONCE:
            return self._times(table)
        step, out = max(_PRODUCTS_AT_ONCE // width, 1), np.zeros((height, width))
        for start in range(0, len(self.data), step):  # which may cut a long row
            end = min(start + step, len(self.data))
            first, last = self.indptr.searchsorted([start, end - 1], "right") - 1
            indptr = np.clip(self.indptr[first : last + 2], start, end) - start
            shape = last + 1 - first, self.shape[1]
            part = SparseMatrix(self.data[start:end], self.indices[start:end], indptr, shape)
            out[first : last + 1] += part._times(table)
        return out

    def _arrays(self) -> tuple[np.ndarray, ...]:
        return _as(self.data, np.float32), _as(self.indices, np.int32), _as(self.indptr, np.int64)

    def _times(self, table: Any) -> np.ndarray:
        shape, lengths = (self.shape[0], table.shape[1]), self.lengths
        if isinstance(table, SparseMatrix):
            picked = table[self.indices]
            cells = np.repeat(self.rows * shape[1], picked.lengths) + picked.indices
            products = picked.data * np.repeat(self.data, picked.lengths)
            return np.bincount(cells, products, shape[0] * shape[1]).astype(float).reshape(shape)
        products = table.take(self.indices, axis=0) * self.data[:, None]
        sums = np.zeros(shape)
        sums[lengths > 0] = np.add.reduceat(products, self.indptr[:-1][lengths > 0])
        return sums


def dense(matrix: Any) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def row_sum(rows: Any, table: Any) -> np.ndarray:
    """The sum of these rows of a dense or sparse table."""
    if not isinstance(table, np.ndarray):
        return weighted_sum(np.ones(len(rows)), rows, table)
    if len(rows) == 1:
        return table[rows[0]]
    ones = _ONES[: len(rows)] if len(rows) < len(_ONES) else np.ones(len(rows))
    return ones.dot(table.take(rows, 0))


def weighted_sum(values: np.ndarray, rows: Any, table: Any) -> np.ndarray:
    """Σ values[i] · table[rows[i]], of a dense or sparse table."""
    if isinstance(table, np.ndarray):
        return values.dot(table.take(rows, axis=0))
    picked = table[np.asarray(rows, np.int64)]
    products = picked.data * values.repeat(picked.lengths)
    return np.bincount(picked.indices, products, table.shape[1]).astype(float)


def pointers_of(lengths: Any) -> np.ndarray:
    """Where each of these runs starts when they are laid end to end, and where the last ends."""
    pointers = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=pointers[1:], dtype=np.int64)
    return pointers


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` of each pair, end to end."""
    pointers = pointers_of(lengths)
    return np.repeat(starts - pointers[:-1], lengths) + np.arange(pointers[-1])
