"""Which columns a model reads, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from textprior.inference.cells import as_text, ids_in, plain
from textprior.inference.dataset import Dataset, objects
from textprior.inference.rows import cells_by_column, fold
from textprior.inference.tokens import LATEST_RULES
from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError


@dataclass(frozen=True)
class Schema:
    """Text columns, metadata columns, and the separator of each multi-valued one."""

    text: tuple[str, ...]
    meta: tuple[str, ...]
    multi: dict[str, str]
    token_rules: int = LATEST_RULES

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

    @property
    def columns(self) -> tuple[str, ...]:
        return self.text + self.meta

    def dataset(self, data: Any) -> Dataset:
        """The texts and ids of these rows, under this schema's names."""
        cells = dict(zip(self.columns, cells_by_column(data, self.columns), strict=True))
        return Dataset(
            texts={name: objects(list(map(_text, cells[name]))) for name in self.text},
            fields={name: read_ids(cells[name], self.multi.get(name)) for name in self.meta},
            token_rules=self.token_rules,
        )

    def describe(self) -> dict[str, Any]:
        return {"text": list(self.text), "meta": list(self.meta), "multi": dict(self.multi)}

    def state(self) -> dict[str, Any]:
        return self.describe() | {"token_rules": self.token_rules}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        schema = cls.of(state["text"], state["meta"], state["multi"])
        return replace(schema, token_rules=state.get("token_rules", 1))


def read_ids(cells: Sequence[Any], separator: str | None = None) -> np.ndarray:
    """Each row's distinct ids, as a tuple."""
    known: dict[str | int, tuple[str, ...]] = {}

    def ids(cell: Any) -> tuple[str, ...]:
        if type(cell) is not str and type(cell) is not int:
            return tuple(ids_in(plain(cell), separator))
        if cell not in known:
            known[cell] = tuple(ids_in(as_text(cell), separator))
        return known[cell]

    return objects(list(map(ids, cells)))


def _text(cell: Any) -> str:
    """A list in a text column is its lines."""
    if type(cell) is str and cell.isascii():
        return cell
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
