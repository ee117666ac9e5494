"""The counts of character n-grams, which follow from those of the words with no pass of theirs."""

import numpy as np
from scipy import sparse

from textprior.features.counting import to_scipy
from textprior.inference.featurizers.spelling import Characters

_WORDS_AT_ONCE = 10_000


def spelling_counts(
    words: list[str], chars: Characters, totals: sparse.csr_array, overall: np.ndarray, most: float
) -> tuple[sparse.csr_array, np.ndarray]:
    """(n-grams, classes) and each n-gram's count in all rows, from the same of single words.

    Past about `most` counts, the n-grams that the most classes have go: they cost the most, and
    spelling matters for rare words.
    """
    starts = range(0, max(len(words), 1), _WORDS_AT_ONCE)
    parts = (to_scipy(chars.of_words(words[at : at + _WORDS_AT_ONCE])) for at in starts)
    holders = sparse.vstack(list(parts), format="csr").T.tocsr()
    # How many classes so many draws would reach, if all were as likely.
    draws, classes = holders @ np.diff(totals.indptr).astype(np.float32), totals.shape[1]
    sizes = -classes * np.expm1(-draws.astype(float) / classes)
    order = np.argsort(sizes, kind="stable")
    kept = np.zeros(len(sizes), bool)
    kept[order[np.cumsum(sizes[order]) <= most]] = True
    holders.data *= kept.repeat(np.diff(holders.indptr))
    holders.eliminate_zeros()
    counts = holders @ totals
    counts.sort_indices()
    return counts, holders @ overall
