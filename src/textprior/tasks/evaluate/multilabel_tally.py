"""The scores of a model that gives each row any number of labels."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from textprior.labels.several import MultiLabel, f1_score, label_counts, label_losses
from textprior.tasks.evaluate.tally import Scored, Tally
from textprior.training.trained import Trained
from textprior.validation.intervals import (
    Interval,
    label_f1_interval,
    mean_interval,
    moments,
    ratio_interval,
    ratio_terms,
    share_interval,
)
from textprior.validation.metrics import calibration_error


class MultilabelTally(Tally):
    """A label that training never saw is missed. `pairs` are (missed, wrongly given) on one row."""

    metric = "micro_f1"
    labels: MultiLabel

    def __init__(self, trained: Trained, top: int | None = None) -> None:
        super().__init__(trained, top)
        self._known = np.zeros((3, len(self.labels)))  # `label_counts`
        self._strangers: Counter[int] = Counter()
        self._exact = np.zeros(2)  # the model's rows, and the baseline's
        self._top = np.zeros((2, 6))  # the `ratio_terms` of precision and recall
        self._accepted = np.zeros(3)  # rows, their labels, and the right ones

    def read(self, labels: pl.Series) -> tuple[np.ndarray, list[list[str]]]:
        return self.labels.encode(labels), self.labels.unknown(labels)

    def add(self, scored: Scored) -> None:
        super().add(scored)
        y, probabilities, given = scored.data.y, scored.probabilities, scored.predicted
        true = _true_labels(scored)
        self._known += label_counts(given, y, np.ones(len(y)))
        self._strangers.update(self._unknown_class(name) for row in scored.unknown for name in row)
        for place, answers in enumerate((given, self.baseline_answers(len(y)))):
            self._exact[place] += np.sum((answers == y).all(axis=1) & (true == y.sum(axis=1)))
        self._losses += moments(label_losses(probabilities, y))
        missed, extra = (sparse.csr_array(cells, dtype=int) for cells in (y & ~given, given & ~y))
        self.pairs.update(
            {(int(i), int(j)): int(n) for (i, j), n in (missed.T @ extra).todok().items()}
        )
        if self.top is not None:
            found = np.take_along_axis(y, self.target.rank(probabilities, self.top), axis=1)
            for sums, among in zip(self._top, (np.full(len(y), found.shape[1]), true), strict=True):
                sums += ratio_terms(found.sum(axis=1), among).sum(axis=0)
        accepted = self.target.accepted(probabilities)
        self._accepted += [accepted.sum(), given[accepted].sum(), (given & y)[accepted].sum()]

    def credit(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        given = scored.predicted
        return 2 * (given & scored.data.y).sum(axis=1), _true_labels(scored) + given.sum(axis=1)

    def baseline_answers(self, rows: int) -> np.ndarray:
        return np.tile(np.arange(len(self.labels)) == self.commonest, (rows, 1))

    def surest_errors(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        wrong = scored.probabilities * (scored.predicted & ~scored.data.y)
        return wrong.argmax(axis=1), wrong.max(axis=1)

    def to_dict(self) -> dict[str, Any]:
        counts = self._counts()
        hits, true, given = counts.sum(axis=1).tolist()
        scores: dict[str, Any] = {
            "rows": self.rows,
            "micro_f1": self.score,
            "macro_f1": f1_score("macro_f1", counts),
            "exact_match": float(self._exact[0] / self.rows),
            "micro_precision": hits / max(given, 1),
            "micro_recall": hits / max(true, 1),
            "log_loss": float(self._losses[1] / self.rows),
        }
        if self.top is not None:
            precision, recall = (self._top[:, 1] / np.maximum(self._top[:, 2], 1)).tolist()
            scores |= {"top": self.top, "top_precision": precision, "top_recall": recall}
        scores["calibration_error"] = calibration_error(self.bins)
        scores |= self._acceptance(*self._accepted)
        scores["majority"] = self.baselines()["micro_f1"]
        classes, cutoffs = self._per_class(counts), label_cutoffs(self.trained)
        scores["classes"] = [
            one | {"threshold": cutoffs[k] if k < len(cutoffs) and cutoffs[k] <= 1 else None}
            for k, one in classes.items()
        ]
        scores["unknown_classes"] = list(self.unknown)
        scores["most_confused"] = self._most_confused()
        return scores

    def intervals(self) -> dict[str, Interval | None]:
        return {
            "micro_f1": ratio_interval(self.sums),
            "macro_f1": label_f1_interval(self._counts()),
            "exact_match": share_interval(self._exact[0], self.rows),
            "log_loss": mean_interval(self._losses),
            "top_recall": ratio_interval(self._top[1]),
        }

    def baselines(self) -> dict[str, float]:
        support = self._counts()[1]
        answered = np.arange(len(support)) == self.commonest
        counts = np.array([support * answered, support, self.rows * answered])
        shares = self._training_rows / self.trained.summary["rows"]
        present = self._known[1] / self.rows
        with_it, without = (label_losses(shares[:, None], np.array(y)) for y in (True, False))
        commonest = np.argsort(-shares, kind="stable")[: self.top or 1]
        return {
            "micro_f1": f1_score("micro_f1", counts),
            "macro_f1": f1_score("macro_f1", counts),
            "exact_match": float(self._exact[1] / self.rows),
            "log_loss": float(np.mean(present * with_it + (1 - present) * without)),
            "top_recall": float(support[commonest].sum() / max(support.sum(), 1)),
        }

    def _claims(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        return scored.probabilities.ravel(), scored.data.y.ravel()

    def _coverage(self, kept: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Recall."""
        return right / max(self._counts()[1].sum(), 1)

    def _counts(self) -> np.ndarray:
        strangers = [self._strangers[k] for k in self.unknown.values()]
        return np.hstack([self._known, np.outer([0, 1, 0], strangers)])


def label_cutoffs(trained: Trained) -> list[float]:
    """The probability from which each label is given; infinite if it never is."""
    target: Any = trained.target
    cutoffs = target.thresholds if np.isfinite(target.thresholds).any() else target.cutoffs
    return np.broadcast_to(cutoffs, len(trained.labels)).tolist()


def _true_labels(scored: Scored) -> np.ndarray:
    return scored.data.y.sum(axis=1) + np.array(list(map(len, scored.unknown)))
