"""A model in two stages: the first answers, unless a gate passes the row on to the full one."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import Featurizer, Key
from textprior.inference.model import Attribution, CategoryMap, State
from textprior.inference.scorer import Scorer


@dataclass(frozen=True)
class UnsureGate:
    """Passes on the rows whose `doubt` is at least `cut`. Only those cost the encoder's time.

    A row that looks novel passes too: one whose best score is under `least_lead` above the mean.
    """

    kind: ClassVar[str] = "unsure"
    cut: float
    exclusive: bool
    least_lead: float = 0.0

    def __call__(self, data: Dataset, scores: np.ndarray) -> np.ndarray:
        return (doubt(scores, self.exclusive) >= self.cut) | (lead(scores) < self.least_lead)


@dataclass(frozen=True)
class VectorGate:
    """Passes on the rows that have a vector in one of these columns."""

    kind: ClassVar[str] = "vector"
    columns: list[str]

    def __call__(self, data: Dataset, scores: np.ndarray) -> np.ndarray:
        return np.any([data.embeddings[name].any(axis=1) for name in self.columns], axis=0)


_GATES: dict[str, Any] = {gate.kind: gate for gate in (UnsureGate, VectorGate)}


def lead(scores: np.ndarray) -> np.ndarray:
    """Return how far each row's best score is above the mean of its scores."""
    return (scores.max(axis=1, keepdims=True) - scores).mean(axis=1)


def doubt(scores: np.ndarray, exclusive: bool) -> np.ndarray:
    """Return the odds against each row's best class, or with several labels, their sum."""
    if not exclusive:
        return np.exp(-np.abs(scores)).sum(axis=1)
    return np.exp(scores - scores.max(axis=1, keepdims=True)).sum(axis=1) - 1


@dataclass(frozen=True)
class Cascade:
    """Two heads over the same featurizers, of which `first` reads only some.

    The gate sees a row and its first scores, so a row's stage depends on no other row.
    `first_scale` brings the first stage's scores to the full one's temperature.
    """

    first: "Scorer | Cascade"
    full: "Scorer | Cascade"
    gate: UnsureGate | VectorGate
    first_scale: float

    @property
    def featurizers(self) -> dict[Key, Featurizer]:
        return self.full.featurizers

    def score(self, data: Dataset) -> np.ndarray:
        scores = self.first.score(data)
        passed = np.flatnonzero(self.gate(data, scores))
        scores *= self.first_scale
        if len(passed):
            scores[passed] = self.full.score(data.take(passed))
        return scores

    def explain(self, data: Dataset, directions: np.ndarray) -> list[Attribution]:
        """Explain each row by the stage that answers it."""
        passed = self.gate(data, self.first.score(data))
        found: dict[int, Attribution] = {}
        directions = directions * np.where(passed, 1.0, self.first_scale)[:, None]
        for stage, answered in ((self.first, ~passed), (self.full, passed)):
            rows = np.flatnonzero(answered)
            if len(rows):
                found.update(
                    zip(rows, stage.explain(data.take(rows), directions[rows]), strict=True)
                )
        return [found[row] for row in range(len(data))]

    def describe(self) -> dict[str, Any]:
        described = self.full.describe()
        described["parameters"] += self.first.describe()["parameters"]
        return described

    def categories(self) -> dict[str, CategoryMap]:
        return self.full.categories()

    def state(self) -> State:
        first, full = self.first.state(), self.full.state()
        featurizers = full["featurizers"]  # saved once, for all stages
        return {
            "featurizers": featurizers,
            "first": dict(first, featurizers=[]),
            "full": dict(full, featurizers=[]),
            "gate": [self.gate.kind, asdict(self.gate)],
            "first_scale": self.first_scale,
        }


def scorer_from_state(state: State, categories: dict[str, Categories]) -> Scorer | Cascade:
    """Restore an `auto` or `linear` model."""
    if "gate" not in state:
        return Scorer.from_state(state, categories)
    full = scorer_from_state(dict(state["full"], featurizers=state["featurizers"]), categories)
    first = scorer_from_state(state["first"], categories)
    _share(full.featurizers, first)
    kind, settings = state["gate"]
    return Cascade(first, full, _GATES[kind](**settings), state["first_scale"])


def _share(featurizers: dict[Key, Featurizer], model: Scorer | Cascade) -> None:
    if isinstance(model, Scorer):
        model.featurizers.update(featurizers)
    else:
        _share(featurizers, model.first)
        _share(featurizers, model.full)
