"""Scores that add up batch by batch, in memory that does not grow with the rows."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl
from scipy.special import expit

from textprior.inference.dataset import Dataset
from textprior.report.results import Curve
from textprior.training.trained import Trained
from textprior.validation.intervals import Interval, ratio, ratio_terms
from textprior.validation.metrics import CALIBRATION_BINS, calibration_bins, f1_scores

_MOST_UNKNOWN_CLASSES = 1_000  # named one by one; any more count as one class
_MOST_CONFUSED_PAIRS = 20
# Even in log odds, so that a model whose confidence is mostly above 99% still has a curve.
_CONFIDENCE_EDGES = np.append(0, expit(np.linspace(-8, 16, 2_401)))


@dataclass(frozen=True)
class Scored:
    """One model's answers for a batch.

    positions: each row's place in the input, from 0, counting the rows that were left out.
    unknown: for each row, its labels that the model never trained on.
    """

    positions: np.ndarray
    data: Dataset
    unknown: list[list[str]]
    probabilities: np.ndarray
    predicted: np.ndarray


class Tally(ABC):
    """One model's results so far. A subclass knows one kind of label.

    metric: the leading score. It is Σ earned / Σ possible over rows, so any slice has it too.
    pairs: {(true class, predicted class): rows}. The model's classes come first in `names`, then
        those that it never trained on, which are all errors.
    bins: (3, CALIBRATION_BINS): claims, their summed confidence and the right ones, by confidence.
    """

    metric: ClassVar[str]

    def __init__(self, trained: Trained, top: int | None = None) -> None:
        self.trained, self.labels, self.target = trained, trained.labels, trained.target
        self.top = top
        self.rows = 0
        self.pairs: Counter[tuple[int, int]] = Counter()
        self.bins = np.zeros((3, CALIBRATION_BINS))
        self.unknown: dict[str, int] = {}
        self.unknown_errors = 0
        self.sums = np.zeros(6)  # of `terms`
        self._losses = np.zeros(3)  # `moments`
        self._by_confidence = np.zeros((2, len(_CONFIDENCE_EDGES)))
        counts = trained.summary["class_counts"]
        self._training_rows = np.array([counts[name] for name in self.labels.names])
        self.commonest = int(self._training_rows.argmax())

    @abstractmethod
    def read(self, labels: pl.Series) -> tuple[np.ndarray, list[list[str]]]:
        """`Dataset.labels`, and `Scored.unknown`."""

    @abstractmethod
    def credit(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        """What each row earned toward `metric`, and the most that it could have."""

    @abstractmethod
    def baseline_answers(self, rows: int) -> np.ndarray:
        """`Scored.predicted` of always answering training's commonest label."""

    @abstractmethod
    def surest_errors(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        """Each row's likeliest wrong answer, and its probability, which is 0 if there is none."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Plain JSON."""

    @abstractmethod
    def intervals(self) -> dict[str, Interval | None]:
        """Of the headline scores of `to_dict`."""

    @abstractmethod
    def baselines(self) -> dict[str, float]:
        """The headline scores of a model that knows only the sizes of training's classes."""

    @abstractmethod
    def _claims(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        """The confidence of each answer that a threshold could pass, and whether it is right."""

    @abstractmethod
    def _coverage(self, kept: np.ndarray, right: np.ndarray) -> np.ndarray:
        """What a threshold gives in return for its precision."""

    def add(self, scored: Scored) -> None:
        self.rows += len(scored.data)
        self.unknown_errors += sum(map(len, scored.unknown))
        self.sums += self.terms(scored).sum(axis=0)
        confidence, right = self._claims(scored)
        self.bins += calibration_bins(confidence, right)
        place, size = np.digitize(confidence, _CONFIDENCE_EDGES) - 1, len(_CONFIDENCE_EDGES)
        self._by_confidence += [np.bincount(place, weights, size) for weights in (None, right)]

    def terms(self, scored: Scored) -> np.ndarray:
        return ratio_terms(*self.credit(scored))

    @property
    def score(self) -> float:
        return ratio(self.sums)[0]

    @property
    def names(self) -> list[str]:
        return [*self.labels.names, *self.unknown]

    def curve(self) -> Curve:
        used = np.flatnonzero(self._by_confidence[0])[::-1]
        kept, right = np.cumsum(self._by_confidence[:, used], axis=1)
        return Curve(_CONFIDENCE_EDGES[used], kept, right / kept, self._coverage(kept, right))

    def _most_confused(self) -> list[dict[str, Any]]:
        names = self.names
        mistakes = sorted((-rows, *pair) for pair, rows in self.pairs.items() if pair[0] != pair[1])
        return [
            {"label": names[truth], "predicted": names[predicted], "rows": -rows}
            for rows, truth, predicted in mistakes[:_MOST_CONFUSED_PAIRS]
        ]

    def _per_class(self, counts: np.ndarray) -> dict[int, dict[str, Any]]:
        """Of each class that occurs or is predicted. counts: (3, `names`): right, true, said."""
        names = self.names
        return {
            k: {
                "label": names[k],
                "rows": support,
                "precision": hits / max(chosen, 1),
                "recall": hits / max(support, 1),
                "f1": float(f1_scores(hits, support, chosen)),
            }
            for k, (hits, support, chosen) in enumerate(counts.astype(int).T.tolist())
            if support + chosen
        }

    def _acceptance(self, accepted_rows: float, answers: float, right: float) -> dict[str, Any]:
        if self.target.target_precision is None:
            return {}
        return self.target.describe() | {
            "coverage": float(accepted_rows / self.rows),
            "precision": float(right / answers) if answers else None,
        }

    def _unknown_class(self, name: str) -> int:
        if name not in self.unknown and len(self.unknown) >= _MOST_UNKNOWN_CLASSES:
            name = "(others)"
        return self.unknown.setdefault(name, len(self.labels) + len(self.unknown))
