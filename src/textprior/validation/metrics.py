"""Scores of predicted probabilities. A label of -1 is a class that training never saw.

Each metric is made from what its rows add, so a stream of batches gives what one table does.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

LEAST_PROBABILITY = 1e-15  # what an impossible label is charged, so that log loss stays finite
CALIBRATION_BINS = 10


def measure(
    metric: str,
    probabilities: np.ndarray,
    y: np.ndarray,
    values: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    predicted: np.ndarray | None = None,
    truth: np.ndarray | None = None,
) -> float:
    """One metric. Without `predicted` classes, they are the likeliest."""
    weights = np.ones(len(y)) if weights is None or not weights.any() else weights
    predicted = probabilities.argmax(axis=1) if predicted is None else predicted
    if metric == "accuracy":
        return float(np.average(predicted == y, weights=weights))
    if metric == "macro_f1":
        return macro_f1(predicted, y, weights)
    if metric == "log_loss":
        return float(np.average(row_losses(probabilities, y), weights=weights))
    assert values is not None
    true = true_values(y, values, truth)
    weights = weights[~np.isnan(true)]
    return float(
        np.sqrt(squared_errors(probabilities, values, true) @ weights / (weights.sum() or 1))
    )


def row_losses(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    """−log of the probability of each row's label."""
    own = np.where(y >= 0, probabilities[np.arange(len(y)), y], 0)
    return -np.log(np.maximum(own, LEAST_PROBABILITY))


def true_values(y: np.ndarray, values: np.ndarray, truth: np.ndarray | None) -> np.ndarray:
    """Return each row's place on the scale. A class that training lacks has its `truth`, or NaN."""
    return np.where(y >= 0, values[y], np.nan if truth is None else truth)


def squared_errors(probabilities: np.ndarray, values: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Return the squared error of the expected value, for each row whose true value is known."""
    return ((probabilities @ values - true) ** 2)[~np.isnan(true)]


def f1_scores(hits: Any, support: Any, chosen: Any) -> np.ndarray:
    """Of each class, from its right predictions, its true rows and its predicted rows."""
    return 2 * hits / np.maximum(support + chosen, 1e-300)


def macro_f1(
    predicted: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None = None,
    skipped: Sequence[int] = (),
) -> float:
    """Return the mean F1 over the classes that occur or are predicted.

    The `skipped` classes have no F1 of their own, but their rows are errors of the others.
    """
    weights = np.ones(len(y)) if weights is None else weights
    size = max(predicted.max(), y.max()) + 2
    hits = np.bincount(y + 1, weights * (predicted == y), size)
    support, chosen = np.bincount(y + 1, weights, size), np.bincount(predicted + 1, weights, size)
    present = support + chosen > 0
    counted = present & ~np.isin(np.arange(size) - 1, skipped)
    return float(f1_scores(hits, support, chosen)[counted if counted.any() else present].mean())


def calibration_bins(confidence: np.ndarray, correct: np.ndarray) -> np.ndarray:
    """(3, bins): rows, summed confidence and correct rows, in equal-width bins of confidence."""
    place = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return np.array([np.bincount(place, w, CALIBRATION_BINS) for w in (None, confidence, correct)])


def calibration_error(bins: np.ndarray) -> float:
    """Expected calibration error, from `calibration_bins`."""
    return float(np.abs(bins[1] - bins[2]).sum() / bins[0].sum())
