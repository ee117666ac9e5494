"""The rows on which a suite trains and scores its models, and the table that it gives."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from textprior.runtime.errors import Parameter, about
from textprior.tasks.train.job import train
from textprior.training.request import Request, Run
from textprior.training.rows import Labelled, LeftOut, Rows
from textprior.training.settings import Settings
from textprior.training.sources.base import check_left_out
from textprior.training.sources.memory import RowsInMemory
from textprior.training.trained import Trained

HELD_OUT_SHARE = 0.2  # where there is no table of test rows
EXACT_MATCH = "Accuracy is the share of rows that get all their labels and no other."


@dataclass(frozen=True)
class Contest:
    """A request whose rows are in memory, and the rows to score each model on."""

    request: Request
    test: Labelled

    @classmethod
    def of(cls, source: RowsInMemory, test: Rows | str | None = None) -> Self:
        """Score on the `test` rows, or else on those that the source holds out."""
        if "suite" in source.task.labels.refused_settings:
            source.task.labels.refuse("suite")
        rows = source.other_rows(test, "test")
        scored = next(iter(source.held_out())) if rows is None else _labelled(rows, source)
        number, date = source.schema.number or None, source.schema.date or None
        request = replace(
            source.request,
            settings=source.request.settings.copy(number=number, date=date),
            rows=source.table.take(source.places),
            dev=source.dev_rows,
            holdout=None,
            earlier=None,
            run=Run(),
        )
        return cls(request, scored)

    @property
    def settings(self) -> Settings:
        return self.request.settings

    def fit(self, **settings: Any) -> Trained:
        """Train one model quietly, with these settings in place of the request's."""
        result = train(
            replace(self.request, settings=self.settings.copy(**settings, verbose=False))
        )
        assert result is not None
        return result.trained


def _labelled(rows: Rows, source: RowsInMemory) -> Labelled:
    rows = rows.in_polars(source.schema, source.task.labels)
    with about(Parameter("test")):
        data = source.schema.dataset(rows.frame)
    left_out = LeftOut.of(data, rows.labels, source.task.labels, source.request.skip_empty)
    check_left_out(left_out.counts(), len(data), "test", rows.labels.name)
    kept = left_out.kept()
    return rows.frame[kept], rows.labels[kept]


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
