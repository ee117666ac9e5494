"""From a user's table to the rows that a fit takes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from textprior.classifier import TextClassifier
from textprior.inference.rows import fold
from textprior.inference.schema import Schema
from textprior.runtime.display import counted, quoted
from textprior.runtime.errors import InputError, warn
from textprior.table.columns import read_times, read_weights, show_time
from textprior.table.labels import matches
from textprior.training.base import Validation
from textprior.training.holdout import held_out
from textprior.training.plan import Plan, beside_earlier
from textprior.training.rows import Rows, as_dates, time_series
from textprior.training.settings import schema_of
from textprior.training.trained import Trained
from textprior.workflows.holdout import Labelled, fit_options
from textprior.workflows.labelled import named_column
from textprior.workflows.selection import Selection


class Training:
    """One run of a classifier on a table.

    table: as it was given. train, dev, test: the rows in each role, with their labels.
    positions: the place in `table` of each train row.
    fit_options: the other arguments of `fit`, such as the `groups` of the train rows.
    earlier: the model of `--like`.
    """

    def __init__(
        self,
        classifier: TextClassifier,
        selection: Selection,
        frame: pl.DataFrame,
        dev: pl.DataFrame | None = None,
        test: pl.DataFrame | None = None,
        unlabelled: pl.DataFrame | None = None,
        earlier: Trained | None = None,
    ) -> None:
        self.classifier, self.selection, self.table = classifier, selection, frame
        self.earlier, self.schema = earlier, self._settled(schema_of(classifier))
        labels = selection.labels_in(frame, "--labels" if classifier.multilabel else "--label")
        for value in () if classifier.multilabel else selection.ignore_labels:
            if not matches(labels, [value]).any():
                warn(f"No row has the label {quoted(value)}, which --ignore-label names.")
        self.positions, self.left_out = self._kept(frame, labels)
        rows = self._whole = self._rows(frame, labels).take(self.positions)
        self.dev = None if dev is None else self._scored_rows(dev, "--dev")
        self.test = None if test is None else self._scored_rows(test, "--test")
        if selection.holdout is not None:
            kept, held = held_out(classifier, rows, selection.holdout)
            self.test, self.positions = (rows.frame[held], rows.labels[held]), self.positions[kept]
            rows = rows.take(kept)
        self.train: Labelled = rows.frame, rows.labels
        self.fit_options = fit_options(rows)
        if unlabelled is not None:
            self.fit_options["unlabelled"] = unlabelled

    def plan(self, **options: Any) -> Plan:
        frame, labels = self.train
        plan = self.classifier._plan(frame, labels, dev=self.dev, **self.fit_options, **options)
        plan = replace(plan, notes=plan.notes | self.selection.notes())
        return plan if self.earlier is None else beside_earlier(plan, self.earlier.labels)

    def fit(self, plan: Plan, refit: bool = False) -> tuple[Trained, Validation]:
        """The model that saw no dev or held-out row. With `refit`, the classifier's saw them."""
        classifier = self.classifier
        if refit:
            dev = [] if self.dev is None else [self._rows(*self.dev, optional=True)]
            first, before, after = classifier._fit_twice(plan, [self._whole, *dev])
        else:
            before = after = classifier._fit(plan)
            first = classifier.trained_
        for trained, validation in ((first, before), (classifier.trained_, after)):
            if validation.rows.times is not None and len(validation.rows):
                trained.summary["validated_from"] = self.show_time(validation.rows.times.min())
        return first, before

    def test_batches(self) -> Iterable[Labelled]:
        return [] if self.test is None else [self.test]

    def time_cut(self, last: float) -> str | None:
        """The time at which the held-out rows start."""
        if self.selection.holdout is None:
            return None
        times = read_times(self._whole.times)
        return self.show_time(times[times > last].min())

    def show_time(self, number: float) -> str:
        return show_time(self._whole.times, number)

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
            chosen.ignore_labels if self.classifier.multilabel else (),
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
        ignored = np.zeros(len(frame), dtype=bool)
        if not self.classifier.multilabel:  # there the label goes, and its row stays
            ignored = matches(labels, self.selection.ignore_labels)
        kept = np.flatnonzero(~(ignored | empty))
        if len(frame) and not len(kept):
            raise InputError("--ignore-label and --skip-empty leave no row. Check the columns.")
        counts = {"ignored_labels": ignored.sum(), "empty_texts": (empty & ~ignored).sum()}
        return kept, {name: int(count) for name, count in counts.items()}
