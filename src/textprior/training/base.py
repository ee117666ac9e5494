"""What goes in and out of a fit, for every kind of model."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.inference.model import Model
from textprior.labels.base import LabelKind
from textprior.runtime.budget import Budget
from textprior.runtime.errors import InputError
from textprior.runtime.progress import Progress
from textprior.training.classes import ClassTexts


@dataclass(frozen=True)
class Task:
    """What a fit needs beside its rows. Class weights arrive in the rows' weights."""

    labels: LabelKind
    vectors: Path | None = None
    seed: int = 0
    budget: Budget = field(default_factory=Budget)
    progress: Progress = field(default_factory=Progress)
    checkpoint: Path | None = None  # written while training, and resumed from if it exists
    categories: dict[str, Categories] = field(default_factory=dict)  # of the training rows
    unlabelled: Dataset | None = None
    class_texts: ClassTexts | None = None  # where the user has listed the classes
    score_all: bool = False  # validate on every training row, even of a large table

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
    encoded_share: float | None = None  # of the rows, where the model has a frozen encoder
    novelty: np.ndarray | None = None  # of each row. It is set last, and `with_rows` drops it.

    def with_rows(self, rows: Dataset, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        """Return the validation of other rows, with `change` applied to each table of scores."""
        return replace(
            self,
            rows=rows,
            novelty=None,
            scores=change(self.scores),
            text_only=None if self.text_only is None else change(self.text_only),
            blank={name: change(scores) for name, scores in self.blank.items()},
            without={name: change(scores) for name, scores in self.without.items()},
        )


class Trainer(NamedTuple):
    """fit: on training rows. It selects on the dev rows, or else on splits of the training rows.
    check_memory: estimates a fit's peak bytes, and refuses a job that cannot fit.
    affordable: the rows that the time budget leaves room for, with a warning if they are not all.
    """

    fit: Callable[[Dataset, Dataset | None, Task], tuple[Model, Validation]]
    check_memory: Callable[[Dataset, Task], int]
    affordable: Callable[[Dataset, Task], Dataset] = lambda rows, task: rows


class Config:
    """The settings of one kind of model. Subclasses are `@dataclass(kw_only=True)`."""

    kind: ClassVar[str]
    has_novelty: ClassVar[bool] = False

    def _check(self) -> None:
        """Refuse bad settings."""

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
