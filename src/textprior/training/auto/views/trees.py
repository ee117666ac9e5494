"""What numbers do together, and with common categories: boosted trees."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from textprior.features.trees import Binning
from textprior.inference.featurizers.trees import leaf_chances
from textprior.runtime.jobs import run_in_threads
from textprior.solver.boosting import Tree, boost
from textprior.training.auto.folds import OutOfFoldScores, Term
from textprior.training.auto.views.base import ViewInputs
from textprior.training.auto.views.numbers import share_logits

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 100, 40_000, 1_000_000  # cells are rows × classes
_MOST_TREES, _TREES_AT_ONCE, _PATIENCE = 200, 5, 30
_LEAST_GAIN = 4.0  # of the summed log loss of the held rows
_WORTH_A_STEP = 1e-3  # of the gain so far


def interactions(inputs: ViewInputs) -> list[OutOfFoldScores]:
    """Grow as many trees as lower the loss of the held rows, which may be none."""
    features, folds = inputs.features, inputs.folds
    if not features.of("number") or len(folds.y) < _FEWEST_ROWS:
        return []
    random = np.random.default_rng(features.task.seed)
    order = random.permutation(np.flatnonzero(folds.weights))
    sample = np.sort(order[: min(_MOST_ROWS, _MOST_CELLS // folds.n_classes)])
    binning = Binning.fit(features.train.take(sample), features.task.categories)
    if not binning.inputs:
        return []
    booster = Booster(inputs, binning.bins(features.train), sample)
    forests = booster.cross_fit()
    if not forests[0]:
        return []
    final = list(islice(booster.trees(sample), len(forests[0])))
    asked, cuts, values = map(np.array, zip(*final, strict=True))
    trees = binning.trees(asked, cuts, booster.bins[:, sample])
    features.add(trees)
    # Each tree less its mean, so that all of its score can be put down to the columns.
    means = np.einsum("tkl,tl->tk", values, leaf_chances(trees.shares)).astype(np.float32)
    table = (values - means[:, :, None]).transpose(0, 2, 1).reshape(-1, folds.n_classes)

    held = [booster.bins[:, rows] for _, rows in folds.splits]
    if features.dev is not None:
        forests, held = [*forests, final], [*held, binning.bins(features.dev)]

    def scores(blank: str | None = None) -> np.ndarray:
        """Score the out-of-fold rows and then the dev rows, as if `blank` were missing."""
        row = features.train.take(np.arange(1))
        stand_in = binning.bins(row.blank(*row.metadata))
        gone = np.array([[column == blank] for column, _ in binning.inputs])
        parts = map(_scores, forests, (np.where(gone, stand_in, bins) for bins in held))
        return np.hstack(list(parts)).T - means.sum(axis=0)

    blanked: dict[str, Callable] = {column: partial(scores, column) for column, _ in trees.inputs}
    term = Term(trees.key, table, prior_weight=0.3)
    return [OutOfFoldScores(term, scores()[: len(folds.scored)], blanked=blanked)]


@dataclass(frozen=True)
class Booster:
    """bins: (inputs, training rows). sample: the rows that trees may learn from."""

    inputs: ViewInputs
    bins: np.ndarray
    sample: np.ndarray

    def trees(self, rows: np.ndarray) -> Iterator[Tree]:
        folds, seed = self.inputs.folds, self.inputs.features.task.seed
        rate = 0.1 if len(self.sample) < 5_000 else 0.2
        bins, y, weights = self.bins.take(rows, axis=1), folds.y[rows], folds.weights[rows]
        for tree in boost(bins, self._start(rows), y, weights, folds.labels.loss, rate, seed):
            self.inputs.budget.check()
            yield tree

    def cross_fit(self) -> list[list[Tree]]:
        """Return each split's trees. All grow in step, while their total held-out loss falls."""
        folds = self.inputs.folds
        growing = [self.trees(np.intersect1d(fit, self.sample)) for fit, _ in folds.splits]
        held = [self.bins.take(rows, axis=1) for _, rows in folds.splits]
        forests: list[list[Tree]] = [[] for _ in held]

        def grow(split: int) -> np.ndarray:
            forests[split] += islice(growing[split], _TREES_AT_ONCE)
            return _scores(forests[split][-_TREES_AT_ONCE:], held[split])

        scores, y = self._start(folds.scored), folds.y[folds.scored]
        weights = folds.weights[folds.scored].astype(np.float32)
        first = folds.labels.loss(scores, y, weights)[0]
        best, count = _LEAST_GAIN, 0
        while len(forests[0]) < min(count + _PATIENCE, _MOST_TREES):
            scores += np.hstack(list(run_in_threads(grow, range(len(held)))))
            gain = first - folds.labels.loss(scores, y, weights)[0]
            if gain > best * (1 + _WORTH_A_STEP):
                best, count = gain, len(forests[0])
        return [forest[:count] for forest in forests]

    def _start(self, rows: np.ndarray) -> np.ndarray:
        return np.repeat(share_logits(self.inputs.folds)[:, None], len(rows), axis=1)


def _scores(forest: list[Tree], bins: np.ndarray) -> np.ndarray:
    """Return the sum of the trees' (classes, rows) scores."""
    return sum((tree.scores(bins) for tree in forest[1:]), forest[0].scores(bins))
