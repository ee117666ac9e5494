"""Which columns a model reads, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, combinations
from typing import Any, Self

import numpy as np

from textprior.inference.cells import as_text, ids_in, plain
from textprior.inference.dataset import Dataset, objects
from textprior.inference.dates import ISO, checked_format, read_dates, settle_format, show_date
from textprior.inference.numbers import (
    checked_mark,
    count_infinite,
    read_numbers,
    settle_mark,
    show_number,
)
from textprior.inference.rounded import warn_of_rounded_ids
from textprior.inference.rows import cells_by_column, fold
from textprior.inference.tokens import LATEST_RULES
from textprior.runtime.display import counted, quoted
from textprior.runtime.errors import InputError, warn


@dataclass(frozen=True)
class Schema:
    """Text columns, metadata columns, and the separator of each multi-valued one.

    number: column → its decimal mark. date: column → its format. None is not yet `settled`.
    """

    text: tuple[str, ...]
    meta: tuple[str, ...]
    multi: dict[str, str]
    token_rules: int = LATEST_RULES
    number: dict[str, str | None] = field(default_factory=dict)
    date: dict[str, str | None] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        text: str | Sequence[str],
        meta: str | Sequence[str] | None = None,
        multi: Mapping[str, str] | None = None,
        number: str | Sequence[str] | Mapping[str, str | None] | None = None,
        date: str | Sequence[str] | Mapping[str, str | None] | None = None,
    ) -> Self:
        """Check the user's choice of columns. A column in `multi` is metadata too."""
        texts, fields = _names(text, "text"), _names(meta, "meta")
        if not texts:
            raise InputError("Name at least one text column.")
        if multi is not None and not isinstance(multi, Mapping):
            raise InputError("multi must map columns to separators, as in {'tags': ';'}.")
        separators = {}
        for name, separator in (multi or {}).items():
            if not isinstance(separator, str) or not separator:
                raise InputError(f"Give a separator for {quoted(name)}, as in --multi tags=';'.")
            fields.setdefault(fold(str(name)), str(name))
            separators[fields[fold(str(name))]] = separator
        numbers, dates = _names(number, "number"), _names(date, "date")
        roles = {"text": texts, "metadata": fields, "a number": numbers, "a date": dates}
        for (role, names), (other, more) in combinations(roles.items(), 2):
            for key in names.keys() & more.keys():
                raise InputError(
                    f"Column {quoted(names[key])} is given as both {role} and {other}. Choose one."
                )
        marks = number if isinstance(number, Mapping) else {}
        formats = date if isinstance(date, Mapping) else {}
        return cls(
            tuple(texts.values()),
            tuple(fields.values()),
            separators,
            number={name: checked_mark(marks.get(name), name) for name in numbers.values()},
            date={name: checked_format(formats.get(name), name) for name in dates.values()},
        )

    def settled(self, data: Any) -> Self:
        """With the format of each number and date decided by these training rows, and announced."""
        if not self.number and not self.date:
            return self
        cells = dict(zip(self.columns, cells_by_column(data, self.columns), strict=True))
        number = {name: m or settle_mark(cells[name], name) for name, m in self.number.items()}
        date = {name: f or settle_format(cells[name], name) for name, f in self.date.items()}
        schema = replace(self, number={**number}, date={**date})
        for name in (*number, *date):
            known = schema.values(name, cells[name])
            gaps = np.flatnonzero(np.isnan(known))
            if infinite := count_infinite(cells[name][row] for row in gaps):
                rows = counted(infinite, "row")
                warn(f"Column {quoted(name)} is infinite in {rows}, which counts as missing.")
            if (distinct := len(np.unique(known))) < 2 and len(known) > 1:
                holds = "is empty" if distinct and np.isnan(known[0]) else "has one value"
                warn(f"Column {quoted(name)} {holds} in every row, so it can add nothing.")
        return schema

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.text, *self.meta, *self.number, *self.date)

    def dataset(self, data: Any, first_row: int = 1) -> Dataset:
        """These rows, under this schema's names. Messages count them from `first_row`."""
        cells = dict(zip(self.columns, cells_by_column(data, self.columns), strict=True))
        for name in self.meta:
            warn_of_rounded_ids(cells[name], name)
        return Dataset(
            texts={name: objects(list(map(_text, cells[name]))) for name in self.text},
            fields={name: read_ids(cells[name], self.multi.get(name)) for name in self.meta},
            token_rules=self.token_rules,
            numbers={n: self.values(n, cells[n], first_row) for n in (*self.number, *self.date)},
            dates=frozenset(self.date),
        )

    def values(self, column: str, cells: Sequence[Any], first_row: int = 1) -> np.ndarray:
        """Cells of a number or date column as floats, with NaN for missing."""
        if column in self.date:
            return read_dates(cells, column, self.date[column] or ISO, first_row)
        return read_numbers(cells, column, self.number[column] or ".", first_row)

    def show(self, column: str, value: float) -> str:
        """One of `values`, for people. A missing one is empty."""
        return show_date(value) if column in self.date else show_number(value)

    def describe(self) -> dict[str, Any]:
        formats = {"number": dict(self.number), "date": dict(self.date)}
        columns = {"text": list(self.text), "meta": list(self.meta), "multi": dict(self.multi)}
        return columns | {role: found for role, found in formats.items() if found}

    def state(self) -> dict[str, Any]:
        return self.describe() | {"token_rules": self.token_rules}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        number, date = state.get("number"), state.get("date")
        schema = cls.of(state["text"], state["meta"], state["multi"], number, date)
        return replace(schema, token_rules=state.get("token_rules", 1))


def read_ids(cells: Sequence[Any], separator: str | None = None) -> np.ndarray:
    """Each row's distinct ids, as a tuple."""
    known: dict[str | int, tuple[str, ...]] = {}
    if set(map(type, cells)) == {str}:
        known = {cell: tuple(ids_in(as_text(cell), separator)) for cell in set(cells)}
        return objects(list(map(known.__getitem__, cells)))

    items = _ItemIds(separator)

    def ids(cell: Any) -> tuple[str, ...]:
        if isinstance(cell, np.ndarray) and cell.dtype.kind in "OUi":
            cell = cell.tolist()
        if type(cell) is list and set(map(type, cell)) <= {str, int}:
            return tuple(dict.fromkeys(chain.from_iterable(map(items.__getitem__, cell))))
        if type(cell) is not str and type(cell) is not int:
            return tuple(ids_in(plain(cell), separator))
        if cell not in known:
            known[cell] = tuple(ids_in(as_text(cell), separator))
        return known[cell]

    return objects(list(map(ids, cells)))


class _ItemIds(dict[str | int, list[str]]):
    """The ids in each distinct item of a column of lists, read once and shared by its rows."""

    def __init__(self, separator: str | None) -> None:
        self.separator = separator

    def __missing__(self, item: str | int) -> list[str]:
        self[item] = ids_in([as_text(item)], self.separator)
        return self[item]


def _text(cell: Any) -> str:
    """A list in a text column is its lines."""
    if type(cell) is str:
        return cell if cell.isascii() else as_text(cell) or ""
    lines = value if isinstance(value := plain(cell), list) else [value]
    return "\n".join(as_text(line) or "" for line in lines)


def _names(names: Any, parameter: str) -> dict[str, str]:
    """Distinct names, keyed by their folded form."""
    if names is None:
        return {}
    given = list(names) if hasattr(names, "__iter__") and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) and name.strip() for name in given):
        raise InputError(f"{parameter} must be a column name or a list of them, not {names!r}.")
    distinct: dict[str, str] = {}
    for name in given:
        distinct.setdefault(fold(name), str(name))
    return distinct
