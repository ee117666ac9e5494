"""Users' rows and what stands beside them, checked and read into a `Dataset`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from textprior.inference.dataset import Dataset
from textprior.inference.rows import cells_by_column
from textprior.inference.schema import Schema
from textprior.labels.base import LabelKind
from textprior.labels.kinds import label_kind
from textprior.runtime.display import counted
from textprior.runtime.errors import InputError, warn
from textprior.table.columns import holds_dates, read_groups, read_times, read_weights
from textprior.table.frames import as_series, concat
from textprior.training.settings import Settings

PER_ROW = ("sample_weight", "groups", "times")


@dataclass(frozen=True)
class Rows:
    """A frame and its labels as they were given, with `fit`'s arguments that are about them."""

    frame: Any
    labels: Any
    sample_weight: Any = None
    groups: Any = None
    times: Any = None
    ignore_label: Sequence[Any] = ()

    def take(self, places: np.ndarray) -> Self:
        """Of rows that polars holds."""
        parts = {name: getattr(self, name) for name in ("frame", "labels", *PER_ROW)}
        return replace(self, **{n: part[places] for n, part in parts.items() if part is not None})

    def checked_labels(self, kind: LabelKind) -> pl.Series:
        """The labels as one column, after a warning if pandas would pair the rows otherwise."""
        if self.labels is None or isinstance(self.labels, str):
            raise InputError(
                "Pass the labels themselves, one for each row: fit(frame, frame['label'])."
            )
        for name in ("labels", *PER_ROW):
            _compare_indexes(self.frame, getattr(self, name), name)
        return kind.as_column(self.labels, "labels")


def training_rows(
    schema: Schema, rows: Rows, settings: Settings
) -> tuple[Dataset, LabelKind, np.ndarray]:
    """The rows that have a label, their classes, and their places in the frame."""
    if rows.groups is not None and rows.times is not None:
        raise InputError("Rows can be split by group or by time, not both. Leave one out.")
    data = schema.dataset(rows.frame)
    kind = label_kind(vars(settings), rows.ignore_label)
    labels = aligned(rows.checked_labels(kind), "labels", data)
    if rows.sample_weight is not None:
        column = aligned(rows.sample_weight, "weights", data)
        data = replace(data, weights=read_weights(column, column.name))
    if rows.groups is not None:
        data = replace(data, groups=read_groups(aligned(rows.groups, "groups", data)))
    if rows.times is not None:
        column = aligned(rows.times, "times", data)
        data = replace(data, times=read_times(column, column.name))
    kept = _labelled(kind.is_empty(labels), labels, "training")
    kept = kept[~kind.is_ignored(labels)[kept]]
    label_set = kind.fit_counts(kind.count(labels), labels)
    data = label_set.attach(data.take(kept), labels.gather(kept))
    if len(np.unique(data.y[data.w > 0])) < 2:
        raise InputError(
            "Every row that has any weight has the same label, so there is nothing to learn. "
            "Add other rows, or give more rows a weight above 0."
        )
    return data, label_set, kept


def dev_rows(schema: Schema, dev: Any, label_set: LabelKind) -> Dataset:
    """The dev rows that can guide a choice: those of a class that training has."""
    if not isinstance(dev, tuple | list) or len(dev) != 2:
        raise InputError("dev must be a pair. Pass dev=(dev_frame, dev_labels).")
    data = schema.dataset(dev[0])
    labels = aligned(Rows(*dev).checked_labels(label_set), "labels", data)
    kept = _labelled(label_set.is_empty(labels), labels, "dev")
    data = label_set.attach(data, labels).take(kept)
    is_known = label_set.is_known(data.y)
    known = np.flatnonzero(is_known)
    has_unknown = np.array(list(map(bool, label_set.unknown(labels))))[kept]
    if partly := int(np.sum(has_unknown & is_known)):
        warn(f"Labels that training lacks are left out of {counted(partly, 'dev row')}.")
    if not len(known):
        raise InputError("No dev row has a label that training has. Check the dev labels.")
    if len(known) < len(data):
        warn(
            f"{len(data) - len(known):,} dev rows have a class that training lacks. They are "
            "left out of validation; `evaluate` counts such rows as errors."
        )
    return data.take(known)


def joined(schema: Schema, parts: Sequence[Rows], kind: LabelKind) -> Rows:
    """One table of all. A later part that has none gets the mean weight and the last time."""
    first = parts[0]
    cells = [cells_by_column(part.frame, schema.columns) for part in parts]
    frame = {n: [c for part in cells for c in part[i]] for i, n in enumerate(schema.columns)}
    labels = [part.checked_labels(kind) for part in parts]

    def column(name: str, read: Any = as_series) -> Any:
        if getattr(first, name) is None:
            return None
        given = (getattr(part, name) for part in parts)
        return _end_to_end(
            [
                pl.Series(name, [None] * len(own)) if values is None else read(values, name)
                for values, own in zip(given, labels, strict=True)
            ]
        )

    weights = column("sample_weight", lambda values, name: pl.Series(read_weights(values, name)))
    times = column("times", time_series)
    return Rows(
        frame,
        _end_to_end(labels),
        None if weights is None else weights.fill_null(strategy="mean"),
        column("groups"),
        None if times is None else times.fill_null(strategy="max"),
        first.ignore_label,
    )


def time_series(values: Any, name: str, format: str | None = None) -> pl.Series:
    """Times in a form that needs no format, and still tells dates from plain numbers."""
    times = read_times(values, name, format)
    return as_dates(times, name) if holds_dates(values, format) else pl.Series(name, times)


def as_dates(seconds: np.ndarray, name: str) -> pl.Series:
    return (pl.Series(name, seconds, nan_to_null=True) * 1e6).round().cast(pl.Datetime("us"))


def aligned(values: Any, name: str, data: Dataset) -> pl.Series:
    column = _named(values, name)
    if len(column) != len(data):
        raise InputError(
            f"There are {len(data):,} rows but {len(column):,} {name}. Give one for each row."
        )
    return column


def _named(values: Any, name: str) -> pl.Series:
    own_name = getattr(values, "name", None)
    return as_series(values, own_name if isinstance(own_name, str) and own_name else name)


def _end_to_end(columns: list[pl.Series]) -> pl.Series:
    name = columns[0].name
    if all(column.dtype == pl.Struct for column in columns):  # one 0/1 column a label
        return concat([column.struct.unnest() for column in columns]).to_struct(name)
    return concat([column.to_frame(name) for column in columns]).to_series()


def _labelled(empty: np.ndarray, labels: pl.Series, role: str) -> np.ndarray:
    if empty.all():
        raise InputError(f"No {role} row has a label. Check the label column, {labels.name!r}.")
    if empty.any():
        warn(f"{empty.sum():,} {role} rows have an empty label and are left out.")
    return np.flatnonzero(~empty)


def _compare_indexes(frame: Any, values: Any, name: str) -> None:
    both = hasattr(frame, "iloc") and hasattr(values, "iloc") and len(frame) == len(values)
    if both and not frame.index.equals(values.index):
        warn(
            f"The frame and {name} have different pandas indexes, but rows are paired by position. "
            f"If one was shuffled, pass {name}.loc[frame.index]; if not, {name}.to_numpy()."
        )


def lasting(values: Any) -> Any:
    """What can be read twice: a generator as a list."""
    return list(values) if isinstance(values, Iterator) else values
