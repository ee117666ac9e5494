"""For several labels: a regression for each, on the words that tell that label."""

from dataclasses import replace

import numpy as np

from textprior.inference.featurizers.base import FeatureBlock
from textprior.solver.problem import Penalty
from textprior.training.auto.folds import OutOfFoldScores
from textprior.training.auto.views.base import ViewInputs
from textprior.training.auto.views.bayes import feature_totals, log_odds
from textprior.training.auto.views.logistic import Logistic, tuned_ridge

_MOST_WORK = 5e7  # cells × labels
_PSEUDO_ROWS = 20


def words_by_label(inputs: ViewInputs) -> list[OutOfFoldScores]:
    if inputs.folds.exclusive:
        return []
    learner = ByLabel.over(inputs, "words")
    if learner.matrix.nnz * inputs.folds.n_classes > _MOST_WORK:
        return []
    ridge = inputs.once(tuned_ridge).learner.penalty.l2
    return inputs.cross_fit(replace(learner, penalty=Penalty(l2=2 * ridge)))


class ByLabel(Logistic):
    """A feature is scaled by the root of how far it moves the label's log odds."""

    def _fit(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        present = FeatureBlock(self.matrix.sign())
        totals = feature_totals(present, self.folds.indicators(weights))
        overall = feature_totals(present, weights[:, None].astype(np.float32))
        shares = totals.sum(axis=0) / (overall.sum() + 1e-6)
        scales = np.sqrt(np.abs(log_odds(totals, overall, shares, _PSEUDO_ROWS))).T
        fits = [
            self._solve(*self._scaled(scale), self.folds.y[:, [label]], weights)
            for label, scale in enumerate(scales)
        ]
        return np.hstack([coef for coef, _ in fits]), np.hstack([bias for _, bias in fits])
