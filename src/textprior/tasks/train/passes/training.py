"""One run of a classifier on files that are too large to hold."""

import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from textprior.estimators.classifier import TextClassifier
from textprior.inference.acceleration import ACCELERATION
from textprior.inference.dataset import Dataset
from textprior.labels.kinds import label_kind
from textprior.runtime.errors import InputError, Parameter, Part, warn
from textprior.runtime.progress import Progress
from textprior.table.columns import holds_dates
from textprior.table.measurements import measurement_hints
from textprior.table.read import ReadOptions, read_batches
from textprior.table.source import source_name
from textprior.tasks.compare.holdout import Labelled
from textprior.tasks.models import trainer_of
from textprior.tasks.train.passes.frames import load_frame
from textprior.tasks.train.passes.located import located
from textprior.tasks.train.passes.notices import check_shared, warn_of_census
from textprior.tasks.train.passes.reader import Reader
from textprior.tasks.train.passes.roles import Roles
from textprior.tasks.train.passes.run import Run, check_unchanged, is_stream
from textprior.tasks.train.passes.spool import Spool
from textprior.tasks.train.selection import Selection
from textprior.tasks.train.training import Training
from textprior.training.auto.config import Auto
from textprior.training.base import Task, Validation
from textprior.training.late_labels import mostly_held
from textprior.training.passes.census import Census, take_census
from textprior.training.passes.fit import fit
from textprior.training.passes.scratch import Scratch
from textprior.training.passes.sizes import Sizes
from textprior.training.passes.table import Table
from textprior.training.plan import Plan, beside_earlier
from textprior.training.rows import dev_rows
from textprior.training.settings import Settings, schema_of
from textprior.training.trained import Trained
from textprior.training.weights import age_weights, class_weights
from textprior.validation.copies import with_copies
from textprior.validation.splits import check_share

_SAMPLE_ROWS, _FEWEST_HELD_IN_SAMPLE, _MOST_HELD_SHARE = 20_000, 50, 0.2
_HELD_CELLS_A_SECOND, _FEWEST_HELD_ROWS = 10_000, 500  # of a time budget
_BYTES_A_WORD, _CLASSES_A_READ = 6, 200
_READS_A_ROW, _SHARE_OF_TIME = 5, 0.6  # a row's cost in all, against that of reading it once


class TrainingInPasses(Training):
    """Its `table` is a sample of the rows, and `test` the first of those that are set aside."""

    def __init__(
        self,
        run: Run,
        scratch: Scratch | None,
        classifier: TextClassifier,
        selection: Selection,
        data: Sequence[str],
        others: dict[str, str | None],
        options: ReadOptions,
        earlier: Trained | None = None,
    ) -> None:
        self.run, self.scratch, self.sizes = run, scratch, Sizes.here()
        self.paths, self.dev_path = data, others["dev"]
        self.seed, self.progress = classifier.random_state or 0, Progress(classifier.verbose)
        self.census: Census | None = None
        self.test_share, self.training_share, self._test_from = 0.0, 1.0, np.inf
        if (earlier or selection.time_format) and not is_stream(data[0]):
            with warnings.catch_warnings(action="ignore"):  # the file is read again
                first = next(iter(read_batches(data[0], options, 100)), pl.DataFrame())
            selection = selection.settled(first, earlier)
        if scratch is not None:
            given = classifier.get_params() | asdict(selection) | asdict(options)
            given |= {"memory": run.memory, "time_budget": None}
            paths = [*data, *filter(None, [self.dev_path])]
            check_unchanged(scratch, paths, {name: repr(one) for name, one in given.items()})
            check_shared(scratch, data)
        self.spool = Spool(
            _needed(classifier, selection),
            () if earlier is None else earlier.schema.columns,
            selection,
            label_kind(vars(classifier), selection.ignore_labels),
            options,
            self.sizes,
            _SAMPLE_ROWS,
            self.seed,
            scratch,
        )
        self.spooled = self._once("files", partial(self.spool.read, data, self.progress))
        with located(self._place):
            super().__init__(classifier, selection, self.spooled.samples[0].frame, earlier)
            labels = selection.labels_in(self.table, "--label")
            self.whole = self._rows(self.table, labels)
        self.kind.warn_of_absent_ignored(self.spooled.labels)
        self.label_set = self.kind.fit_counts(self.spooled.labels, labels)
        self.factors = np.ones(len(self.label_set))
        self._table: Table  # once `plan` has given the rows their roles

    def plan(self, **options: Any) -> Plan:
        """Unless it is a dry run, this counts the rows too."""
        ACCELERATION.load()
        settings = Settings(**self.classifier.get_params(deep=False))
        config = Auto() if settings.model is None else clone(settings.model)
        task = Task(self.label_set, seed=self.seed, budget=self.run.budget, progress=self.progress)
        reader = Reader(self.schema, self.selection, self.label_set, self.scratch, Roles(self.seed))
        sample, places, self.left_out = reader.usable(self.table, self._place)
        if not len(sample):
            raise InputError("--ignore-label and --skip-empty leave no row. Check the columns.")
        for hint in measurement_hints(sample):
            warn(hint)
        held_rows = self._held_rows(sample)
        dev = self._dev_rows(held_rows)
        reader = self._once("reader", partial(self._tuned, reader, sample, held_rows))
        keys = reader.roles.keys(sample)
        kept = np.flatnonzero(keys < reader.roles.test_from)
        self.test_share = 1 - len(kept) / len(sample)
        self.training_share = len(kept) / len(self.table)
        self._test_from, sample = reader.roles.test_from, sample.take(kept)
        if self.scratch is not None:
            held = np.sum(keys[kept] >= reader.roles.held_from) / len(self.table) * reader.share
            parts = self.spooled.chunks, reader.read, sample, held, self.scratch, self.sizes
            self._table = Table(*parts)
            self._count(self._table, task, held_rows)
        if dev is not None and settings.class_weight is not None:
            dev = replace(dev, weights=self.factors[dev.y])
        rows = self.schema, sample, dev, task, self.sizes.memory, settings, places[kept]
        plan = Plan(config, trainer_of(config), *rows, self.selection.notes() | {"copies": None})
        return plan if self.earlier is None else beside_earlier(plan, self.earlier.labels)

    def fit(self, plan: Plan, refit: bool = False) -> tuple[Trained, Validation]:
        assert self.census is not None
        trained, validation = fit(plan, self._table, self.census, self.factors)
        trained.summary.update(plan.notes)
        if validation.rows.times is not None:
            trained.summary["validated_from"] = self.show_time(validation.rows.times.min())
        self.classifier.trained_ = trained
        return trained, validation

    def test_batches(self) -> Iterator[Labelled]:
        assert self.scratch is not None
        sample = self._table.sample
        words = 1 + sample.text_bytes / len(sample) / _BYTES_A_WORD
        step = 1 + int(self.sizes.cells / len(self.label_set) / words)
        for name in filter(self.scratch.has, (f"test-{c.name}" for c in self.spooled.chunks)):
            for frame in load_frame(self.scratch, name).iter_slices(step):
                yield frame, self.selection.labels_in(frame, "--label")

    def time_cut(self, last: float) -> str | None:
        return None if self.selection.holdout is None else self.show_time(self._test_from)

    def _held_rows(self, sample: Dataset) -> int:
        classes, columns = len(self.label_set), len(self.schema.columns)
        most = self.sizes.held_rows(classes, columns, sample.text_bytes / len(sample) + 100)
        most //= 1 if self.dev_path is None else 2
        in_time = self.run.budget.remaining * _HELD_CELLS_A_SECOND / classes
        return int(min(most, max(_FEWEST_HELD_ROWS, in_time)))

    def _dev_rows(self, most: int) -> Dataset | None:
        if self.dev_path is None:
            return None
        plain = replace(self.selection, weight=None, split_by=None, split_by_time=None)
        spool = replace(
            self.spool, needed=_needed(self.classifier, plain), sample_rows=most, scratch=None
        )
        found = spool.read([self.dev_path], Progress())
        if len(frame := found.samples[0].frame) < found.rows:
            warn(
                f"Training in passes has room for {len(frame):,} of the {found.rows:,} dev rows, "
                "drawn at random. To score them all, run evaluate."
            )
        places = found.samples[0].places
        with located(lambda row: (source_name(str(self.dev_path)), places[row, 1] + 1)):
            self.dev = self._scored_rows(frame, "--dev")
        return with_copies(dev_rows(self.schema, self.dev, self.label_set))

    def _tuned(self, reader: Reader, sample: Dataset, held_rows: int) -> Reader:
        """With the roles, the weights by age, and the share of the rows that time allows."""
        rows, test = self.spooled.rows * len(sample) / len(self.table), self.selection.holdout or 0
        if (half_life := self.classifier.half_life) is not None:
            dates = self.whole.times is not None and holds_dates(self.whole.times)
            times = None if sample.times is None else np.sort(sample.times)
            reader = replace(reader, ages=(times, age_weights(half_life, times, dates)))  # type: ignore[arg-type]
        if self.run.budget.deadline is not None:
            started = time.monotonic()
            reader.roles.keys(
                replace(reader.usable(self.table, self._place).data, times=None, groups=None)
            )
            needed = (time.monotonic() - started) * rows / len(sample)
            needed *= _READS_A_ROW + len(self.label_set) / _CLASSES_A_READ
            share = _SHARE_OF_TIME * self.run.budget.remaining / needed
            reader = replace(reader, share=min(1, max(share, _SAMPLE_ROWS / rows)))
        held = max(held_rows / rows / reader.share, _FEWEST_HELD_IN_SAMPLE / len(sample))
        held = min(held, _MOST_HELD_SHARE * (1 - test))
        roles = Roles.of(sample, held, test, self.seed)
        late = mostly_held(sample, roles.held_from, roles.test_from)
        return replace(reader, roles=roles, late=late)

    def _count(self, table: Table, task: Task, held_rows: int) -> None:
        self.census = census = self._once("census", partial(take_census, table, task, held_rows))
        warn_of_census(census, table, self.label_set)
        table.scratch.remove(*(f"rows-{chunk.name}" for chunk in table.chunks))
        self.left_out = {why: census.rows[why] for why in self.left_out}
        self.test = next(self.test_batches(), None)
        if (setting := self.classifier.class_weight) is not None:
            classes = Dataset({}, {}, np.arange(len(self.label_set)), census.classes[1])
            self.factors = class_weights(setting, classes, self.label_set)

    def _place(self, row: int) -> tuple[str, int]:
        """Of a row of the sample."""
        file, own = self.spooled.samples[0].places[row]
        return source_name(self.paths[file]), own + 1

    def _once(self, name: str, step: Any) -> Any:
        return step() if self.scratch is None else self.scratch.once(name, step)


def _needed(classifier: TextClassifier, selection: Selection) -> dict[str, Part]:
    """The columns that every file must have, each with its option."""
    selection.check_split()
    if selection.holdout is not None:
        check_share(selection.holdout)
    schema, roles = schema_of(classifier), ("text", "meta", "number", "date")
    needed: dict[str, Part] = {
        name: f"--{role}" for role in roles for name in getattr(schema, role)
    }
    needed |= dict.fromkeys(selection.labels, Parameter(label_kind(vars(classifier)).parameter))
    for role in ("weight", "split_by", "split_by_time"):
        if (name := getattr(selection, role)) is not None:
            needed.setdefault(name, f"--{role.replace('_', '-')}")
    return needed
