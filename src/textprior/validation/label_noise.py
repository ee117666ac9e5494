"""The chance that a label is wrong, from out-of-fold probabilities.

A model trained on noisy labels is unsure both of hard rows and of the noise. A mixture parts the
two: a true label comes from the model's probabilities, sharpened, and then slips at some rate.
Both are fitted by likelihood, under normal priors. A slip that is the rule is not found.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax
from sklearn.metrics import roc_auc_score

_MOST_CELLS = 2_000_000  # rows × classes on which the mixture is fitted
_LEAST = 1e-12
_USUAL_RATE = float(logit(0.02))  # where a model is too weak to tell, the rate stays near this
_USUAL_SHARPENING = 0.5  # the log of the factor on the logits
_PAIR_SPREAD = 1.25  # of the log rate at which one class slips to another, about the common rate
_ACCURACY_FOR_PAIRS = [0.6, 0.8]  # over which that spread rises from nothing
_FEWEST_ROWS, _LEAST_CONFUSION, _MOST_AUC = 10, 0.15, 0.7  # of classes that are not told apart
_SEARCH = {"method": "L-BFGS-B", "options": {"ftol": 1e-7, "maxiter": 60}}


class Pair(NamedTuple):
    """confused: rows of one whose likeliest label is the other. auc: 0.5 is a coin's."""

    first: int
    second: int
    confused: int
    auc: float


def alike_classes(probabilities: np.ndarray, has: np.ndarray) -> list[Pair]:
    """Return the pairs that are often confused, and whose rows the odds between them hardly sort.

    has: (rows, classes) booleans, for whether the row has the label.
    """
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


def wrong_class_chances(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the chance that each row's one class is wrong.

    The parameters are the sharpening, the common rate, and each pair's departure from that rate.
    """
    sample = _sample(probabilities)
    logs, classes = np.log(np.maximum(probabilities, 1e-30)), probabilities.shape[1]
    # A slip lands on any class, or more often on a common one.
    lands = np.log((1 / classes + np.bincount(y, minlength=classes) / len(y)) / 2)
    others, own_logs, own_y = 1 - np.eye(classes), logs[sample], y[sample]
    given = sparse.csr_array(own_y == np.arange(classes)[:, None], dtype=float)
    prior = np.append([_USUAL_SHARPENING, _USUAL_RATE], np.zeros(others.size))
    # A weak model's own confusions would pass for slips between those classes.
    spread = np.interp(np.mean(logs.argmax(axis=1) == y), _ACCURACY_FOR_PAIRS, [0, _PAIR_SPREAD])

    def mixture(x: np.ndarray, logs: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
        """P(true class | row), P(label | true class), and P(true class, its label | row)."""
        true = softmax(logs * np.exp(x[0].clip(-5, 5)), axis=1)
        odds = x[1] + lands + spread * x[2:].reshape(others.shape)
        slips = softmax(odds * others, axis=1)
        return true, slips, true * slips.T[y]

    def cost(x: np.ndarray) -> tuple[float, np.ndarray]:
        true, slips, joint = mixture(x, own_logs, own_y)
        likelihood = joint.sum(axis=1) + 1e-300
        posterior = joint / likelihood[:, None]
        counts = (given @ posterior).T
        slopes = (counts.sum(axis=1, keepdims=True) * slips - counts) * others
        sharper = np.sum((true - posterior) * own_logs) * np.exp(x[0].clip(-5, 5))
        gradient = np.append([sharper, slopes.sum()], spread * slopes)
        return np.sum((x - prior) ** 2) / 2 - np.log(likelihood).sum(), x - prior + gradient

    joint = mixture(minimize(cost, prior, jac=True, **_SEARCH).x, logs, y)[2]
    return 1 - joint[np.arange(len(y)), y] / joint.sum(axis=1)


def wrong_labels_chances(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the chance that any of a row's labels is wrong or missing.

    The parameters are the sharpening, a shift, and the rates at which labels are missed and added.
    """
    sample = _sample(probabilities)
    logits = logit(probabilities.clip(_LEAST, 1 - _LEAST))
    prior = np.array([_USUAL_SHARPENING, 0, _USUAL_RATE, _USUAL_RATE - np.log(y.shape[1])])
    sample = sample[: max(len(sample) // 5, 5_000)]  # this gradient is found by differences

    def mixture(x: np.ndarray, logits: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chance of each cell as the truth, and as a slip."""
        applies = expit(logits * np.exp(x[0]) + x[1]).clip(_LEAST, 1 - _LEAST)
        missed, added = expit(x[2:].clip(-20, 20))
        true = np.where(y, applies * (1 - missed), (1 - applies) * (1 - added))
        return true, np.where(y, (1 - applies) * added, applies * missed)

    def cost(x: np.ndarray) -> float:
        true, slip = mixture(x, logits[sample], y[sample])
        return np.sum((x - prior) ** 2) / 2 - np.log(true + slip).sum()

    true, slip = mixture(minimize(cost, prior, **_SEARCH).x, logits, y)
    return -np.expm1(-np.log1p(slip / true).sum(axis=1))


def _sample(probabilities: np.ndarray) -> np.ndarray:
    rows, classes = probabilities.shape
    return np.random.default_rng(0).permutation(rows)[: _MOST_CELLS // classes]
