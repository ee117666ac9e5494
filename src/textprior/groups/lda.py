"""One group for each topic of latent Dirichlet allocation."""

import numpy as np

from textprior.features.counting import count_matrix
from textprior.groups.members import WordGroups, from_matrix, highest
from textprior.inference.tokens import Tokens
from textprior.runtime.budget import Budget
from textprior.runtime.errors import require_extra

_MOST_TOKENS = 2_000_000  # sampled, so that time and memory stop growing with the table
_TOKENS_PER_TOPIC = 20  # at least: a tiny table has no thousand topics


def lda_groups(
    tokens: Tokens,
    *,
    topics: int = 1000,
    size: int = 10,
    sweeps: int = 30,
    seed: int = 0,
    budget: Budget | None = None,
) -> WordGroups:
    """The `size` words most often assigned to each topic, after `sweeps` of Gibbs sampling."""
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
