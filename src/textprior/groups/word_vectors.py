"""One group for each cluster of word vectors."""

import numpy as np
from sklearn.cluster import MiniBatchKMeans
from sklearn.preprocessing import normalize

from textprior.groups.members import WordGroups, from_matrix, from_pairs, to_matrix
from textprior.groups.neighbours import nearest

_LEAST_MEAN_SIZE = 4
_PASSES = 3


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
