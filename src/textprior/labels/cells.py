"""Cells of labels: which spellings are one class, and what is refused or warned of."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from textprior.inference.cells import ids_in, plain, tidy
from textprior.inference.folding import normalize
from textprior.inference.rows import find_column
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError, Parameter, warn
from textprior.table.frames import as_series
from textprior.table.label_sets import printed_list
from textprior.table.options import MAX_CLASSES

Label = bool | int | float | str

_NUMBER = re.compile(
    r"[+-]?(?:[0-9]{1,60}(?:\.[0-9]{0,60})?|\.[0-9]{1,60})(?:[eE][+-]?[0-9]{1,2})?"
)
_WHOLE = re.compile(r"[+-]?[0-9]{1,60}\.0")
_JOINER = re.compile(r"(?<=\w)[\s_-]+(?=\w)")
# An object, or a span of text such as [0, 5, "NAME"].
_OBJECT = re.compile(r"""(?:\[\s*)?\{\s*["'][^"']*["']\s*:|\[+[0-9]+, ?[0-9]+, ?["']""")


class Spellings:
    """The one rule by which a spelling names a label: as written, or else by a number's value."""

    def __init__(self, labels: Sequence[Any]) -> None:
        self._places: dict[str, int] = {}
        for place, label in enumerate(labels):
            self._places.setdefault(label_key(label), place)
        self._by_value: dict[Decimal | None, int] = {None: -1}
        for key, place in self._places.items():
            value = number_in(key)
            self._by_value[value] = -1 if value in self._by_value else place

    def find(self, label: Any) -> int:
        """Its place; -1 if no label is spelt so, and none or several have its value."""
        place = self._places.get(label_key(label))
        return self._by_value.get(number_in(label), -1) if place is None else place


def count_cells(values: Any, column: str) -> dict[Any, int]:
    """The rows of each distinct label, as it is written."""
    distinct, codes = _distinct(values, column)
    return dict(zip(distinct, np.bincount(codes).tolist(), strict=True))


def find_classes(counts: Iterable[tuple[Any, int]]) -> tuple[list[Label], list[int]]:
    """From each distinct cell and its number of rows: the classes as first spelt, and theirs."""
    spellings: dict[str, list[Label]] = {}
    sizes: dict[str, int] = {}
    for value, size in counts:
        if key := label_key(value):
            label = value if isinstance(value, bool | int | float) else tidy(value)
            spellings.setdefault(key, []).append(label)
            sizes[key] = sizes.get(key, 0) + size
    warn_of_twins(list(spellings.values()))
    return [found[0] for found in spellings.values()], list(sizes.values())


def sort_labels(labels: list[Label]) -> list[Label]:
    """By value if all are numbers."""
    if any(number_in(label) is None for label in labels):
        return sorted(labels, key=str)
    return sorted(labels, key=lambda label: (number_in(label), str(label)))


def is_empty(values: Any) -> np.ndarray:
    """Which labels are null, NaN or only spaces."""
    return map_cells(values, lambda label: not tidy(label), np.bool_)


def matches(values: Any, spellings: Sequence[Any]) -> np.ndarray:
    """Which labels of a whole column are named by one of `spellings`."""
    distinct, codes = _distinct(values, _name(values))
    known = Spellings(distinct)
    named = {known.find(plain(spelling)) for spelling in spellings}
    return np.array([known.find(label) in named for label in distinct], dtype=bool)[codes]


def label_key(label: Any) -> str:
    """Labels with equal keys are one class: 0, `0` and `0.0`; True and `TRUE`."""
    text = tidy(label)
    if _WHOLE.fullmatch(text):
        return text.removesuffix(".0")
    return text.lower() if text.lower() in ("true", "false") else text


def number_in(label: Any) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text := tidy(label)) else None


def _name(values: Any) -> str:
    return str(getattr(values, "name", None) or "label")


def map_cells(values: Any, function: Callable[[Any], Any], dtype: type) -> np.ndarray:
    distinct, codes = _distinct(values, _name(values))
    return np.array(list(map(function, distinct)), dtype=dtype)[codes]


def _distinct(values: Any, name: str) -> tuple[list, np.ndarray]:
    """The distinct values in order of appearance, and each row's index among them."""
    column = as_series(values, name)
    # Labelling tools write even a single choice as a list.
    if column.dtype == pl.List and not (column.list.len() > 1).any():
        column = column.list.first()
    if column.dtype.is_nested():
        raise InputError(
            f"Column {quoted(name)} holds lists or objects, but a row can have only one label. "
            "For several labels a row, use ",
            Parameter("multilabel", True, name),
            ".",
        )
    if column.dtype == pl.Float32:
        column = column.cast(pl.String).cast(pl.Float64)
    if column.dtype.is_float() and column.is_infinite().any():
        raise InputError(f"Column {quoted(name)} holds an infinite label. Remove those rows.")
    index: dict[Any, int] = {}
    cells = (column.fill_nan(None) if column.dtype.is_float() else column).to_list()
    codes = np.array([index.setdefault(cell, len(index)) for cell in cells], dtype=np.int64)
    return list(index), codes


def label_columns(frame: pl.DataFrame, names: Sequence[str], indicators: bool = False) -> pl.Series:
    """Return one column's cells, or several columns as one Series of structs."""
    columns = {name: frame[find_column(frame.columns, name)] for name in names}
    if len(columns) == 1 and not indicators:
        return columns[names[0]]
    return pl.DataFrame(columns).to_struct(",".join(names))


def check_labels(labels: Sequence[Any], column: str) -> None:
    """For any number of labels a row."""
    if objects := [label for label in labels if _OBJECT.match(str(label))]:
        raise InputError(
            f"Column {quoted(column)} holds objects, such as {quoted(objects[0])}, and not labels. "
            "Name the key that holds the label, as in ",
            Parameter("y", f"{column}.KEY"),
            "; for several labels a row, use ",
            Parameter("multilabel"),
            ". Labels of spans cannot be learnt.",
        )
    if len(labels) > MAX_CLASSES:
        raise InputError(
            f"Column {quoted(column)} has {len(labels):,} classes, past the limit of "
            f"{MAX_CLASSES:,}. Merge or leave out the rare ones."
        )


def warn_of_sets(labels: Sequence[Any], column: str) -> None:
    """`['a', 'b']` or `a;b`. Other marks occur in single labels too, so a part must recur."""
    texts = [label for label in labels if isinstance(label, str)]
    sets: list[tuple[str, Any]] = [
        (text, True) for text in texts if len(printed_list(text) or ()) > 1
    ]
    for mark in ";|,#":
        parts = {text: ids_in(text, mark) for text in texts}
        uses = Counter(part for own in parts.values() for part in own)
        sets += [
            (text, mark)
            for text, own in parts.items()
            if len(own) > 1 and (mark == ";" or any(uses[part] > 1 for part in own))
        ]
    if sets:
        warn(
            f"Cells of {quoted(column)} such as {quoted(sets[0][0])} look like sets of labels, but "
            "each is read as one label. For several labels a row, use ",
            Parameter("multilabel", sets[0][1], column),
            ".",
        )


def warn_of_twins(classes: Sequence[list]) -> None:
    """`classes` holds the spellings of each class."""
    if merged := [forms for found in classes if len(forms := dict.fromkeys(found)) > 1]:
        warn(f"Labels with one value are read as one class: {_pairs(merged)}.")
    alike: dict[Any, list] = {}
    for label, *_ in classes:
        loose: Any = number_in(label)
        if loose is None:
            text = normalize("NFKC", str(label)).casefold().removesuffix(".")
            loose = _JOINER.sub("", text)
        alike.setdefault(loose, []).append(label)
    if twins := [group for group in alike.values() if len(group) > 1]:
        warn(
            f"These labels are nearly the same, and are kept as separate classes: {_pairs(twins)}. "
            "If they mean one class, spell them alike."
        )


def _pairs(groups: list) -> str:
    shown = "; ".join(" and ".join(map(quoted, list(group)[:4])) for group in groups[:5])
    return shown if len(groups) <= 5 else f"{shown}; and {len(groups) - 5:,} more"
