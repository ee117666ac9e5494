"""Training on a table that is read whole."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from textprior.estimators.classifier import TextClassifier
from textprior.runtime.errors import Parameter
from textprior.table.columns import read_times
from textprior.table.read import ReadOptions, read_table
from textprior.tasks.compare.holdout import Labelled, fit_options
from textprior.tasks.labelled import label_names
from textprior.tasks.train.selection import Selection
from textprior.tasks.train.training import Training
from textprior.training.base import Validation
from textprior.training.holdout import held_out
from textprior.training.plan import Plan, beside_earlier
from textprior.training.settings import schema_of
from textprior.training.trained import Trained


class TrainingInMemory(Training):
    """train: the rows to fit, with their labels. positions: the place of each in `table`.
    fit_options: the other arguments of `fit`, such as the `groups` of the train rows.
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
        super().__init__(classifier, selection, frame, earlier)
        labels = selection.labels_in(frame, Parameter(self.kind.parameter))
        if selection.ignore_labels:
            self.kind.warn_of_absent_ignored(self.kind.count(labels))
        self.positions, self.left_out = self._kept(frame, labels)
        rows = self.whole = self._rows(frame, labels).take(self.positions)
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
        classifier = self.classifier
        if refit:
            dev = [] if self.dev is None else [self._rows(*self.dev, optional=True)]
            first, before, after = classifier._fit_twice(plan, [self.whole, *dev])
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
        if self.selection.holdout is None:
            return None
        times = read_times(self.whole.times)
        return self.show_time(times[times > last].min())


def read_training(
    classifier: TextClassifier,
    selection: Selection,
    data: Sequence[str],
    others: dict[str, str | None],
    options: ReadOptions,
    earlier: Trained | None = None,
) -> TrainingInMemory:
    """`others` are the paths of the `dev`, `test` and `unlabelled` rows."""
    columns = list(schema_of(classifier).columns)
    # The earlier model is scored on held-out rows, and may read columns that this one does not.
    more = [] if earlier is None else [*earlier.schema.columns, *label_names(earlier)]
    frame = read_table(data, options, [*columns, *selection.columns, *more])
    selection = selection.settled(frame, earlier)
    frames: dict[str, pl.DataFrame] = {
        role: read_table([path], options, [*columns, *selection.columns])
        for role, path in others.items()
        if path is not None
    }
    return TrainingInMemory(classifier, selection, frame, earlier=earlier, **frames)
