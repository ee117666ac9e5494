"""Class means under a shared covariance, and their use to guess the labels of a pool."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from textprior.inference.featurizers.encoder import unit
from textprior.runtime.budget import Budget
from textprior.training.auto.views.ridge import solve_ridge

_SHRINKAGE = 1.0  # of the covariance toward a sphere of its size
_NEIGHBOURS, _NEIGHBOUR_SHARE, _STEPS = 10, 0.7, 4
_ROUNDS = 2
_SHARPNESS = 12.0  # a typical row's best logit
_ROWS_AT_ONCE = 1000


def discriminant(points: np.ndarray, targets: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """Return the (features, classes) weights of a linear discriminant.

    A score is the cosine to the class's mean after whitening, times the row's length. A typical
    row's best score is one. `targets` is (rows, classes) weights, and `gram` is Σ weight · xxᵀ.
    """
    totals = targets.sum(axis=0) + 1e-6
    means = targets.T @ points / totals[:, None]
    within = (gram - (means.T * totals) @ means).astype(np.float64)
    # With one row a class nothing is left within, so the sphere has a floor.
    sphere = max(np.trace(within), 0.1 * np.trace(gram), 1e-6) / len(gram)
    weights = solve_ridge(within, means.T, _SHRINKAGE * sphere)
    weights /= np.sqrt(np.sum(means.T * weights, axis=0).clip(min=1e-12))
    weights = weights.astype(np.float32)
    best = (points[:: max(1, len(points) // 1000)] @ weights).max(axis=1)
    return weights / np.float32(max(np.sqrt(np.mean(best**2)), 1e-6))


@dataclass(frozen=True)
class SelfTraining:
    """Guesses spread along a graph of nearest neighbours, and the discriminant learns from them.

    points: the rows that may have labels, and then the pool. gram: that of the pool.
    """

    points: np.ndarray
    graph: sparse.csr_array
    gram: np.ndarray
    budget: Budget

    @classmethod
    def over(cls, points: np.ndarray, labelled: int, budget: Budget) -> Self:
        pool = points[labelled:]
        return cls(points, neighbour_graph(points, budget), pool.T @ pool, budget)

    def __call__(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the last discriminant, and `targets` followed by the pool's guesses.

        A row whose targets are zero is held out: it passes guesses on, and is not learnt from.
        """
        count, shares = len(targets), targets.sum(axis=1)
        given, labelled = np.flatnonzero(shares > 0), self.points[:count]
        gram = (labelled.T * shares) @ labelled
        scores = first = self.points @ discriminant(labelled, targets, gram)
        counts = np.count_nonzero(targets, axis=0)
        for _ in range(_ROUNDS):
            self.budget.check()
            scores[given] = targets[given] / shares[given, None]
            guesses = _balanced(self._spread(scores, given)[count:], counts)
            both = np.vstack([targets, guesses * self.points[count:].any(axis=1, keepdims=True)])
            weights = discriminant(self.points, both, gram + self.gram)
            scores = (first + self.points @ weights) / 2
        return weights, both

    def _spread(self, start: np.ndarray, given: np.ndarray) -> np.ndarray:
        scores = start
        for _ in range(_STEPS):
            scores = _NEIGHBOUR_SHARE * (self.graph @ scores) + (1 - _NEIGHBOUR_SHARE) * start
            scores[given] = start[given]
        return scores


def neighbour_graph(points: np.ndarray, budget: Budget) -> sparse.csr_array:
    """Return the symmetric graph of nearest neighbours by cosine, with rows that sum to one."""
    points = unit(points)
    count = min(_NEIGHBOURS, len(points) - 1)
    nearest = []
    for start in range(0, len(points), _ROWS_AT_ONCE):
        budget.check()
        distances = -points[start : start + _ROWS_AT_ONCE] @ points.T
        np.fill_diagonal(distances[:, start:], np.inf)
        nearest.append(np.argpartition(distances, count - 1, axis=1)[:, :count].ravel())
    columns, pointers = np.concatenate(nearest), np.arange(len(points) + 1) * count
    shape = (len(points), len(points))
    links = sparse.csr_array((np.ones(len(columns), np.float32), columns, pointers), shape=shape)
    links = links + links.T
    return sparse.diags_array(1 / links.sum(axis=1)) @ links


def _balanced(scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return probabilities, pulled toward the labelled rows' shares of the classes.

    Even counts were probably chosen so, and say less of the pool than uneven ones.
    """
    scores = scores - scores.mean(axis=1, keepdims=True)
    logits = scores * np.float32(_SHARPNESS / max(np.median(scores.max(axis=1)), 1e-6))
    odds = softmax(logits.clip(-30, 30), axis=1) * (counts > 0) + np.float32(1e-20)
    strength = 0.7 if counts.max() <= 1.5 * counts.min() + 1 else 0.9
    wanted = (counts + 2) / np.sum(counts + 2) * len(odds)
    boost = np.ones(len(counts), np.float32)
    for _ in range(20):
        found = boost * ((1 / (odds @ boost)) @ odds)
        boost = ((boost * wanted / (found + 1e-3)) ** strength).astype(np.float32)
    return odds * boost / (odds @ boost)[:, None]
