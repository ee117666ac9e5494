"""No labelled rows: only a list of classes, and perhaps unlabelled rows and dev rows."""

import numpy as np
import polars as pl

from textprior.runtime.budget import Budget
from textprior.runtime.errors import InputError, Parameter, about
from textprior.training.base import Task, Trainer
from textprior.training.fits import Fit
from textprior.training.request import Files, Request
from textprior.training.rows import Rows
from textprior.training.settings import schema_of
from textprior.training.sources.base import FitStage, RowCounts, learnable_dev, seed_of
from textprior.training.sources.memory import RowsInMemory
from textprior.validation.copies import Fingerprints


class ClassesAlone(RowsInMemory):
    """A table with no rows, whose classes all come from the request's list."""

    def __init__(self, request: Request, trainer: Trainer, budget: Budget) -> None:
        assert isinstance(request.rows, Files)
        self.request, self.trainer, self.roles = request, trainer, request.rows.roles
        self.schema = schema_of(request.settings)
        self._refuse_what_needs_rows()

        self._read_classes(self.roles.labels)
        assert self.classes is not None
        cells = self.classes.cells.clear()
        with about(Parameter("classes")):
            labels = self._fit_labels(cells)
        self.given = Rows(pl.DataFrame(schema=dict.fromkeys(self.schema.text, pl.String)), cells)
        self.sample = labels.attach(self.schema.dataset(self.given.frame), cells)
        self.places = self.held_places = self.unlabelled_places = np.zeros(0, int)
        none = np.zeros(len(labels))
        self.counts = RowCounts(0, 0, none, none, {"ignored_labels": 0, "empty_texts": 0})

        self.task = self._task(labels, seed_of(request), budget)
        self.dev_rows = self.other_rows(request.dev, "dev")
        if self.dev_rows is not None:
            self.dev = self._read_dev(self.dev_rows)
        self.memory = trainer.check_memory(self.sample, self.task)

    def fit(self, stage: FitStage, task: Task) -> Fit:
        dev = learnable_dev(self.dev, task.labels, None)
        model, validation = self.trainer.fit(self.sample, dev, task)
        return Fit(
            model=model,
            labels=task.labels,
            validation=validation,
            categories={},
            fingerprints=Fingerprints.of(self.sample),
            sample=self.sample,
            rows=0,
            class_counts=self.counts.class_rows,
            class_shares=np.full(task.n_classes, 1 / task.n_classes),
        )

    def _refuse_what_needs_rows(self) -> None:
        request, settings = self.request, self.request.settings
        assert self.roles is not None
        names = (
            "meta",
            "multi",
            "number",
            "date",
            "embedding",
            "vectors",
            "class_weight",
            "half_life",
        )
        given = [name for name in names if _is_given(getattr(settings, name))]
        given += self.roles.steering.values()
        given += [name for name in ("holdout", "refit") if getattr(request, name)]
        if given:
            raise InputError(
                [Parameter(given[0]), " needs labelled rows, and there are only "],
                [Parameter("classes"), ". Leave it out, or give rows to train on."],
            )


def _is_given(value: object) -> bool:
    return value is not None and not (isinstance(value, list | tuple | dict | str) and not value)
