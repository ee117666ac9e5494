"""What `train` and `compare` show of a table before they fit it."""

from typing import Any

import numpy as np
import polars as pl

from textprior.inference.rows import fold
from textprior.inference.schema import read_ids
from textprior.table.measurements import measurement_roles
from textprior.training.sources.base import RowSource

_SAMPLE_CHARACTERS = 200
_MOST_COLUMNS, _ROWS_LOOKED_AT = 100, 500


def preview_of(source: RowSource) -> dict[str, Any]:
    """Return what is about to be trained on, as plain JSON. The rows must come from files."""
    assert source.roles is not None
    data, counts, task, config = source.sample, source.counts, source.task, source.request.config
    lengths = sum(data.tokens(name).lengths for name in data.texts)
    unused = _unused_columns(source)
    measurements = _measurements(source, unused)
    columns = source.schema.describe()
    columns.update(label=source.roles.label, weight=source.roles.weight)
    classes = zip(task.labels.names, counts.class_rows, counts.class_empty_texts, strict=True)
    return {
        "model": config.kind,
        "rows": counts.training,
        "dev_rows": 0 if source.dev is None else len(source.dev),
        "held_out_rows": counts.held_out,
        "unlabelled_rows": 0 if task.unlabelled is None else len(task.unlabelled),
        "left_out": {why: counts.left_out[why] for why in ("ignored_labels", "empty_texts")},
        "copies": counts.copies,
        "median_words": float(np.median(lengths)) if len(data) else None,
        **task.labels.describe(),
        "quality": "high"
        if getattr(config, "_has_encoder", False)
        else getattr(config, "quality", None),
        "columns": columns,
        "split": _split(source),
        "classes": [
            {"label": name, "rows": round(rows), "empty_texts": round(empty)}
            for name, rows, empty in classes
        ],
        "listed_classes": source.classes
        and source.classes.describe(task.labels, counts.class_rows),
        "samples": _samples(source) if len(data) else [],
        "candidates": {} if source.schema.meta else _candidates(unused, measurements),
        "measurements": measurements,
        "memory": int(source.memory),
        "passes": source.disk_use(),
    }


def _split(source: RowSource) -> dict[str, Any] | None:
    assert source.roles is not None
    times, cut = source.sample.times, source.held_out_from
    if source.sample.groups is not None:
        return {"by": source.roles.split_by, "groups": source.counts.groups}
    if times is None:
        return None
    return {
        "by_time": source.roles.split_by_time,
        "first": source.show_time(times.min()),
        "last": source.show_time(times.max()),
        "cut": None if cut is None else source.show_time(cut),
    }


def _unused_columns(source: RowSource) -> list[pl.Series]:
    assert source.roles is not None
    used = set(map(fold, [*source.schema.columns, *source.roles.labels, source.roles.weight or ""]))
    used.add(fold(source.roles.split_by_time or ""))
    table = source.given.frame
    return [column for column in table if fold(column.name) not in used and column.dtype != pl.Null]


def _measurements(source: RowSource, unused: list[pl.Series]) -> dict[str, str]:
    """Return "number" or "date" for each unused column that looks like one."""
    if source.schema.number or source.schema.date:
        return {}
    flat = [column for column in unused[:_MOST_COLUMNS] if not column.dtype.is_nested()]
    step = max(len(source.given.frame) // _ROWS_LOOKED_AT, 1)
    fields = {column.name: read_ids(column.gather_every(step).to_list()) for column in flat}
    return measurement_roles(fields)


def _candidates(unused: list[pl.Series], measurements: dict[str, str]) -> dict[str, int]:
    """Return the other unused columns whose values repeat, with their numbers of values."""
    found = {}
    for column in unused:
        values = (column.explode() if column.dtype == pl.List else column).drop_nulls()
        plain = not values.dtype.is_nested() and column.name not in measurements
        if plain and 1 < values.n_unique() <= 0.9 * len(values):
            found[column.name] = values.n_unique()
    return found


def _samples(source: RowSource) -> list[dict[str, Any]]:
    """Return the first row, and the first with another label."""
    data, samples = source.sample, []
    codes = data.label_codes()
    for row in (0, int(np.argmax(codes != codes[0]))):
        meta = {name: list(ids[row]) for name, ids in data.fields.items()}
        for name, values in data.numbers.items():
            meta[name] = [source.schema.show(name, values[row])]
        texts = {name: column[row][:_SAMPLE_CHARACTERS] for name, column in data.texts.items()}
        label = source.task.labels.written(data.y[[row]])[0]
        samples.append({"label": label, "texts": texts, "meta": meta})
    return samples
