"""The columns that steer training: weights, groups and times."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from textprior.inference import dates
from textprior.inference.categories import Categories
from textprior.inference.cells import CellError, tidy, warn_of_rounded_ids
from textprior.inference.numbers import number_in
from textprior.inference.schema import read_ids
from textprior.runtime.display import quoted
from textprior.runtime.errors import warn
from textprior.table.frames import as_series


def read_weights(values: Any, name: str = "weight") -> np.ndarray:
    """Return row weights, which are finite and not negative."""
    column = as_series(values, name)
    weights = _numbers(column)
    bad = ~np.isfinite(weights) | (weights < 0)
    if bad.any():
        problem = ", which is not a weight. Give each row a number of 0 or more, such as 1.5."
        raise _refusal(column, int(bad.argmax()), problem)
    return weights


def read_groups(values: Any) -> np.ndarray:
    """Return codes from 0, equal for rows that share an id. A row with no id is its own group."""
    cells = as_series(values, "group").to_list()
    warn_of_rounded_ids(cells, getattr(values, "name", None) or "groups")
    ids = read_ids(cells)
    members = Categories.fit(ids).indicators(ids)
    return linked_rows(members.rows, members.indices, len(ids))


def linked_rows(rows: np.ndarray, keys: np.ndarray, count: int) -> np.ndarray:
    """Return codes from 0 for `count` rows, equal for those that a chain of shared keys joins."""
    size = count + int(keys.max(initial=0)) + 1
    links = sparse.coo_array((np.ones(len(rows), bool), (rows, count + keys)), (size, size))
    return connected_components(links, directed=False)[1][:count].astype(np.int64)


def time_format(values: Any, name: str = "time", format: str | None = None) -> str | None:
    """Return the format to read a column of times by, or None if it holds plain numbers."""
    if format is not None:
        dates.checked_format(format, name)
        dates.check_codes(format, name)
        return format
    column = as_series(values, name)
    if column.dtype in (pl.Date, pl.Datetime):
        return dates.ISO
    return None if _is_numeric(column) else dates.settle_format(column.to_list(), name, "times")


def read_times(values: Any, name: str = "time", format: str | None = None) -> np.ndarray:
    """Return numbers as they are, and dates as seconds since 1970. With no zone, a time is UTC."""
    column = as_series(values, name)
    format = time_format(column, name, format)
    if column.dtype in (pl.Date, pl.Datetime):
        times = _numbers(column.dt.epoch("us")) / 1e6
    elif format is None:
        times = _numbers(column)
    else:
        cells = column.to_list()
        times = dates.read_dates(cells, name, format)
        zones = dates.zone_rows(cells, format)
        if len(zones) > 1:
            warn(dates.mixed_zones(zones, name), " Those with none are taken as UTC.")
    bad = ~np.isfinite(times)
    if bad.any():
        problem = ". Give every row a time, or remove those rows."
        raise _refusal(column, int(bad.argmax()), problem)
    return times


def show_time(values: Any, number: float, format: str | None = None) -> str:
    """Return one of `read_times`' numbers as an ISO date, unless the column holds numbers."""
    return dates.show_date(number) if holds_dates(values, format) else tidy(float(number))


def holds_dates(values: Any, format: str | None = None) -> bool:
    """Return whether `read_times` gives seconds, and not the column's own numbers."""
    return format is not None or not _is_numeric(as_series(values, "time"))


def _numbers(column: pl.Series) -> np.ndarray:
    """Return floats, with NaN for any cell that is not a number."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64).to_numpy(writable=True)
    texts = pl.Series([tidy(cell) for cell in column.to_list()], dtype=pl.String)
    # `1,5` shows a decimal comma. `1,500` alone does not, and is no number here.
    with_comma = texts.filter(texts.str.contains(",", literal=True))
    if any(number_in(text) is None and number_in(text, ",") is not None for text in with_comma):
        return np.array([number_in(text, ",") for text in texts], dtype=float)
    return texts.cast(pl.Float64, strict=False).to_numpy(writable=True)


def _is_numeric(column: pl.Series) -> bool:
    first = column.head(100)
    written = sum(bool(tidy(cell)) for cell in first.to_list())
    return bool(2 * np.isfinite(_numbers(first)).sum() >= written)


def _refusal(column: pl.Series, place: int, problem: str) -> CellError:
    text = tidy(column.slice(place, 1).to_list()[0])
    state = f"holds {quoted(text)}" if text else "is empty"
    return CellError.at(place + 1, column.name, state, problem)
