"""Users' rows and settings, checked and made ready to fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from textprior.inference.dataset import Dataset
from textprior.inference.schema import Schema
from textprior.runtime.errors import InputError, warn
from textprior.table.columns import read_groups, read_times, read_weights
from textprior.table.frames import as_series
from textprior.table.labels import LabelSet, is_empty
from textprior.training.base import Config, Task, Trainer


@dataclass(frozen=True)
class Plan:
    """A fit that has not started."""

    config: Config
    trainer: Trainer
    schema: Schema
    train: Dataset
    dev: Dataset | None
    task: Task
    memory: int  # estimated peak bytes


def training_rows(
    schema: Schema,
    frame: Any,
    labels: Any,
    *,
    order: Any,
    weights: Any,
    groups: Any,
    times: Any,
) -> tuple[Dataset, LabelSet]:
    """The rows that have a label, and their classes."""
    if groups is not None and times is not None:
        raise InputError("Rows can be split by group or by time, not both. Leave one out.")
    data = schema.dataset(frame)
    if weights is not None:
        column = aligned(weights, "weights", data)
        data = replace(data, weights=read_weights(column, column.name))
    if groups is not None:
        data = replace(data, groups=read_groups(aligned(groups, "groups", data)))
    if times is not None:
        column = aligned(times, "times", data)
        data = replace(data, times=read_times(column, column.name))
    data, column = _labelled(data, labels, "training")
    label_set = LabelSet.fit(column, order=order, column=column.name)
    data = replace(data, labels=label_set.encode(column))
    if np.count_nonzero(np.bincount(data.y, data.w)) < 2:
        raise InputError("Fewer than two classes have any weight. Give more rows a weight above 0.")
    return data, label_set


def dev_rows(schema: Schema, dev: Any, label_set: LabelSet) -> Dataset:
    """The dev rows that can guide a choice: those of a class that training has."""
    if not isinstance(dev, tuple | list) or len(dev) != 2:
        raise InputError("dev must be a pair. Pass dev=(dev_frame, dev_labels).")
    data, column = _labelled(schema.dataset(dev[0]), dev[1], "dev")
    data = replace(data, labels=label_set.encode(column))
    known = np.flatnonzero(data.y >= 0)
    if not len(known):
        raise InputError("No dev row has a label that training has. Check the dev labels.")
    if len(known) < len(data):
        warn(
            f"{len(data) - len(known):,} dev rows have a class that training lacks. They are "
            "left out of validation; `evaluate` counts such rows as errors."
        )
    return data.take(known)


def class_weights(setting: Any, train: Dataset, label_set: LabelSet) -> np.ndarray:
    """One factor for each class, from "balanced" or a mapping of label to weight."""
    if isinstance(setting, Mapping):
        places = label_set.encode(as_series(list(setting), "class_weight"))
        if (places < 0).any():
            unknown = list(setting)[int(np.argmin(places))]
            raise InputError(f"class_weight names {unknown!r}, which is no label. Remove it.")
        factors = np.ones(len(label_set))
        factors[places] = read_weights(as_series(list(setting.values()), "weight"), "class_weight")
        return factors
    if setting != "balanced":
        raise InputError(f"The class weight is {setting!r}. Give 'balanced', or leave it out.")
    totals = np.bincount(train.y, train.w, len(label_set))
    return np.divide(totals[totals > 0].mean(), totals, out=np.ones(len(totals)), where=totals > 0)


def aligned(values: Any, name: str, data: Dataset) -> pl.Series:
    own_name = getattr(values, "name", None)
    column = as_series(values, own_name if isinstance(own_name, str) and own_name else name)
    if len(column) != len(data):
        raise InputError(
            f"There are {len(data):,} rows but {len(column):,} {name}. Give one for each row."
        )
    return column


def _labelled(data: Dataset, labels: Any, role: str) -> tuple[Dataset, pl.Series]:
    if labels is None or isinstance(labels, str):
        raise InputError(
            "Pass the labels themselves, one for each row: fit(frame, frame['label'])."
        )
    column = aligned(labels, "labels", data)
    kept = np.flatnonzero(~np.asarray(is_empty(column)))
    if not len(kept):
        raise InputError(f"No {role} row has a label. Check the label column, {column.name!r}.")
    if len(kept) == len(data):
        return data, column
    warn(f"{len(data) - len(kept):,} {role} rows have an empty label and are left out.")
    return data.take(kept), column.gather(kept)
