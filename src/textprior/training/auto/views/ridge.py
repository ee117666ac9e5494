"""Ridge regression on dense features, in closed form."""

from dataclasses import dataclass, replace
from functools import cached_property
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
    prior_weight: float = 0.0

    @classmethod
    def through(
        cls, key: Key, block: FeatureBlock, lift: np.ndarray, folds: Folds, seed: int
    ) -> Self:
        rows = np.sort(np.random.default_rng(seed).permutation(len(folds.y))[:_MOST_ROWS])
        features = block.values[rows][:, : len(lift)] @ lift
        return cls(key, rows, features - features.mean(axis=0), lift, folds)

    def __call__(self, weights: np.ndarray) -> list[Term]:
        share, whole = weights[self.rows].astype(np.float32), self.folds.weights[self.rows]
        if np.allclose(share[share > 0], whole[share > 0]) and 2 * share.sum() > whole.sum():
            gram = self._whole_gram - self._gram(whole * (share == 0))  # the fewer rows to square
        else:
            gram = self._gram(share)
        total = max(float(share.sum()), 1e-6)
        mean = (share @ self.features / total).astype(np.float64)
        gram -= total * np.outer(mean, mean)
        targets = self.folds.indicators(weights)[self.rows]
        pull = (targets.T @ self.features).T - np.outer(mean, targets.sum(axis=0))
        # Near chance, a change in probability is a change in logit of `classes` times as much.
        pull *= self.folds.n_classes
        fits = (linalg.solve(gram + l2 * np.eye(len(gram)), pull, assume_a="pos") for l2 in _RIDGES)
        return [
            Term(self.key, self.lift @ fit.astype(np.float32), prior_weight=self.prior_weight)
            for fit in fits
        ]

    @cached_property
    def _whole_gram(self) -> np.ndarray:
        return self._gram(self.folds.weights[self.rows])

    def _gram(self, weights: np.ndarray) -> np.ndarray:
        X = self.features[weights > 0] * np.sqrt(weights[weights > 0, None], dtype=np.float32)
        return (X.T @ X).astype(np.float64)


def torch_encoder(inputs: ViewInputs) -> list[OutOfFoldScores]:
    """Encoders differ in how far apart they put texts, so the ridge sees rows of length one."""
    scores, seed = [], inputs.features.task.seed
    for key, block in inputs.features.of("torch encoder").items():
        spread = np.linalg.norm(block.values) / np.sqrt(len(block.values))
        lift = np.eye(block.width, dtype=np.float32) / np.float32(max(spread, 0.02))
        learner = DenseRidge.through(key, block, lift, inputs.folds, seed)
        # A few rows a class cannot teach the head what a view is worth.
        scores += inputs.cross_fit(replace(learner, prior_weight=float(inputs.folds.scarce)))
    return scores
