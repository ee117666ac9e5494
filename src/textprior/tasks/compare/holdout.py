"""The rows that a comparison trains on, and those that it scores."""

from typing import Any

import polars as pl

from textprior.labels.kinds import label_kind
from textprior.runtime.errors import InputError
from textprior.table.frames import as_series
from textprior.training.holdout import held_out
from textprior.training.rows import PER_ROW, Rows
from textprior.training.settings import Settings

Labelled = tuple[pl.DataFrame, pl.Series]
"""Rows and their labels."""

TEST_SHARE = 0.2


def with_test_rows(
    settings: Settings, rows: Labelled, test: Labelled | None, options: dict[str, Any]
) -> tuple[Labelled, Labelled, dict[str, Any]]:
    """(train, test, `fit`'s `options` for the train rows). With no `test`, some are held out."""
    if test is not None:
        labelled = ~label_kind(vars(settings)).is_empty(test[1])
        if not labelled.any():
            raise InputError("No test row has a label. Check the test file's label column.")
        return rows, (test[0].filter(labelled), test[1].filter(labelled)), options
    given: dict[str, Any] = {name: options.get(name) for name in PER_ROW}
    given = {name: as_series(values, name) for name, values in given.items() if values is not None}
    whole = Rows(rows[0], rows[1], **given)
    train, held = map(whole.take, held_out(settings, whole, TEST_SHARE))
    return (train.frame, train.labels), (held.frame, held.labels), options | fit_options(train)


def fit_options(rows: Rows) -> dict[str, Any]:
    """The arguments of `fit` that these rows have, beside the frame and the labels."""
    options = {name: values for name in PER_ROW if (values := getattr(rows, name)) is not None}
    return options | ({"ignore_label": rows.ignore_label} if rows.ignore_label else {})
