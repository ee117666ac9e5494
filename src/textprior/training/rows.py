"""Users' rows and what stands beside them, checked and read into a `Dataset`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from textprior.inference.dataset import Dataset
from textprior.inference.rows import cells_by_column
from textprior.inference.schema import Schema
from textprior.labels.base import LabelKind
from textprior.runtime.errors import InputError, Parameter, warn
from textprior.table.columns import holds_dates, read_groups, read_times, read_weights
from textprior.table.frames import as_frame, as_series, concat

Labelled = tuple[pl.DataFrame, pl.Series]
"""Rows and their labels."""

_PER_ROW = ("labels", "sample_weight", "groups", "times")


@dataclass(frozen=True)
class Rows:
    """A frame and its labels as they were given, with `fit`'s other values for each row."""

    frame: Any
    labels: Any
    sample_weight: Any = None
    groups: Any = None
    times: Any = None

    def checked_labels(self, kind: LabelKind) -> pl.Series:
        """Return the labels as one column. Warn if pandas would pair the rows otherwise."""
        if self.labels is None or isinstance(self.labels, str):
            raise InputError(
                "Pass the labels themselves, one for each row: fit(frame, frame['label'])."
            )
        for name in _PER_ROW:
            _compare_indexes(self.frame, getattr(self, name), name)
        return kind.as_column(self.labels, "labels")

    def dataset(
        self, schema: Schema, group_codes: Callable[[pl.Series], np.ndarray] = read_groups
    ) -> Dataset:
        """Return every row with its weight, group and time, but with no label yet."""
        if self.groups is not None and self.times is not None:
            raise InputError(
                "Give ", Parameter("groups"), " or ", Parameter("times"), ", not both."
            )
        data = schema.dataset(self.frame)
        if self.sample_weight is not None:
            column = aligned(self.sample_weight, "weights", data)
            weights = read_weights(column, column.name)
            data = replace(data, weights=weights, given_weights=weights)
        if self.groups is not None:
            data = replace(data, groups=group_codes(aligned(self.groups, "groups", data)))
        if self.times is not None:
            column = aligned(self.times, "times", data)
            data = replace(data, times=read_times(column, column.name))
        return data

    def in_polars(self, schema: Schema, kind: LabelKind) -> Self:
        """Return the same rows in a form that can be sliced and joined."""
        frame = self.frame
        if not isinstance(frame, pl.DataFrame):
            cells = cells_by_column(frame, schema.columns)
            frame = as_frame(dict(zip(schema.columns, cells, strict=True)))
        rows = type(self)(frame, kind.as_column(self.labels))
        if self.sample_weight is not None:
            rows = replace(rows, sample_weight=pl.Series(read_weights(self.sample_weight)))
        if self.groups is not None:
            rows = replace(rows, groups=_named(self.groups, "groups"))
        if self.times is not None:
            rows = replace(rows, times=time_series(self.times, "times"))
        return rows

    def take(self, places: np.ndarray) -> Self:
        """Return these places of rows that are `in_polars`."""
        given = {name: part for name, part in vars(self).items() if part is not None}
        return replace(self, **{name: part[places] for name, part in given.items()})

    def followed_by(self, other: Self, schema: Schema) -> Self:
        """Return one table of two that are `in_polars`.

        Where the other has no weights or times, its rows get the mean weight and the latest time.
        """

        def both(name: str) -> Any:
            if getattr(self, name) is None:
                return None
            more = getattr(other, name)
            if more is None:
                more = pl.Series(name, [None] * len(other.frame))
            return _end_to_end(getattr(self, name), more)

        own, more = (cells_by_column(part.frame, schema.columns) for part in (self, other))
        frame = {name: a + b for name, a, b in zip(schema.columns, own, more, strict=True)}
        weights, times = both("sample_weight"), both("times")
        return type(self)(
            frame,
            both("labels"),
            None if weights is None else weights.fill_null(strategy="mean"),
            both("groups"),
            None if times is None else times.fill_null(strategy="max"),
        )


class LeftOut(NamedTuple):
    """Which rows take no part. A row is marked for one reason only."""

    ignored_labels: np.ndarray
    empty_texts: np.ndarray
    unlabelled: np.ndarray

    @classmethod
    def of(cls, data: Dataset, cells: pl.Series, kind: LabelKind, skip_empty: bool) -> Self:
        none = np.zeros(len(data), bool)
        unlabelled = kind.is_empty(cells)
        ignored = kind.is_ignored(cells) & ~unlabelled if kind.ignored else none
        empty = data.empty_texts() & ~ignored if skip_empty else none
        return cls(ignored, empty, unlabelled & ~empty)

    def kept(self) -> np.ndarray:
        """Return the places of the rows that stay."""
        return np.flatnonzero(~np.any(self, axis=0))

    def counts(self) -> dict[str, int]:
        return {reason: int(rows.sum()) for reason, rows in self._asdict().items()}


def time_series(values: Any, name: str, format: str | None = None) -> pl.Series:
    """Return times in a form that needs no format, and still tells dates from plain numbers."""
    times = read_times(values, name, format)
    return as_dates(times, name) if holds_dates(values, format) else pl.Series(name, times)


def as_dates(seconds: np.ndarray, name: str) -> pl.Series:
    return (pl.Series(name, seconds, nan_to_null=True) * 1e6).round().cast(pl.Datetime("us"))


def aligned(values: Any, name: str, data: Dataset) -> pl.Series:
    """Return the values as a column, or refuse them unless there is one for each row."""
    column = _named(values, name)
    if len(column) != len(data):
        raise InputError(
            f"There are {len(data):,} rows but {len(column):,} {name}. Give one for each row."
        )
    return column


def _named(values: Any, name: str) -> pl.Series:
    own_name = getattr(values, "name", None)
    return as_series(values, own_name if isinstance(own_name, str) and own_name else name)


def _end_to_end(*columns: pl.Series) -> pl.Series:
    name = columns[0].name
    if all(column.dtype == pl.Struct for column in columns):  # several columns of labels
        return concat([column.struct.unnest() for column in columns]).to_struct(name)
    return concat([column.to_frame(name) for column in columns]).to_series()


def _compare_indexes(frame: Any, values: Any, name: str) -> None:
    both = hasattr(frame, "iloc") and hasattr(values, "iloc") and len(frame) == len(values)
    if both and not frame.index.equals(values.index):
        warn(
            f"The frame and {name} have different pandas indexes, but rows are paired by position. "
            f"If one was shuffled, pass {name}.loc[frame.index]; if not, {name}.to_numpy()."
        )
