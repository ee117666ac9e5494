"""What a label is, at prediction time: the link from scores to probabilities, and the decision."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.model import State
from textprior.inference.novelty import Novelty, best_classes, signals_of
from textprior.runtime.errors import InputError


@dataclass
class Target:
    """One class a row.

    classes: the labels, with the type that training gave them.
    values: the positions of ordered labels, or None.
    class_boost: favours rare classes when macro-F1 is the goal.
    threshold: the confidence that reaches `target_precision`; None if there is none.
    class_thresholds: in its place, one for each predicted class; infinite where there is none.
    other: the classes that stand for "none of these". They are predicted, but never accepted.
    novelty: how unlike every class a row is, if the model can tell.
    novelty_limit: a row of a greater novelty is not accepted.
    """

    kind: ClassVar[str] = "one class"

    classes: list[Any]
    values: np.ndarray | None = None
    temperature: float = 1.0
    class_boost: np.ndarray | None = None
    target_precision: float | None = None
    threshold: float | None = None
    class_thresholds: np.ndarray | None = None
    other: Sequence[int] = field(default=(), kw_only=True)
    novelty: Novelty | None = field(default=None, kw_only=True)
    novelty_limit: float | None = field(default=None, kw_only=True)

    def __init_subclass__(cls) -> None:
        _KINDS.setdefault(cls.kind, cls)

    @property
    def thresholds(self) -> np.ndarray:
        """For each class, the confidence from which it is accepted."""
        if self.class_thresholds is not None:
            return self.class_thresholds
        return np.full(len(self.classes), np.inf if self.threshold is None else self.threshold)

    def with_threshold(self, threshold: float) -> Self:
        """Return a copy that accepts every class from this confidence, however novel the row."""
        if not 0 <= threshold <= 1:
            raise InputError(f"The threshold is {threshold}. Give a probability from 0 to 1.")
        return replace(self, threshold=float(threshold), class_thresholds=None, novelty_limit=None)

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

    def novelty_of(self, data: Dataset, scores: np.ndarray) -> np.ndarray | None:
        """Return each row's novelty, or None if the model has none."""
        if self.novelty is None:
            return None
        classes = best_classes(scores, self.other)
        likeness = self.novelty.profiles.likeness(data, classes)
        return self.novelty.of_signals(signals_of(scores, classes, likeness), classes)

    def has_no_class(self, y: np.ndarray) -> np.ndarray:
        """Return which true labels are outside: one that training lacks, or `other`."""
        return (y < 0) | np.isin(y, self.other)

    def is_outside(self, probabilities: np.ndarray, novelty: np.ndarray | None) -> np.ndarray:
        """Return which rows the model turns away: as too novel, or by predicting `other`."""
        outside = np.zeros(len(probabilities), bool)
        if self.other:
            outside |= np.isin(self.decide(probabilities), self.other)
        if novelty is not None and self.novelty_limit is not None:
            outside |= novelty > self.novelty_limit
        return outside

    def is_outside_in(self, columns: dict[str, np.ndarray]) -> np.ndarray:
        """Return `is_outside` for rows whose `columns` are known."""
        outside = np.isin(columns["prediction"], self.labels_of(np.array(self.other, int)))
        if self.novelty_limit is not None:
            outside |= columns["novelty"] > self.novelty_limit
        return outside

    def accepted(self, probabilities: np.ndarray, novelty: np.ndarray | None = None) -> np.ndarray:
        is_sure = self.confidence(probabilities) >= self.thresholds[self.decide(probabilities)]
        return is_sure & ~self.is_outside(probabilities, novelty)

    def directions(self, classes: np.ndarray) -> np.ndarray:
        """(rows, classes): times scores, the class's logit less the mean of the others'."""
        directions = np.full((len(classes), len(self.classes)), -1 / (len(self.classes) - 1))
        directions[np.arange(len(classes)), classes] = 1
        return directions / self.temperature

    def columns(
        self, probabilities: np.ndarray, top: int | None = None, novelty: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        """Return the columns that `predict` writes. An empty cell is None or NaN."""
        columns = self._answers(probabilities, novelty)
        columns.update(self._listed(probabilities, top))
        if novelty is not None:
            columns["novelty"] = novelty
        return columns

    def classes_in(self, predictions: np.ndarray) -> list[Any]:
        """Return the class of each label in a column of predictions, for counting them."""
        cells = predictions.tolist()
        return list(chain(*cells)) if cells and isinstance(cells[0], list) else cells

    def column_types(self) -> dict[str, Any]:
        """Return the Python type of each of the `columns` whose cells may be empty or lists."""
        return {}

    def common_names(self) -> list[str]:
        """Return those of the `columns` whose names users' own columns are likely to have."""
        return [] if self.novelty is None else ["novelty"]

    def describe(self) -> dict[str, Any]:
        """What is accepted, as plain JSON."""
        facts: dict = {"target_precision": self.target_precision, "threshold": self.threshold}
        if self.class_thresholds is not None:
            pairs = zip(map(label_name, self.classes), self.class_thresholds.tolist(), strict=True)
            facts["class_thresholds"] = {name: t if t < np.inf else None for name, t in pairs}
        if self.other:
            facts["other"] = [label_name(self.classes[place]) for place in self.other]
        if self.novelty is not None:
            facts["novelty_limit"] = self.novelty_limit
        return facts

    def state(self) -> State:
        state = {item.name: getattr(self, item.name) for item in fields(self)}
        state.update(kind=self.kind, other=list(self.other))
        state["novelty"] = None if self.novelty is None else self.novelty.state()
        return state

    def _listed(self, probabilities: np.ndarray, top: int | None) -> dict[str, np.ndarray]:
        """Return the columns of every class's probability, or those of the `top` classes."""
        if top is None:
            names = (f"p_{label_name(label)}" for label in self.classes)
            return dict(zip(names, probabilities.T, strict=True))
        columns = {}
        for place, ranked in enumerate(self.rank(probabilities, top).T, start=1):
            columns[f"label_{place}"] = np.array(self.classes)[ranked]
            columns[f"probability_{place}"] = probabilities[np.arange(len(ranked)), ranked]
        return columns

    def _answers(
        self, probabilities: np.ndarray, novelty: np.ndarray | None
    ) -> dict[str, np.ndarray]:
        columns = {"prediction": self.predict(probabilities)}
        columns["confidence"] = self.confidence(probabilities)
        if self.values is not None:
            columns["expected"] = probabilities @ self.values
        if self.target_precision is not None or self.threshold is not None:
            columns["accepted"] = self.accepted(probabilities, novelty)
        return columns

    def _preference(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities if self.class_boost is None else probabilities * self.class_boost


_KINDS: dict[str, type[Target]] = {Target.kind: Target}


def target_from_state(state: State) -> Target:
    """Restore a target of any kind whose module has been imported."""
    values = dict(state)
    if values.get("novelty") is not None:
        values["novelty"] = Novelty.from_state(values["novelty"])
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
