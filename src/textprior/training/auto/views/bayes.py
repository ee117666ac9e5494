"""The naive Bayes view: a closed form, and on noisy labels often the strongest of all."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from textprior.inference.featurizers.base import FeatureBlock
from textprior.inference.sparse import dense
from textprior.training.auto.folds import Blocks, Folds, OutOfFoldScores, Term
from textprior.training.auto.views.base import ViewInputs

# The head blends a lightly and a heavily smoothed version, which saves tuning.
_SMOOTHING = (0.1, 1.5)


def word_counts(inputs: ViewInputs) -> list[OutOfFoldScores]:
    weight = 0.0 if inputs.folds.scarce else 0.3
    learner = SparseNaiveBayes if inputs.features.sizes.sparse else NaiveBayes
    return inputs.cross_fit(learner(inputs.features.of("words"), inputs.folds, prior_weight=weight))


def character_counts(inputs: ViewInputs) -> list[OutOfFoldScores]:
    # Ten n-grams repeat what one word says.
    return inputs.cross_fit(NaiveBayes(inputs.features.of("chars"), inputs.folds, scale=0.1))


def phrase_counts(inputs: ViewInputs) -> list[OutOfFoldScores]:
    return inputs.cross_fit(NaiveBayes(inputs.features.of("triples", "gaps"), inputs.folds))


@dataclass(frozen=True)
class NaiveBayes:
    blocks: Blocks
    folds: Folds
    scale: float = 1.0
    prior_weight: float = 0.0

    def __call__(self, weights: np.ndarray) -> list[Term]:
        terms = []
        for key, block in self.blocks.items():
            totals = feature_totals(block, self.folds.indicators(weights))
            overall = None
            if not self.folds.exclusive:
                overall = feature_totals(block, weights[:, None].astype(np.float32))
            for smoothing in _SMOOTHING:
                ratios = self.scale * log_ratios(totals, smoothing, overall)
                terms.append(Term(key, ratios, prior_weight=self.prior_weight))
        return terms


class SparseNaiveBayes(NaiveBayes):
    """The same weights for exclusive classes, stored only where a class has had the feature."""

    def __call__(self, weights: np.ndarray) -> list[Term]:
        terms = []
        by_class = self.folds.indicators(weights).T.tocsr()
        for key, block in self.blocks.items():
            totals = (by_class @ block.values).T.tocsr()
            shares = class_shares(totals)[totals.indices]
            for smoothing in _SMOOTHING:
                ratios = totals.copy()
                pseudo = smoothing * totals.shape[1]
                ratios.data = self.scale * np.log1p(totals.data / (pseudo * shares))
                terms.append(Term(key, ratios, prior_weight=self.prior_weight))
        return terms


def feature_totals(block: FeatureBlock, per_row: Any) -> np.ndarray:
    """Return the block transposed, times (rows, k) values."""
    totals = block.values.T @ per_row
    return dense(totals if block.expansion is None else block.expansion.T @ totals)


def log_ratios(totals: np.ndarray, smoothing: float, overall: Any = None) -> np.ndarray:
    """Return log(1 + total / (smoothing · classes · class's share)) of (features, classes) totals.

    Smoothing in proportion to a class's share leaves an unseen feature at zero for every class,
    however skewed they are. With the (features, 1) `overall` totals of all rows, each label is
    set against the rows that lack it.
    """
    pseudo = smoothing * totals.shape[1]
    if overall is None:
        return np.log1p(totals / (pseudo * class_shares(totals)))
    return log_odds(totals, overall, totals.sum(axis=0) / (overall.sum() + 1e-6), pseudo)


def log_odds(totals: np.ndarray, overall: np.ndarray, shares: np.ndarray, pseudo: float) -> Any:
    """Return the log odds ratio of `totals` out of `overall`, with `pseudo` rows at `shares`."""
    shares = shares.clip(1e-6, 1 - 1e-6).astype(np.float32)
    rest = np.maximum(overall - totals, 0) / (pseudo * (1 - shares))
    return np.log((1 + totals / (pseudo * shares)) / (1 + rest))


def class_shares(totals: Any) -> np.ndarray:
    sums = totals.sum(axis=0, dtype=np.float64) + 1e-6
    return (sums / sums.sum()).astype(np.float32)
