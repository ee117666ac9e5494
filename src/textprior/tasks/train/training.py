"""What training in memory and in passes share: from a user's table to the rows of a fit."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from textprior.estimators.classifier import TextClassifier
from textprior.inference.rows import fold
from textprior.inference.schema import Schema
from textprior.labels.kinds import label_kind
from textprior.runtime.display import counted, quoted
from textprior.runtime.errors import InputError, warn
from textprior.table.columns import read_weights, show_time
from textprior.tasks.compare.holdout import Labelled
from textprior.tasks.labelled import named_column
from textprior.tasks.train.selection import Selection
from textprior.training.base import Validation
from textprior.training.plan import Plan
from textprior.training.rows import Rows, as_dates, time_series
from textprior.training.settings import schema_of
from textprior.training.trained import Trained


class Training(ABC):
    """One run of a classifier on a table, in memory or in passes.

    table: as it was given, or a sample of it. whole: its rows, with what steers training.
    dev, test: the rows in those roles, with their labels. left_out: rows, by the reason.
    earlier: the model of `--like`.
    """

    whole: Rows

    def __init__(
        self,
        classifier: TextClassifier,
        selection: Selection,
        table: pl.DataFrame,
        earlier: Trained | None,
    ) -> None:
        self.classifier, self.selection, self.table = classifier, selection, table
        self.earlier, self.schema = earlier, self._settled(schema_of(classifier))
        self.kind = label_kind(vars(classifier), selection.ignore_labels)
        self.dev: Labelled | None = None
        self.test: Labelled | None = None
        self.left_out: dict[str, int] = {}

    @abstractmethod
    def plan(self, **options: Any) -> Plan: ...

    @abstractmethod
    def fit(self, plan: Plan, refit: bool = False) -> tuple[Trained, Validation]:
        """The model that saw no dev or held-out row. With `refit`, the classifier's saw them."""

    @abstractmethod
    def test_batches(self) -> Iterable[Labelled]: ...

    @abstractmethod
    def time_cut(self, last: float) -> str | None:
        """The time at which the held-out rows start."""

    def show_time(self, number: float) -> str:
        return show_time(self.whole.times, number)

    def _settled(self, schema: Schema) -> Schema:
        """With the formats of the whole table, which the classifier is given too."""
        for role in ("text", "meta", "number", "date"):
            for name in getattr(schema, role):
                named_column(self.table, name, f"--{role}")
                if fold(name) in map(fold, self.selection.labels):
                    raise InputError(
                        f"Column {quoted(name)} is the label, so the model must not read it. "
                        f"Take it out of --{role}."
                    )
        schema = schema.settled(self.table)
        self.classifier.set_params(number=schema.number or None, date=schema.date or None)
        return schema

    def _rows(self, frame: pl.DataFrame, labels: pl.Series, optional: bool = False) -> Rows:
        """With the columns that steer training; if they are `optional`, those that it has."""

        def column(name: str | None, flag: str) -> pl.Series | None:
            if name is None or (optional and fold(name) not in map(fold, frame.columns)):
                return None
            return named_column(frame, name, flag)

        chosen = self.selection
        chosen.check_split()
        weights = column(chosen.weight, "--weight")
        times = column(chosen.split_by_time, "--split-by-time")
        return Rows(
            frame,
            labels,
            None if weights is None else pl.Series(read_weights(weights, weights.name)),
            column(chosen.split_by, "--split-by"),
            None if times is None else self._times(times),
            chosen.ignore_labels,
        )

    def _times(self, column: pl.Series) -> pl.Series:
        """A column that is a --date too has its format already."""
        for name in () if self.selection.time_format else self.schema.date:
            if fold(name) == fold(column.name):
                column = as_dates(self.schema.values(name, column.to_list()), column.name)
        return time_series(column, column.name, self.selection.time_format)

    def _scored_rows(self, frame: pl.DataFrame, flag: str) -> Labelled:
        labels = self.selection.labels_in(frame, flag)
        try:
            kept = self._kept(frame, labels)[0]
        except InputError as error:
            raise InputError(f"{flag}: {error}") from None
        if dropped := len(frame) - len(kept):
            warn(f"--ignore-label and --skip-empty leave out {counted(dropped, 'row')} of {flag}.")
        return frame[kept], labels[kept]

    def _kept(self, frame: pl.DataFrame, labels: pl.Series) -> tuple[np.ndarray, dict[str, int]]:
        """The rows that stay after --ignore-label and --skip-empty, and how many each takes."""
        # Every row is read before any is dropped, so that an error gives its place in the file.
        empty = self.schema.dataset(frame).empty_texts() & self.selection.skip_empty
        ignored = self.kind.is_ignored(labels)
        kept = np.flatnonzero(~(ignored | empty))
        if len(frame) and not len(kept):
            raise InputError("--ignore-label and --skip-empty leave no row. Check the columns.")
        counts = {"ignored_labels": ignored.sum(), "empty_texts": (empty & ~ignored).sum()}
        return kept, {name: int(count) for name, count in counts.items()}
