"""Several labels a row, as people and programs write them: lists, delimited cells and ticks."""

import ast
import json
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from textprior.inference.cells import CellError, plain, tidy, written_list
from textprior.inference.numbers import is_missing
from textprior.runtime.display import quoted
from textprior.table.frames import as_frame, as_series

_YES = {"1", "1.", "1.0", "true", "yes", "y", "x", "✓", "✔", "checked", "wahr", "vrai", "ja"}
_NO = {"0", "0.", "0.0", "false", "no", "n", "unchecked", "falsch", "faux", "nein", "non", "off"}
_BITS = {"0": 0, "0.0": 0, "false": 0, "1": 1, "1.0": 1, "true": 1}

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_QUOTED_ITEM = re.compile(_QUOTED, re.DOTALL)
_NUMPY_SCALAR = re.compile(rf"np\.\w+\(({_QUOTED}|[^()]*)\)")
# What NumPy, Spark, R and Label Studio put around a list.
_WRAPPERS = [
    re.compile(r"(?:array|list|set|frozenset)\(([\[{].*[\]}])(?:,\s*dtype=.*)?\)", re.DOTALL),
    re.compile(r'\{"choices": ?(\[.*\])\}', re.DOTALL),
    re.compile(r"(?:WrappedArray|ArraySeq|List|set|c)\((.*)\)", re.DOTALL),
    re.compile(r"character\(0()\)"),
    re.compile(r"""\(((?:["'].*|-?[0-9.]+,.*)?)\)""", re.DOTALL),  # a tuple
]
_NUMBER = r"-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]*)?"
_NUMBERS = re.compile(rf"\s*(?:(?:{_NUMBER}|True|False)(?:[\s,]+|$))+")
_BRACKETED = r'(?<!:)\([^()]*\)|\[[^\[\]]*\]|（[^（）]*）|"[^"]*"'


def label_series(values: Any, name: str = "label") -> pl.Series:
    """Return labels in any form as one Series, which can be sliced and split like single labels.

    A frame of 0/1 columns becomes a Struct, and a matrix in any form an Array.
    """
    if isinstance(values, Mapping) or (hasattr(values, "columns") and len(values.shape) == 2):
        frame = as_frame(dict(values.items())) if hasattr(values, "items") else pl.DataFrame(values)
        if frame.width != 1 or all(map(_is_flag, frame.to_series())):
            return frame.to_struct(name)
        values = frame.to_series()
    if len(getattr(values, "shape", ())) == 2:
        matrix = values.toarray() if hasattr(values, "toarray") else np.asarray(values)
        if matrix.dtype.kind in "biuf":
            return pl.Series(name, matrix)
        values = matrix.tolist()
    own = getattr(values, "name", None)
    series = as_series(values, own if isinstance(own, str) and own else name)
    return _as_matrix(series) if series.dtype in (pl.List, pl.String) else series


def indicator_names(series: pl.Series) -> list:
    """Return the labels that the 0/1 columns stand for, if the series has such columns."""
    if isinstance(series.dtype, pl.Struct):
        return [field.name for field in series.dtype.fields]
    return list(range(series.dtype.size)) if isinstance(series.dtype, pl.Array) else []


def label_rows(series: pl.Series, separator: str | None, names: list) -> list[list | None]:
    """Return each row's labels, or None where nobody looked. `names` are those of 0/1 columns."""
    if not names:
        cells = series.to_list()
        texts = {cell for cell in cells if isinstance(cell, str)}
        known = {text: _labels_of(text, separator) for text in texts}
        return [known[c] if isinstance(c, str) else _labels_of(plain(c), separator) for c in cells]
    is_struct = series.dtype == pl.Struct
    columns = series if is_struct else series.arr.to_struct(list(map(str, names)))
    flags = np.column_stack([_flags(column) for column in columns.struct.unnest()])
    # A survey marks the ticks and leaves the rest blank, so it never says no.
    if is_struct and (flags == 1).any() and not (flags == 0).any():
        flags = np.nan_to_num(flags)
    unseen = np.isnan(flags).any(axis=1)
    return [
        None if null else [names[place] for place in np.flatnonzero(row)]
        for row, null in zip(flags, unseen, strict=True)
    ]


def printed_list(text: str, separator: str | None = None) -> list | None:
    """Return the items of a list as some program prints it, or None if the text is no list."""
    text = _NUMPY_SCALAR.sub(r"\1", text.strip())
    for wrapper in _WRAPPERS:
        if found := wrapper.fullmatch(text):
            text = found[1] if found[1].startswith(("[", "{")) else f"[{found[1]}]"
            break
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    inside = text[1:-1]
    unquoted = _QUOTED_ITEM.sub("", inside)
    # Objects and spans, and `[a];[b]`, are no lists of labels.
    if re.search(r"[\[\]{}]|^\s*:", unquoted):
        return None
    if not unquoted.replace(",", "").strip():
        return [_unquoted(item) for item in _QUOTED_ITEM.findall(inside)]
    items = written_list(f"[{inside.strip()}]")
    if isinstance(items, list):
        return items
    if _NUMBERS.fullmatch(inside):
        return [ast.literal_eval(item) for item in inside.replace(",", " ").split()]
    parts = _split(inside, separator if separator and separator in inside else ",")
    return [_unquoted(part) for part in parts if part not in ("NULL", "null", "None", "nan")]


def _labels_of(cell: Any, separator: str | None) -> list | None:
    if isinstance(cell, str):
        items = printed_list(cell, separator)
        if items is None and separator:
            items = _split(cell, separator)
        cell = cell if items is None else items
    if not isinstance(cell, list):
        return [_hashable(cell)] if tidy(cell) else None
    return [_hashable(item) for item in cell if tidy(item)]


def _hashable(label: Any) -> bool | int | float | str:
    return label if isinstance(label, bool | int | float) else tidy(label)


def _split(text: str, separator: str) -> list[str]:
    """Split where the separator is outside brackets and quotes, as in `Faults (crash, hang)`."""
    parts, start = [], 0
    for found in re.finditer(f"({re.escape(separator)})|{_BRACKETED}", text):
        if found[1]:
            parts.append(text[start : found.start()])
            start = found.end()
    parts = [part.strip() for part in [*parts, text[start:]]]
    return [_unquoted(part) if separator in part else part for part in parts]


def _unquoted(item: str) -> str:
    if not _QUOTED_ITEM.fullmatch(item):
        return item
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
            return parse(item)
    return item[1:-1]


def _as_matrix(series: pl.Series) -> pl.Series:
    """Return rows such as `[0, 1, 1]` as an Array, and any other series as it is."""
    rows: list[list[int] | None] = []
    for cell in series:
        bits = _bits(cell.to_list() if isinstance(cell, pl.Series) else cell)
        if bits is None:
            return series
        rows.append(bits or None)
    filled = [row for row in rows if row]
    # [0, 1] in every row is no matrix, but a set of two labels.
    if all(row == [0, 1] for row in filled):
        return series
    width = len(filled[0])
    for number, row in enumerate(rows, 1):
        if row and len(row) != width:
            problem = f"has {len(row)} zeros and ones, where the first row has {width}."
            raise CellError.at(number, series.name, problem, " Give one for each label.")
    return pl.Series(series.name, rows, pl.Array(pl.Int64, width))


def _bits(cell: list | str | None) -> list[int] | None:
    """Return a cell's two or more zeros and ones, none if it is empty, or None if it has more."""
    if isinstance(cell, str):
        items = printed_list(cell)
        cell = re.findall(r"[^\s,;|]+", cell) if items is None else items
    texts = [tidy(item).lower() for item in cell or ()]
    if len(texts) == 1 or not all(text in _BITS for text in texts):
        return None
    return [_BITS[text] for text in texts]


def _is_flag(cell: Any) -> bool:
    return tidy(plain(cell)).lower() in ("", "nan", "yes", "no", *_BITS)


def _flags(column: pl.Series) -> np.ndarray:
    """Return 1, 0, or NaN for a blank."""
    if column.dtype.is_nested():
        column = pl.Series(column.name, list(map(tidy, column.to_list())), pl.String)
    cells = column.cast(pl.String).fill_null("").str.strip_chars().str.to_lowercase()
    values: dict[str, float] = {}
    others = []
    for text in cells.unique(maintain_order=True):
        if text in _YES or text in _NO:
            values[text] = float(text in _YES)
        elif text in ("", "nan"):
            values[text] = np.nan
        else:
            others.append(text)
    # A survey writes the option's own words as the tick.
    if len(others) == 1 and np.isnan(list(values.values())).all() and _is_option(others[0]):
        values[others.pop()] = 1.0
    if others:
        row = (cells == others[0]).arg_max() or 0
        problem = "With one column a label, each cell must be 0 or 1, or else a tick or a blank."
        raise CellError.at(row + 1, column.name, f"holds {quoted(column[row])}. {problem}")
    return cells.replace_strict(values, default=np.nan, return_dtype=pl.Float32).to_numpy()


def _is_option(text: str) -> bool:
    return not is_missing(text) and not re.fullmatch(r"[-+\d.,]+|not? .*", text)
