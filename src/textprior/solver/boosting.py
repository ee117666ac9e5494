"""Gradient boosting of oblivious trees, with a vector of scores in each leaf."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from textprior.solver.compiled import kernel

DEPTH = 4

_RIDGE = 10.0  # on a leaf's values, in units of the loss's curvature
_INPUTS_TRIED = 0.5  # of them all, at each level
_MOST_OUTPUTS = 6  # more are projected at random to choose a split (Iosipoi and Vakhrushev, 2022)

Loss = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[float, Any]]
"""Of (outputs, rows) logits, labels and weights: the summed log loss, and its gradient."""


class Tree(NamedTuple):
    """Level i asks whether `bins[asked[i]] > cuts[i]`. values: (outputs, leaves)"""

    asked: np.ndarray
    cuts: np.ndarray
    values: np.ndarray

    def scores(self, bins: np.ndarray) -> np.ndarray:
        leaves = np.zeros(bins.shape[1], np.uint8)
        for asked, cut in zip(self.asked, self.cuts, strict=True):
            leaves = 2 * leaves + (bins[asked] > cut)
        return self.values.take(leaves, axis=1)


def boost(
    bins: np.ndarray,
    start: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    loss: Loss,
    rate: float,
    seed: int,
) -> Iterator[Tree]:
    """Trees without end, each a damped Newton step from the (outputs, rows) logits `start`.

    bins: (inputs, rows) of uint8.
    """
    random, scores = np.random.default_rng(seed), start.copy()
    sizes, ones = bins.max(axis=1, initial=0).astype(np.int64) + 1, np.ones(len(y), np.float32)
    weights, tried = weights.astype(np.float32), int(np.ceil(len(bins) * _INPUTS_TRIED))
    while True:
        errors = loss(scores, y, ones)[1]
        size = np.abs(errors)  # p or 1 − p, under a softmax as under a sigmoid
        slopes, curvatures = errors * weights, size * (1 - size) * weights
        seen = slopes
        if len(slopes) > _MOST_OUTPUTS:
            seen = random.standard_normal((_MOST_OUTPUTS, len(slopes)), np.float32) @ slopes
        stats = np.ascontiguousarray(np.vstack([curvatures.mean(axis=0), seen]).T, np.float32)
        leaves, splits = np.zeros(len(y), np.uint8), []
        for level in range(DEPTH):
            inputs = random.permutation(len(bins))[: max(tried, 3)]
            gains, cuts = _best_cuts(bins, inputs, sizes, leaves, 1 << level, stats)
            best = np.argmax(gains)
            splits.append((inputs[best], cuts[best]))
            leaves = 2 * leaves + (bins[inputs[best]] > cuts[best])
        pull, stiffness = _sums(leaves, slopes), _sums(leaves, curvatures)
        values = (-rate * pull / (stiffness + _RIDGE)).astype(np.float32)
        scores += values.take(leaves, axis=1)
        asked, cuts = np.array(splits).T
        yield Tree(asked, cuts, values)


@kernel
def _best_cuts(
    bins: np.ndarray,
    inputs: np.ndarray,
    sizes: np.ndarray,
    leaves: np.ndarray,
    n_leaves: int,
    stats: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each input's best cut of all the leaves at once, and its Σ slope² / (curvature + ridge).

    stats: (rows, 1 + outputs): a row's curvature, then its slopes.
    """
    gains, cuts = np.full(len(inputs), -1.0), np.zeros(len(inputs), np.int64)
    width = stats.shape[1]
    for place, own in enumerate(inputs):
        below = np.zeros((sizes[own], n_leaves, width))
        for row in range(len(leaves)):
            for k in range(width):
                below[bins[own, row], leaves[row], k] += stats[row, k]
        for cut in range(1, sizes[own]):
            for leaf in range(n_leaves):
                for k in range(width):
                    below[cut, leaf, k] += below[cut - 1, leaf, k]
        for cut in range(sizes[own] - 1):
            gain = 0.0
            for leaf in range(n_leaves):
                left = right = 0.0
                for k in range(1, width):
                    left += below[cut, leaf, k] ** 2
                    right += (below[-1, leaf, k] - below[cut, leaf, k]) ** 2
                gain += left / (below[cut, leaf, 0] + _RIDGE)
                gain += right / (below[-1, leaf, 0] - below[cut, leaf, 0] + _RIDGE)
            if gain > gains[place]:
                gains[place], cuts[place] = gain, cut
    return gains, cuts


@kernel
def _sums(leaves: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(values), 1 << DEPTH))
    for output in range(len(values)):
        for row in range(len(leaves)):
            sums[output, leaves[row]] += values[output, row]
    return sums
