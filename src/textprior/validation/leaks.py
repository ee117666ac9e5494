"""Columns that give the label away."""

import numpy as np
import polars as pl

from textprior.features.numbers import knots_of
from textprior.inference.dataset import Dataset
from textprior.runtime.errors import Parameter, warn
from textprior.validation.copies import cell_keys

_FEWEST_ERRORS = 10  # of always guessing the largest class; below this, luck explains anything
_ERRORS_LEFT = 0.1
_BINS = 40
_MOST_ROWS = 50_000


def warn_of_leaks(data: Dataset) -> None:
    """Name each column that gives the label away. A large table is judged by an even sample."""
    step = -(-len(data) // _MOST_ROWS)
    sample = data if step == 1 else data.take(np.arange(0, len(data), step))
    for name, accuracy in leaking_fields(sample).items():
        role = "meta" if name in data.fields else "date" if name in data.dates else "number"
        warn(
            f"{name!r} alone gives the label of {accuracy:.0%} of the rows. If it is filled in "
            "only once the label is known, the scores here are too good: leave it out of ",
            [Parameter(role), "."],
        )


def leaking_fields(data: Dataset) -> dict[str, float]:
    """The columns whose value alone gives nearly every label, with the accuracy of that."""
    y = data.label_codes()
    baseline_errors = len(data) - np.bincount(y).max()
    if baseline_errors < _FEWEST_ERRORS:
        return {}
    hits = {name: _right_from_other_rows(cell_keys(ids), y) for name, ids in data.fields.items()}
    hits |= {name: _right_from_near_rows(values, y) for name, values in data.numbers.items()}
    most_errors = _ERRORS_LEFT * baseline_errors
    return {name: n / len(data) for name, n in hits.items() if len(data) - n <= most_errors}


def _right_from_near_rows(values: np.ndarray, y: np.ndarray) -> int:
    """By bins, which bear some noise, or by the next lower value, which finds any threshold."""
    missing = np.isnan(values)
    if missing.all():
        return 0
    bins = np.where(missing, -1, np.searchsorted(knots_of(values[~missing], _BINS), values))
    distinct, places = np.unique(values, return_inverse=True)
    labels = np.empty(len(distinct), y.dtype)
    labels[places] = y
    by_neighbour = (len(labels) > 1) * np.count_nonzero(
        y == labels[np.abs(places - 1) % len(labels)]
    )
    return max(_right_from_other_rows(bins.tolist(), y), int(by_neighbour))


def _right_from_other_rows(keys: list, y: np.ndarray) -> int:
    """Rows whose label is still the most common one of their key when they are left out."""
    cells = pl.DataFrame({"key": keys, "label": y}).group_by("key", "label").len()
    counts = cells.group_by("key").agg(pl.col("len").cast(pl.Int64).sort(descending=True))
    first = counts["len"].list.first()
    second = counts["len"].list.get(1, null_on_oob=True).fill_null(0)
    return int(first.filter(first - 1 > second).sum())
