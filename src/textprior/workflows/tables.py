"""Reading the files of a training run."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from textprior.classifier import TextClassifier
from textprior.table.read import ReadOptions, read_table
from textprior.training.settings import schema_of
from textprior.training.trained import Trained
from textprior.workflows.labelled import first_present, label_names
from textprior.workflows.selection import Selection
from textprior.workflows.training import Training


def read_training(
    classifier: TextClassifier,
    selection: Selection,
    data: Sequence[str],
    others: dict[str, str | None],
    options: ReadOptions,
    earlier: Trained | None = None,
) -> Training:
    """`others` are the paths of the `dev`, `test` and `unlabelled` rows."""
    columns = list(schema_of(classifier).columns)
    if classifier.multilabel and len(selection.labels) == 1:
        options = replace(options, labels=selection.label)
    # The earlier model is scored on held-out rows, and may read columns that this one does not.
    more, names = ((), []) if earlier is None else (earlier.schema.columns, label_names(earlier))
    frame = read_table(data, options, [*columns, *selection.columns, *more, *names])
    if list(selection.labels) == names[-1:]:  # of a Series, which a file may call `label`
        selection = replace(selection, labels=[first_present(names[::-1], frame)])
    if (whole := f"{selection.split_by_time}={selection.time_format}") in frame.columns:
        selection = replace(selection, split_by_time=whole, time_format=None)
    frames: dict[str, pl.DataFrame] = {
        role: read_table([path], options, [*columns, *selection.columns])
        for role, path in others.items()
        if path is not None
    }
    return Training(classifier, selection, frame, earlier=earlier, **frames)
