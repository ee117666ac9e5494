"""The protocol that every model follows, and what goes in and out of a fit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from textprior.explanation.attribution import Attribution
from textprior.runtime.budget import Budget
from textprior.runtime.errors import InputError
from textprior.runtime.progress import Progress
from textprior.table.dataset import Dataset
from textprior.table.labels import LabelSet

State = dict[str, Any]
"""Nested dicts and lists of JSON values, with NumPy arrays of numbers anywhere among them."""


@dataclass(frozen=True)
class Task:
    """What a fit needs beside its rows. Class weights arrive in the rows' weights."""

    labels: LabelSet
    metric: str = "accuracy"
    vectors: Path | None = None
    seed: int = 0
    budget: Budget = field(default_factory=Budget)
    progress: Progress = field(default_factory=Progress)
    checkpoint: Path | None = None  # written while training, and resumed from if it exists

    @property
    def n_classes(self) -> int:
        return len(self.labels)


@dataclass(frozen=True)
class Validation:
    """Scores, (rows, classes) each, of rows that the scoring model was not fitted on."""

    rows: Dataset
    scores: np.ndarray
    method: str  # for people: "dev rows", "5-fold cross-validation"
    text_only: np.ndarray | None = None  # with no metadata
    blank: dict[str, np.ndarray] = field(default_factory=dict)  # with one field blank
    without: dict[str, np.ndarray] = field(default_factory=dict)  # refitted without one field
    unseen: dict[str, float] = field(default_factory=dict)  # share of rows with no known category


@dataclass(frozen=True)
class CategoryMap:
    """What a model learnt about the categories of one field.

    vectors: (categories, dim). gamma: (categories, bases), with the other fields blank.
    history: for neural models, one map of a fixed sample of the categories per epoch.
    """

    names: list[str]
    vectors: np.ndarray
    gamma: np.ndarray | None = None
    history: list["CategoryMap"] = field(default_factory=list)


class Model(Protocol):
    """A fitted model. It pickles, and scoring it changes nothing, so threads may share it."""

    def score(self, data: Dataset) -> np.ndarray:
        """Logits, (rows, classes), also for two classes. A row's do not depend on the others."""

    def explain(self, data: Dataset, directions: np.ndarray) -> list[Attribution]:
        """For each row i, why `directions[i] @ score(data)[i]` is what it is."""

    def describe(self) -> dict[str, Any]:
        """Plain JSON for `inspect`. A model leaves out the keys that mean nothing for it.

        settings: {name: value}, as tuning chose them.
        parameters: int. nonzero_share: float.
        top_words: for each class, [[word, weight], ...], strongest first.
        groups: {"count": int, "kept_count": int, "kept": [[word, ...], ...], "zeroed": [...]}
        bases: for each basis, {"words": [[word, class index or None, weight], ...]}: the words
            that it weighs differently from the other bases.
        """

    def categories(self) -> dict[str, CategoryMap]:
        """A map for each metadata field that the model uses."""

    def state(self) -> State:
        """All that `Config._restore` needs."""


class Config(ABC):
    """The settings of one kind of model. Subclasses are `@dataclass(kw_only=True)`."""

    kind: ClassVar[str]

    @abstractmethod
    def _fit(self, train: Dataset, dev: Dataset | None, task: Task) -> tuple[Model, Validation]:
        """Fit on `train`. Select on `dev`, or else on splits of `train`."""

    @abstractmethod
    def _memory(self, train: Dataset, task: Task) -> int:
        """Estimate a fit's peak bytes. Refuse bad settings, and a job that cannot fit."""

    def _affordable(self, train: Dataset, task: Task) -> Dataset:
        """The rows that the time budget leaves room for. Warn if they are not all."""
        return train

    @classmethod
    @abstractmethod
    def _restore(cls, state: State) -> Model:
        """The model that gave this state."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}  # type: ignore[arg-type]

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        if unknown := [name for name in params if name not in known]:
            raise InputError(
                f"{type(self).__name__} has no setting {unknown[0]!r}. "
                f"Its settings are: {', '.join(known)}."
            )
        vars(self).update(params)
        return self
