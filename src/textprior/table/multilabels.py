"""The label set of a model that gives each row several labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import polars as pl

from textprior.inference.cells import plain, tidy
from textprior.runtime.display import counted, listed, quoted
from textprior.runtime.errors import InputError, warn
from textprior.table import label_checks
from textprior.table.label_forms import indicator_names, label_columns, label_rows, label_series
from textprior.table.labels import Label, LabelSet, Spellings, find_classes, sort_labels


class MultiLabelSet(LabelSet):
    """The labels of a model that gives each row any number of them.

    separator: what stood between the labels of a cell in training, if anything did.
    indicators: the names of the 0/1 columns, if training had those.
    ignored: labels that training left out; they are not unknown.
    """

    multilabel = True

    def __init__(
        self,
        classes: Sequence[Label],
        separator: str | None = None,
        indicators: Sequence[str] = (),
        ignored: Sequence[Label] = (),
    ) -> None:
        super().__init__(classes)
        self.separator, self.indicators, self.ignored = separator, list(indicators), list(ignored)

    @classmethod
    def fit(  # type: ignore[override]
        cls,
        values: Any,
        separator: str | None = None,
        column: str = "label",
        ignore: Sequence[Any] = (),
    ) -> Self:
        """Find the labels of the training rows. Indicator columns keep their order."""
        series = label_series(values, column)
        column = series.name if column == "label" else column
        return cls.of_tally(
            count_labels(series, separator), series.alias(column), separator, ignore
        )

    @classmethod
    def of_tally(
        cls, counts: Counter, series: pl.Series, separator: str | None, ignore: Sequence[Any]
    ) -> Self:
        """From `count_labels`, which may be added up over parts. `series` is any of them."""
        names, column = indicator_names(series), series.name
        labels, sizes = find_classes(counts.items())
        left_out = set(map(Spellings(labels).find, map(plain, ignore)))
        kept = {labels[i]: sizes[i] for i in range(len(labels)) if i not in left_out}
        _check(kept, counts[""], column)
        if separator is None and not names:
            label_checks.warn_of_sets(list(kept), column)
        return cls(
            list(kept) if names else sort_labels(list(kept)),
            separator,
            names if series.dtype == pl.Struct else (),
            [labels[place] for place in sorted(left_out - {-1})],
        )

    def encode(self, values: Any) -> np.ndarray:
        """Bool, (rows, labels). Unknown labels, and rows that nobody labelled, set nothing."""
        rows, places = self._placed(values)
        matrix = np.zeros((len(rows), len(self) + len(self.ignored) + 1), dtype=bool)
        owners = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        matrix[owners, [places[label] for row in rows for label in row]] = True
        return matrix[:, : len(self)].copy()

    def unknown(self, values: Any) -> list[list[str]]:
        """Each row's labels that training never saw."""
        rows, places = self._placed(values)
        return [list(dict.fromkeys(tidy(x) for x in row if places[x] < 0)) for row in rows]

    def is_empty(self, values: Any) -> np.ndarray:
        """Which rows are null. An empty list is an answer: no label applies."""
        return np.array([row is None for row in self._rows(values)], dtype=bool)

    def is_ignored(self, values: Any, ignored: Sequence[Any]) -> np.ndarray:
        """An ignored label leaves its row in."""
        return np.zeros(len(label_series(values)), dtype=bool)

    def columns(self, name: str) -> list[str]:
        return self.indicators or [name]

    def labels_in(self, frame: pl.DataFrame, name: str) -> pl.Series:
        return label_columns(frame, self.columns(name), bool(self.indicators))

    def state(self) -> dict[str, Any]:
        given = {"separator": self.separator, "indicators": self.indicators}
        return super().state() | {"multilabel": True, "ignored": self.ignored} | given

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(state["classes"], state["separator"], state["indicators"], state["ignored"])

    def _rows(self, values: Any) -> list[list | None]:
        series = label_series(values)
        names = indicator_names(series)
        if series.dtype == pl.Array and names:  # a matrix has its columns in the model's order
            if len(names) != len(self):
                raise InputError(
                    f"The labels have {counted(len(names), 'column')}, but the model has "
                    f"{len(self):,} labels. Give one 0/1 column for each, in the order of classes_."
                )
            names = self._labels
        return label_rows(series, self.separator, names)

    def _placed(self, values: Any) -> tuple[list[list], dict[Label, int]]:
        rows, known = [row or [] for row in self._rows(values)], [*self._labels, *self.ignored]
        distinct = {label for row in rows for label in row}
        return rows, dict(zip(distinct, map(Spellings(known).find, distinct), strict=True))


def count_labels(series: pl.Series, separator: str | None) -> Counter:
    """The rows of each label as it is written, and under "", those that have none."""
    names = indicator_names(series)
    rows = [row for row in label_rows(series, separator, names) if row is not None]
    counts = Counter(dict.fromkeys(names, 0))
    counts.update(label for row in rows for label in dict.fromkeys(row or [""]))
    return counts


def label_set_from_state(state: Mapping[str, Any]) -> LabelSet:
    return (MultiLabelSet if state.get("multilabel") else LabelSet).from_state(state)


def _check(sizes: dict[Label, int], bare: int, column: str) -> None:
    name = quoted(column)
    if not any(sizes.values()):
        raise InputError(
            f"No row has a label in {name}. Check --labels; in 0/1 columns, an empty cell leaves "
            "its row out, so write 0 where a label does not apply."
        )
    label_checks.check_labels(list(sizes), column)
    if bare:
        warn(f"No label applies to {counted(bare, 'training row')} of {name}. They are kept.")
    if rare := [label for label, size in sizes.items() if size < 2]:
        warn(
            f"These labels have at most one row each: {listed(rare)}. They are kept, but will "
            "seldom be predicted. Add rows, or leave them out with --ignore-label."
        )
