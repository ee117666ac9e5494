"""The columns that steer training: weights, groups and times."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from textprior.inference.categories import Categories
from textprior.inference.cells import tidy
from textprior.inference.dates import parse_date, show_date
from textprior.inference.rounded import warn_of_rounded_ids
from textprior.inference.schema import read_ids
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError
from textprior.table.frames import as_series


def read_weights(values: Any, name: str = "weight") -> np.ndarray:
    """Row weights: finite, not negative, and not all zero."""
    column = as_series(values, name)
    weights = _numbers(column)
    bad = ~np.isfinite(weights) | (weights < 0)
    if bad.any():
        raise InputError(
            f"{_cell(column, int(bad.argmax()))}, which is not a weight. "
            "Give each row a number of 0 or more, such as 1.5."
        )
    if len(weights) and not weights.any():
        raise InputError(f"Every weight in {quoted(name)} is zero. Give some rows more.")
    return weights


def read_groups(values: Any) -> np.ndarray:
    """Codes from 0, equal for rows that share an id. A row with no id is a group by itself."""
    cells = as_series(values, "group").to_list()
    warn_of_rounded_ids(cells, getattr(values, "name", None) or "groups")
    ids = read_ids(cells)
    members = Categories.fit(ids).indicators(ids)
    return linked_rows(members.rows, members.indices, len(ids))


def linked_rows(rows: np.ndarray, keys: np.ndarray, count: int) -> np.ndarray:
    """Codes from 0 for `count` rows, equal for those that a chain of shared keys joins."""
    size = count + int(keys.max(initial=0)) + 1
    links = sparse.coo_array((np.ones(len(rows), bool), (rows, count + keys)), (size, size))
    return connected_components(links, directed=False)[1][:count].astype(np.int64)


def read_times(values: Any, name: str = "time", format: str | None = None) -> np.ndarray:
    """Numbers as they are; dates as seconds since 1970, in UTC where they have no zone."""
    column = as_series(values, name)
    if column.dtype in (pl.Date, pl.Datetime):
        times = _numbers(column.dt.epoch("us")) / 1e6
    elif format is None and _is_numeric(column):
        times = _numbers(column)
    else:
        texts = [tidy(cell) for cell in column.to_list()]
        seconds = {text: parse_date(text, format) for text in set(texts)}
        times = np.array([seconds[text] for text in texts], dtype=float)
    bad = ~np.isfinite(times)
    if not bad.any():
        return times
    row = int(bad.argmax())
    if not tidy(column.slice(row, 1).to_list()[0]):
        raise InputError(f"{_cell(column, row)}. Give every row a time, or remove those rows.")
    if format is not None:
        raise InputError(
            f"{_cell(column, row)}, which does not fit the format {quoted(format)}. "
            "Correct the cell, or the format, which uses the codes of Python's strptime."
        )
    raise InputError(
        f"{_cell(column, row)}. Only a column of numbers or of ISO dates (2024-03-01 21:17) has "
        f"one sure meaning. Give its format, as in --split-by-time '{name}=%m/%d/%y %H:%M'."
    )


def show_time(values: Any, number: float, format: str | None = None) -> str:
    """One of `read_times`' numbers, as a number if the column holds numbers, or as ISO."""
    return show_date(number) if holds_dates(values, format) else tidy(float(number))


def holds_dates(values: Any, format: str | None = None) -> bool:
    """Whether `read_times` gives seconds, and not the column's own numbers."""
    return format is not None or not _is_numeric(as_series(values, "time"))


def _numbers(column: pl.Series) -> np.ndarray:
    """Floats, with NaN for any cell that is not a number."""
    if not column.dtype.is_numeric() and column.dtype != pl.Boolean:
        column = pl.Series([tidy(cell) for cell in column.to_list()], dtype=pl.String)
    return column.cast(pl.Float64, strict=False).to_numpy(writable=True)


def _is_numeric(column: pl.Series) -> bool:
    first = column.head(100)
    written = sum(bool(tidy(cell)) for cell in first.to_list())
    return bool(2 * np.isfinite(_numbers(first)).sum() >= written)


def _cell(column: pl.Series, row: int) -> str:
    text = tidy(column.slice(row, 1).to_list()[0])
    place = f"Row {row + 1:,} of column {quoted(column.name)}"
    return f"{place} holds {quoted(text)}" if text else f"{place} is empty"
