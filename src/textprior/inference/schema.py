"""Which columns a model reads, and how."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, combinations
from typing import Any, Self

import numpy as np

from textprior.inference import dates, numbers
from textprior.inference.cells import as_text, fold, ids_in, plain, text_in, warn_of_rounded_ids
from textprior.inference.dataset import Dataset, objects
from textprior.inference.embeddings import read_vectors, settle_length
from textprior.inference.rows import cells_by_column
from textprior.inference.tokens import LATEST_RULES
from textprior.runtime.display import counted, quoted
from textprior.runtime.errors import InputError, Parameter, warn


class SavedFormat(str):
    """An earlier model's decimal mark or date format. It holds only while the cells fit it."""


@dataclass(frozen=True)
class Schema:
    """Text columns, metadata columns, and the separator of each multi-valued one.

    number: column → its decimal mark. date: column → its format. None is not yet `settled`.
    embedding: column of the user's vectors → their length, or 0 until that is `settled`.
    conventions: column → what else `settled` found, such as whether its times have a zone.
    """

    text: tuple[str, ...]
    meta: tuple[str, ...]
    multi: dict[str, str]
    token_rules: int = LATEST_RULES
    number: dict[str, str | None] = field(default_factory=dict)
    date: dict[str, str | None] = field(default_factory=dict)
    conventions: dict[str, dict[str, Any]] = field(default_factory=dict)
    embedding: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        text: str | Sequence[str],
        meta: str | Sequence[str] | None = None,
        multi: Mapping[str, str] | None = None,
        number: str | Sequence[str] | Mapping[str, str | None] | None = None,
        date: str | Sequence[str] | Mapping[str, str | None] | None = None,
        embedding: str | Sequence[str] | None = None,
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
                example = Parameter("multi", {name: ";"})
                raise InputError(f"Give a separator for {quoted(name)}, as in ", example, ".")
            fields.setdefault(fold(str(name)), str(name))
            separators[fields[fold(str(name))]] = separator
        measured, dated = _names(number, "number"), _names(date, "date")
        vectors = _names(embedding, "embedding")
        roles = {"text": texts, "metadata": fields, "a number": measured, "a date": dated}
        roles["an embedding"] = vectors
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
            number={
                name: numbers.checked_mark(marks.get(name), name) for name in measured.values()
            },
            date={name: dates.checked_format(formats.get(name), name) for name in dated.values()},
            embedding=dict.fromkeys(vectors.values(), 0),
        )

    def settled(self, data: Any) -> Self:
        """Return the schema with the format of each number and date decided by these rows."""
        if not self.number and not self.date and not self.embedding:
            return self
        cells = self._cells(data)
        lengths = {name: settle_length(cells[name], name) for name in self.embedding}
        schema = replace(self, number={}, date={}, conventions={}, embedding=lengths)
        for name, mark in self.number.items():
            if mark is None or _is_stale(mark, cells[name], numbers.mark_fits):
                mark = numbers.settle_mark(cells[name], name)
            schema.number[name] = str(mark)
            schema.conventions[name] = numbers.number_conventions(cells[name], name, mark)
        for name, format in self.date.items():
            if format is None or _is_stale(format, cells[name], dates.format_fits):
                format = dates.settle_format(cells[name], name)
            dates.check_codes(format, name)
            schema.date[name] = str(format)
            schema.conventions[name] = dates.date_conventions(cells[name], name, format)
        for name in schema.conventions:
            _warn_of_useless_values(schema.values(name, cells[name]), cells[name], name)
        return schema

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.text, *self.meta, *self.number, *self.date, *self.embedding)

    def dataset(self, data: Any, first_row: int = 1) -> Dataset:
        """Return these rows under this schema's names. Messages count them from `first_row`."""
        cells = self._cells(data)
        for name in self.meta:
            warn_of_rounded_ids(cells[name], name)
        return Dataset(
            texts={name: objects(list(map(text_in, cells[name]))) for name in self.text},
            fields={name: read_ids(cells[name], self.multi.get(name)) for name in self.meta},
            token_rules=self.token_rules,
            numbers={n: self.values(n, cells[n], first_row) for n in (*self.number, *self.date)},
            dates=frozenset(self.date),
            embeddings={n: self.values(n, cells[n], first_row) for n in self.embedding},
        )

    def _cells(self, data: Any) -> dict[str, list]:
        found = cells_by_column(data, self.columns, self.embedding)
        return dict(zip(self.columns, found, strict=True))

    def values(self, column: str, cells: Sequence[Any], first_row: int = 1) -> np.ndarray:
        """Return the cells of a number or date column as floats, with NaN for missing.

        An embedding column gives a matrix, with a row of zeros for missing.
        """
        if column in self.embedding:
            return read_vectors(cells, column, self.embedding[column], first_row)
        conventions = self.conventions.get(column, {})
        if column in self.number:
            mark = self.number[column] or "."
            return numbers.read_numbers(cells, column, mark, first_row, **conventions)
        format = self.date[column] or dates.ISO
        zoned, months = conventions.get("zoned"), conventions.get("months", {})
        return dates.read_dates(cells, column, format, first_row, zoned=zoned, months=months)

    def show(self, column: str, value: float) -> str:
        """Return one of `values` for people to read. A missing one is empty."""
        if column in self.number:
            return numbers.show_number(value)
        shown = dates.show_date(value)
        zoned = self.conventions.get(column, {}).get("zoned")
        return f"{shown} UTC" if zoned and ":" in shown else shown

    def describe(self) -> dict[str, Any]:
        roles: dict[str, Any] = {"text": list(self.text), "meta": list(self.meta)}
        roles["multi"] = dict(self.multi)
        if self.number:
            roles["number"] = dict(self.number)
        if self.date:
            roles["date"] = dict(self.date)
        if self.embedding:
            roles["embedding"] = dict(self.embedding)
        return roles

    def state(self) -> dict[str, Any]:
        return dict(self.describe(), token_rules=self.token_rules, conventions=self.conventions)

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        number, date = state.get("number"), state.get("date")
        schema = cls.of(state["text"], state["meta"], state["multi"], number, date)
        rules, conventions = state.get("token_rules", 1), state.get("conventions", {})
        schema = replace(schema, embedding=state.get("embedding", {}))
        return replace(schema, token_rules=rules, conventions=conventions)


def read_ids(cells: Sequence[Any], separator: str | None = None) -> np.ndarray:
    """Return each row's distinct ids, as a tuple."""
    known: dict[str | int, tuple[str, ...]] = {}
    if set(map(type, cells)) == {str}:
        for cell in set(cells):
            is_plain = cell.isascii() and cell.isalnum() and cell[0] not in "TF"  # as in TRUE
            if is_plain and not separator:
                known[cell] = (cell,)
            else:
                known[cell] = tuple(ids_in(as_text(cell), separator))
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


def _is_stale(format: str, cells: list, fits: Callable[[list, str], bool]) -> bool:
    return isinstance(format, SavedFormat) and not fits(cells, format)


def _warn_of_useless_values(values: np.ndarray, cells: list, column: str) -> None:
    gaps = np.flatnonzero(np.isnan(values))
    if infinite := numbers.count_infinite(cells[row] for row in gaps):
        rows = counted(infinite, "row")
        warn(f"Column {quoted(column)} is infinite in {rows}, which counts as missing.")
    if len(values) > 1 and len(np.unique(values)) == 1:
        holds = "is empty" if len(gaps) else "has one value"
        warn(f"Column {quoted(column)} {holds} in every row, so it can add nothing.")


def _names(names: Any, parameter: str) -> dict[str, str]:
    """Return the distinct names, keyed by their folded form."""
    if names is None:
        return {}
    given = list(names) if hasattr(names, "__iter__") and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) and name.strip() for name in given):
        raise InputError(f"{parameter} must be a column name or a list of them, not {names!r}.")
    distinct: dict[str, str] = {}
    for name in given:
        distinct.setdefault(fold(name), str(name))
    return distinct
