"""The chance that a label is wrong, from out-of-fold probabilities.

A model trained on noisy labels is unsure both of hard rows and of the noise. A mixture parts the
two: a true label comes from the model's probabilities, sharpened, and then slips at some rate.
Both are fitted by likelihood, under normal priors. A slip that is the rule is not found.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import entr, expit, logit, softmax

_MOST_CELLS = 2_000_000  # rows × classes on which the mixture is fitted
_LEAST = 1e-12
_USUAL_RATE = float(logit(0.02))  # where a model is too weak to tell, the rate stays near this
_USUAL_SHARPENING = 0.5  # the log of the factor on the logits
_PAIR_SPREAD = 1.25  # of the log rate at which one class slips to another, about the common rate
_MOST_ALTERNATIVES = 10  # to a row's label, that are weighed one by one
_ACCURACY_FOR_PAIRS = [0.6, 0.8]  # over which that spread rises from nothing
_FEWEST_ROWS, _LEAST_CONFUSION, _MOST_AUC = 10, 0.15, 0.7  # of classes that are not told apart
_SEARCH = {"method": "L-BFGS-B", "options": {"ftol": 1e-7, "maxiter": 60}}


class ConfusedPair(NamedTuple):
    """Two classes that the model does not tell apart.

    confused: the rows of one whose likeliest label is the other.
    auc: how well the odds between the two sort their rows, where 0.5 is chance.
    """

    first: int
    second: int
    confused: int
    auc: float


def alike_classes(probabilities: np.ndarray, has: np.ndarray) -> list[ConfusedPair]:
    """Return the pairs that are often confused, and that the odds between them hardly sort.

    has: (rows, classes) booleans, for whether the row has the label.
    """
    from sklearn.metrics import roc_auc_score  # slow to load, and `predict` imports this module

    n_classes = probabilities.shape[1]
    rows_of = [np.flatnonzero(column) for column in has.T]
    likeliest = probabilities.argmax(axis=1)
    missed = np.flatnonzero(~has[np.arange(len(has)), likeliest])
    rows, labels = np.nonzero(has[missed])
    cells = (labels, likeliest[missed][rows])
    confusion = sparse.csr_array((np.ones(len(rows)), cells), (n_classes, n_classes))
    both_ways = sparse.triu(confusion + confusion.T)

    pairs = []
    for first, second, count in zip(both_ways.row, both_ways.col, both_ways.data, strict=True):
        smaller = min(len(rows_of[first]), len(rows_of[second]))
        if smaller < _FEWEST_ROWS or count < _LEAST_CONFUSION * smaller:
            continue
        only_first = np.setdiff1d(rows_of[first], rows_of[second])
        only_second = np.setdiff1d(rows_of[second], rows_of[first])
        if min(len(only_first), len(only_second)) < _FEWEST_ROWS:
            continue
        either = np.append(only_first, only_second)
        odds = (probabilities[either, first] + _LEAST) / (probabilities[either, second] + _LEAST)
        auc = float(roc_auc_score(np.arange(len(either)) < len(only_first), odds))
        if auc <= _MOST_AUC:
            pairs.append(ConfusedPair(int(first), int(second), int(count), auc))
    return sorted(pairs, key=lambda pair: -pair.confused)


def wrong_class_chances(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the chance that each row's one class is wrong."""
    mixture = _SlipMixture(probabilities, y)
    sample = _sample(probabilities)
    fitted = minimize(mixture.cost, mixture.prior, (sample,), jac=True, **_SEARCH).x
    joint = mixture.joint(fitted, np.arange(len(y)))[1]
    return 1 - joint[:, 0] / joint.sum(axis=1)


class _SlipMixture:
    """The mixture for one label a row.

    Its parameters are the sharpening, the common log odds of a slip, and how far each pair of a
    true class and a label departs from those odds.

    A row's true class is one of a few candidates, so that a step costs no more with more classes.
    The first is its label, then come the likeliest others, and the last stands for all the rest.
    Only the pairs that occur among those others have a parameter.
    """

    def __init__(self, probabilities: np.ndarray, y: np.ndarray) -> None:
        n_classes = probabilities.shape[1]
        self.y = y
        self.classes, self.logs, self.offsets = _candidates(probabilities, y)
        keys, pairs = np.unique(self.classes[:, 1:-1] * n_classes + y[:, None], return_inverse=True)
        self.pairs = pairs.reshape(len(y), -1)
        self.pair_class, self.pair_label = np.divmod(keys, n_classes)
        # A slip lands on any class, or more often on a common one, but never on "all the rest".
        shares = np.bincount(y, minlength=n_classes) / len(y)
        self.landing = np.append((1 / n_classes + shares) / 2, 0)
        # A weak model's own confusions would pass for slips between those classes.
        accuracy = np.mean(probabilities.argmax(axis=1) == y)
        self.spread = np.interp(accuracy, _ACCURACY_FOR_PAIRS, [0, _PAIR_SPREAD])
        self.prior = np.append([_USUAL_SHARPENING, _USUAL_RATE], np.zeros(len(keys)))

    def joint(self, x: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return P(candidate | row) and P(candidate, the row's label | row)."""
        common, factors, totals = self._odds(x)
        true = softmax(self.offsets[rows] + self.logs[rows] * _sharpening(x), axis=1)
        joint = true / totals[self.classes[rows]]
        joint[:, 1:] *= common[self.y[rows], None]
        joint[:, 1:-1] *= factors[self.pairs[rows]]
        return true, joint

    def cost(self, x: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the negative log posterior on these rows, and its gradient."""
        common, factors, totals = self._odds(x)
        true, joint = self.joint(x, rows)
        likelihood = joint.sum(axis=1) + 1e-300
        posterior = joint / likelihood[:, None]

        # The slope of a slip's log odds is the number of slips expected, less the number found.
        class_rows = np.bincount(self.classes[rows].ravel(), posterior.ravel(), len(totals))
        rate_slope = class_rows @ (1 - 1 / totals) - posterior[:, 1:].sum()
        expected = (class_rows / totals)[self.pair_class] * common[self.pair_label] * factors
        found = np.bincount(self.pairs[rows].ravel(), posterior[:, 1:-1].ravel(), len(factors))
        sharpening_slope = np.vdot(true - posterior, self.logs[rows]) * _sharpening(x)
        gradient = np.append([sharpening_slope, rate_slope], self.spread * (expected - found))
        departure = x - self.prior
        return departure @ departure / 2 - np.log(likelihood).sum(), departure + gradient

    def _odds(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the odds of a slip to each label, each pair's factor, and each class's total.

        A true class keeps its label at odds of 1, which its total includes.
        """
        common = np.exp(x[1].clip(-30, 30)) * self.landing
        factors = np.exp(self.spread * x[2:].clip(-30, 30))
        added = np.bincount(self.pair_class, common[self.pair_label] * (factors - 1), len(common))
        return common, factors, 1 + common.sum() - common + added


def _candidates(probabilities: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each row's candidate classes, their log probabilities, and offsets to those.

    The rest count as so many equal classes that they keep their sum and their entropy. The offset
    is the log of that number.
    """
    n_rows, n_classes = probabilities.shape
    rows = np.arange(n_rows)[:, None]
    count = min(_MOST_ALTERNATIVES, n_classes - 1)
    rest = probabilities.astype(float)
    rest[rows, y[:, None]] = -1
    named = np.column_stack([y, np.argpartition(rest, -count, axis=1)[:, -count:]])
    rest[rows, named] = 0
    total = rest.sum(axis=1) + 1e-300
    mean_log = np.where(total > 1e-200, -entr(rest).sum(axis=1) / total, np.log(1e-30))

    classes = np.column_stack([named, np.full(n_rows, n_classes)])
    logs = np.column_stack([np.log(np.maximum(probabilities[rows, named], 1e-30)), mean_log])
    offsets = np.zeros(logs.shape)
    offsets[:, -1] = np.log(total) - mean_log
    return classes, logs, offsets


def _sharpening(x: np.ndarray) -> float:
    return np.exp(x[0].clip(-5, 5))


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
