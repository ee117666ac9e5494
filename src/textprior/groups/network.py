"""The network of features (Sandler, Blitzer, Talukdar and Ungar, NIPS 2008)."""

import numpy as np
from scipy import sparse

from textprior.features.counting import most_frequent
from textprior.groups.neighbours import nearest

_MOST_WORDS = 50_000  # the search compares every pair


def word_network(counts: sparse.csr_array, *, neighbours: int = 25) -> sparse.csr_array:
    """P, (words, words), from (texts, words) counts. Each row sums to one.

    A word's row spreads over the words nearest to it by the cosine of the texts that they occur
    in, in proportion to that cosine. A word with no neighbour is its own, so nothing pulls it.
    """
    size = counts.shape[1]
    linked = most_frequent(np.bincount(counts.indices, minlength=size), _MOST_WORDS)
    edges = nearest(sparse.csr_array(counts.T > 0)[linked], neighbours).tocoo()
    rows, columns, cosines = linked[edges.row], linked[edges.col], edges.data.astype(np.float64)
    totals = np.bincount(rows, cosines, size)
    shares = sparse.csr_array((cosines / totals[rows], (rows, columns)), shape=(size, size))
    return sparse.csr_array(shares + sparse.diags_array((totals == 0).astype(np.float64)))
