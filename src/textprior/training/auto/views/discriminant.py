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

_FEWEST_TO_COMPARE, _LOW_END, _MOST_OUTSIDE = 20, 0.25, 0.4
_REACH_SHARE, _REACH_STEPS = 0.9, 20
_LOW_REACH, _LOW_COSINE = 0.3, 0.6  # beside the pool's median, and its upper quartile
_ENOUGH_GUESSES = 0.5  # of a class, beside the mean of all classes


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
    smoothed: the points' directions, each blended with those of its neighbours.
    has_rows: whether the labelled points are texts like the pool's, and not only classes' names.
    """

    points: np.ndarray
    graph: sparse.csr_array
    gram: np.ndarray
    budget: Budget
    smoothed: np.ndarray
    has_rows: bool

    @classmethod
    def over(cls, points: np.ndarray, labelled: int, budget: Budget, has_rows: bool = True) -> Self:
        pool, graph = points[labelled:], neighbour_graph(points, budget)
        smoothed = unit(_spread(graph, unit(points), np.zeros(0, int)))
        return cls(points, graph, pool.T @ pool, budget, smoothed, has_rows)

    def __call__(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the last discriminant, and `targets` followed by the pool's guesses.

        A row whose targets are zero is held out: it passes guesses on, and is not learnt from.
        A row of the pool that seems to have no class gets no guess.
        """
        count, shares = len(targets), targets.sum(axis=1)
        given, labelled = np.flatnonzero(shares > 0), self.points[:count]
        gram = (labelled.T * shares) @ labelled
        weights = discriminant(labelled, targets, gram)
        scores = first = self.points @ weights
        counts = np.count_nonzero(targets, axis=0)
        scores[given] = targets[given] / shares[given, None]
        outside = self.outside(targets)
        if not self.has_rows:
            guesses = _balanced(_spread(self.graph, scores, given)[count:], counts)
            outside &= _can_be_spared(guesses, outside)
        inside = count + np.flatnonzero(self.points[count:].any(axis=1) & ~outside)
        both = np.pad(targets, ((0, len(self.points) - count), (0, 0)))
        for _ in range(_ROUNDS if len(inside) else 0):
            self.budget.check()
            scores[given] = targets[given] / shares[given, None]
            both[inside] = _balanced(_spread(self.graph, scores, given)[inside], counts)
            weights = discriminant(self.points, both, gram + self.gram)
            scores = (first + self.points @ weights) / 2
        return weights, both

    def outside(self, targets: np.ndarray) -> np.ndarray:
        """Return which rows of the pool seem to belong to no class.

        They are those least like any class's mean: as many as the pool has beyond what the
        labelled rows lead one to expect, each compared with the mean of its class's others.
        """
        members = (targets > 0).astype(np.float32)
        labelled, pool = np.split(self.smoothed, [len(targets)])
        sums = members.T @ labelled
        cosines = (pool @ unit(sums).T).max(axis=1)
        rows, classes = np.nonzero(members * (members.sum(axis=0) > 1))
        if not self.has_rows or len(rows) < _FEWEST_TO_COMPARE:
            is_unlike = cosines < _LOW_COSINE * np.quantile(cosines, 0.75)
            return is_unlike & self._is_remote(members.sum(axis=1) > 0)
        usual = labelled[rows] @ unit(sums).T
        without_itself = unit(sums[classes] - labelled[rows])
        usual[np.arange(len(rows)), classes] = np.sum(labelled[rows] * without_itself, axis=1)
        low = np.mean(cosines < np.quantile(usual.max(axis=1), _LOW_END))
        surplus = np.clip((low - _LOW_END) / (1 - _LOW_END), 0, _MOST_OUTSIDE)
        return cosines < np.quantile(cosines, surplus)

    def _is_remote(self, is_labelled: np.ndarray) -> np.ndarray:
        """Return from which rows of the pool a walk on the graph seldom meets a labelled one."""
        reach = start = np.pad(is_labelled, (0, len(self.points) - len(is_labelled))).astype(float)
        for _ in range(_REACH_STEPS):
            reach = _REACH_SHARE * (self.graph @ reach) + (1 - _REACH_SHARE) * start
        reach = reach[len(is_labelled) :]
        return reach < _LOW_REACH * np.median(reach)


def _can_be_spared(guesses: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Return for each row whether its guessed class has enough rows without those `outside`.

    A name may lie far from all the texts of its class, which then look like outside ones.
    """
    kept = guesses[~outside].sum(axis=0)
    return kept[guesses.argmax(axis=1)] >= _ENOUGH_GUESSES * kept.mean()


def _spread(graph: sparse.csr_array, start: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Return each row's values blended with its neighbours'. The `given` rows keep their own."""
    values = start
    for _ in range(_STEPS):
        values = _NEIGHBOUR_SHARE * (graph @ values) + (1 - _NEIGHBOUR_SHARE) * start
        values[given] = start[given]
    return values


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
