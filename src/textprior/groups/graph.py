"""One group for each community of the graph of words."""

import numpy as np
from graspologic_native import leiden_csr

from textprior.groups.cooccurrence import cooccurrences
from textprior.groups.members import WordGroups, from_pairs
from textprior.inference.tokens import Tokens


def graph_groups(tokens: Tokens, *, window: int = 3, seed: int = 0) -> WordGroups:
    """Communities of the graph that joins words at most `window` apart.

    Leiden, a refinement of the paper's Louvain, maximises their modularity. An edge weighs as many
    times as its words meet. The groups do not overlap, and a word that meets no other is in none.
    """
    graph = cooccurrences(tokens, window)
    joined = np.flatnonzero(np.diff(graph.indptr))
    if not len(joined):
        return []
    graph = graph[joined][:, joined]
    edges = graph.indptr.astype(np.int64), graph.indices.astype(np.int32), graph.data.astype(float)
    _, community = leiden_csr(*edges, len(joined), seed=seed)
    return from_pairs(np.array([community[node] for node in range(len(joined))]), joined)
