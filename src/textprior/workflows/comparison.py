"""What the comparison suites share: their table, and the rows that they are scored on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from textprior.evaluation.splits import holdout
from textprior.inference.dataset import Dataset
from textprior.runtime.errors import InputError
from textprior.table.columns import read_groups, read_times
from textprior.table.frames import as_series
from textprior.table.labels import is_empty

Labelled = tuple[pl.DataFrame, pl.Series]
"""Rows and their labels."""

TEST_SHARE = 0.2
_PER_ROW_OPTIONS = ("sample_weight", "groups", "times")


@dataclass(frozen=True)
class Column:
    """key: the name in each row and in JSON. format: a format spec, such as ".3f" or ".1%"."""

    key: str
    header: str
    format: str = ""

    def show(self, value: Any) -> str:
        return "" if value is None else format(value, "" if isinstance(value, str) else self.format)


@dataclass(frozen=True)
class Comparison:
    """A table with one row per model, named in the first column.

    rows: {column key: plain JSON value}. None, or no key, is an empty cell.
    score, spread: the keys of the headline score, and of its spread over seeds.
    """

    title: str
    columns: list[Column]
    rows: list[dict[str, Any]]
    score: str
    spread: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def headers(self) -> list[str]:
        return [column.header for column in self.columns]

    @property
    def cells(self) -> list[list[str]]:
        return [[column.show(row.get(column.key)) for column in self.columns] for row in self.rows]

    def to_dict(self) -> dict[str, Any]:
        return {"title": self.title, "score": self.score, "rows": self.rows, "notes": self.notes}


def with_test_rows(
    frame: pl.DataFrame,
    labels: pl.Series,
    test: Labelled | None,
    seed: int,
    fit_options: dict[str, Any],
    share: float = TEST_SHARE,
) -> tuple[Labelled, Labelled, dict[str, Any]]:
    """(train, test, `fit_options` for the train rows), holding out `share` if `test` is None.

    The split honours `groups` and `times` among the options. Every test row has a label.
    """
    if test is not None:
        labelled = ~is_empty(test[1])
        if not labelled.any():
            raise InputError("No test row has a label. Check the test file's label column.")
        return (frame, labels), (test[0].filter(labelled), test[1].filter(labelled)), fit_options

    per_row = {
        name: as_series(fit_options[name], name)
        for name in _PER_ROW_OPTIONS
        if fit_options.get(name) is not None
    }
    labelled = np.flatnonzero(~is_empty(labels))
    spellings = labels.gather(labelled).cast(pl.String)
    groups, times = per_row.get("groups"), per_row.get("times")
    rows = Dataset(
        texts={"label": spellings.to_numpy()},
        fields={},
        labels=spellings.rank("dense").to_numpy(),
        groups=None if groups is None else read_groups(groups)[labelled],
        times=None if times is None else read_times(times)[labelled],
    )
    held = labelled[holdout(rows, share, seed)[1]]
    # Unlabelled rows stay with training, which counts them as it leaves them out.
    kept = np.setdiff1d(np.arange(len(frame)), held)
    options = fit_options | {name: values.gather(kept) for name, values in per_row.items()}
    return (frame[kept], labels.gather(kept)), (frame[held], labels.gather(held)), options
