"""The loss, metrics and calibration of several labels a row. `y` is (rows, labels) booleans."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import expit

from textprior.inference.dataset import Dataset
from textprior.inference.multilabel import SeveralLabels, rivalry
from textprior.inference.targets import Target
from textprior.validation.copies import evidence
from textprior.validation.metrics import LEAST_PROBABILITY, f1_scores
from textprior.validation.objective import Objective
from textprior.validation.pooled_logistic import binary_loss, fit_pooled
from textprior.validation.thresholds import Claims

_CUTOFFS = np.linspace(0.02, 0.8, 40)
_ROWS_TO_TRUST = 10  # of a label, before its own F1 counts as much as the typical one
_FEWEST_ROWS_TO_COUPLE = 200


@dataclass(frozen=True)
class MultilabelObjective(Objective):
    metrics: ClassVar[tuple[str, ...]] = ("micro_f1", "macro_f1", "log_loss")

    metric: str = "micro_f1"

    def uncalibrated(self) -> SeveralLabels:
        return SeveralLabels(self.labels.classes.tolist())

    def indicators(self, y: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
        matrix = sparse.csr_array(y, dtype=np.float32)
        matrix.data *= np.repeat(weights, np.diff(matrix.indptr))
        return matrix

    def class_totals(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.einsum("i,ij->j", weights, y)

    def loss(self, scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, Any]:
        return binary_loss(scores, y, weights)

    def measure(self, target: Target, probabilities: np.ndarray, rows: Dataset) -> float:
        """Log loss is the mean over rows and labels."""
        weights = rows.w if rows.w.any() else np.ones(len(rows))
        if self.metric == "log_loss":
            return float(np.average(label_losses(probabilities, rows.y), weights=weights))
        return f1_score(self.metric, label_counts(target.decide(probabilities), rows.y, weights))

    def baseline(self, class_shares: np.ndarray, rows: Dataset) -> float:
        """For F1, every row gets the commonest label."""
        commonest = np.arange(len(class_shares)) == class_shares.argmax()
        return super().baseline(class_shares if self.metric == "log_loss" else commonest, rows)

    def merit(self, scores: np.ndarray, rows: Dataset, metric: str | None = None) -> float:
        """At 0.5, a weaker penalty would always seem better, so F1 is at the best one cutoff."""
        if (metric := metric or self.metric) == "log_loss":
            return super().merit(scores, rows, metric)
        counts = _counts_by_cutoff(expit(scores), rows.y, rows.w)
        return max(f1_score(metric, one) for one in counts)

    def calibrate(self, scores: np.ndarray, rows: Dataset, class_shares: np.ndarray) -> Target:
        target, size = self.uncalibrated(), len(self.labels)
        weights = rows.w / rows.w.mean() if rows.w.any() else np.ones(len(rows))
        [slopes], shift = fit_pooled([scores.T], rows.y, weights, np.ones(1), np.zeros(size))
        target.slopes, target.intercepts = slopes, shift
        if size > 1 and len(rows) >= _FEWEST_ROWS_TO_COUPLE:
            inputs = [one.T for one in rivalry(target.logits(scores))]
            prior = np.eye(len(inputs))[0]
            target.coupling = np.vstack(fit_pooled(inputs, rows.y, weights, prior, np.zeros(size)))
        probabilities = target.probabilities(scores)
        target.cutoffs = _cutoffs(self.metric, probabilities, rows.y, weights)
        return self._with_thresholds(target, probabilities, rows)

    def _claims(self, target: Target, probabilities: np.ndarray, rows: Dataset) -> Claims:
        """Precision is of the labels given, so each that a row might get is a claim."""
        places, labels = cells = np.nonzero(probabilities >= _CUTOFFS[0])
        return Claims(labels, probabilities[cells], rows.y[cells], evidence(rows)[places])

    def _covered(self, claims: Claims, given: Claims, rows: Dataset) -> tuple[Any, Any]:
        """Of the rows that have a label, those that get it."""
        return rows.y.sum(axis=0), given.take(given.correct).counts(len(self.labels))


def label_losses(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each row's log loss, as a mean over the labels."""
    own = np.where(y, probabilities, 1 - probabilities)
    return -np.log(np.maximum(own, LEAST_PROBABILITY)).mean(axis=1)


def label_counts(given: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(3, labels): the right predictions, true rows and predicted rows of each."""
    return np.array([np.einsum("i,ij->j", weights, cells) for cells in (given & y, y, given)])


def f1_score(metric: str, counts: np.ndarray) -> float:
    """From `label_counts`. Macro-F1 is over the labels that occur or are predicted."""
    if metric == "micro_f1":
        return float(f1_scores(*counts.sum(axis=1)))
    return float(f1_scores(*counts).sum() / max(np.count_nonzero(counts[1] + counts[2]), 1))


def _counts_by_cutoff(probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(cutoffs, 3, labels): `label_counts` at each of `_CUTOFFS`."""
    rows, labels = np.nonzero((probabilities >= _CUTOFFS[0]) | y)
    passed = np.searchsorted(_CUTOFFS, probabilities[rows, labels], side="right")
    cells, shape = passed * y.shape[1] + labels, (len(_CUTOFFS) + 1, y.shape[1])
    hits, chosen = (
        np.bincount(cells, w, np.prod(shape)).reshape(shape)[::-1].cumsum(axis=0)[::-1]
        for w in (weights[rows] * y[rows, labels], weights[rows])
    )
    return np.stack([hits[1:], np.broadcast_to(hits[0], hits[1:].shape), chosen[1:]], axis=1)


def _cutoffs(metric: str, probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Any:
    """With calibrated probabilities, the best cutoff is half of the best F1 (Lipton et al., 2014).

    That F1 is far steadier than the cutoff that happened to reach it. Micro-F1 has one for all
    labels. Under macro-F1 each has its own, and a rare label's is shrunk to the typical one.
    """
    if metric == "log_loss":
        return 0.5
    counts = _counts_by_cutoff(probabilities, y, weights)
    if metric == "micro_f1":
        return max(max(f1_score(metric, one) for one in counts) / 2, _CUTOFFS[0])
    best, rows = f1_scores(*counts.transpose(1, 0, 2)).max(axis=0), counts[0, 1]
    shrunk = (rows * best + _ROWS_TO_TRUST * best.mean()) / (rows + _ROWS_TO_TRUST)
    return np.maximum(shrunk / 2, _CUTOFFS[0])
