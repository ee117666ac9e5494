"""Products of a CSR, CSC or dense matrix with a block of columns, in the block's precision.

SciPy would copy a float32 matrix to multiply it with float64, and is slow on a few columns.
"""

from typing import Any

import numpy as np

from textprior.solver.compiled import LANES, gather, kernel, scatter, unsigned

# Dense rows are converted or squared this many entries at a time.
_CHUNK = 1 << 18


def times(X: Any, block: np.ndarray) -> np.ndarray:
    """X @ block."""
    out = np.zeros((X.shape[0], block.shape[1]), block.dtype)
    if not isinstance(X, np.ndarray):
        return _sparse_product(X, X.data, block, out, gathers=X.format == "csr")
    for rows in _chunks(X):
        out[rows] = X[rows] @ block
    return out


def transposed_times(X: Any, block: np.ndarray, squared: bool = False) -> np.ndarray:
    """Xᵀ @ block; with `squared`, of X's squared entries."""
    out = np.zeros((X.shape[1], block.shape[1]), block.dtype)
    if not isinstance(X, np.ndarray):
        data = X.data**2 if squared else X.data
        return _sparse_product(X, data, block, out, gathers=X.format == "csc")
    for rows in _chunks(X):
        out += (X[rows] ** 2 if squared else X[rows]).T @ block[rows]
    return out


def _sparse_product(
    X: Any, data: np.ndarray, block: np.ndarray, out: np.ndarray, gathers: bool
) -> np.ndarray:
    if not len(data):
        return out
    if block.shape[1] == 1:
        product = _vector_times if gathers else _vector_transposed_times
        product(X.indptr, X.indices, data, block.ravel(), out.ravel())
    else:
        product = _block_times if gathers else _block_transposed_times
        product(X.indptr, X.indices, data, np.ascontiguousarray(block), out)
    return out


def _chunks(X: np.ndarray) -> list[slice]:
    size = max(256, _CHUNK // max(X.shape[1], 1))
    return [slice(start, start + size) for start in range(0, len(X), size)]


@kernel
def _vector_times(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, vector: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(out)):
        total = 0.0
        for p in range(unsigned(indptr[i]), unsigned(indptr[i + 1])):
            total += data[p] * vector[unsigned(indices[p])]
        out[i] = total


@kernel
def _vector_transposed_times(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, vector: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(vector)):
        factor = vector[i]
        for p in range(unsigned(indptr[i]), unsigned(indptr[i + 1])):
            out[unsigned(indices[p])] += data[p] * factor


@kernel
def _block_times(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, block: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(out)):
        for first in range(0, block.shape[1], LANES):
            gather(out[i], block, indices, data, indptr[i], indptr[i + 1], first)


@kernel
def _block_transposed_times(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, block: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(block)):
        for first in range(0, block.shape[1], LANES):
            scatter(block[i], out, indices, data, indptr[i], indptr[i + 1], first)
