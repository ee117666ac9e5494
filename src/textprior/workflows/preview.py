"""What `train` and `compare` show of a table before they fit it."""

from typing import Any

import numpy as np
import polars as pl

from textprior.inference.dataset import Dataset
from textprior.inference.rows import fold
from textprior.training.plan import Plan
from textprior.workflows.training import Training

_SAMPLE_CHARACTERS = 200


def preview_of(training: Training, plan: Plan) -> dict[str, Any]:
    """What is about to be trained on, as plain JSON."""
    data, names = plan.train, plan.task.labels.names
    sizes = np.bincount(data.y, minlength=len(names)).tolist()
    empty = np.bincount(data.y[data.empty_texts()], minlength=len(names)).tolist()
    return {
        "model": plan.config.kind,
        "rows": len(data),
        "dev_rows": 0 if plan.dev is None else len(plan.dev),
        "held_out_rows": 0 if training.test is None else len(training.test[0]),
        "left_out": training.left_out,
        "columns": training.schema.describe()
        | {"label": training.selection.label, "weight": training.selection.weight},
        "split": _split(training, data),
        "classes": [
            {"label": name, "rows": size, "empty_texts": blank}
            for name, size, blank in zip(names, sizes, empty, strict=True)
        ],
        "samples": _samples(data, names),
        "candidates": {} if training.schema.meta else _candidates(training),
        "memory": int(plan.memory),
    }


def _split(training: Training, data: Dataset) -> dict[str, Any] | None:
    if data.groups is not None:
        return {"by": training.selection.split_by, "groups": len(np.unique(data.groups))}
    if data.times is None:
        return None
    return {
        "by_time": training.selection.split_by_time,
        "first": training.show_time(data.times.min()),
        "last": training.show_time(data.times.max()),
        "cut": training.time_cut(data.times.max()),
    }


def _candidates(training: Training) -> dict[str, int]:
    """Unused columns whose values repeat, with the count of their distinct values."""
    chosen = training.selection
    taken = [*training.schema.text, chosen.label, chosen.weight, chosen.split_by_time]
    used = {fold(name) for name in taken if name}
    found = {}
    for column in training.table:
        if fold(column.name) not in used and column.dtype != pl.Null:
            values = (column.explode() if column.dtype == pl.List else column).drop_nulls()
            if not values.dtype.is_nested() and 1 < values.n_unique() <= 0.9 * len(values):
                found[column.name] = values.n_unique()
    return found


def _samples(data: Dataset, names: list[str]) -> list[dict[str, Any]]:
    """The first row, and the first of another class."""
    return [
        {
            "label": names[data.y[row]],
            "texts": {name: texts[row][:_SAMPLE_CHARACTERS] for name, texts in data.texts.items()},
            "meta": {name: list(ids[row]) for name, ids in data.fields.items()},
        }
        for row in (0, int(np.argmax(data.y != data.y[0])))
    ]
