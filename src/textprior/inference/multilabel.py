"""The target of a model that gives each row any number of labels."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from textprior.inference.dataset import objects
from textprior.inference.targets import Target


@dataclass
class SeveralLabels(Target):
    """A label's own logit is slope · score + intercept.

    coupling: (5, labels): weights for the four `coupling_inputs` of those logits, and a constant.
    cutoffs: for each label, the probability from which it is given. Where a `threshold` reaches
    the target precision, a label must pass that too, and a row with any label is accepted.
    """

    kind: ClassVar[str] = "several labels"

    slopes: np.ndarray | float = 1.0
    intercepts: np.ndarray | float = 0.0
    cutoffs: np.ndarray | float = 0.5
    coupling: np.ndarray | None = None

    def own_logits(self, scores: np.ndarray) -> np.ndarray:
        """Return the log odds of each label from its own score alone."""
        return np.asarray(scores, np.float64) * self.slopes + self.intercepts

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """The log odds of each label."""
        own = self.own_logits(scores)
        if self.coupling is None:
            return own
        weights, constant = self.coupling[:-1, None], self.coupling[-1]
        return (np.array(coupling_inputs(own)) * weights).sum(axis=0) + constant

    @property
    def _has_threshold(self) -> bool:
        return bool(np.isfinite(self.thresholds).any())

    @property
    def given_from(self) -> np.ndarray:
        """The probability from which each label is given; infinite if it never is."""
        if self._has_threshold:
            return np.maximum(self.thresholds, self.cutoffs)
        return np.broadcast_to(self.cutoffs, len(self.classes))

    def with_threshold(self, threshold: float) -> Self:
        """The user's own threshold decides alone."""
        return replace(super().with_threshold(threshold), cutoffs=0.0)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return _sigmoid(self.logits(scores))

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """(rows, labels): whether each is given."""
        return probabilities >= self.given_from

    def labels_of(self, decided: np.ndarray) -> np.ndarray:
        """A list of labels for each row, in the order of `classes`."""
        given: list[list] = [[] for _ in decided]
        rows, labels = np.nonzero(decided)
        for row, label in zip(rows.tolist(), labels.tolist(), strict=True):
            given[row].append(self.classes[label])
        return objects(given)

    def column_types(self) -> dict[str, Any]:
        return {"prediction": list[type(self.classes[0])]}  # type: ignore[misc]

    def confidence(self, probabilities: np.ndarray) -> np.ndarray:
        """The chance that the whole list is right, were the labels independent."""
        return np.where(self.decide(probabilities), probabilities, 1 - probabilities).prod(axis=1)

    def uncertainty(self, probabilities: np.ndarray) -> np.ndarray:
        """The chance that the likeliest list is wrong."""
        return 1 - np.maximum(probabilities, 1 - probabilities).prod(axis=1)

    def accepted(self, probabilities: np.ndarray, novelty: np.ndarray | None = None) -> np.ndarray:
        return (self.decide(probabilities).sum(axis=1) > 0) & self._has_threshold

    def directions(self, classes: np.ndarray) -> np.ndarray:
        """(rows, labels): times scores, the label's own logit less its intercept."""
        return (classes[:, None] == np.arange(len(self.classes))) * np.asarray(self.slopes, float)


def coupling_inputs(logits: np.ndarray) -> list[np.ndarray]:
    """Each label's logit and probability, and the others' log-sum-exp and summed probability.

    Most rows have only a label or two, so a label is likelier where the others are not.
    """
    odds, chances = np.exp(logits.clip(-30, 20)), _sigmoid(logits)
    others = np.log(np.maximum(odds.sum(axis=1, keepdims=True) - odds, 0) + 1e-6)
    return [logits, chances, others, chances.sum(axis=1, keepdims=True) - chances]


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.clip(-700, 700)))
