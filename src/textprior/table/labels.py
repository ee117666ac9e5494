"""Labels: which spellings are one class, and in what order the classes stand."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from textprior.inference.cells import plain, tidy
from textprior.inference.rows import find_column
from textprior.inference.targets import label_name
from textprior.runtime.display import listed, quoted
from textprior.runtime.errors import InputError, warn
from textprior.table import label_checks
from textprior.table.frames import as_series

Label = bool | int | float | str

_NUMBER = re.compile(
    r"[+-]?(?:[0-9]{1,60}(?:\.[0-9]{0,60})?|\.[0-9]{1,60})(?:[eE][+-]?[0-9]{1,2})?"
)
_WHOLE = re.compile(r"[+-]?[0-9]{1,60}\.0")


class LabelSet:
    """The classes of a model.

    classes: the labels, with the type and spelling that training gave them.
    names: the same as strings.
    values: the positions of ordered labels, or None.
    """

    multilabel: ClassVar[bool] = False

    def __init__(self, classes: Sequence[Label], values: Sequence[float] | None = None) -> None:
        self._labels = list(classes)
        self._spellings = Spellings(classes)
        self.classes = np.array(classes)
        self.names = list(map(label_name, classes))
        self.values = None if values is None else np.array(values, dtype=float)

    @classmethod
    def fit(cls, values: Any, order: Sequence[Any] | None = None, column: str = "label") -> Self:
        """Find the classes of the training rows. Empty labels belong to none."""
        return cls.of_counts(count_cells(values, column), order, column)

    @classmethod
    def of_counts(cls, counts: Mapping[Any, int], order: Sequence[Any] | None, column: str) -> Self:
        """From `count_cells`, which may be added up over the parts of a table."""
        labels, sizes = find_classes(counts.items())
        label_checks.check_classes(labels, sizes, column)
        labels = sort_labels(labels) if order is None else _in_order(labels, order)
        numbers = [number for label in labels if (number := _value(label)) is not None]
        positions: list[float] | None = None
        # Two spellings of one number are codes, such as 1.1 and 1.10, and not points on a scale.
        if len(set(numbers)) == len(labels) and sorted(numbers) in (numbers, numbers[::-1]):
            positions = list(map(float, numbers))
        elif order is not None:
            positions = list(range(len(labels)))
        return cls(labels, positions)

    def __len__(self) -> int:
        return len(self._labels)

    def encode(self, values: Any) -> np.ndarray:
        """The class index of each label; -1 for one that is empty or unknown."""
        return _each(values, self._spellings.find, np.int64)

    def is_empty(self, values: Any) -> np.ndarray:
        """Which rows nobody labelled."""
        return is_empty(values)

    def is_ignored(self, values: Any, ignored: Sequence[Any]) -> np.ndarray:
        """Which labels mean one of those that training left out, and not a class."""
        known = Spellings([*self._labels, *ignored])
        return _each(values, lambda label: known.find(label) >= len(self), np.bool_)

    def columns(self, name: str) -> list[str]:
        """The columns to read from a file whose labels go by `name`."""
        return [name]

    def labels_in(self, frame: pl.DataFrame, name: str) -> pl.Series:
        return frame[find_column(frame.columns, name)]

    def state(self) -> dict[str, Any]:
        values = None if self.values is None else self.values.tolist()
        return {"classes": list(self._labels), "values": values}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(state["classes"], state["values"])


class Spellings:
    """The one rule by which a spelling names a label: as written, or else by a number's value."""

    def __init__(self, labels: Sequence[Any]) -> None:
        self._places: dict[str, int] = {}
        for place, label in enumerate(labels):
            self._places.setdefault(_key(label), place)
        self._by_value: dict[Decimal | None, int] = {None: -1}
        for key, place in self._places.items():
            value = _value(key)
            self._by_value[value] = -1 if value in self._by_value else place

    def find(self, label: Any) -> int:
        """Its place; -1 if no label is spelt so, and none or several have its value."""
        place = self._places.get(_key(label))
        return self._by_value.get(_value(label), -1) if place is None else place


def count_cells(values: Any, column: str) -> dict[Any, int]:
    """The rows of each distinct label, as it is written."""
    distinct, codes = _distinct(values, column)
    return dict(zip(distinct, np.bincount(codes).tolist(), strict=True))


def find_classes(counts: Iterable[tuple[Any, int]]) -> tuple[list[Label], list[int]]:
    """From each distinct cell and its number of rows: the classes as first spelt, and theirs."""
    spellings: dict[str, list[Label]] = {}
    sizes: dict[str, int] = {}
    for value, size in counts:
        if key := _key(value):
            label = value if isinstance(value, bool | int | float) else tidy(value)
            spellings.setdefault(key, []).append(label)
            sizes[key] = sizes.get(key, 0) + size
    label_checks.warn_of_twins(list(spellings.values()), _value)
    return [found[0] for found in spellings.values()], list(sizes.values())


def sort_labels(labels: list[Label]) -> list[Label]:
    """By value if all are numbers."""
    if any(_value(label) is None for label in labels):
        return sorted(labels, key=str)
    return sorted(labels, key=lambda label: (_value(label), str(label)))


def is_empty(values: Any) -> np.ndarray:
    """Which labels are null, NaN or only spaces."""
    return _each(values, lambda label: not tidy(label), np.bool_)


def matches(values: Any, spellings: Sequence[Any]) -> np.ndarray:
    """Which labels of a whole column are named by one of `spellings`."""
    distinct, codes = _distinct(values, _name(values))
    known = Spellings(distinct)
    named = {known.find(plain(spelling)) for spelling in spellings}
    return np.array([known.find(label) in named for label in distinct], dtype=bool)[codes]


def _key(label: Any) -> str:
    """Labels with equal keys are one class: 0, `0` and `0.0`; True and `TRUE`."""
    text = tidy(label)
    if _WHOLE.fullmatch(text):
        return text.removesuffix(".0")
    return text.lower() if text.lower() in ("true", "false") else text


def _value(label: Any) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text := tidy(label)) else None


def _name(values: Any) -> str:
    return str(getattr(values, "name", None) or "label")


def _each(values: Any, function: Callable[[Any], Any], dtype: type) -> np.ndarray:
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
            f"For several labels a row, use --labels {name} (multilabel=True in Python)."
        )
    if column.dtype == pl.Float32:
        column = column.cast(pl.String).cast(pl.Float64)
    if column.dtype.is_float() and column.is_infinite().any():
        raise InputError(f"Column {quoted(name)} holds an infinite label. Remove those rows.")
    index: dict[Any, int] = {}
    cells = (column.fill_nan(None) if column.dtype.is_float() else column).to_list()
    codes = np.array([index.setdefault(cell, len(index)) for cell in cells], dtype=np.int64)
    return list(index), codes


def _in_order(labels: list[Label], order: Sequence[Any]) -> list[Label]:
    if isinstance(order, str) or not hasattr(order, "__iter__"):
        raise InputError("order must be a list of labels, such as ['low', 'mid', 'high'].")
    entries = [plain(entry) for entry in order]
    places = list(map(Spellings(labels).find, entries))
    found = [place for place in places if place >= 0]
    if len(set(found)) < len(found) or len(set(map(_key, entries))) < len(entries):
        raise InputError(f"The order {listed(entries)} names a label twice. Name each once.")
    if missing := [labels[place] for place in sorted(set(range(len(labels))) - set(found))]:
        raise InputError(f"The order lacks {listed(missing)}. List every class, lowest first.")
    if unused := [entry for entry, place in zip(entries, places, strict=True) if place < 0]:
        warn(f"The order names {listed(unused)}, which no training row has.")
    return [labels[place] for place in found]
