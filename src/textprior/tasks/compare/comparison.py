"""The table that a comparison suite gives."""

from dataclasses import dataclass, field
from typing import Any

EXACT_MATCH = "Accuracy is the share of rows that get all their labels and no other."


@dataclass(frozen=True)
class Column:
    """key: the name in each row and in JSON. format: a format spec, such as ".3f" or ".1%"."""

    key: str
    header: str
    format: str = ""

    def show(self, value: Any) -> str:
        return "" if value is None else format(value, "" if isinstance(value, str) else self.format)


@dataclass(frozen=True)
class Comparison:
    """A table with one row per model, named in the first column.

    rows: {column key: plain JSON value}. None, or no key, is an empty cell.
    score, spread: the keys of the headline score, and of its spread over seeds.
    """

    title: str
    columns: list[Column]
    rows: list[dict[str, Any]]
    score: str
    spread: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def headers(self) -> list[str]:
        return [column.header for column in self.columns]

    @property
    def cells(self) -> list[list[str]]:
        return [[column.show(row.get(column.key)) for column in self.columns] for row in self.rows]

    def to_dict(self) -> dict[str, Any]:
        return {"title": self.title, "score": self.score, "rows": self.rows, "notes": self.notes}
