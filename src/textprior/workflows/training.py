"""From a user's table to the rows that a fit takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from textprior.classifier import TextClassifier
from textprior.inference.rows import find_column, fold
from textprior.inference.schema import Schema
from textprior.runtime.display import counted, quoted
from textprior.runtime.errors import InputError, warn
from textprior.table.columns import read_times, read_weights, show_time
from textprior.table.labels import matches
from textprior.training.base import Validation
from textprior.training.plan import Plan
from textprior.workflows.comparison import Labelled, with_test_rows


@dataclass(frozen=True)
class Selection:
    """Which columns label and steer training, and which rows take part."""

    label: str = "label"
    weight: str | None = None
    ignore_labels: Sequence[str] = ()
    skip_empty: bool = False
    holdout: float | None = None
    split_by: str | None = None
    split_by_time: str | None = None
    time_format: str | None = None


class Training:
    """One run of a classifier on a table.

    table: as it was given. train, dev, test: the rows in each role, with their labels.
    fit_options: `sample_weight`, `groups` and `times` of the train rows, where they were asked for.
    """

    def __init__(
        self,
        classifier: TextClassifier,
        selection: Selection,
        frame: pl.DataFrame,
        dev: pl.DataFrame | None = None,
        test: pl.DataFrame | None = None,
    ) -> None:
        self.classifier, self.selection, self.table = classifier, selection, frame
        self.schema = Schema.of(classifier.text, classifier.meta, classifier.multi)
        self._check_columns()
        # Read before any row is dropped, so that an error gives the row's place in the file.
        steering = self._steering_columns()
        kept, self.left_out = self._kept(frame)
        self.fit_options: dict[str, Any] = {
            name: column.filter(kept) for name, column in steering.items()
        }
        self._times = np.asarray(self.fit_options.get("times", []))
        self.train = self._labelled(frame.filter(kept))
        self.dev = None if dev is None else self._scored_rows(dev, "--dev")
        self.test = None if test is None else self._scored_rows(test, "--test")
        if selection.holdout is not None:
            self._hold_out(selection.holdout)

    def plan(self, **options: Any) -> Plan:
        frame, labels = self.train
        return self.classifier._plan(frame, labels, dev=self.dev, **self.fit_options, **options)

    def fit(self, plan: Plan) -> Validation:
        """Fit, and record in the model what `evaluate` needs in order to read like files."""
        validation = self.classifier._fit(plan)
        trained = self.classifier.trained_
        summary = trained.summary
        if plan.dev is not None and (shared := int(trained.in_training(plan.dev).sum())):
            warn(
                f"{shared:,} of the {len(plan.dev):,} dev rows ({shared / len(plan.dev):.1%}) are "
                "also training rows, so validation may look too good. Give --dev other rows."
            )
        summary["label_column"] = self.selection.label
        summary["ignored_labels"] = list(self.selection.ignore_labels)
        if validation.rows.times is not None:
            summary["validated_from"] = self.show_time(validation.rows.times.min())
        return validation

    def time_cut(self, last: float) -> str | None:
        """The time at which the held-out rows start."""
        if self.selection.holdout is None:
            return None
        return self.show_time(self._times[self._times > last].min())

    def show_time(self, number: float) -> str:
        column = self._column(self.selection.split_by_time or "")
        return show_time(column, number, self.selection.time_format)

    def _check_columns(self) -> None:
        inputs = self.schema.columns
        for name in inputs:
            self._column(name, "--text" if name in self.schema.text else "--meta")
        self._column(self.selection.label, "--label")
        if fold(self.selection.label) in map(fold, inputs):
            raise InputError(
                f"Column {quoted(self.selection.label)} is the label, so the model must not read "
                "it. Take it out of --text and --meta."
            )
        for value in self.selection.ignore_labels:
            if not matches(self._column(self.selection.label), [value]).any():
                warn(f"No row has the label {quoted(value)}, which --ignore-label names.")

    def _column(self, name: str, flag: str = "") -> pl.Series:
        return named_column(self.table, name, flag)

    def _steering_columns(self) -> dict[str, pl.Series]:
        chosen, columns = self.selection, {}
        if chosen.split_by is not None and chosen.split_by_time is not None:
            raise InputError("Give --split-by or --split-by-time, not both.")
        if chosen.weight is not None:
            weights = self._column(chosen.weight, "--weight")
            columns["sample_weight"] = pl.Series(read_weights(weights, weights.name))
        if chosen.split_by is not None:
            columns["groups"] = self._column(chosen.split_by, "--split-by")
        if chosen.split_by_time is not None:
            times = self._column(chosen.split_by_time, "--split-by-time")
            columns["times"] = pl.Series(read_times(times, times.name, chosen.time_format))
        return columns

    def _hold_out(self, share: float) -> None:
        classes, seed = self.train[1].drop_nulls().n_unique(), self.classifier.random_state or 0
        self.train, self.test, self.fit_options = with_test_rows(
            *self.train, None, seed, self.fit_options, share
        )
        if self.train[1].drop_nulls().n_unique() < 2 <= classes:
            raise InputError(
                f"Holding out {100 * share:g}% of the rows leaves only one class to train on. "
                "Hold out fewer, split another way, or add rows."
            )

    def _scored_rows(self, frame: pl.DataFrame, flag: str) -> Labelled:
        for name in (*self.schema.columns, self.selection.label):
            named_column(frame, name, flag)
        kept = self._kept(frame)[0]
        if dropped := int(np.sum(~kept)):
            warn(f"--ignore-label and --skip-empty leave out {counted(dropped, 'row')} of {flag}.")
        return self._labelled(frame.filter(kept))

    def _kept(self, frame: pl.DataFrame) -> tuple[np.ndarray, dict[str, int]]:
        """Which rows stay after --ignore-label and --skip-empty, and how many each takes."""
        ignored = matches(self._labelled(frame)[1], self.selection.ignore_labels)
        empty = np.zeros(len(frame), dtype=bool)
        if self.selection.skip_empty:
            empty = replace(self.schema, meta=()).dataset(frame).empty_texts() & ~ignored
        kept = ~(ignored | empty)
        if len(frame) and not kept.any():
            raise InputError("--ignore-label and --skip-empty leave no row. Check the columns.")
        return kept, {"ignored_labels": int(ignored.sum()), "empty_texts": int(empty.sum())}

    def _labelled(self, frame: pl.DataFrame) -> Labelled:
        return frame, frame[find_column(frame.columns, self.selection.label)]


def named_column(frame: pl.DataFrame, name: str, flag: str) -> pl.Series:
    """A column, or a refusal that starts with the option that chooses it."""
    try:
        return frame[find_column(frame.columns, name)]
    except InputError as error:
        raise InputError(f"{flag}: {error}") from None
