"""Which of many metadata fields tell anything about the label."""

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

_FEW_FIELDS = 5  # so few cost little even if useless, and a weak one may still help
_FALSE_DISCOVERIES = 0.2
_PSEUDO_ROWS = 3


def telling_fields(members: dict[str, sparse.csr_array], labels: sparse.csr_array) -> list[str]:
    """The fields worth fitting, strongest first, by the rule of Benjamini and Hochberg.

    members: field → (rows, categories) indicators. labels: (rows, classes) indicators.
    """
    chances = {name: chance_of_independence(matrix, labels) for name, matrix in members.items()}
    ranked = sorted(chances, key=chances.__getitem__)
    if len(ranked) <= _FEW_FIELDS:
        return ranked
    limits = _FALSE_DISCOVERIES * np.arange(1, len(ranked) + 1) / len(ranked)
    passed = np.flatnonzero(np.array([chances[name] for name in ranked]) <= limits)
    return ranked[: passed.max(initial=-1) + 1]


def chance_of_independence(members: sparse.csr_array, labels: sparse.csr_array) -> float:
    """A p-value from Σ_category ‖its labels − those expected‖² / (its rows + a few).

    Pearson's test fails where most categories have a row or two. This sum is set against a
    chi-square law with its own mean and variance.
    """
    rows = members.sum(axis=0, dtype=float)
    counts = sparse.csr_array((members.T @ labels)[rows > 1], dtype=float)
    rows, shares = rows[rows > 1], labels.sum(axis=0, dtype=float) / labels.shape[0]
    squares = (
        counts.power(2).sum(axis=1) - 2 * rows * (counts @ shares) + rows**2 * (shares @ shares)
    )
    # The trace of the labels' covariance, and that of its square.
    moments = sparse.csr_array(labels.T @ labels, dtype=float) / labels.shape[0]
    trace = shares @ (1 - shares)
    square = moments.power(2).sum() - 2 * shares @ (moments @ shares) + (shares @ shares) ** 2
    weights, parts = 1 / (rows + _PSEUDO_ROWS), rows / labels.shape[0]
    sizes = weights * rows
    # The shares are those of these same rows, so a large category departs less from them.
    mean = trace * (sizes @ (1 - parts))
    variance = 2 * square * (sizes**2 @ (1 - 2 * parts) + (sizes @ parts) ** 2)
    if min(mean, variance) <= 1e-9:
        return 1.0
    return float(chdtrc(2 * mean**2 / variance, max(weights @ squares, 0) * 2 * mean / variance))
