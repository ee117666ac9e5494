"""Scores of predicted probabilities. A label of -1 is a class that training never saw."""

import numpy as np
from scipy.special import softmax

from textprior.runtime.errors import InputError
from textprior.table.dataset import Dataset
from textprior.table.labels import LabelSet

METRICS = ("accuracy", "macro_f1", "log_loss", "rmse")
_LOWER_IS_BETTER = ("log_loss", "rmse")
LEAST_PROBABILITY = 1e-15  # what an impossible label is charged, so that log loss stays finite


def check_metric(metric: str, labels: LabelSet) -> None:
    if metric not in METRICS:
        raise InputError(f"There is no metric {metric!r}. Choose one of: {', '.join(METRICS)}.")
    if metric == "rmse" and labels.values is None:
        raise InputError("rmse needs ordered labels. Use numbers, or give --order A,B,C.")


def measure(
    metric: str,
    probabilities: np.ndarray,
    y: np.ndarray,
    values: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> float:
    """One metric. `rmse` is that of the expected value under `values`, over known labels."""
    if weights is None or not weights.any():
        weights = np.ones(len(y))
    if metric == "accuracy":
        return float(np.average(probabilities.argmax(axis=1) == y, weights=weights))
    if metric == "macro_f1":
        return macro_f1(probabilities.argmax(axis=1), y, weights)
    if metric == "log_loss":
        return float(np.average(row_losses(probabilities, y), weights=weights))
    assert values is not None
    squares = (probabilities @ values - values[y]) ** 2 * weights
    return float(np.sqrt(squares[y >= 0].sum() / max(weights[y >= 0].sum(), 1e-300)))


def merit(metric: str, scores: np.ndarray, rows: Dataset, labels: LabelSet) -> float:
    """The metric of logits on these rows, signed so that more is better."""
    value = measure(metric, softmax(scores, axis=1), rows.y, labels.values, rows.weights)
    return -value if metric in _LOWER_IS_BETTER else value


def row_losses(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    """−log of the probability of each row's label."""
    own = np.where(y >= 0, probabilities[np.arange(len(y)), y], 0)
    return -np.log(np.maximum(own, LEAST_PROBABILITY))


def macro_f1(predicted: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Mean F1 over the classes that occur or are predicted."""
    weights = np.ones(len(y)) if weights is None else weights
    size = max(predicted.max(), y.max()) + 2
    hits = np.bincount(y + 1, weights * (predicted == y), size)
    totals = np.bincount(y + 1, weights, size) + np.bincount(predicted + 1, weights, size)
    return float(np.mean(2 * hits[totals > 0] / totals[totals > 0]))


def calibration_error(confidence: np.ndarray, correct: np.ndarray, bins: int = 10) -> float:
    """Expected calibration error over equal-width bins of confidence."""
    place = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(place, confidence - correct)).sum() / len(confidence))
