"""The estimator for a number, and `load`, which gives whichever estimator was saved."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from textprior.estimators.arguments import FilePath
from textprior.estimators.classifier import TextClassifier
from textprior.estimators.estimator import Estimator
from textprior.runtime.errors import InputError
from textprior.table.columns import read_weights
from textprior.tasks.models import load_model
from textprior.training.rows import Rows, aligned
from textprior.training.settings import ValueSettings


class TextRegressor(ValueSettings, RegressorMixin, Estimator):
    """Predict a number from a text and its metadata, with a range that holds 80% of true values.

    `predict` gives the estimate, and `predict_table` adds the `low` and `high` end of the range.

    Parameters
    ----------
    text, meta, multi, number, date, embedding : optional
        The columns to read, as for `TextClassifier`.
    metric : "rmse" or "mae", optional
        What tuning optimises. Under "rmse", the default, the estimate is a mean. Under "mae" it
        is a median, which a long tail moves less.
    value : True or str
        The decimal mark of `y`, where that is text whose cells do not show it.
    model, vectors, half_life, memory, time_budget, random_state, verbose : optional
        As for `TextClassifier`.

    Examples
    --------
    >>> from textprior import TextRegressor
    >>> texts = [f"{size} flat no {number}" for size in ("small", "large") for number in range(20)]
    >>> rents = [500 + number for number in range(20)] + [900 + number for number in range(20)]
    >>> regressor = TextRegressor().fit(texts, rents)
    >>> regressor.predict(["a small flat", "a large flat"]).round(-2).tolist()
    [500.0, 900.0]
    """

    def predict(self, X: Any) -> np.ndarray:
        """Return the estimate for each row."""
        return self._fitted().target.predict(self._probabilities(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², over the rows that have a value."""
        trained = self._fitted()
        data = trained.schema.dataset(X)
        cells = aligned(Rows(X, y, sample_weight).checked_labels(trained.labels), "values", data)
        kept = ~(trained.labels.is_empty(cells) | trained.labels.is_ignored(cells))
        if not kept.any():
            raise InputError("No row has a value to score. Check the values.")
        weights = np.ones(len(data))
        if sample_weight is not None:
            weights = read_weights(aligned(sample_weight, "weights", data))
        truth = trained.labels.true_labels(trained.target, trained.labels.attach(data, cells))
        estimates = trained.target.predict(trained.probabilities(data))
        return float(r2_score(truth[kept], estimates[kept], sample_weight=weights[kept]))


def load(path: FilePath) -> Any:
    """Open a model that `save` or `textprior train` wrote.

    Parameters
    ----------
    path : path
        The model file. It may be from any earlier version.

    Returns
    -------
    TextClassifier or TextRegressor
        Whichever was saved.

    Examples
    --------
    >>> from textprior import TextClassifier, load
    >>> texts = ["Superb lamp", "So superb", "Awful lamp", "So awful"]
    >>> TextClassifier().fit(texts, ["good", "good", "bad", "bad"]).save("tiny.tprior")
    >>> load("tiny.tprior").classes_.tolist()
    ['bad', 'good']
    """
    settings, trained = load_model(path)
    return (TextRegressor if settings.value else TextClassifier)._holding(settings, trained)
