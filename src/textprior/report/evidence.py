"""What a report keeps of the scored rows: counts and a few examples, however many there are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from textprior.evaluation.metrics import row_losses, squared_errors
from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.report.intervals import moments
from textprior.training.trained import Trained

MISTAKES = 8
_SAMPLES, _SAMPLE_CHARACTERS = 3, 80
FREQUENCY_BANDS = {"unseen": 0, "1–2": 1, "3–9": 3, "10–29": 10, "30–99": 30, "100+": 100}
# Even in log odds, so that a model whose confidence is mostly above 99% still has a curve.
_CONFIDENCE_EDGES = np.append(0, expit(np.linspace(-8, 16, 2_401)))


@dataclass(frozen=True)
class Mistake:
    position: int  # in the input, from 0
    data: Dataset
    probabilities: np.ndarray
    confidence: float


class Evidence:
    """One model's results, beyond the scores that `evaluate` prints.

    losses, errors: `moments` of each row's log loss, and of its squared error.
    by_confidence: (2, bins): rows, and correct rows.
    samples: text column → the openings of a few texts, on which to try out categories.
    """

    def __init__(self, trained: Trained) -> None:
        self.trained = trained
        self.rows = 0
        self.losses, self.errors = np.zeros(3), np.zeros(3)
        self.by_confidence = np.zeros((2, len(_CONFIDENCE_EDGES)))
        self.mistakes: list[Mistake] = []
        self.samples: dict[str, list[str]] = {}

    def add(self, data: Dataset, probabilities: np.ndarray, positions: np.ndarray) -> None:
        predicted, known = self.trained.target.decide(probabilities), data.y >= 0
        confidence, correct = probabilities[np.arange(len(data)), predicted], predicted == data.y
        self.losses += moments(row_losses(probabilities, data.y))
        if (values := self.trained.labels.values) is not None:
            self.errors += moments(squared_errors(probabilities, data.y, values))
        place = np.digitize(confidence, _CONFIDENCE_EDGES) - 1
        self.by_confidence += _counts(place, [correct], len(_CONFIDENCE_EDGES))
        # A class that training never saw is always missed, and there is nothing in that to explain.
        wrong = np.flatnonzero(~correct & known)
        for row in wrong[np.argsort(-confidence[wrong], kind="stable")[:MISTAKES]].tolist():
            own = data.take(np.array([row])), probabilities[row : row + 1].copy()
            self.mistakes.append(Mistake(int(positions[row]), *own, float(confidence[row])))
        self.mistakes = sorted(self.mistakes, key=lambda one: -one.confidence)[:MISTAKES]
        if not self.rows:
            spread = np.linspace(0, len(data) - 1, _SAMPLES).astype(int).tolist()
            for name, texts in data.texts.items():
                self.samples[name] = [texts[row][:_SAMPLE_CHARACTERS] for row in spread]
        self.rows += len(data)

    def coverage_curve(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(threshold, rows at or above it, correct rows among them), surest first."""
        used = np.flatnonzero(self.by_confidence[0])[::-1]
        rows, correct = np.cumsum(self.by_confidence[:, used], axis=1)
        return _CONFIDENCE_EDGES[used], rows, correct


class ByFrequency:
    """Accuracy by how many training rows shared a row's category; of several, its commonest.

    counts: field → (1 + contestants, bands): the rows, then each contestant's correct rows.
    `own_rows`: the scored rows were training rows, and each must not count itself.
    """

    def __init__(self, categories: Mapping[str, Categories], own_rows: bool = False) -> None:
        self.categories, self.own_rows = categories, own_rows
        self.counts: dict[str, np.ndarray] = {}

    def add(self, fields: Mapping[str, np.ndarray], correct: Sequence[np.ndarray]) -> None:
        for name, seen in self.categories.items():
            pointers, codes = seen.codes(fields[name])
            often = np.zeros(len(pointers) - 1, dtype=np.int64)
            owners = np.repeat(np.arange(len(often)), np.diff(pointers))
            np.maximum.at(often, owners, seen.counts[codes] - self.own_rows)
            band = np.digitize(often, list(FREQUENCY_BANDS.values())) - 1
            found = _counts(band, correct, len(FREQUENCY_BANDS))
            self.counts[name] = self.counts.get(name, 0) + found


def _counts(place: np.ndarray, correct: Sequence[np.ndarray], size: int) -> np.ndarray:
    return np.array([np.bincount(place, weights, size) for weights in (None, *correct)])
