"""The chance that a label is wrong, from out-of-fold probabilities.

A model trained on noisy labels is unsure both of hard rows and of the noise. A mixture parts the
two: with some rate a label is drawn at random, and otherwise from the model's probabilities,
sharpened. Both are fitted by likelihood. Errors that the model can learn are not found.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax
from sklearn.metrics import roc_auc_score

_MOST_CELLS = 400_000  # rows × classes on which the mixture is fitted
_LEAST = 1e-12
_USUAL_RATE = float(logit(0.02))  # where a model is too weak to tell, the rate stays near this
_FEWEST_ROWS, _LEAST_CONFUSION, _MOST_AUC = 10, 0.15, 0.7  # of classes that are not told apart

Mixture = Callable[[np.ndarray, np.ndarray | slice], tuple[np.ndarray, np.ndarray]]
"""(parameters, rows) → the chance of the given label as the true one, and as a wrong one."""


class Pair(NamedTuple):
    """confused: rows of one whose likeliest label is the other. auc: 0.5 is a coin's."""

    first: int
    second: int
    confused: int
    auc: float


def chances_wrong(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each row. With several labels, it is the chance that any is wrong or missing."""
    mixture, prior = (_several if y.ndim == 2 else _one_class)(probabilities, y)
    sample = np.random.default_rng(0).permutation(len(y))[: _MOST_CELLS // probabilities.shape[1]]

    def cost(parameters: np.ndarray) -> float:
        true, wrong = mixture(parameters, sample)
        return np.sum((parameters - prior) ** 2) / 2 - np.log(true + wrong).sum()

    fitted = minimize(cost, prior, method="L-BFGS-B", options={"ftol": 1e-7, "maxiter": 30}).x
    true, wrong = mixture(fitted, slice(None))
    return -np.expm1(-np.log1p(wrong / true).reshape(len(y), -1).sum(axis=1))


def alike_classes(probabilities: np.ndarray, y: np.ndarray) -> list[Pair]:
    """Pairs that are often confused, and whose rows the odds between the two hardly sort."""
    has = y if y.ndim == 2 else y[:, None] == np.arange(probabilities.shape[1])
    top = probabilities.argmax(axis=1)
    missed = np.flatnonzero(~has[np.arange(len(top)), top])
    rows, labels = np.nonzero(has[missed])
    cells = sparse.coo_array((np.ones(len(rows)), (labels, top[missed][rows])), 2 * has.shape[1:])
    both, sizes, pairs = sparse.triu((cells + cells.T).tocsr()), has.sum(axis=0), []
    for first, second, count in zip(both.row, both.col, both.data, strict=True):
        if count < _LEAST_CONFUSION * max(min(sizes[first], sizes[second]), _FEWEST_ROWS):
            continue
        either = np.flatnonzero(has[:, first] != has[:, second])
        is_first = has[either, first]
        if min(is_first.sum(), (~is_first).sum()) >= _FEWEST_ROWS:
            odds = (probabilities[either, first] + _LEAST) / (
                probabilities[either, second] + _LEAST
            )
            if (auc := float(roc_auc_score(is_first, odds))) <= _MOST_AUC:
                pairs.append(Pair(int(first), int(second), int(count), auc))
    return sorted(pairs, key=lambda pair: -pair.confused)


def _one_class(probabilities: np.ndarray, y: np.ndarray) -> tuple[Mixture, np.ndarray]:
    logs = np.log(np.maximum(probabilities, 1e-300))
    # A slip lands on any class, or more often on a common one.
    drawn = (1 / logs.shape[1] + np.bincount(y)[y] / len(y)) / 2

    def mixture(parameters: np.ndarray, rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        sharp, rate = softmax(logs[rows] * np.exp(parameters[0]), axis=1), expit(parameters[1])
        own = np.maximum(sharp[np.arange(len(sharp)), y[rows]], _LEAST)
        return own * (1 - rate + rate * drawn[rows]), (1 - own) * rate * drawn[rows]

    return mixture, np.array([0, _USUAL_RATE])


def _several(probabilities: np.ndarray, y: np.ndarray) -> tuple[Mixture, np.ndarray]:
    """A label that applies is missed at one rate, and one that does not is given at another."""
    logits = logit(probabilities.clip(_LEAST, 1 - _LEAST))

    def mixture(parameters: np.ndarray, rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        applies = expit(logits[rows] * np.exp(parameters[0]) + parameters[1])
        applies, (missed, added) = applies.clip(_LEAST, 1 - _LEAST), expit(parameters[2:])
        true = np.where(y[rows], applies * (1 - missed), (1 - applies) * (1 - added))
        return true, np.where(y[rows], (1 - applies) * added, applies * missed)

    return mixture, np.array([0, 0, _USUAL_RATE, _USUAL_RATE - np.log(y.shape[1])])
