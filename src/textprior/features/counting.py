"""Counts and blocks of features as SciPy's matrices, which fitting computes with."""

from typing import Any

import numpy as np
from scipy import sparse

from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FeatureBlock, Featurizer
from textprior.inference.featurizers.words import tfidf_values
from textprior.inference.sparse import SparseMatrix


def to_scipy(matrix: Any) -> Any:
    """Our sparse matrix as SciPy's; anything else as it is."""
    if not isinstance(matrix, SparseMatrix):
        return matrix
    pointers = matrix.indptr.astype(np.int32 if len(matrix.data) < 2**31 else np.int64)
    result = sparse.csr_array((matrix.data, matrix.indices, pointers), shape=matrix.shape)
    # Sorted, so that a fit adds up in one order whether or not a kernel did the counting.
    return result if result.has_sorted_indices else result.sorted_indices()


def training_block(featurizer: Featurizer, data: Dataset) -> FeatureBlock:
    block = featurizer.transform(data)
    return FeatureBlock(to_scipy(block.values), to_scipy(block.expansion))


def count_matrix(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """How often each (row, column) occurs."""
    return to_scipy(SparseMatrix.of_cells(rows, columns, shape))


def most_frequent(counts: np.ndarray, limit: int, least: int = 1) -> np.ndarray:
    """Ascending positions of the `limit` highest counts that reach `least`."""
    kept = np.flatnonzero(counts >= least)
    if len(kept) > limit:
        kept = np.sort(kept[np.argsort(-counts[kept], kind="stable")[:limit]])
    return kept


def inverse_frequency(counts: Any) -> np.ndarray:
    """idf = 1 + log((1 + texts) / (1 + texts with the feature))"""
    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    return (1 + np.log((1 + counts.shape[0]) / (1 + holders))).astype(np.float32)


def tfidf(counts: sparse.csr_array) -> sparse.csr_array:
    values = tfidf_values(counts, inverse_frequency(counts))
    return sparse.csr_array((values, counts.indices, counts.indptr), shape=counts.shape)
