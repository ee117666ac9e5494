"""Any kind of frame or column as polars, and results in the kind that the user passed."""

import datetime
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from textprior.inference.cells import as_text, fold, plain
from textprior.inference.numbers import exact_text
from textprior.inference.rows import cells_of
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError
from textprior.table.options import check_width

_SHORTEST_VECTOR = 16
_SIMPLE = {str: pl.String, int: pl.Int64, bool: pl.Boolean, datetime.date: pl.Date}


def as_frame(data: Mapping | list, text_column: str = "text") -> pl.DataFrame:
    """Return a frame from a dict of columns, a list of dicts or a list of texts."""
    if isinstance(data, Mapping):
        return _from_columns([as_series(values, _name(key)) for key, values in data.items()])
    if data and all(isinstance(row, Mapping) for row in data):
        return from_records(data)
    return as_series(data, text_column).to_frame()


def as_series(values: Any, name: str) -> pl.Series:
    """Return one column. Values of one type keep it; a mix of types becomes strings."""
    if isinstance(values, pl.Series) and values.dtype != pl.Object:
        return values if values.name == name else values.alias(name)
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf" and values.ndim == 1:
        return pl.Series(name, np.asarray(values), nan_to_null=True)
    return _from_list(cells_of(values, name), name)


def from_records(rows: Sequence[Mapping], keys: Sequence | None = None) -> pl.DataFrame:
    """Return a frame of these keys, or of all. A key that a row lacks is a missing value."""
    keys = keys or list({key: None for row in rows for key in row})
    check_width(len(keys), "The table")
    spellings: dict[str, list] = {}
    for key in keys:
        spellings.setdefault(fold(str(key)), []).append(key)
    columns = []
    for twins in spellings.values():
        if len(twins) > 1 and all(len(row.keys() & twins) < 2 for row in rows):
            values = [next((row[key] for key in twins if key in row), None) for row in rows]
            columns.append(_from_list(values, _name(twins[0])))
        else:
            columns += [_from_list([row.get(k) for row in rows], _name(k)) for k in twins]
    return _from_columns(columns)


def common_type(types: Iterable[pl.DataType]) -> pl.DataType:
    """Return the type that `as_series` would give to a mix of values of these types."""
    kinds = {kind for kind in types if kind != pl.Null}
    if len(kinds) < 2:
        return kinds.pop() if kinds else pl.Null()
    if all(kind.is_integer() or kind.is_float() for kind in kinds):
        return pl.Float64() if any(kind.is_float() for kind in kinds) else pl.Int64()
    return pl.List(pl.String) if any(kind == pl.List for kind in kinds) else pl.String()


def convert(column: pl.Series, kind: pl.DataType) -> pl.Series:
    """Return the column as a type that `common_type` chose."""
    if column.dtype == kind:
        return column
    if kind == pl.String:
        return _strings(column.to_list(), column.name)
    strings = kind == pl.List(pl.String)
    return _lists(column.to_list(), column.name) if strings else column.cast(kind)


def with_exact_numbers(cells: list) -> list:
    """Return cells whose real numbers survive beside texts that have a decimal comma."""
    if not any(isinstance(cell, str) for cell in cells):
        return cells
    return [exact_text(cell) if isinstance(cell, float) else cell for cell in cells]


def concat(
    frames: Sequence[pl.DataFrame], may_have_comma: Callable[[str], bool] = lambda _: False
) -> pl.DataFrame:
    """Return the frames end to end, matched by name. A column that one lacks is missing there.

    may_have_comma: whether a column holds numbers that may be read with a decimal comma.
    """
    names = list({name: None for frame in frames for name in frame.columns})
    columns = []
    for name in names:
        parts = [
            frame[name] if name in frame else pl.Series(name, [None] * len(frame))
            for frame in frames
        ]
        kind = common_type(part.dtype for part in parts)
        if kind == pl.Float64 and any(_too_long_for_float(part) for part in parts):
            kind = pl.String()
        if kind == pl.String and may_have_comma(name):
            parts = [_exact_texts(part) if part.dtype.is_numeric() else part for part in parts]
        columns.append(pl.concat([convert(part, kind) for part in parts], rechunk=True))
    return pl.DataFrame(columns)


def _exact_texts(column: pl.Series) -> pl.Series:
    return pl.Series(column.name, list(map(exact_text, column)), pl.String)


def _name(key: Any) -> str:
    return as_text(str(key)) or ""


def _too_long_for_float(column: pl.Series) -> bool:
    return column.dtype.is_integer() and bool((column.cast(pl.Float64).abs() >= 2**53).any())


def _from_columns(columns: list[pl.Series]) -> pl.DataFrame:
    seen = set()
    for column in columns:
        if column.name in seen:
            raise InputError(f"Two columns are named {quoted(column.name)}. Rename one.")
        if len(column) != len(columns[0]):
            raise InputError(
                f"Column {quoted(column.name)} has {len(column):,} values and "
                f"{quoted(columns[0].name)} has {len(columns[0]):,}. Give one value per row."
            )
        seen.add(column.name)
    return pl.DataFrame(columns)


def _from_list(values: list, name: str) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if kinds and kinds <= {list, np.ndarray} and _starts_with_vector(values):
        with suppress(OverflowError, TypeError, ValueError, pl.exceptions.PolarsError):
            rows = [None if row is None else pl.Series(np.asarray(row, float)) for row in values]
            return pl.Series(name, rows, pl.List(pl.Float64))
    if not kinds <= _SIMPLE.keys():
        values = [value if type(value) is str else plain(value) for value in values]
        kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pl.Series(name, values, pl.Null)
    if kinds == {list} and _are_integers([item for row in values if row for item in row]):
        return _lists(values, name).cast(pl.List(pl.Int64))
    if list in kinds:
        return _lists(values, name)
    # Integers past 64 bits, lone surrogates and mixed time zones become strings.
    with suppress(OverflowError, TypeError, ValueError, pl.exceptions.PolarsError):
        if len(kinds) == 1 and (simple := _SIMPLE.get(next(iter(kinds)))):
            return pl.Series(name, values, simple)
        if kinds <= {int, float} and all(abs(v) < 2**53 for v in values if type(v) is int):
            return pl.Series(name, values, pl.Float64)
        are_times = all(issubclass(kind, datetime.datetime) for kind in kinds)
        if are_times and len({value.tzinfo is None for value in values if value}) == 1:
            return pl.Series(name, values)
    return _strings(values, name)


def _starts_with_vector(values: list) -> bool:
    """Return whether these lists are embeddings, which as strings would take long to read."""
    first = plain(next(row for row in values if row is not None))
    if not isinstance(first, list) or len(first) < _SHORTEST_VECTOR:
        return False
    return any(type(item) is float and not item.is_integer() for item in first)


def _are_integers(items: list) -> bool:
    return bool(items) and all(type(item) is int and abs(item) < 2**63 for item in items)


def _strings(values: list, name: str) -> pl.Series:
    return pl.Series(name, [as_text(value) for value in values], pl.String)


def _lists(values: list, name: str) -> pl.Series:
    rows = [value if value is None or isinstance(value, list) else [value] for value in values]
    return list_series(name, [row and [as_text(item) for item in row] for row in rows])


def list_series(name: str, rows: list) -> pl.Series:
    """Return a List(String) column. polars' own way builds a Series per row, which is slow."""
    if len(rows) < 50:
        return pl.Series(name, rows, pl.List(pl.String))
    lengths = np.array([len(row or ()) for row in rows])
    items = pl.Series("item", [item for row in rows if row for item in row], pl.String)
    owners = pl.Series("row", np.repeat(np.arange(len(rows)), lengths)).set_sorted()
    filled = pl.DataFrame([owners, items]).group_by("row", maintain_order=True).agg("item")["item"]
    choices = pl.concat([list_series("item", [[], None]), filled])
    missing = np.array([row is None for row in rows])
    return choices.gather(np.where(lengths > 0, np.cumsum(lengths > 0) + 1, missing)).alias(name)


def like_input(table: pl.DataFrame, frame: Any) -> Any:
    """Return the table as pandas if `frame` is, under the index of the rows in its `row` column."""
    if not hasattr(frame, "iloc"):
        return table
    import pandas as pd

    # polars' own conversion needs pyarrow.
    columns = {column.name: column.to_list() for column in table}
    return pd.DataFrame(columns, index=frame.index[table["row"].to_numpy().astype(int) - 1])
