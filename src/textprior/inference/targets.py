"""What a label is, at prediction time: the link from scores to probabilities, and the decision."""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from textprior.inference.model import State
from textprior.runtime.errors import InputError


@dataclass
class Target:
    """One class a row.

    classes: the labels, with the type that training gave them.
    values: the positions of ordered labels, or None.
    class_boost: favours rare classes when macro-F1 is the goal.
    threshold: the confidence that reaches `target_precision`; None if there is none.
    class_thresholds: in its place, one for each predicted class; infinite where there is none.
    """

    kind: ClassVar[str] = "one class"

    classes: list[Any]
    values: np.ndarray | None = None
    temperature: float = 1.0
    class_boost: np.ndarray | None = None
    target_precision: float | None = None
    threshold: float | None = None
    class_thresholds: np.ndarray | None = None

    def __init_subclass__(cls) -> None:
        _KINDS.setdefault(cls.kind, cls)

    @property
    def thresholds(self) -> np.ndarray:
        """For each class, the confidence from which it is accepted."""
        if self.class_thresholds is not None:
            return self.class_thresholds
        return np.full(len(self.classes), np.inf if self.threshold is None else self.threshold)

    def with_threshold(self, threshold: float) -> Self:
        """The same, but every class is accepted from this confidence."""
        if not 0 <= threshold <= 1:
            raise InputError(f"The threshold is {threshold}. Give a probability from 0 to 1.")
        return replace(self, threshold=float(threshold), class_thresholds=None)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Calibrated, (rows, classes)."""
        return softmax(np.asarray(scores, np.float64) / self.temperature)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Each row's predicted class. Under `class_boost` it need not be the likeliest."""
        return self._preference(probabilities).argmax(axis=1)

    def predict(self, probabilities: np.ndarray) -> np.ndarray:
        """`decide`, as labels."""
        return self.labels_of(self.decide(probabilities))

    def labels_of(self, decided: np.ndarray) -> np.ndarray:
        return np.array(self.classes)[decided]

    def rank(self, probabilities: np.ndarray, top: int) -> np.ndarray:
        """Each row's `top` classes, the predicted one first."""
        if top < 1:
            raise InputError(f"top is {top}. Give 1 or more.")
        return np.argsort(-self._preference(probabilities), axis=1, kind="stable")[:, :top]

    def confidence(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities[np.arange(len(probabilities)), self.decide(probabilities)]

    def uncertainty(self, probabilities: np.ndarray) -> np.ndarray:
        """From 0 to 1, which is a tie between the two best classes."""
        best = np.partition(self._preference(probabilities), -2, axis=1)
        return 1 - (best[:, -1] - best[:, -2]) / best.sum(axis=1)

    def accepted(self, probabilities: np.ndarray) -> np.ndarray:
        return self.confidence(probabilities) >= self.thresholds[self.decide(probabilities)]

    def directions(self, classes: np.ndarray) -> np.ndarray:
        """(rows, classes): times scores, the class's logit less the mean of the others'."""
        directions = np.full((len(classes), len(self.classes)), -1 / (len(self.classes) - 1))
        directions[np.arange(len(classes)), classes] = 1
        return directions / self.temperature

    def columns(self, probabilities: np.ndarray, top: int | None = None) -> dict[str, np.ndarray]:
        """Return the columns that `predict` writes. An empty cell is None or NaN."""
        columns = self._answers(probabilities)
        if top is None:
            names = (f"p_{label_name(label)}" for label in self.classes)
            return columns | dict(zip(names, probabilities.T, strict=True))
        for place, ranked in enumerate(self.rank(probabilities, top).T, start=1):
            columns[f"label_{place}"] = np.array(self.classes)[ranked]
            columns[f"probability_{place}"] = probabilities[np.arange(len(ranked)), ranked]
        return columns

    def column_types(self) -> dict[str, Any]:
        """Return the Python type of each of the `columns` whose cells may be empty or lists."""
        return {}

    def common_names(self) -> list[str]:
        """Return those of the `columns` whose names users' own columns are likely to have."""
        return []

    def describe(self) -> dict[str, Any]:
        """What is accepted, as plain JSON."""
        facts: dict = {"target_precision": self.target_precision, "threshold": self.threshold}
        if self.class_thresholds is not None:
            pairs = zip(map(label_name, self.classes), self.class_thresholds.tolist(), strict=True)
            facts["class_thresholds"] = {name: t if t < np.inf else None for name, t in pairs}
        return facts

    def state(self) -> State:
        return {"kind": self.kind} | {item.name: getattr(self, item.name) for item in fields(self)}

    def _answers(self, probabilities: np.ndarray) -> dict[str, np.ndarray]:
        columns = {"prediction": self.predict(probabilities)}
        columns["confidence"] = self.confidence(probabilities)
        if self.values is not None:
            columns["expected"] = probabilities @ self.values
        if self.target_precision is not None or self.threshold is not None:
            columns["accepted"] = self.accepted(probabilities)
        return columns

    def _preference(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities if self.class_boost is None else probabilities * self.class_boost


_KINDS: dict[str, type[Target]] = {Target.kind: Target}


def target_from_state(state: State) -> Target:
    """Restore a target of any kind whose module has been imported."""
    values = dict(state)
    return _KINDS[values.pop("kind")](**values)


def label_name(label: Any) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)


def softmax(scores: Any) -> np.ndarray:
    """Of each row, in double precision."""
    if len(scores) == 1:  # in half the time
        powers = np.exp(np.asarray(scores, np.float64) - scores.item(scores.argmax()))
        return powers / sum(powers.ravel().tolist())
    powers = np.exp(scores - scores.max(axis=1, keepdims=True), dtype=np.float64)
    return powers / powers.sum(axis=1, keepdims=True)
