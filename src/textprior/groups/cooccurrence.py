"""Which words stand near which, and word vectors made from that."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from textprior.features.counting import count_matrix
from textprior.inference.tokens import Tokens

_MOST_TOKENS = 5_000_000  # enough for the frequent words, and it bounds time and memory


def cooccurrences(tokens: Tokens, window: int) -> sparse.csr_array:
    """(words, words), symmetric: how often two different words are at most `window` apart."""
    tokens = tokens.sample(_MOST_TOKENS)
    ids, rows, shape = tokens.ids, tokens.rows, (len(tokens.words), len(tokens.words))
    total = sparse.csr_array(shape, dtype=np.float32)
    for step in range(1, window + 1):
        near = (rows[:-step] == rows[step:]) & (ids[:-step] != ids[step:])
        total += count_matrix(ids[:-step][near], ids[step:][near], shape)
    return sparse.csr_array(total + total.T)


def learn_vectors(tokens: Tokens, *, dim: int = 100, window: int = 5, seed: int = 0) -> np.ndarray:
    """(words, at most `dim`) vectors: U·√S of the positive pointwise mutual information.

    PPMI = max(0, log(p(context | word) / q(context))), where q ∝ count^0.75 keeps rare contexts
    from ruling (Levy, Goldberg and Dagan, TACL 2015). A word that is always alone gets zeros.
    """
    matrix = cooccurrences(tokens, window)
    if not matrix.nnz:
        return np.zeros((len(tokens.words), 1), np.float32)
    totals = matrix.sum(axis=1)
    contexts = totals**0.75 / np.sum(totals**0.75)
    expected = np.repeat(totals, np.diff(matrix.indptr)) * contexts[matrix.indices]
    matrix.data = np.log(matrix.data / expected).clip(min=0)
    matrix.eliminate_zeros()
    left, values, _ = randomized_svd(matrix, min(dim, len(totals)), n_iter=2, random_state=seed)
    return left * np.sqrt(values) * (np.diff(matrix.indptr) > 0)[:, None]
