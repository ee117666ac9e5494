"""The naive Bayes view: a closed form, and on noisy labels often the strongest of all."""

from dataclasses import dataclass

import numpy as np

from textprior.models.auto.signals import Folds, Term
from textprior.models.auto.spaces import Spaces

# The head blends a lightly and a heavily smoothed version, which saves tuning.
_SMOOTHING = (0.1, 1.5)


@dataclass(frozen=True)
class NaiveBayes:
    spaces: Spaces
    folds: Folds

    def __call__(self, weights: np.ndarray) -> list[Term]:
        terms = []
        for key, space in self.spaces.items():
            totals = space.totals(self.folds.one_hot(weights))
            trust = 0.3 if key.kind == "words" else 0.0
            scale = 0.1 if key.kind == "chars" else 1.0  # ten n-grams repeat what one word says
            terms += [Term(key, scale * log_ratios(totals, a), trust=trust) for a in _SMOOTHING]
        return terms


def log_ratios(totals: np.ndarray, smoothing: float) -> np.ndarray:
    """log(1 + total / (smoothing · classes · class's share)), from (features, classes) totals.

    Smoothing in proportion to a class's share leaves an unseen feature at zero for every class,
    however skewed they are.
    """
    return np.log1p(totals / (smoothing * totals.shape[1] * class_shares(totals)))


def class_shares(totals: np.ndarray) -> np.ndarray:
    sums = totals.sum(axis=0, dtype=np.float64) + 1e-6
    return (sums / sums.sum()).astype(np.float32)
