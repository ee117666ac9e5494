"""Which groups of dense features bear on the labels, and how much: empirical Bayes."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

_VARIANCES = np.append(0, np.geomspace(1e-3, 30, 19))  # of a weight, in squared logits
_PRIOR = np.append(0.7, np.full(19, 0.3 / 19))
_PRIOR_GROUPS = 3  # how many groups' evidence that prior is worth
_LEAST_TRUST = 0.5
_SWEEPS = 10


def relevance(
    X: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    groups: Sequence[np.ndarray],
    kinds: Sequence[str],
    exclusive: bool,
) -> np.ndarray:
    """Return a prior variance, or zero, for the logistic weights of each group of X's columns.

    The log loss is taken as quadratic about the class shares, and each group is judged on what
    the others leave. Groups of one kind share a learnt mixture of variances:
    among noise a group needs clear evidence, and among useful ones little.
    labels: (rows, classes) indicators. exclusive: whether each row has just one.
    """
    # Uneven weights are worth fewer rows.
    weights = (weights * weights.sum() / (weights @ weights or 1)).astype(np.float32)
    shares = (weights @ labels + 0.5) / (weights.sum() + 1)
    centred = X - weights @ X / (weights.sum() or 1)
    weighted = centred.T * weights
    gram, pull = (weighted @ centred).astype(float), (weighted @ labels).astype(float)
    curvature = shares * (1 - shares)
    free = 1 - exclusive / len(shares)  # the last class's indicator is no further evidence
    # Starting from all together finds those that matter only beside another, as in a difference.
    fitted = np.linalg.solve(gram + 10 * np.eye(len(gram)), pull)

    spectra = [np.linalg.eigh(gram[np.ix_(group, group)]) for group in groups]
    family = np.unique(kinds, return_inverse=True)[1]
    posteriors, variances = np.tile(_PRIOR, (len(groups), 1)), np.zeros(len(groups))
    for _ in range(_SWEEPS):
        for place, (group, (sizes, axes)) in enumerate(zip(groups, spectra, strict=True)):
            fitted[group] = posteriors[place] = 0
            own = axes.T @ (pull[group] - gram[group] @ fitted)
            information = sizes.clip(min=1e-9)[:, None] * curvature
            grid = _VARIANCES[:, None, None]
            ratios = 1 + grid * information
            evidence = free / 2 * (grid * own**2 / ratios - np.log(ratios)).sum(axis=(1, 2))
            prior = _PRIOR_GROUPS * _PRIOR + posteriors[family == family[place]].sum(axis=0)
            posteriors[place] = softmax(evidence + np.log(prior))
            # The variance that shrinks the best known weight as the posterior does on average.
            trust = posteriors[place] @ (1 - 1 / ratios.max(axis=(1, 2)))
            variance = trust / max(1 - trust, 1e-9) / information.max() * (trust > _LEAST_TRUST)
            fitted[group] = axes @ (own * variance * curvature / (1 + variance * information))
            variances[place] = variance
    return variances
