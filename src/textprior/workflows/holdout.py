"""Rows that are set aside before training, to be scored after it."""

import warnings
from typing import Any

import numpy as np
import polars as pl

from textprior.evaluation.copies import crossing
from textprior.evaluation.splits import holdout
from textprior.runtime.errors import InputError, InputWarning
from textprior.table.frames import as_series
from textprior.table.labels import is_empty
from textprior.table.multilabels import MultiLabelSet
from textprior.training.repeats import warn_of_crossing, with_copies_apart
from textprior.training.rows import PER_ROW, Rows, training_rows
from textprior.training.settings import Settings, schema_of

Labelled = tuple[pl.DataFrame, pl.Series]
"""Rows and their labels."""

TEST_SHARE = 0.2


def held_out(settings: Settings, rows: Rows, share: float) -> tuple[np.ndarray, np.ndarray]:
    """The places of the rows to train on, and of those to score, which all have a label.

    Copies and groups stay on one side, and with times the latest rows are held out.
    """
    with warnings.catch_warnings(action="ignore", category=InputWarning):  # training gives them
        data, labels, places = training_rows(
            schema_of(settings).settled(rows.frame), rows, settings
        )
        data = with_copies_apart(data)
    fit, held = holdout(data, share, settings.random_state or 0)
    left = len(np.unique(data.y[fit]))
    if left < 2 or (data.times is None and not labels.multilabel and left < len(labels)):
        lacks = "only one class" if left < 2 else "some classes no row"
        raise InputError(
            f"Holding out {100 * share:g}% of the rows leaves {lacks} to train on. "
            "Hold out fewer, split another way, or add rows."
        )
    warn_of_crossing(int(crossing(data, fit, held).sum()), len(held), "held-out")
    # Rows with no label stay with training, which counts them as it leaves them out.
    return np.setdiff1d(np.arange(len(rows.frame)), places[held]), places[held]


def with_test_rows(
    settings: Settings, rows: Labelled, test: Labelled | None, options: dict[str, Any]
) -> tuple[Labelled, Labelled, dict[str, Any]]:
    """(train, test, `fit`'s `options` for the train rows). With no `test`, some are held out."""
    if test is not None:
        several = settings.multilabel
        known = MultiLabelSet([], several if isinstance(several, str) else None)
        labelled = ~(known.is_empty(test[1]) if several else is_empty(test[1]))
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
