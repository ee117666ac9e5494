"""Reading several labels a row: from lists, delimited cells, or one 0/1 column a label."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from textprior.inference.cells import plain, tidy, written_list
from textprior.inference.rows import find_column
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError
from textprior.table.frames import as_frame, as_series
from textprior.table.labels import Label

_FLAGS = {"1": 1.0, "1.0": 1.0, "true": 1.0, "yes": 1.0, "": np.nan, "nan": np.nan}
_FLAGS |= {"0": 0.0, "0.0": 0.0, "false": 0.0, "no": 0.0}
_CHOICES = re.compile(r'\{"choices": ?(\[.*\])\}')


def label_series(values: Any, name: str = "label") -> pl.Series:
    """Labels in any form as one Series, which can be sliced and split like single labels.

    A frame of 0/1 columns becomes a Struct, and a dense or sparse matrix an Array.
    """
    if isinstance(values, Mapping) or (hasattr(values, "columns") and len(values.shape) == 2):
        frame = as_frame(dict(values.items())) if hasattr(values, "items") else pl.DataFrame(values)
        if frame.width != 1 or all(tidy(cell).lower() in _FLAGS for cell in frame.to_series()):
            return frame.to_struct(name)
        return frame.to_series()
    if len(getattr(values, "shape", ())) == 2:
        matrix = values.toarray() if hasattr(values, "toarray") else np.asarray(values)
        numeric = matrix.dtype.kind in "biuf"
        return pl.Series(name, matrix) if numeric else as_series(matrix.tolist(), name)
    own = getattr(values, "name", None)
    series = as_series(values, own if isinstance(own, str) and own else name)
    if series.dtype == pl.List(pl.Int64) and not series.has_nulls() and len(series):
        # Rows such as [0, 1, 1] are a matrix written as lists: a set has no label twice.
        lengths, items = series.list.len(), series.explode()
        even = lengths.n_unique() == 1 and lengths[0] > 1 and items.is_in([0, 1]).all()
        if even and items.to_list() != [0, 1] * len(series):
            return series.list.to_array(lengths[0])
    return series


def label_columns(frame: pl.DataFrame, names: Sequence[str], indicators: bool = False) -> pl.Series:
    """The labels that `--labels` names: one column's cells, or several 0/1 columns."""
    columns = {name: frame[find_column(frame.columns, name)] for name in names}
    if len(columns) == 1 and not indicators:
        return columns[names[0]]
    return pl.DataFrame(columns).to_struct(",".join(names))


def indicator_names(series: pl.Series) -> list:
    if isinstance(series.dtype, pl.Struct):
        return [field.name for field in series.dtype.fields]
    return list(range(series.dtype.size)) if isinstance(series.dtype, pl.Array) else []


def label_rows(series: pl.Series, separator: str | None, names: list) -> list[list | None]:
    """Each row's labels; None where nobody looked."""
    if not names:
        return [_labels_of(plain(cell), separator) for cell in series.to_list()]
    unnested = series if series.dtype == pl.Struct else series.arr.to_struct(list(map(str, names)))
    flags = np.column_stack([_flags(column) for column in unnested.struct.unnest()])
    unseen = np.isnan(flags).any(axis=1)
    return [
        None if null else [names[place] for place in np.flatnonzero(row)]
        for row, null in zip(flags, unseen, strict=True)
    ]


def _flags(column: pl.Series) -> np.ndarray:
    """1, 0 or NaN."""
    if column.dtype.is_nested():
        column = pl.Series(column.name, list(map(tidy, column.to_list())), pl.String)
    cells = column.cast(pl.String).fill_null("").str.strip_chars().str.to_lowercase()
    if (odd := ~cells.is_in(list(_FLAGS))).any():
        row = odd.arg_max() or 0
        raise InputError(
            f"Row {row + 1:,} of the label column {quoted(column.name)} holds "
            f"{quoted(column[row])}. With one column a label, each cell must be 0 or 1."
        )
    return cells.replace_strict(_FLAGS, return_dtype=pl.Float32).to_numpy()


def _labels_of(cell: Any, separator: str | None) -> list | None:
    if isinstance(cell, str):
        # Label Studio wraps several choices in an object.
        choices = _CHOICES.fullmatch(cell)
        cell = written_list(choices[1] if choices else cell.strip())
    if isinstance(cell, str) and separator:
        cell = cell.split(separator)
    if not isinstance(cell, list):
        return [_hashable(cell)] if tidy(cell) else None
    return [_hashable(item) for item in cell if tidy(item)]


def _hashable(label: Any) -> Label:
    return label if isinstance(label, bool | int | float) else tidy(label)
