"""What the training job asks of its rows, and the checks that hold wherever the rows are."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from textprior.inference.dataset import Dataset
from textprior.inference.schema import Schema
from textprior.labels.base import LabelKind
from textprior.runtime.budget import Budget
from textprior.runtime.display import counted
from textprior.runtime.errors import InputError, InputWarning, Parameter, Part, about, warn
from textprior.runtime.progress import Progress
from textprior.table.columns import holds_dates, show_time
from textprior.table.measurements import measurement_hints
from textprior.training.base import Task
from textprior.training.classes import ClassList
from textprior.training.columns import ColumnRoles
from textprior.training.fits import Fit
from textprior.training.request import Request
from textprior.training.rows import Labelled, LeftOut, Rows, aligned
from textprior.training.weights import Decay
from textprior.validation.copies import is_a_handful, labels_of_texts, with_copies


@dataclass(frozen=True)
class FitStage:
    """One fit of a job. The saved model's has no name.

    before: the time from which rows are left out. decay: how rows lose weight with age.
    watched: rows of which the fit must be able to say whether it saw their texts.
    """

    name: str = ""
    before: float = math.inf
    decay: Decay | None = None
    watched: Dataset | None = None


@dataclass(frozen=True)
class RowCounts:
    """How many rows have each role. None is a count that was not made.

    class_rows, class_empty_texts: for each class. left_out: by the reason.
    """

    training: int
    held_out: int
    class_rows: np.ndarray
    class_empty_texts: np.ndarray
    left_out: dict[str, int] = field(default_factory=dict)
    copies: int | None = None
    groups: int | None = None


class RowSource(ABC):
    """The rows of one job, read and checked, and split into those to fit and those to hold out.

    given: the table as the user gave it, or an even sample of it.
    roles: those of the files' columns; None for rows from a frame.
    sample: the training rows, or an even sample of them. They have the user's own weights.
    dev: the dev rows that have a label, even one that training lacks.
    classes: the user's list of the classes, if there is one.
    memory: the estimated peak of a fit, in bytes.
    held_out_from: the time at which the held-out rows start.
    """

    request: Request
    given: Rows
    roles: ColumnRoles | None
    schema: Schema
    task: Task
    sample: Dataset
    dev: Dataset | None = None
    classes: ClassList | None = None
    counts: RowCounts
    memory: int
    held_out_from: float | None = None

    @abstractmethod
    def fit(self, stage: FitStage, task: Task) -> Fit:
        """Fit a model. It validates on the dev rows, or else on splits that ignore the times."""

    @abstractmethod
    def rows_from(self, time: float) -> Dataset:
        """Return the training rows from this time on, or as many of them as there is room for."""

    @abstractmethod
    def held_out(self) -> Iterable[Labelled]:
        """Return the rows that `holdout` set aside, in batches."""

    @abstractmethod
    def row_name(self, place: int) -> str:
        """Return where a row of the `sample` stands in the user's table."""

    def with_scored_rows(self) -> "RowSource":
        """Return a source that trains on the dev rows and the held-out rows too."""
        raise NotImplementedError

    def disk_use(self) -> dict[str, Any] | None:
        """Return the scratch folder, the bytes that it needs and those that are free, if any."""
        return None

    def show_time(self, time: float) -> str:
        return show_time(self.given.times, time)

    def decay(self, before: float = math.inf) -> Decay | None:
        """Return how the rows before this time lose weight with age, if they do."""
        half_life, times = self.request.settings.half_life, self.sample.times
        if half_life is None:
            return None
        if times is None:
            raise InputError(
                [Parameter("half_life"), " needs each row's time. Add ", Parameter("times"), "."]
            )
        return Decay.of(half_life, times[times < before], holds_dates(self.given.times))

    def _check_sample(self) -> None:
        """Warn of what the training rows suggest."""
        for hint in measurement_hints(self.sample):
            warn(hint)
        self.task.labels.warn_of_rows(self.sample)
        decay = self.decay()
        if decay is not None:
            assert self.sample.times is not None
            implausible = np.flatnonzero(decay.is_implausible(self.sample.times))
            if len(implausible):
                first = implausible[0]
                dated = self.show_time(self.sample.times[first]), self.show_time(decay.latest)
                warn_of_implausible_time(self.row_name(first), *dated, len(implausible) > 1)

    def _read_dev(self, rows: Rows) -> Dataset:
        """Return the dev rows that have a label. Those of a class that training lacks stay."""
        kind = self.task.labels
        with about(Parameter("dev")):
            data = self.schema.dataset(rows.frame)
            cells = aligned(rows.checked_labels(kind), "labels", data)
            left_out = LeftOut.of(data, cells, kind, self.request.skip_empty)
            check_left_out(left_out.counts(), len(data), "dev", cells.name)
        kept = left_out.kept()
        data, cells = kind.attach(data.take(kept), cells.gather(kept)), cells.gather(kept)
        known = kind.is_known(data.y)
        if not known.any():
            raise InputError("No dev row has a label that training has. Check the dev labels.")
        partly_known = known & np.array(list(map(bool, kind.unknown(cells))))
        if partly_known.any():
            rows_text = counted(int(partly_known.sum()), "dev row")
            warn(f"Labels that training lacks are left out of {rows_text}.")
        if not known.all():
            warn(f"{np.sum(~known):,} dev rows have a class that training lacks, and are errors.")
        return with_copies_apart(data)


def task_of(request: Request, labels: LabelKind, seed: int, budget: Budget) -> Task:
    settings = request.settings
    return Task(
        labels,
        vectors=None if settings.vectors is None else Path(settings.vectors),
        seed=seed,
        budget=budget,
        progress=Progress(settings.verbose),
        checkpoint=request.run.checkpoint,
    )


def seed_of(request: Request) -> int:
    given = request.settings.random_state
    return int(np.random.randint(2**31) if given is None else given)


def with_copies_apart(data: Dataset) -> Dataset:
    """Mark the copies that no split may part, unless the texts are choices from a menu.

    A menu's few texts come with every label. Its rows are separate trials, and no new text comes.
    """
    data = with_copies(data)
    if not is_a_handful(data) or labels_of_texts(data).min() < 2:
        return data
    texts = counted(len(labels_of_texts(data)), "distinct text")
    warn(
        f"The {len(data):,} rows have only {texts}, each under several labels. "
        "Validation tells how the model does on those texts, not on new ones."
    )
    return data.updated(copies=np.arange(len(data)))


def learnable_dev(dev: Dataset | None, labels: LabelKind, factors: Any) -> Dataset | None:
    """Return the dev rows that a learner can use, weighted by the `factors` of their classes."""
    if dev is None:
        return None
    known = labels.is_known(dev.y)
    dev = dev if known.all() else dev.take(np.flatnonzero(known))
    return dev if factors is None else dev.updated(weights=factors[dev.y])


def check_left_out(counts: dict[str, int], rows: int, role: str, label_column: str) -> None:
    """Refuse a table with no usable row, and count the rows that leave unasked."""
    options: Part = [Parameter("ignore_label"), " and ", Parameter("skip_empty")]
    on_request = counts["ignored_labels"] + counts["empty_texts"]
    if counts["unlabelled"] == rows:
        raise InputError(f"No {role} row has a label. Check the label column, {label_column!r}.")
    if counts["unlabelled"] + on_request == rows:
        raise InputError(options, " leave no row. Check the columns.")
    if counts["unlabelled"]:
        warn(f"{counts['unlabelled']:,} {role} rows have an empty label and are left out.")
    if on_request and role != "training":  # the preview counts those of training
        warn(options, f" leave out {counted(on_request, f'{role} row')}.")


def has_something_to_learn(class_weights: np.ndarray, labels: LabelKind) -> bool:
    """Return whether classes with these total weights can be told apart."""
    return int(np.count_nonzero(class_weights)) >= (2 if labels.exclusive else 1)


def require_something_to_learn(class_weights: np.ndarray, labels: LabelKind) -> None:
    if not class_weights.any():
        raise InputError("Every weight of a row with a label is zero. Give some rows more.")
    if not has_something_to_learn(class_weights, labels):
        raise InputError(
            "Every row that has any weight has the same label, so there is nothing to learn. "
            "Add other rows, or give more rows a weight above 0."
        )


def warn_of_implausible_time(row: str, time: str, latest: str, has_others: bool) -> None:
    others = " Some other rows are like it." if has_others else ""
    warn(
        f"{row} is dated {time}, far later than the rest.{others} Ages are measured from "
        f"{latest}, and later rows count as if they were of that time. Check the date."
    )


def warn_of_repeated(repeated: np.ndarray, role: str) -> None:
    """Count the rows of a role that repeat a training text."""
    if repeated.any():
        warn(
            f"{repeated.sum():,} of the {len(repeated):,} {role} rows ({repeated.mean():.1%}) are "
            "copies of training rows, so their score is too good unless texts will repeat as often "
            "in use."
        )


def quietly() -> AbstractContextManager:
    """Silence the warnings of a step that is done a second time."""
    return warnings.catch_warnings(action="ignore", category=InputWarning)


def label_column_name(cells: pl.Series | Any) -> str | None:
    """Return the name of the Series that labels came in, if it has one."""
    name = getattr(cells, "name", None)
    return name if isinstance(name, str) and name else None
