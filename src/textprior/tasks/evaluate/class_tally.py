"""The scores of a model that gives each row one class."""

from typing import Any

import numpy as np
import polars as pl

from textprior.inference.cells import tidy
from textprior.tasks.evaluate.tally import Scored, Tally
from textprior.training.trained import Trained
from textprior.validation.intervals import (
    Interval,
    macro_f1_interval,
    mean_interval,
    moments,
    ratio_interval,
    share_interval,
)
from textprior.validation.metrics import (
    calibration_error,
    macro_f1,
    measure,
    row_losses,
    squared_errors,
)

_MOST_CLASSES_IN_MATRIX = 1_000


class ClassTally(Tally):
    metric = "accuracy"

    def __init__(self, trained: Trained, top: int | None = None) -> None:
        super().__init__(trained, top)
        self._errors = np.zeros(3)  # `moments` of the squared errors
        self._in_top = 0
        self._accepted = np.zeros((2, len(self.labels)))  # rows and right ones, by prediction

    def read(self, labels: pl.Series) -> tuple[np.ndarray, list[list[str]]]:
        y = self.labels.encode(labels)
        strangers = iter(labels.filter(y < 0))
        return y, [[tidy(next(strangers))] if k < 0 else [] for k in y.tolist()]

    def add(self, scored: Scored) -> None:
        super().add(scored)
        y, probabilities, predicted = scored.data.y, scored.probabilities, scored.predicted
        truth = y.copy()
        truth[y < 0] = [self._unknown_class(name) for row in scored.unknown for name in row]
        self.pairs.update(zip(truth.tolist(), predicted.tolist(), strict=True))
        self._losses += moments(row_losses(probabilities, y))
        if (values := self.labels.values) is not None:
            self._errors += moments(squared_errors(probabilities, y, values))
        if self.top is not None:
            self._in_top += int(np.sum(self.target.rank(probabilities, self.top) == y[:, None]))
        accepted = self.target.accepted(probabilities)
        for counts, rows in zip(
            self._accepted, (accepted, accepted & (predicted == y)), strict=True
        ):
            counts += np.bincount(predicted, rows, len(counts))

    def credit(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        return scored.predicted == scored.data.y, np.ones(len(scored.data))

    def baseline_answers(self, rows: int) -> np.ndarray:
        return np.full(rows, self.commonest)

    def surest_errors(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        confidence, right = self._claims(scored)
        # A class that training never saw is always missed, and there is nothing in that to explain.
        return scored.predicted, confidence * (~right & (scored.data.y >= 0))

    def to_dict(self) -> dict[str, Any]:
        """`rmse` is that of the expected value, over the rows of known classes."""
        counts = self._counts()
        classes = self._per_class(counts)
        scores: dict[str, Any] = {
            "rows": self.rows,
            "accuracy": self.score,
            "macro_f1": float(np.mean([one["f1"] for one in classes.values()])),
            "log_loss": float(self._losses[1] / self.rows),
        }
        if self._errors[0]:
            scores["rmse"] = float(np.sqrt(self._errors[1] / self._errors[0]))
        if self.top is not None:
            scores |= {"top": self.top, "top_accuracy": self._in_top / self.rows}
        scores["calibration_error"] = calibration_error(self.bins)
        accepted, right = self._accepted.sum(axis=1)
        scores |= self._acceptance(accepted, accepted, right)
        if self.target.target_precision is not None:
            for k in classes.keys() & range(len(self.labels)):
                classes[k]["accepted"] = self._accepted_as(k, counts[2, k])
        scores["majority"] = float(counts[1, self.commonest] / self.rows)
        scores["classes"] = list(classes.values())
        scores["unknown_classes"] = list(self.unknown)
        scores["most_confused"] = self._most_confused()
        if len(self.labels) <= _MOST_CLASSES_IN_MATRIX:
            scores["confusion"] = {"labels": self.names, "matrix": self._confusion().tolist()}
        return scores

    def intervals(self) -> dict[str, Interval | None]:
        squares = mean_interval(self._errors)
        return {
            "accuracy": ratio_interval(self.sums),
            "top_accuracy": share_interval(self._in_top, self.rows),
            "macro_f1": macro_f1_interval(self.pairs),
            "log_loss": mean_interval(self._losses),
            "rmse": None if squares is None else (squares[0] ** 0.5, squares[1] ** 0.5),
        }

    def baselines(self) -> dict[str, float]:
        shares, values = self._training_rows / self._training_rows.sum(), self.labels.values
        # One row stands for each class, weighted by the class's size.
        rows = self._counts()[1]
        classes = np.arange(len(rows))
        y = np.where(classes < len(shares), classes, -1)
        guesses = np.broadcast_to(shares, (len(y), len(shares)))
        metrics = ["accuracy", "log_loss", *([] if values is None else ["rmse"])]
        commonest = np.argsort(-shares, kind="stable")[: self.top or 1]
        return {metric: measure(metric, guesses, y, values, rows) for metric in metrics} | {
            "macro_f1": macro_f1(self.baseline_answers(len(y)), classes, rows),
            "top_accuracy": float(rows[commonest].sum() / self.rows),
        }

    def _claims(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        confidence = scored.probabilities[np.arange(len(scored.data)), scored.predicted]
        return confidence, scored.predicted == scored.data.y

    def _coverage(self, kept: np.ndarray, right: np.ndarray) -> np.ndarray:
        return kept / self.rows

    def _counts(self) -> np.ndarray:
        truth, predicted = np.array(list(self.pairs)).T
        rows, size = np.array(list(self.pairs.values())), len(self.names)
        cells = (truth, rows * (truth == predicted)), (truth, rows), (predicted, rows)
        return np.array([np.bincount(place, weights, size) for place, weights in cells])

    def _accepted_as(self, k: int, predicted_rows: float) -> dict[str, Any]:
        """Of the rows that were predicted as this class."""
        (rows, right), threshold = self._accepted[:, k].tolist(), float(self.target.thresholds[k])
        return {
            "threshold": threshold if threshold < np.inf else None,
            "rows": int(rows),
            "coverage": rows / float(predicted_rows) if predicted_rows else None,
            "precision": right / rows if rows else None,
        }

    def _confusion(self) -> np.ndarray:
        """(`names`, the model's classes): rows by true and predicted class."""
        matrix = np.zeros((len(self.names), len(self.labels)), dtype=np.int64)
        for pair, count in self.pairs.items():
            matrix[pair] = count
        return matrix
