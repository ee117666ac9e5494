"""One group for each community of the graph of words."""

import numpy as np
from scipy import sparse
from sknetwork.clustering import Louvain

from textprior.groups.cooccurrence import cooccurrences
from textprior.groups.members import WordGroups, from_pairs
from textprior.inference.tokens import Tokens


def graph_groups(tokens: Tokens, *, window: int = 3, seed: int = 0) -> WordGroups:
    """Louvain communities of the graph that joins words at most `window` apart.

    An edge weighs as many times as its words meet. The groups do not overlap, and a word that
    meets no other is in none.
    """
    graph = cooccurrences(tokens, window)
    joined = np.flatnonzero(np.diff(graph.indptr))
    if not len(joined):
        return []
    louvain = Louvain(random_state=seed, return_probs=False, return_aggregate=False)
    return from_pairs(louvain.fit_predict(sparse.csr_matrix(graph[joined][:, joined])), joined)
