"""Groups from word vectors: their clusters, and the network of nearest neighbours."""

import numpy as np
from scipy import sparse
from sklearn.cluster import MiniBatchKMeans
from sklearn.preprocessing import normalize

from textprior.features.counting import most_frequent
from textprior.groups.members import WordGroups, from_matrix, from_pairs, strongest, to_matrix

_LEAST_MEAN_SIZE = 4
_PASSES = 3
_BLOCK_CELLS = 4_000_000  # of the similarity matrix at a time

_MOST_WORDS = 50_000  # the search compares every pair


def word_vector_groups(
    vectors: np.ndarray, *, clusters: int = 2000, neighbours: int = 5, seed: int = 0
) -> WordGroups:
    """Mini-batch k-means on the directions of (words, dim) vectors, into at most `clusters`.

    Each cluster is widened by its words' `neighbours` nearest words, so that groups overlap. A
    word whose vector is zero has none, and is in no group.
    """
    known = np.flatnonzero(vectors.any(axis=1))
    if not len(known):
        return []
    unit = normalize(vectors[known].astype(np.float32))
    means = MiniBatchKMeans(
        max(1, min(clusters, len(known) // _LEAST_MEAN_SIZE)),
        init="random",  # k-means++ would take longer than all the rest, with so many centres
        n_init=1,
        max_iter=_PASSES,
        batch_size=4096,
        reassignment_ratio=0,
        random_state=seed,
    )
    members = to_matrix(from_pairs(means.fit_predict(unit), np.arange(len(known))), len(known))
    return [known[group] for group in from_matrix(members + members @ nearest(unit, neighbours))]


def nearest(rows: np.ndarray | sparse.csr_array, count: int) -> sparse.csr_array:
    """Return a (rows, rows) matrix of each row's positive cosines with its `count` nearest."""
    size = rows.shape[0]
    if not (count and size and rows.shape[1]):
        return sparse.csr_array((size, size), dtype=np.float32)
    unit = normalize(rows.astype(np.float32))
    others = unit.T.tocsr() if sparse.issparse(unit) else unit.T
    step = max(1, _BLOCK_CELLS // size)
    blocks = []
    for start in range(0, size, step):
        block = unit[start : start + step] @ others
        cosines = block.toarray() if sparse.issparse(block) else block
        np.fill_diagonal(cosines[:, start:], 0)
        blocks.append(strongest(cosines, count))
    return sparse.vstack(blocks, format="csr")


def word_network(counts: sparse.csr_array, *, neighbours: int = 25) -> sparse.csr_array:
    """Return P, of shape (words, words), from (texts, words) counts. Each row sums to one.

    A word's row spreads over the words nearest to it by the cosine of the texts that they occur
    in, in proportion to that cosine. A word with no neighbour is its own, so nothing pulls it.
    This is the network of features of Sandler, Blitzer, Talukdar and Ungar (NIPS 2008).
    """
    size = counts.shape[1]
    linked = most_frequent(np.bincount(counts.indices, minlength=size), _MOST_WORDS)
    edges = nearest(sparse.csr_array(counts.T > 0)[linked], neighbours).tocoo()
    rows, columns, cosines = linked[edges.row], linked[edges.col], edges.data.astype(np.float64)
    totals = np.bincount(rows, cosines, size)
    shares = sparse.csr_array((cosines / totals[rows], (rows, columns)), shape=(size, size))
    return sparse.csr_array(shares + sparse.diags_array((totals == 0).astype(np.float64)))
