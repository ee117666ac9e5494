"""One group of words for each topic, by latent semantic indexing or Dirichlet allocation."""

import numpy as np
from scipy import linalg, sparse
from sklearn.utils.extmath import randomized_svd

from textprior.features.counting import count_matrix
from textprior.groups.members import WordGroups, from_matrix, highest, strongest
from textprior.inference.tokens import Tokens
from textprior.runtime.budget import Budget
from textprior.runtime.errors import require_extra

_EXACT_UP_TO = 2_500  # texts; above this the Gram matrix costs more than a randomized SVD
_MOST_TEXTS = 10_000  # sampled, so that time and memory stop growing with the table
_BLOCK = 100  # dimensions at a time: a (dimensions, words) array is dense

_MOST_TOKENS = 2_000_000  # sampled, so that time and memory stop growing with the table
_TOKENS_PER_TOPIC = 20  # at least: a tiny table has no thousand topics


def lsi_groups(
    matrix: sparse.csr_array, *, dimensions: int = 1000, size: int = 10, seed: int = 0
) -> WordGroups:
    """Return the `size` largest words of each right singular vector of a (texts, words) matrix.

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
    """Return at most `count` left singular vectors as columns, the strongest first."""
    if matrix.shape[0] <= _EXACT_UP_TO:
        exact = matrix.astype(np.float64)
        squares, vectors = linalg.eigh((exact @ exact.T).toarray(), driver="evd")
        squares, vectors = squares[::-1][:count], vectors[:, ::-1][:, :count]
    else:
        vectors, values, _ = randomized_svd(matrix, count, n_iter=1, random_state=seed)
        squares = values**2
    return vectors[:, squares > 1e-10 * squares[0]]


def lda_groups(
    tokens: Tokens,
    *,
    topics: int = 1000,
    size: int = 10,
    sweeps: int = 30,
    seed: int = 0,
    budget: Budget | None = None,
) -> WordGroups:
    """Return the `size` words most often assigned to each topic, after Gibbs sampling."""
    require_extra("lda", "tomotopy")
    import tomotopy

    order = np.random.default_rng(seed).permutation(len(tokens))
    lengths = tokens.lengths[order]
    sample = tokens.take(order[(lengths > 0) & (np.cumsum(lengths) - lengths < _MOST_TOKENS)])
    if not len(sample):
        return []
    topics = max(1, min(topics, len(sample.ids) // _TOKENS_PER_TOPIC))
    model = tomotopy.LDAModel(k=topics, seed=seed)
    model.optim_interval = 0
    for text in np.split(sample.ids, sample.pointers[1:-1]):
        model.add_doc(list(map(str, text.tolist())))
    for _ in range(sweeps):
        model.train(1, workers=1)  # with more workers, a seed does not repeat
        if budget is not None and budget.expired:
            break
    assigned = np.concatenate([text.topics for text in model.docs])
    counts = count_matrix(assigned, sample.ids, (topics, len(tokens.words)))
    return from_matrix(highest(counts, size))
