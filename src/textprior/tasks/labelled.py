"""Files of labelled rows, read as a model's training read its own."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from textprior.runtime.errors import Parameter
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
    """(rows, their labels). `label` names another label column, and `wanted` more to read."""
    names, known = [label] if label else label_names(trained), trained.labels
    columns = [*trained.schema.columns, *(c for name in names for c in known.columns(name))]
    options = replace(known.read_options(options, names[-1]), numbers=trained.schema.number)
    for frame in read_batches(path, options, wanted=[*columns, *names, *wanted]):
        name = label or first_present(names, frame)
        for column in [label] if label else known.columns(name):
            found = named_column(frame, column, Parameter("y"))
        yield frame, found if label else known.labels_in(frame, name)
