"""Columns of users' rows as lists of cells. No frame library is imported, or even called on a
pandas frame or a list: polars' thread pool does not survive a fork."""

from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from textprior.inference.cells import fold
from textprior.inference.nested import nested_cells, parent_of
from textprior.runtime.display import listed, quoted
from textprior.runtime.errors import InputError
from textprior.runtime.forks import require_polars


def cells_by_column(data: Any, names: Sequence[str]) -> list[list]:
    """The named columns of a frame, a dict of columns or a list of dicts.

    A list of texts is the column that is named first.
    """
    if type(data) is list and data:  # the usual rows of a service, in a tenth of the time
        kinds = set(map(type, data))
        if kinds == {str} and len(names) == 1:
            return [data]
        try:
            if kinds == {dict}:
                return [list(map(itemgetter(name), data)) for name in names]
        except KeyError:
            pass
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):  # polars' LazyFrame
        require_polars("Reading a LazyFrame", "Pass a list or a pandas frame. ")
        data = data.collect()
    if hasattr(data, "get_columns"):
        columns = [(column.name, column) for column in data.get_columns()]
    elif hasattr(data, "column_names") and hasattr(data, "__arrow_c_stream__"):
        columns = list(zip(data.column_names, data.columns, strict=True))
    elif isinstance(data, Mapping) or (hasattr(data, "iloc") and data.ndim == 2):
        columns = [(str(name), column) for name, column in data.items()]
    elif isinstance(data, str | bytes) or not _is_column(data):
        raise InputError(
            f"Expected a pandas or polars frame or a list of texts, not {type(data).__name__}. "
            "For one text, pass [text]."
        )
    else:
        cells = cells_of(data, names[0])
        if cells and all(isinstance(row, Mapping) for row in cells):
            return _of_records(cells, names)
        columns = [(names[0], cells)]
    return _of_columns(columns, names)


def cells_of(values: Any, name: str) -> list:
    """One column's values, from a list, an array or any library's series."""
    if isinstance(values, str | bytes | Mapping) or not _is_column(values):
        raise InputError(
            f"Column {quoted(name)} must hold one value per row, but is {type(values).__name__}. "
            "Pass a list, an array or a Series."
        )
    if len(shape := getattr(values, "shape", ())) > 1:
        if tuple(shape[1:]) != (1,) or hasattr(values, "toarray"):
            raise InputError(
                f"Column {quoted(name)} must hold one value per row, but has shape {shape}. "
                "Pass one column, or a frame whose columns have names."
            )
        values = np.asarray(values)[:, 0]
    dtype = getattr(values, "dtype", getattr(values, "type", None))
    if isinstance(dtype, np.dtype) and dtype.kind == "M":
        return np.asarray(values, "datetime64[us]").tolist()
    methods = (getattr(values, method, None) for method in ("tolist", "to_list", "to_pylist"))
    if (to_list := next(filter(None, methods), None)) is None:
        return list(values if isinstance(values, Iterable) else np.asarray(values))
    if str(dtype).lower() in ("float32", "float"):  # float32's 0.1 is 0.1, not 0.10000000149
        return [np.float32(cell) if type(cell) is float else cell for cell in to_list()]
    return to_list()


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


def _of_columns(columns: list[tuple[str, Any]], names: Sequence[str]) -> list[list]:
    present, by_name, found = [name for name, _ in columns], dict(columns), list[list]()
    for name in names:
        parent = parent_of(present, name)
        if present.count(own := parent or find_column(present, name)) > 1:
            raise InputError(f"Two columns are named {quoted(own)}. Rename one.")
        cells = cells_of(by_name[own], own)
        found.append(_inside(cells, parent, name) if parent else cells)
        if len(found[-1]) != len(found[0]):
            raise InputError(
                f"Column {quoted(own)} has {len(found[-1]):,} values and "
                f"{quoted(names[0])} has {len(found[0]):,}. Give one value per row."
            )
    return found


def _of_records(rows: list[Mapping], names: Sequence[str]) -> list[list]:
    """A key that a row lacks is a missing value, and rows may spell a key differently."""
    keys, found = {str(key): key for row in rows for key in row}, []
    for name in names:
        twins = [key for spelling, key in keys.items() if fold(spelling) == fold(name)]
        if len(twins) > 1 and all(len(row.keys() & twins) < 2 for row in rows):
            found.append([next((row[key] for key in twins if key in row), None) for row in rows])
        else:
            parent = parent_of(keys, name)
            key = keys[parent or find_column(list(keys), name)]
            cells = [row.get(key) for row in rows]
            found.append(_inside(cells, parent, name) if parent else cells)
    return found


def _inside(cells: list, parent: str, name: str) -> list:
    if (found := nested_cells(cells, parent, name)) is None:
        raise InputError(
            f"There is no column {quoted(name)}, and no cell of {quoted(parent)} has that key. "
            "Check its spelling."
        )
    return found


def _is_column(values: Any) -> bool:
    if isinstance(values, np.ndarray | np.generic):
        return values.ndim > 0
    return isinstance(values, Iterable) or hasattr(values, "__array__")
