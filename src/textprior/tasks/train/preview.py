"""What `train` and `compare` show of a table before they fit it."""

from typing import Any

import numpy as np
import polars as pl

from textprior.inference.dataset import Dataset
from textprior.inference.rows import fold
from textprior.inference.schema import read_ids
from textprior.table.measurements import measurement_flags
from textprior.tasks.train.training import Training
from textprior.training.plan import Plan

_SAMPLE_CHARACTERS = 200
_MOST_COLUMNS, _ROWS_LOOKED_AT = 100, 500


def preview_of(training: Training, plan: Plan) -> dict[str, Any]:
    """What is about to be trained on, as plain JSON."""
    data, names = plan.train, plan.task.labels.names
    sizes, empty = (
        plan.task.labels.class_totals(data.y, rows * 1.0).astype(int).tolist()
        for rows in (np.ones(len(data)), data.empty_texts())
    )
    lengths = sum(data.tokens(name).lengths for name in data.texts)
    unused = _unused(training)
    measures = _measurements(training, unused)
    return {
        "model": plan.config.kind,
        "rows": len(data),
        "dev_rows": 0 if plan.dev is None else len(plan.dev),
        "held_out_rows": 0 if training.test is None else len(training.test[0]),
        "unlabelled_rows": 0 if plan.task.unlabelled is None else len(plan.task.unlabelled),
        "left_out": training.left_out,
        "copies": plan.notes["copies"],
        "median_words": float(np.median(lengths)),
        "multilabel": plan.task.labels.describe()["multilabel"],
        "quality": getattr(plan.config, "quality", None),
        "columns": training.schema.describe()
        | {"label": training.selection.label, "weight": training.selection.weight},
        "split": _split(training, data),
        "classes": [
            {"label": name, "rows": size, "empty_texts": blank}
            for name, size, blank in zip(names, sizes, empty, strict=True)
        ],
        "samples": _samples(plan),
        "candidates": {} if training.schema.meta else _candidates(unused, measures),
        "measurements": measures,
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


def _unused(training: Training) -> list[pl.Series]:
    chosen = training.selection
    taken = [*training.schema.columns, *chosen.labels, *chosen.not_metadata, chosen.weight]
    used = {fold(name) for name in [*taken, chosen.split_by_time] if name}
    return [one for one in training.table if fold(one.name) not in used and one.dtype != pl.Null]


def _measurements(training: Training, unused: list[pl.Series]) -> dict[str, str]:
    """The unused columns that look like numbers or dates, with the option that would read each."""
    if training.schema.number or training.schema.date:
        return {}
    flat = [column for column in unused[:_MOST_COLUMNS] if not column.dtype.is_nested()]
    step = max(len(training.table) // _ROWS_LOOKED_AT, 1)
    fields = {column.name: read_ids(column.gather_every(step).to_list()) for column in flat}
    return measurement_flags(fields)


def _candidates(unused: list[pl.Series], measures: dict[str, str]) -> dict[str, int]:
    """The other unused columns whose values repeat, with the count of their distinct values."""
    found = {}
    for column in unused:
        values = (column.explode() if column.dtype == pl.List else column).drop_nulls()
        plain = not values.dtype.is_nested() and column.name not in measures
        if plain and 1 < values.n_unique() <= 0.9 * len(values):
            found[column.name] = values.n_unique()
    return found


def _samples(plan: Plan) -> list[dict[str, Any]]:
    """The first row, and the first with another label."""
    data, codes = plan.train, plan.train.label_codes()
    differs = codes != codes[0]
    return [
        {
            "label": plan.task.labels.written(data.y[[row]])[0],
            "texts": {name: texts[row][:_SAMPLE_CHARACTERS] for name, texts in data.texts.items()},
            "meta": {name: list(ids[row]) for name, ids in data.fields.items()}
            | {name: [plan.schema.show(name, own[row])] for name, own in data.numbers.items()},
        }
        for row in (0, int(differs.argmax()))
    ]
