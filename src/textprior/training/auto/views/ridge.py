"""Ridge regression on dense features, in closed form."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from textprior.inference.featurizers.base import FeatureBlock, Key
from textprior.training.auto.folds import Folds, OutOfFoldScores, Term
from textprior.training.auto.views.base import ViewInputs

_MOST_ROWS = 20_000  # plenty for so few parameters
_RIDGES = (2.0, 20.0)


@dataclass(frozen=True)
class DenseRidge:
    """Least squares from a few dense features of a sample of the rows to their classes.

    `lift` (block's features, dense features) leads the weights back to the block.
    """

    key: Key
    rows: np.ndarray
    features: np.ndarray
    lift: np.ndarray
    folds: Folds

    @classmethod
    def through(
        cls, key: Key, block: FeatureBlock, lift: np.ndarray, folds: Folds, seed: int
    ) -> Self:
        rows = np.sort(np.random.default_rng(seed).permutation(len(folds.y))[:_MOST_ROWS])
        features = block.values[rows][:, : len(lift)] @ lift
        return cls(key, rows, features, lift, folds)

    def __call__(self, weights: np.ndarray) -> list[Term]:
        used = weights[self.rows] > 0
        share = weights[self.rows[used]].astype(np.float32)[:, None]
        X = self.features[used]
        X = (X - (share * X).sum(axis=0) / max(share.sum(), 1e-6)) * np.sqrt(share)
        targets = self.folds.indicators(np.sqrt(weights))[self.rows[used]]
        gram, pull = (X.T @ X).astype(np.float64), (targets.T @ X).T
        # Near chance, a change in probability is a change in logit of `classes` times as much.
        pull *= self.folds.n_classes
        fits = (linalg.solve(gram + l2 * np.eye(len(gram)), pull, assume_a="pos") for l2 in _RIDGES)
        return [Term(self.key, self.lift @ fit.astype(np.float32)) for fit in fits]


def torch_encoder(inputs: ViewInputs) -> list[OutOfFoldScores]:
    """Encoders differ in how far apart they put texts, so the ridge sees rows of length one."""
    scores, seed = [], inputs.features.task.seed
    for key, block in inputs.features.of("torch encoder").items():
        spread = np.linalg.norm(block.values) / np.sqrt(len(block.values))
        lift = np.eye(block.width, dtype=np.float32) / np.float32(max(spread, 0.02))
        scores += inputs.cross_fit(DenseRidge.through(key, block, lift, inputs.folds, seed))
    return scores
