"""One group for each dimension of latent semantic indexing."""

import numpy as np
from scipy import linalg, sparse
from sklearn.utils.extmath import randomized_svd

from textprior.groups.members import WordGroups, from_matrix, strongest

_EXACT_UP_TO = 2_500  # texts; above this the Gram matrix costs more than a randomized SVD
_MOST_TEXTS = 10_000  # sampled, so that time and memory stop growing with the table
_BLOCK = 100  # dimensions at a time: a (dimensions, words) array is dense


def lsi_groups(
    matrix: sparse.csr_array, *, dimensions: int = 1000, size: int = 10, seed: int = 0
) -> WordGroups:
    """The `size` words of largest magnitude in each right singular vector of (texts, words).

    There are `dimensions` groups, or as many as the matrix's rank where that is less.
    """
    if not matrix.nnz:
        return []
    if matrix.shape[0] > _MOST_TEXTS:
        matrix = matrix[np.random.default_rng(seed).permutation(matrix.shape[0])[:_MOST_TEXTS]]
    left = _left_vectors(matrix, min(dimensions, *matrix.shape), seed).astype(np.float32)
    by_word = sparse.csr_array(matrix.T, dtype=np.float32)
    groups: WordGroups = []
    for start in range(0, left.shape[1], _BLOCK):
        loadings = np.abs((by_word @ left[:, start : start + _BLOCK]).T, order="C")
        # Rounding leaves a trace on words that have no part in a dimension.
        loadings -= 1e-5 * loadings.max(axis=1, keepdims=True)
        groups += from_matrix(strongest(loadings, size))
    return groups


def _left_vectors(matrix: sparse.csr_array, count: int, seed: int) -> np.ndarray:
    """(texts, at most `count`) left singular vectors, strongest first."""
    if matrix.shape[0] <= _EXACT_UP_TO:
        exact = matrix.astype(np.float64)
        squares, vectors = linalg.eigh((exact @ exact.T).toarray(), driver="evd")
        squares, vectors = squares[::-1][:count], vectors[:, ::-1][:, :count]
    else:
        vectors, values, _ = randomized_svd(matrix, count, n_iter=1, random_state=seed)
        squares = values**2
    return vectors[:, squares > 1e-10 * squares[0]]
