"""As much of a sparse matrix as prediction needs, without SciPy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

_PRODUCTS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class SparseMatrix:
    """Compressed sparse rows, under SciPy's names, so that code can take either."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    shape: tuple[int, int]

    @classmethod
    def of_cells(cls, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Self:
        """How often each (row, column) occurs."""
        cells, counts = np.unique(rows.astype(np.int64) << 32 | columns, return_counts=True)
        pointers = np.searchsorted(cells, np.arange(shape[0] + 1, dtype=np.int64) << 32)
        return cls(counts.astype(np.float32), cells.astype(np.int32), pointers, shape)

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

    def toarray(self) -> np.ndarray:
        matrix = np.zeros(self.shape, self.data.dtype)
        matrix[self.rows, self.indices] = self.data
        return matrix

    def __getitem__(self, rows: np.ndarray) -> Self:
        lengths = self.indptr[rows + 1] - self.indptr[rows]
        cells, shape = ranges(self.indptr[rows], lengths), (len(rows), self.shape[1])
        return type(self)(self.data[cells], self.indices[cells], pointers_of(lengths), shape)

    def __matmul__(self, table: Any) -> np.ndarray:
        """The dense product with a dense or sparse (columns, outputs) table."""
        height, width = self.shape[0], table.shape[1]
        if (parts := min(len(self.data) * width // _PRODUCTS_AT_ONCE, height)) > 1:
            runs = np.array_split(np.arange(height), parts)
            return np.concatenate([self[rows]._times(table) for rows in runs])
        return self._times(table)

    def _times(self, table: Any) -> np.ndarray:
        shape, lengths = (self.shape[0], table.shape[1]), self.lengths
        if isinstance(table, SparseMatrix):
            picked = table[self.indices]
            cells = np.repeat(self.rows * shape[1], picked.lengths) + picked.indices
            products = picked.data * np.repeat(self.data, picked.lengths)
            return np.bincount(cells, products, shape[0] * shape[1]).reshape(shape)
        products = table.take(self.indices, axis=0) * self.data[:, None]
        sums = np.zeros(shape, products.dtype)
        sums[lengths > 0] = np.add.reduceat(products, self.indptr[:-1][lengths > 0])
        return sums


def dense(matrix: Any) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def pointers_of(lengths: Any) -> np.ndarray:
    """Where each of these runs starts when they are laid end to end, and where the last ends."""
    pointers = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=pointers[1:], dtype=np.int64)
    return pointers


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` of each pair, end to end."""
    pointers = pointers_of(lengths)
    return np.repeat(starts - pointers[:-1], lengths) + np.arange(pointers[-1])
