"""Which groups of dense features bear on the labels, and how much: empirical Bayes."""

from collections.abc import Sequence

import numpy as np

_VARIANCES = np.geomspace(1e-4, 30, 23)[:, None, None]  # of a weight, in squared logits
_LEAST_EVIDENCE = 2.0  # the log of a Bayes factor; about one group of noise in a hundred has it
_SWEEPS = 8


def relevance(
    X: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    groups: Sequence[np.ndarray],
    exclusive: bool,
) -> np.ndarray:
    """For each group of X's columns, the likeliest prior variance of its logistic weights.

    It is zero unless the evidence is clear. The log loss is taken as quadratic about the class
    shares, and each group is judged on what the others leave.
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

    def refit(group: np.ndarray, sizes: np.ndarray, axes: np.ndarray) -> float:
        fitted[group] = 0
        own = axes.T @ (pull[group] - gram[group] @ fitted)
        shrink = 1 + _VARIANCES * sizes.clip(min=0)[:, None] * curvature
        evidence = free / 2 * (_VARIANCES * own**2 / shrink - np.log(shrink)).sum(axis=(1, 2))
        best = evidence.argmax()
        variance = _VARIANCES.flat[best] * (evidence[best] > _LEAST_EVIDENCE)
        fitted[group] = axes @ (own * variance * curvature / shrink[best])
        return float(variance)

    spectra = [(group, *np.linalg.eigh(gram[np.ix_(group, group)])) for group in groups]
    for _ in range(_SWEEPS):
        variances = np.array([refit(*spectrum) for spectrum in spectra])
    # Many weak features may be clear together, though none is by itself.
    weak = [i for i, group in enumerate(groups) if len(group) == 1 and not variances[i]]
    if len(weak) > 1:
        pooled = np.concatenate([groups[i] for i in weak])
        variances[weak] = refit(pooled, *np.linalg.eigh(gram[np.ix_(pooled, pooled)]))
    return variances
