"""Columns of users' rows as lists of cells. A dotted name is a key of nested objects.

No frame library is imported here, because polars' thread pool does not survive a fork.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any

import numpy as np

from textprior.inference.cells import fold, plain
from textprior.runtime.display import listed, quoted
from textprior.runtime.errors import InputError, Parameter
from textprior.runtime.forks import require_polars

_ABSENT = object()


def cells_by_column(data: Any, names: Sequence[str], vectors: Collection[str] = ()) -> list[list]:
    """Return the named columns of a frame, a dict of columns or a list of dicts.

    A list of texts is the column that is named first. `vectors` name columns of numbers' lists.
    """
    if type(data) is list:  # the usual rows of a service, in a tenth of the time
        kinds = set(map(type, data))
        if kinds == {str} and len(names) == 1:
            return [data]
        try:
            if kinds <= {dict}:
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
    return _of_columns(columns, names, vectors)


def cells_of(values: Any, name: str) -> list:
    """Return one column's values, from a list, an array or any library's series."""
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
    if isinstance(dtype, np.dtype) and dtype.kind in "Mm":  # nanoseconds would become integers
        return np.asarray(values, f"{dtype.kind}8[us]").tolist()
    methods = (getattr(values, method, None) for method in ("tolist", "to_list", "to_pylist"))
    to_list = next(filter(None, methods), None)
    if to_list is None:
        return list(values if isinstance(values, Iterable) else np.asarray(values))
    if str(dtype).lower() in ("float32", "float"):  # float32's 0.1 is 0.1, not 0.10000000149
        return [np.float32(cell) if type(cell) is float else cell for cell in to_list()]
    return to_list()


def find_column(columns: Sequence[str], name: str) -> str:
    """Return the column that `name` means, ignoring case and outer spaces."""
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
        "Use one of these; if the file has no header row, name its columns with ",
        Parameter("columns", ["A", "B", "C"]),
        ".",
    )


def _vector_cells(values: Any, name: str) -> list:
    """Return vectors as arrays if possible. Python's floats take eight times the memory."""
    kind = str(getattr(values, "dtype", ""))
    if isinstance(values, np.ndarray) and values.ndim == 2:
        return list(values)
    if kind.startswith("Array(Float"):  # polars' names for its types
        return list(values.arr.to_list().to_numpy())
    if kind.startswith("List(Float"):
        return list(values.to_numpy())
    return cells_of(values, name)


def _of_columns(
    columns: list[tuple[str, Any]], names: Sequence[str], vectors: Collection[str]
) -> list[list]:
    present = [name for name, _ in columns]
    by_name = dict(columns)
    found: list[list] = []
    for name in names:
        parent = parent_of(present, name)
        own = parent or find_column(present, name)
        if present.count(own) > 1:
            raise InputError(f"Two columns are named {quoted(own)}. Rename one.")
        read = _vector_cells if name in vectors else cells_of
        cells = read(by_name[own], own)
        found.append(_inside(cells, parent, name) if parent else cells)
        if len(found[-1]) != len(found[0]):
            raise InputError(
                f"Column {quoted(own)} has {len(found[-1]):,} values and "
                f"{quoted(names[0])} has {len(found[0]):,}. Give one value per row."
            )
    return found


def _of_records(rows: list[Mapping], names: Sequence[str]) -> list[list]:
    """A key that a row lacks is a missing value, and rows may spell a key differently."""
    keys = {str(key): key for row in rows for key in row}
    found = []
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
    found = nested_cells(cells, parent, name)
    if found is None:
        raise InputError(
            f"There is no column {quoted(name)}, and no cell of {quoted(parent)} has that key. "
            "Check its spelling."
        )
    return found


def _is_column(values: Any) -> bool:
    if isinstance(values, np.ndarray | np.generic):
        return values.ndim > 0
    return isinstance(values, Iterable) or hasattr(values, "__array__")


def parent_of(columns: Iterable[str], name: str) -> str | None:
    """Return the column whose objects `name` leads into, unless a column has that very name."""
    if "." not in name:
        return None
    path = fold(name) + "."
    found = [column for column in columns if path.startswith(fold(column) + ".")]
    parent = max(found, key=lambda column: len(fold(column)), default=None)
    return None if parent is None or fold(parent) == fold(name) else parent


def nested_cells(cells: list, parent: str, name: str) -> list | None:
    """Return what `via.channel` holds in each cell of `via`, or None if no cell has that key."""
    keys = fold(name).split(".")[parent.count(".") + 1 :]
    objects = list(map(_parsed, cells))
    found = [_follow(value, keys) for value in objects]
    filled = [value for value, cell in zip(found, objects, strict=True) if cell]
    if filled and all(value is _ABSENT for value in filled):
        return None
    return [None if value is _ABSENT else value for value in found]


def _parsed(cell: Any) -> Any:
    """Files hold objects as JSON text."""
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return plain(cell)


def _follow(value: Any, keys: list[str]) -> Any:
    if not keys or value is None:
        return value
    if isinstance(value, list):  # the key of each object, as one flat list
        parts = [_follow(_parsed(item), keys) for item in value]
        lists = [
            part if isinstance(part, list) else [part] for part in parts if part is not _ABSENT
        ]
        return [item for part in lists for item in part] if lists else _ABSENT
    if isinstance(value, Mapping):
        for key, inner in value.items():
            own = fold(str(key)).split(".")
            if keys[: len(own)] == own:
                return _follow(inner, keys[len(own) :])
    return _ABSENT
