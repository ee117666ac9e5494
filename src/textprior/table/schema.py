"""Which columns a model reads, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from textprior.runtime.errors import InputError
from textprior.table.cells import as_text, ids_in
from textprior.table.dataset import Dataset
from textprior.table.display import quoted
from textprior.table.frames import as_frame, as_series, find_column, fold, list_series

# Below this many rows, finding the distinct values costs more than it saves.
_FEW_ROWS = 200


@dataclass(frozen=True)
class Schema:
    """Text columns, metadata columns, and the separator of each multi-valued one."""

    text: tuple[str, ...]
    meta: tuple[str, ...]
    multi: dict[str, str]

    @classmethod
    def of(
        cls,
        text: str | Sequence[str],
        meta: str | Sequence[str] | None = None,
        multi: Mapping[str, str] | None = None,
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
        for key in texts.keys() & fields.keys():
            raise InputError(
                f"Column {quoted(texts[key])} is given as both text and metadata. Choose one."
            )
        return cls(tuple(texts.values()), tuple(fields.values()), separators)

    def dataset(self, data: Any) -> Dataset:
        """The texts and ids of these rows, under this schema's names."""
        frame = as_frame(self._own_columns(data), self.text[0])
        columns = frame.columns

        def column(name: str) -> pl.Series:
            return as_series(frame.get_column(find_column(columns, name)), name)

        return Dataset(
            texts={name: _texts(column(name)) for name in self.text},
            fields={name: read_ids(column(name), self.multi.get(name)) for name in self.meta},
        )

    def state(self) -> dict[str, Any]:
        return {"text": list(self.text), "meta": list(self.meta), "multi": dict(self.multi)}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls.of(state["text"], state["meta"], state["multi"])

    def _own_columns(self, data: Any) -> Any:
        """Of a pandas frame, only the columns in use are worth converting."""
        if not hasattr(data, "iloc") or data.ndim != 2:
            return data
        labels = {str(label): label for label in data.columns}
        found = [find_column(list(labels), name) for name in self.text + self.meta]
        if len(labels) < len(data.columns):
            return data[[labels[name] for name in found]]
        return {name: data[labels[name]] for name in found}


def read_ids(column: pl.Series, separator: str | None = None) -> pl.Series:
    """Each row's distinct ids, as List(String)."""
    if column.dtype == pl.Float32:
        column = column.cast(pl.String).cast(pl.Float64)

    def ids(values: pl.Series) -> pl.Series:
        return list_series(column.name, [ids_in(value, separator) for value in values.to_list()])

    if len(column) < _FEW_ROWS or column.dtype.is_nested() or column.dtype == pl.Null:
        return ids(column)
    distinct = column.unique()
    table = pl.DataFrame({"cell": distinct, "ids": ids(distinct)})
    rows = column.to_frame("cell")
    joined = rows.join(table, on="cell", how="left", nulls_equal=True, maintain_order="left")
    return joined["ids"].alias(column.name)


def _texts(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        column = pl.Series(column.name, [_text(value) for value in column.to_list()], pl.String)
    return column.fill_null("") if column.null_count() else column


def _text(value: Any) -> str | None:
    """A list in a text column is its lines."""
    if isinstance(value, list):
        return "\n".join(as_text(item) or "" for item in value)
    return as_text(value)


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
