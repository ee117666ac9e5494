"""Dense features of the training rows and the classes' names, with the sums that learners need."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from textprior.training.auto.folds import Folds
from textprior.training.auto.views.base import ViewInputs

_MOST_ROWS = 50_000  # plenty for so few parameters


@dataclass(frozen=True)
class Points:
    """`values` are those of the training rows `rows`, and then of the names of the classes `named`.

    A name counts as one more row of its class, in every fold.
    """

    values: np.ndarray
    rows: np.ndarray
    named: np.ndarray
    folds: Folds
    whole_gram: np.ndarray

    @staticmethod
    def sample(inputs: ViewInputs) -> np.ndarray:
        random = np.random.default_rng(inputs.features.task.seed)
        return np.sort(random.permutation(len(inputs.folds.y))[:_MOST_ROWS])

    @classmethod
    def of(cls, values: np.ndarray, rows: np.ndarray, inputs: ViewInputs) -> Self:
        named = inputs.features.extra.named
        shares = _with_names(inputs.folds.weights[rows], named)
        return cls(values, rows, named, inputs.folds, _gram(values, shares))

    @property
    def logit_scale(self) -> float:
        """Least squares gives something like probabilities. This much of them acts like logits."""
        return float(2 + 4 * np.log(self.folds.n_classes if self.folds.exclusive else 2))

    def targets(self, weights: np.ndarray) -> np.ndarray:
        """(points, classes): each point's weight, in the column of its label."""
        names = np.zeros((len(self.named), self.folds.n_classes), np.float32)
        names[np.arange(len(names)), self.named] = 1
        return np.vstack([self.folds.indicators(weights)[self.rows].toarray(), names])

    def pull(self, weights: np.ndarray) -> np.ndarray:
        """Σ weight · x (y − mean y)ᵀ"""
        targets, shares = self.targets(weights), _with_names(weights[self.rows], self.named)
        targets -= np.outer(shares, targets.sum(axis=0) / max(shares.sum(), 1e-6))
        return self.values.T @ targets

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """Σ weight · xxᵀ. A fold leaves out few rows, so theirs is taken from the whole."""
        left_out = (self.folds.weights - weights)[self.rows]
        if (left_out < 0).any() or left_out.sum() > weights[self.rows].sum():
            return _gram(self.values, _with_names(weights[self.rows], self.named))
        return self.whole_gram - _gram(self.values, left_out)


def _with_names(weights: np.ndarray, named: np.ndarray) -> np.ndarray:
    return np.concatenate([weights, np.ones(len(named))]).astype(np.float32)


def _gram(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    used = np.flatnonzero(weights)
    scaled = values[used]
    scaled *= np.sqrt(weights[used], dtype=np.float32)[:, None]
    return scaled.T @ scaled
