"""Scores that add up batch by batch, in memory that does not grow with the rows."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from textprior.evaluation.metrics import (
    CALIBRATION_BINS,
    calibration_bins,
    calibration_error,
    f1_scores,
    row_losses,
    squared_errors,
)
from textprior.training.trained import Trained

_MOST_UNKNOWN_CLASSES = 1_000  # named one by one; any more count as one class
_MOST_CLASSES_IN_MATRIX = 1_000
_MOST_CONFUSED_PAIRS = 20


class Tally:
    """One model's results so far.

    pairs: {(true class, predicted class): rows}. The model's classes come first in `names`, then
        those that it never trained on, whose rows are all errors.
    bins: (3, CALIBRATION_BINS): rows, summed confidence and correct rows, by confidence.
    """

    def __init__(self, trained: Trained, top: int | None = None) -> None:
        self.trained, self.labels, self.top = trained, trained.labels, top
        self.pairs: Counter[tuple[int, int]] = Counter()
        self.bins = np.zeros((3, CALIBRATION_BINS))
        self.unknown: dict[str, int] = {}
        self._sums: dict[str, float] = dict.fromkeys(
            ("loss", "squares", "known", "in_top", "accepted", "accepted_correct"), 0.0
        )

    def add(self, probabilities: np.ndarray, y: np.ndarray, unknown: Sequence[str] = ()) -> None:
        """Count a batch. `unknown` spells, in order, the labels of the rows where y is -1."""
        predicted = self.trained.target.decide(probabilities)
        confidence = probabilities[np.arange(len(y)), predicted]
        correct, known = predicted == y, y >= 0
        truth = y.copy()
        truth[~known] = [self._unknown_class(name) for name in unknown]
        self.pairs.update(zip(truth.tolist(), predicted.tolist(), strict=True))
        self.bins += calibration_bins(confidence, correct)

        sums = self._sums
        sums["loss"] += row_losses(probabilities, y).sum(dtype=float)
        sums["known"] += known.sum()
        if (values := self.labels.values) is not None:
            sums["squares"] += squared_errors(probabilities, y, values).sum()
        if self.top is not None:
            sums["in_top"] += np.sum(
                self.trained.target.rank(probabilities, self.top) == y[:, None]
            )
        accepted = self.trained.target.accepted(probabilities)
        sums["accepted"] += accepted.sum()
        sums["accepted_correct"] += np.sum(accepted & correct)

    @property
    def rows(self) -> int:
        return int(self.bins[0].sum())

    @property
    def unknown_rows(self) -> int:
        return self.rows - int(self._sums["known"])

    @property
    def names(self) -> list[str]:
        return [*self.labels.names, *self.unknown]

    def confusion(self) -> np.ndarray:
        """(`names`, the model's classes): rows by true and predicted class."""
        matrix = np.zeros((len(self.names), len(self.labels)), dtype=np.int64)
        for pair, count in self.pairs.items():
            matrix[pair] = count
        return matrix

    def most_confused(self, count: int = _MOST_CONFUSED_PAIRS) -> list[dict[str, Any]]:
        names = self.names
        mistakes = sorted((-rows, *pair) for pair, rows in self.pairs.items() if pair[0] != pair[1])
        return [
            {"label": names[truth], "predicted": names[predicted], "rows": -rows}
            for rows, truth, predicted in mistakes[:count]
        ]

    def per_class(self) -> list[dict[str, Any]]:
        """The scores of each class that occurs or is predicted."""
        names = self.names
        support, chosen = [0] * len(names), [0] * len(names)
        for (truth, predicted), rows in self.pairs.items():
            support[truth] += rows
            chosen[predicted] += rows
        return [
            {
                "label": name,
                "rows": support[k],
                "precision": self.pairs[k, k] / max(chosen[k], 1),
                "recall": self.pairs[k, k] / max(support[k], 1),
                "f1": float(f1_scores(self.pairs[k, k], support[k], chosen[k])),
            }
            for k, name in enumerate(names)
            if support[k] + chosen[k]
        ]

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON. `rmse` is that of the expected value, over the rows of known classes."""
        rows, sums, classes = self.rows, self._sums, self.per_class()
        scores: dict[str, Any] = {
            "rows": rows,
            "accuracy": float(self.bins[2].sum() / rows),
            "macro_f1": float(np.mean([one["f1"] for one in classes])),
            "log_loss": float(sums["loss"] / rows),
        }
        if self.labels.values is not None and sums["known"]:
            scores["rmse"] = float(np.sqrt(sums["squares"] / sums["known"]))
        if self.top is not None:
            scores |= {"top": self.top, "top_accuracy": float(sums["in_top"] / rows)}
        scores["calibration_error"] = calibration_error(self.bins)
        if self.trained.target.target_precision is not None:
            accepted = sums["accepted"]
            scores["target_precision"] = self.trained.target.target_precision
            scores["threshold"] = self.trained.target.threshold
            scores["coverage"] = float(accepted / rows)
            scores["precision"] = float(sums["accepted_correct"] / accepted) if accepted else None
        scores["majority"] = self._majority_accuracy(classes)
        scores["classes"] = classes
        scores["unknown_classes"] = list(self.unknown)
        scores["most_confused"] = self.most_confused()
        if len(self.labels) <= _MOST_CLASSES_IN_MATRIX:
            scores["confusion"] = {"labels": self.names, "matrix": self.confusion().tolist()}
        return scores

    def _majority_accuracy(self, classes: list[dict[str, Any]]) -> float:
        """The accuracy of always answering training's largest class."""
        counts = self.trained.summary["class_counts"]
        largest = max(counts, key=counts.get)
        return sum(one["rows"] for one in classes if one["label"] == largest) / self.rows

    def _unknown_class(self, name: str) -> int:
        if name not in self.unknown and len(self.unknown) >= _MOST_UNKNOWN_CLASSES:
            name = "(others)"
        return self.unknown.setdefault(name, len(self.labels) + len(self.unknown))
