"""Any kind of frame or column, as polars."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from textprior.runtime.errors import InputError
from textprior.table.cells import as_text, plain, tidy
from textprior.table.display import listed, quoted
from textprior.table.limits import check_width

_SIMPLE = {str: pl.String, int: pl.Int64, bool: pl.Boolean, datetime.date: pl.Date}


def as_frame(data: Any, text_column: str = "text") -> pl.DataFrame:
    """A polars or pandas frame, a dict of columns, a list of dicts or a list of texts."""
    if isinstance(data, pl.DataFrame):
        return data
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    if _is_pandas_frame(data) or isinstance(data, Mapping):
        return _from_columns([as_series(values, _name(key)) for key, values in data.items()])
    if hasattr(data, "column_names") and hasattr(data, "__arrow_c_stream__"):
        return pl.DataFrame(data)
    if isinstance(data, str | bytes) or not _is_column(data):
        raise InputError(
            f"Expected a pandas or polars frame or a list of texts, not {type(data).__name__}. "
            "For one text, pass [text]."
        )
    if not hasattr(data, "dtype") and not hasattr(data, "shape"):
        data = list(data)
        if data and all(isinstance(row, Mapping) for row in data):
            return from_records(data)
    return as_series(data, text_column).to_frame()


def as_series(values: Any, name: str) -> pl.Series:
    """One column. Values of one type keep it; a mix of types becomes strings."""
    if isinstance(values, pl.Series):
        if values.dtype != pl.Object:
            return values if values.name == name else values.alias(name)
        return _from_list(values.to_list(), name)
    if isinstance(values, str | bytes | Mapping) or not _is_column(values):
        raise InputError(
            f"Column {quoted(name)} must hold one value per row, but is {type(values).__name__}. "
            "Pass a list, an array or a Series."
        )
    shape = getattr(values, "shape", ())
    if len(shape) > 1:
        if tuple(shape[1:]) != (1,) or hasattr(values, "toarray"):
            raise InputError(
                f"Column {quoted(name)} must hold one value per row, but has shape {shape}. "
                "Pass one column, or a frame whose columns have names."
            )
        return as_series(np.asarray(values)[:, 0], name)
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufM":
        array = np.asarray(values, "datetime64[us]" if dtype.kind == "M" else None)
        return pl.Series(name, array, nan_to_null=True)
    for method in ("tolist", "to_pylist"):
        if hasattr(values, method):
            return _from_list(getattr(values, method)(), name)
    return _from_list(list(values if isinstance(values, Iterable) else np.asarray(values)), name)


def from_records(rows: Sequence[Mapping]) -> pl.DataFrame:
    """Rows as dicts. A key that a row lacks is a missing value."""
    keys = list({key: None for row in rows for key in row})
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


def fold(name: str) -> str:
    """The form in which column names are compared."""
    return tidy(name).casefold()


def find_column(columns: Sequence[str], name: str) -> str:
    """The column that `name` means, ignoring case and outer spaces."""
    if name in columns:
        return name
    found = [column for column in columns if fold(column) == fold(name)]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(
            f"Columns {listed(found)} all match {quoted(name)}. Rename one, or spell it exactly."
        )
    present = listed(list(columns), 20) or "none"
    raise InputError(
        f"There is no column {quoted(name)}. The columns are {present}. "
        "Use one of these; if the file has no header row, name its columns with --columns A,B,C."
    )


def common_type(types: Iterable[pl.DataType]) -> pl.DataType:
    """The type that `as_series` would give to a mix of values of these types."""
    kinds = {kind for kind in types if kind != pl.Null}
    if len(kinds) < 2:
        return kinds.pop() if kinds else pl.Null()
    if all(kind.is_integer() or kind.is_float() for kind in kinds):
        return pl.Float64() if any(kind.is_float() for kind in kinds) else pl.Int64()
    return pl.List(pl.String) if any(kind == pl.List for kind in kinds) else pl.String()


def convert(column: pl.Series, kind: pl.DataType) -> pl.Series:
    """A column as a type that `common_type` chose."""
    if column.dtype == kind:
        return column
    if kind == pl.String:
        return _strings(column.to_list(), column.name)
    return _lists(column.to_list(), column.name) if kind == pl.List else column.cast(kind)


def concat(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames end to end, matched by column name. A column that one lacks is missing there."""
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
        columns.append(pl.concat([convert(part, kind) for part in parts], rechunk=True))
    return pl.DataFrame(columns)


def _name(key: Any) -> str:
    return as_text(str(key)) or ""


def _too_long_for_float(column: pl.Series) -> bool:
    return column.dtype.is_integer() and bool((column.cast(pl.Float64).abs() >= 2**53).any())


def _is_pandas_frame(data: Any) -> bool:
    return hasattr(data, "iloc") and data.ndim == 2


def _is_column(values: Any) -> bool:
    if isinstance(values, np.ndarray | np.generic):
        return values.ndim > 0
    return isinstance(values, Iterable) or hasattr(values, "__array__")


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
    if not kinds <= _SIMPLE.keys():
        values = [value if type(value) is str else plain(value) for value in values]
        kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pl.Series(name, values, pl.Null)
    if list in kinds:
        return _lists(values, name)
    # Integers past 64 bits, lone surrogates and mixed time zones become strings.
    with suppress(OverflowError, TypeError, ValueError, pl.exceptions.PolarsError):
        if len(kinds) == 1 and (simple := _SIMPLE.get(next(iter(kinds)))):
            return pl.Series(name, values, simple)
        if kinds <= {int, float} and all(abs(v) < 2**53 for v in values if type(v) is int):
            return pl.Series(name, values, pl.Float64)
        if all(issubclass(kind, datetime.datetime) for kind in kinds):
            return pl.Series(name, values)
    return _strings(values, name)


def _strings(values: list, name: str) -> pl.Series:
    return pl.Series(name, [as_text(value) for value in values], pl.String)


def _lists(values: list, name: str) -> pl.Series:
    rows = [value if value is None or isinstance(value, list) else [value] for value in values]
    return list_series(name, [row and [as_text(item) for item in row] for row in rows])


def list_series(name: str, rows: list) -> pl.Series:
    """A List(String) column. polars' own constructor builds a Series per row, which is slow."""
    if len(rows) < 50:
        return pl.Series(name, rows, pl.List(pl.String))
    lengths = np.array([len(row or ()) for row in rows])
    items = pl.Series("item", [item for row in rows if row for item in row], pl.String)
    owners = pl.Series("row", np.repeat(np.arange(len(rows)), lengths)).set_sorted()
    filled = pl.DataFrame([owners, items]).group_by("row", maintain_order=True).agg("item")["item"]
    choices = pl.concat([list_series("item", [[], None]), filled])
    missing = np.array([row is None for row in rows])
    return choices.gather(np.where(lengths > 0, np.cumsum(lengths > 0) + 1, missing)).alias(name)
