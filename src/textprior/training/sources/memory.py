"""Training rows that are all in memory."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from textprior.inference.dataset import Dataset
from textprior.inference.schema import Schema
from textprior.labels.base import LabelKind
from textprior.runtime.budget import Budget
from textprior.runtime.errors import InputError, Parameter, about
from textprior.table.options import ReadOptions
from textprior.table.read import read_table
from textprior.training.base import Task, Trainer
from textprior.training.classes import ClassList
from textprior.training.columns import ColumnRoles, label_names
from textprior.training.fits import Fit, fit_in_memory
from textprior.training.request import Files, Request
from textprior.training.rows import Labelled, LeftOut, Rows, aligned
from textprior.training.settings import schema_of
from textprior.training.sources.base import (
    FitStage,
    RowCounts,
    RowSource,
    check_left_out,
    learnable_dev,
    quietly,
    require_something_to_learn,
    seed_of,
    task_of,
    warn_of_repeated,
    with_copies_apart,
)
from textprior.training.weights import class_factors
from textprior.validation.copies import Fingerprints, crossing, repeated_rows
from textprior.validation.splits import holdout


class RowsInMemory(RowSource):
    """A table that is read whole.

    places: where the training rows stand in the table.
    held_places, unlabelled_places: the same of the held-out rows, and of those with no label.
    """

    def __init__(
        self, request: Request, trainer: Trainer, budget: Budget, schema: Schema | None = None
    ) -> None:
        self.request, self.trainer = request, trainer
        self.roles = None
        if isinstance(request.rows, Files):
            self._read_files(request.rows)
        else:
            self.given = request.rows
            self.schema = schema or schema_of(request.settings).settled(self.given.frame)

        # Every row is read before any is dropped, so that an error gives its place in the table.
        kind, seed = request.kind, seed_of(request)
        data = self.given.dataset(self.schema)
        cells = aligned(self.given.checked_labels(kind), "labels", data)
        self._read_classes(cells.struct.fields if cells.dtype == pl.Struct else [cells.name])
        if kind.ignored:
            kind.warn_of_absent_ignored(kind.count(cells))
        left_out = LeftOut.of(data, cells, kind, request.skip_empty)
        check_left_out(left_out.counts(), len(data), "training", cells.name)
        self.places, self.held_places = left_out.kept(), np.zeros(0, int)
        self.unlabelled_places = np.flatnonzero(left_out.unlabelled)
        if request.holdout is not None:
            self._hold_out(data, cells, request.holdout, seed)

        # A class that only held-out rows have is no class of the model.
        counted = ~left_out.empty_texts
        counted[self.held_places] = False
        labels = self._fit_labels(cells.filter(counted))
        training = labels.attach(data.take(self.places), cells.gather(self.places))
        totals = labels.class_totals(training.y, training.w)
        if self.classes is not None and np.count_nonzero(totals) == 1:
            raise InputError(
                "Every row has the same label. Add rows of a second class, or give no rows and ",
                ["train from ", Parameter("classes"), " alone."],
            )
        require_something_to_learn(totals, labels)
        self.sample = with_copies_apart(training)
        self.task = self._task(labels, seed, budget)
        self.dev_rows = self.other_rows(request.dev, "dev")
        if self.dev_rows is not None:
            self.dev = self._read_dev(self.dev_rows)
            if request.run.dry:  # otherwise the fit will tell
                warn_of_repeated(Fingerprints.of(self.sample).has_texts(self.dev), "dev")
        self._check_sample()
        self._class_factors(self.sample)  # a bad setting is refused before any fit
        self.counts = self._count(left_out)
        self.memory = trainer.check_memory(self.sample, self.task)

    def fit(self, stage: FitStage, task: Task) -> Fit:
        data = self.sample
        if data.times is not None and stage.before <= data.times.max():
            data = data.take(np.flatnonzero(data.times < stage.before))
        if stage.decay is not None:
            data = data.updated(weights=data.w * stage.decay.factors(data.times))
        factors = self._class_factors(data)
        if factors is not None:
            data = data.updated(weights=data.w * factors[data.y])
        dev = learnable_dev(self.dev, task.labels, factors)
        return fit_in_memory(self.trainer, data.updated(times=None), dev, task)

    def rows_from(self, time: float) -> Dataset:
        assert self.sample.times is not None
        return self.sample.take(np.flatnonzero(self.sample.times >= time))

    def held_out(self) -> Iterable[Labelled]:
        if not len(self.held_places):
            return []
        rows = self.table.take(self.held_places)
        return [(rows.frame, rows.labels)]

    def row_name(self, place: int) -> str:
        return f"Row {self.places[place] + 1:,}"

    def with_scored_rows(self) -> RowSource:
        rows = self.table
        if self.dev_rows is not None:
            dev = self.dev_rows.in_polars(self.schema, self.task.labels)
            rows = rows.followed_by(dev, self.schema)
        request = replace(self.request, rows=rows, dev=None, holdout=None, unlabelled=None)
        if self.classes is not None:
            request = replace(request, classes=self.classes.columns())
        with quietly():
            source = RowsInMemory(request, self.trainer, self.task.budget, self.schema)
        labels, texts = source.task.labels, source.task.class_texts
        source.task = replace(self.task, labels=labels, class_texts=texts, checkpoint=None)
        return source

    @cached_property
    def table(self) -> Rows:
        """The rows as they were given, in a form that can be sliced."""
        return self.given.in_polars(self.schema, self.task.labels)

    def other_rows(self, given: Rows | str | None, role: str) -> Rows | None:
        """Return the dev or test rows. A file of them is read as the training files were."""
        if not isinstance(given, str):
            return given
        assert self.roles is not None
        frame = self._read([given], self.roles, self.schema)
        with about(Parameter(role)):
            return self.roles.present_in(frame).rows_of(frame, self.schema, self.request.kind)

    def _read_files(self, files: Files) -> None:
        schema, kind = schema_of(self.request.settings), self.request.kind
        frame = self._read(files.paths, files.roles, schema, with_earlier=True)
        self.roles = files.roles.spelt_as_in(frame, self.request.earlier)
        self.roles.check(frame, schema, kind)
        self.schema = schema.settled(frame)
        self.given = self.roles.rows_of(frame, self.schema, kind)

    def _read(
        self, paths: Iterable[str], roles: ColumnRoles, schema: Schema, with_earlier: bool = False
    ) -> pl.DataFrame:
        request = self.request
        wanted = [*schema.columns, *roles.labels, *roles.steering, *roles.kept]
        # The earlier model is scored on held-out rows, and may read columns that this one does not.
        if with_earlier and request.earlier is not None:
            wanted += [*request.earlier.schema.columns, *label_names(request.earlier)]
        files = request.rows if isinstance(request.rows, Files) else Files([])
        return read_table(list(paths), files.options_for(schema, request.kind), wanted)

    def _hold_out(self, data: Dataset, cells: pl.Series, share: float, seed: int) -> None:
        """Keep copies and groups on one side, and with times hold out the latest rows."""
        with quietly():
            labels = self._fit_labels(cells)
            rows = labels.attach(data.take(self.places), cells.gather(self.places))
            rows = with_copies_apart(rows)
        kept, held = holdout(rows, share, seed)
        before = labels.class_totals(rows.y, np.ones(len(rows))) > 0
        after = labels.class_totals(rows.y[kept], np.ones(len(kept))) > 0
        one_left = len(np.unique(rows.y[kept])) < 2
        needs_all = rows.times is None and labels.exclusive and self.classes is None
        if one_left or (needs_all and (before & ~after).any()):
            lacks = "only one class" if one_left else "some classes no row"
            raise InputError(
                f"Holding out {100 * share:g}% of the rows leaves {lacks} to train on. "
                "Hold out fewer, split another way, or add rows."
            )
        warn_of_repeated(crossing(rows, kept, held), "held-out")
        if rows.times is not None:
            self.held_out_from = float(rows.times[held].min())
        self.places, self.held_places = self.places[kept], self.places[held]

    def _read_classes(self, label_columns: Sequence[str]) -> None:
        request = self.request
        if request.classes is not None:
            # The rows' format and header say nothing of this file.
            encoding = request.rows.options.encoding if isinstance(request.rows, Files) else None
            options = ReadOptions(encoding=encoding)
            self.classes = ClassList.read(request.classes, request.kind, label_columns, options)

    def _fit_labels(self, cells: pl.Series) -> LabelKind:
        """Return the kind with the classes of these labels, and any that are listed."""
        kind = self.request.kind
        if self.classes is not None:
            return self.classes.labels(kind, cells)
        return kind.fit_counts(kind.count(cells), cells)

    def _task(self, labels: LabelKind, seed: int, budget: Budget) -> Task:
        task = replace(task_of(self.request, labels, seed, budget), unlabelled=self._unlabelled())
        if self.classes is None:
            return task
        texts = self.classes.class_texts(labels)
        totals = labels.class_totals(self.sample.y, self.sample.w)
        self.classes.check(labels, texts, totals)
        return replace(task, class_texts=texts.with_bare_names(labels.short_names, totals == 0))

    def _unlabelled(self) -> Dataset | None:
        frame = self.request.unlabelled
        if frame is None:
            return None
        if isinstance(frame, str):
            frame = self._read([frame], ColumnRoles(), self.schema)
        with about("In the unlabelled rows"):
            pool = self.schema.dataset(frame)
        if not len(pool):
            raise InputError("There are no unlabelled rows. Check that table, or leave it out.")
        return pool

    def _class_factors(self, data: Dataset) -> np.ndarray | None:
        labels = self.task.labels
        totals = labels.class_totals(data.y, data.w)
        return class_factors(self.request.settings.class_weight, totals, labels)

    def _count(self, left_out: LeftOut) -> RowCounts:
        data, labels = self.sample, self.task.labels
        return RowCounts(
            training=len(data),
            held_out=len(self.held_places),
            class_rows=labels.class_totals(data.y, np.ones(len(data))),
            class_empty_texts=labels.class_totals(data.y, data.empty_texts() * 1.0),
            left_out=left_out.counts(),
            copies=repeated_rows(data),
            groups=None if data.groups is None else len(np.unique(data.groups)),
        )
