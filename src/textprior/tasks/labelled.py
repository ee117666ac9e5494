"""Files of labelled rows, read as a model's training read its own."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from textprior.inference.rows import find_column, fold
from textprior.runtime.errors import Parameter, Part, about
from textprior.table.read import ReadOptions, read_batches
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


def label_names(trained: Trained) -> list[str]:
    """Where to look for the labels: the column that `train` used, or `label` and the Series'."""
    summary = trained.summary
    if "label_column" in summary:
        return [summary["label_column"]]
    return list(dict.fromkeys(["label", summary.get("label_name", "label")]))


def first_present(names: Sequence[str], frame: pl.DataFrame) -> str:
    present = set(map(fold, frame.columns))
    return next((name for name in names if fold(name) in present), names[-1])


def named_column(frame: pl.DataFrame, name: str, option: Part) -> pl.Series:
    """A column, or a refusal that starts with the option that chooses it."""
    with about(option):
        return frame[find_column(frame.columns, name)]
