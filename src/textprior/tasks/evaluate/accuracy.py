"""Which rows a model gets right, with labels read as `evaluate` reads them."""

import numpy as np
import polars as pl

from textprior.runtime.errors import InputError
from textprior.table.columns import read_weights
from textprior.training.rows import Rows, aligned
from textprior.training.trained import Trained


def accuracy(trained: Trained, rows: Rows) -> float:
    """Over the rows whose label is neither empty nor one that training ignored."""
    data, known = trained.schema.dataset(rows.frame), trained.labels
    labels = aligned(rows.checked_labels(known), "labels", data)
    ignored = known.is_ignored(labels)
    weights = 1.0 - (known.is_empty(labels) | ignored)
    if rows.sample_weight is not None:
        weights *= read_weights(aligned(rows.sample_weight, "weights", data))
    if not weights.any():
        raise InputError("No row has a label to score. Check the labels.")
    right = right_rows(trained, trained.probabilities(data), labels)
    return float(np.average(right, weights=weights))


def right_rows(trained: Trained, probabilities: np.ndarray, labels: pl.Series) -> np.ndarray:
    """Return which rows get all of their labels and no other."""
    y = trained.labels.encode(labels)
    same = (trained.target.decide(probabilities) == y).reshape(len(y), -1).all(axis=1)
    return same & [not unknown for unknown in trained.labels.unknown(labels)]
