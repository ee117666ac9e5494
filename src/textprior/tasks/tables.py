"""What the tasks share: reading a model's labelled files, and listing users' rows in a table."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from textprior.inference.rows import cells_by_column, fold
from textprior.runtime.errors import Parameter, about
from textprior.table.frames import as_series
from textprior.table.read import ReadOptions, read_batches
from textprior.training.columns import first_present, label_names, named_column
from textprior.training.trained import Trained


def labelled_batches(
    trained: Trained,
    path: str | os.PathLike[str],
    options: ReadOptions,
    label: str | None = None,
    wanted: Sequence[str] = (),
) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
    """Yield rows and their labels, read as the model's training read its own.

    `label` names another label column, and `wanted` are more columns to read.
    """
    names, known = [label] if label else label_names(trained), trained.labels
    columns = [*trained.schema.columns, *(c for name in names for c in known.columns(name))]
    options = known.read_options(replace(options, numbers=trained.schema.number), names[-1])
    for frame in read_batches(path, options, wanted=[*columns, *names, *wanted]):
        name = label or first_present(names, frame)
        for column in [label] if label else known.columns(name):
            found = named_column(frame, column, Parameter("y"))
        yield frame, found if label else known.labels_in(frame, name)


def given_columns(frame: Any, inputs: Sequence[str], keep: Sequence[str]) -> dict[str, list]:
    """Return the cells of the kept columns, and then of those that the model reads."""
    keep = [keep] if isinstance(keep, str) else keep
    read = {fold(name): name for name in inputs}
    kept = {fold(name): read.get(fold(name), name) for name in keep}
    columns = dict(zip(inputs, cells_by_column(frame, inputs), strict=True))
    more = [name for name in kept.values() if name not in columns]
    with about(Parameter("keep")):
        # A list of texts would pass for any column that is named first.
        columns |= zip(more, cells_by_column(frame, [inputs[0], *more])[1:], strict=True)
    return {name: columns[name] for name in (kept | read).values()}


def listing(places: np.ndarray, given: Mapping[str, Any], own: Mapping[str, Any]) -> pl.DataFrame:
    """Return `row`, counted from 1, the given columns, and our own, renamed if they clash."""
    taken = set(map(fold, given))

    def named(name: str, cells: Any) -> pl.Series:
        while name in taken:
            name += "_"
        return as_series(cells, name)

    columns = [as_series(cells, name) for name, cells in given.items()]
    return pl.DataFrame([named("row", places + 1), *columns, *(named(*x) for x in own.items())])
