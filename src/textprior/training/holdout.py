"""Rows that are set aside before training, to be scored after it."""

import warnings
from dataclasses import replace
from numbers import Real

import numpy as np

from textprior.labels.kinds import label_kind
from textprior.runtime.errors import InputError, InputWarning
from textprior.table.frames import as_frame
from textprior.training.repeats import warn_of_crossing, with_copies_apart
from textprior.training.rows import Rows, joined, training_rows
from textprior.training.settings import Settings, schema_of
from textprior.validation.copies import crossing
from textprior.validation.splits import holdout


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
    if left < 2 or (data.times is None and labels.exclusive and left < len(labels)):
        lacks = "only one class" if left < 2 else "some classes no row"
        raise InputError(
            f"Holding out {100 * share:g}% of the rows leaves {lacks} to train on. "
            "Hold out fewer, split another way, or add rows."
        )
    warn_of_crossing(int(crossing(data, fit, held).sum()), len(held), "held-out")
    # Rows with no label stay with training, which counts them as it leaves them out.
    return np.setdiff1d(np.arange(len(rows.frame)), places[held]), places[held]


def set_aside(settings: Settings, rows: Rows, share: float) -> tuple[Rows, Rows]:
    """`held_out` as two tables, from rows in any form."""
    if not isinstance(share, Real):
        raise InputError(f"holdout is {share!r}. Give a share such as 0.2.")
    places = held_out(settings, rows, share)
    whole = joined(schema_of(settings), [rows], label_kind(vars(settings)))
    whole = replace(whole, frame=as_frame(whole.frame))
    return whole.take(places[0]), whole.take(places[1])
