"""Scores that add up batch by batch, in memory that does not grow with the rows."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import betainc, expit

from textprior.inference.dataset import Dataset
from textprior.inference.targets import Target, label_name
from textprior.runtime.display import counted
from textprior.runtime.layout import table
from textprior.validation.intervals import Interval, ratio, ratio_interval, ratio_terms
from textprior.validation.metrics import CALIBRATION_BINS, calibration_bins, f1_scores

_MOST_CLASSES_SHOWN, _MOST_PAIRS_SHOWN = 30, 10
_MOST_UNKNOWN_CLASSES = 1_000  # named one by one; any more count as one class
_MOST_CONFUSED_PAIRS = 20
# Even in log odds, so that a model whose confidence is mostly above 99% still has a curve.
_CONFIDENCE_EDGES = np.append(0, expit(np.linspace(-8, 16, 2_401)))


@dataclass(frozen=True)
class Scored:
    """One model's answers for a batch.

    positions: each row's place in the input, from 0, counting the rows that were left out.
    unknown: for each row, its labels that the model never trained on.
    novelty: of each row, if the model has any.
    """

    positions: np.ndarray
    data: Dataset
    unknown: list[list[str]]
    probabilities: np.ndarray
    predicted: np.ndarray
    novelty: np.ndarray | None = None


class Curve(NamedTuple):
    """What each threshold keeps, surest first."""

    thresholds: np.ndarray
    kept: np.ndarray
    precision: np.ndarray
    coverage: np.ndarray


class Tally(ABC):
    """One model's results so far. Each kind of label has a subclass.

    class_rows, training_rows: the training rows of each class, and in all.
    top: also score the best so many labels of each row.
    metric: the leading score. It is Σ earned / Σ possible over rows, so any slice has it too.
    pairs: {(true class, predicted class): rows}. The model's classes come first in `names`, then
        those that it never trained on, which are all errors.
    bins: (3, CALIBRATION_BINS): claims, their summed confidence and the right ones, by confidence.
    """

    metric: ClassVar[str]
    is_share: ClassVar[bool] = True  # whether `metric` runs from 0 to 1, and more is better
    sure: ClassVar[float] = 0.9  # the probability from which a wrong answer is a sure error
    template: ClassVar[str]  # in report/templates: the sections and the wording of a report

    def __init__(
        self, target: Target, class_rows: np.ndarray, training_rows: int, top: int | None = None
    ) -> None:
        self.target, self.top = target, top
        self.class_rows, self.training_rows = class_rows, training_rows
        self.n_classes = len(target.classes)
        self.commonest = int(class_rows.argmax())
        self.rows = 0
        self.pairs: Counter[tuple[int, int]] = Counter()
        self.bins = np.zeros((3, CALIBRATION_BINS))
        self.unknown: dict[str, int] = {}
        self.unknown_errors = 0
        self.sums = np.zeros(6)  # of `terms`
        self._losses = np.zeros(3)  # `moments`
        self._by_confidence = np.zeros((2, len(_CONFIDENCE_EDGES)))

    @abstractmethod
    def credit(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        """Return what each row earned toward `metric`, and the most that it could have."""

    @abstractmethod
    def baseline_answers(self, rows: int) -> np.ndarray:
        """Return `Scored.predicted` for a model that always gives training's commonest label."""

    @abstractmethod
    def surest_errors(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's likeliest wrong class, and its probability; 0 if there is none."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return the scores as plain JSON."""

    @abstractmethod
    def intervals(self) -> dict[str, Interval | None]:
        """Return 95% intervals for the headline scores of `to_dict`."""

    @abstractmethod
    def baselines(self) -> dict[str, float]:
        """Return the headline scores of a model that knows only the sizes of the classes."""

    @abstractmethod
    def titles(self) -> dict[str, str]:
        """Return what people call each headline score, in the order to show them."""

    @abstractmethod
    def sections(self, scores: dict[str, Any]) -> list[list[str]]:
        """Return the terminal's lines below the headline, a list for each section."""

    def _claims(self, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        """Return each answer's confidence, and whether it is right, for `add`."""
        raise NotImplementedError

    def _coverage(self, kept: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return what each threshold gives in return for its precision."""
        return kept / self.rows

    def add(self, scored: Scored) -> None:
        self.rows += len(scored.data)
        self.unknown_errors += sum(map(len, scored.unknown))
        self.sums += self.terms(scored).sum(axis=0)
        confidence, right = self._claims(scored)
        self.bins += calibration_bins(confidence, right)
        acceptable = self._acceptable(scored)
        confidence, right = confidence[acceptable], right[acceptable]
        place, size = np.digitize(confidence, _CONFIDENCE_EDGES) - 1, len(_CONFIDENCE_EDGES)
        self._by_confidence += [np.bincount(place, weights, size) for weights in (None, right)]

    def wins_sentence(self, first: object, second: object, wins: int, losses: int) -> str:
        """Say on how many rows each of two models did better."""
        return f"Only {first} is right on {counted(wins, 'row')}, and only {second} on {losses:,}."

    def terms(self, scored: Scored) -> np.ndarray:
        return ratio_terms(*self.credit(scored))

    def estimate(self, sums: np.ndarray) -> dict[str, Any]:
        """Return the score and its interval for a slice, from the sum of its rows' `terms`."""
        interval = ratio_interval(sums)  # None for F1, where no label is true and none is given
        return {self.metric: interval and ratio(sums)[0], "interval": interval and list(interval)}

    def chance_of_slice(self, sums: np.ndarray) -> float:
        """Return the chance that a slice as good as the whole would score so badly."""
        score, size = ratio(sums)
        hits = score * size
        return float(betainc(size - hits, hits + 1, 1 - self.score)) if score < 1 else 1.0

    def shortfall(self, score: float) -> float:
        """Return how much worse a slice's score is than the whole's, as a share."""
        return self.score - score

    def row_merits(self, terms: np.ndarray) -> np.ndarray:
        """Return how well each row did. A row with no label, to which none is given, is right."""
        return np.where(terms[:, 2], terms[:, 1] / terms[:, 2].clip(min=1), 1)

    def points(self) -> np.ndarray:
        """Return the true value and the estimate of some rows, if the answers are numbers."""
        return np.zeros((0, 2))

    @property
    def score(self) -> float:
        return ratio(self.sums)[0]

    @property
    def names(self) -> list[str]:
        return [*map(label_name, self.target.classes), *self.unknown]

    def curve(self) -> Curve:
        used = np.flatnonzero(self._by_confidence[0])[::-1]
        if not len(used):  # no threshold would accept any
            return Curve(*np.zeros((4, 1)))
        kept, right = np.cumsum(self._by_confidence[:, used], axis=1)
        return Curve(_CONFIDENCE_EDGES[used], kept, right / kept, self._coverage(kept, right))

    def _acceptable(self, scored: Scored) -> np.ndarray | slice:
        """Return which of the `_claims` a threshold could accept."""
        return slice(None)

    def _most_confused(self) -> list[dict[str, Any]]:
        names = self.names
        mistakes = sorted((-rows, *pair) for pair, rows in self.pairs.items() if pair[0] != pair[1])
        return [
            {"label": names[truth], "predicted": names[predicted], "rows": -rows}
            for rows, truth, predicted in mistakes[:_MOST_CONFUSED_PAIRS]
        ]

    def _per_class(self, counts: np.ndarray) -> dict[int, dict[str, Any]]:
        """Score each class that occurs or is predicted.

        counts: (3, `names`): the right predictions, true rows and predicted rows of each.
        """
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
        return self.unknown.setdefault(name, self.n_classes + len(self.unknown))


def score_text(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def class_lines(classes: list[dict[str, Any]], noun: str, *more_keys: str) -> list[str]:
    """Return a table of each class's rows, precision, recall and F1."""
    keys = ("precision", "recall", "f1", *more_keys)
    shown, rest = largest_classes(classes)
    rows = [
        (one["label"], f"{one['rows']:,}", *(score_text(one[k]) for k in keys)) for one in shown
    ]
    return [*table([(noun, "Rows", *map(str.capitalize, keys)), *rows]), *rest]


def pair_lines(pairs: list[dict[str, Any]], first: str, second: str) -> list[str]:
    """Return a table of the most confused pairs, under these two headings."""
    rows = [(one["label"], one["predicted"], f"{one['rows']:,}") for one in pairs]
    if not rows:
        return []
    header = (first, second, "Rows")
    return ["Most confused pairs", *table([header, *rows[:_MOST_PAIRS_SHOWN]], left=2)]


def largest_classes(classes: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], list[str]]:
    """Return the classes to show, and a line about any others."""
    more = len(classes) - _MOST_CLASSES_SHOWN
    if more <= 0:
        return classes, []
    largest = sorted(classes, key=lambda one: -one["rows"])[:_MOST_CLASSES_SHOWN]
    return largest, [f"  and {more:,} smaller, which the JSON lists"]
