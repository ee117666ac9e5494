"""Several labels a row: from lists, delimited cells, or one 0/1 column a label."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import polars as pl

from textprior.inference.cells import plain, tidy, written_list
from textprior.inference.rows import find_column
from textprior.runtime.display import counted, listed, quoted
from textprior.runtime.errors import InputError, warn
from textprior.table import label_checks
from textprior.table.frames import as_frame, as_series
from textprior.table.labels import Label, LabelSet, Spellings, find_classes, sort_labels

_FLAGS = {"1": 1.0, "1.0": 1.0, "true": 1.0, "yes": 1.0, "": np.nan, "nan": np.nan}
_FLAGS |= {"0": 0.0, "0.0": 0.0, "false": 0.0, "no": 0.0}
_CHOICES = re.compile(r'\{"choices": ?(\[.*\])\}')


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
        names, column = _indicator_names(series), series.name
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
        names = _indicator_names(series)
        if series.dtype == pl.Array and names:  # a matrix has its columns in the model's order
            if len(names) != len(self):
                raise InputError(
                    f"The labels have {counted(len(names), 'column')}, but the model has "
                    f"{len(self):,} labels. Give one 0/1 column for each, in the order of classes_."
                )
            names = self._labels
        return _rows(series, self.separator, names)

    def _placed(self, values: Any) -> tuple[list[list], dict[Label, int]]:
        rows, known = [row or [] for row in self._rows(values)], [*self._labels, *self.ignored]
        distinct = {label for row in rows for label in row}
        return rows, dict(zip(distinct, map(Spellings(known).find, distinct), strict=True))


def count_labels(series: pl.Series, separator: str | None) -> Counter:
    """The rows of each label as it is written, and under "", those that have none."""
    names = _indicator_names(series)
    rows = [row for row in _rows(series, separator, names) if row is not None]
    counts = Counter(dict.fromkeys(names, 0))
    counts.update(label for row in rows for label in dict.fromkeys(row or [""]))
    return counts


def label_set_from_state(state: Mapping[str, Any]) -> LabelSet:
    return (MultiLabelSet if state.get("multilabel") else LabelSet).from_state(state)


def label_series(values: Any, name: str = "label") -> pl.Series:
    """Labels in any form as one Series, which can be sliced and split like single labels.

    A frame of 0/1 columns becomes a Struct, and a dense or sparse matrix an Array.
    """
    if isinstance(values, Mapping) or (hasattr(values, "columns") and len(values.shape) == 2):
        frame = as_frame(dict(values.items())) if hasattr(values, "items") else pl.DataFrame(values)
        if frame.width != 1 or all(tidy(cell).lower() in _FLAGS for cell in frame.to_series()):
            return frame.to_struct(name)
        return frame.to_series()
    if len(getattr(values, "shape", ())) == 2:
        matrix = values.toarray() if hasattr(values, "toarray") else np.asarray(values)
        numeric = matrix.dtype.kind in "biuf"
        return pl.Series(name, matrix) if numeric else as_series(matrix.tolist(), name)
    own = getattr(values, "name", None)
    series = as_series(values, own if isinstance(own, str) and own else name)
    if series.dtype == pl.List(pl.Int64) and not series.has_nulls() and len(series):
        # Rows such as [0, 1, 1] are a matrix written as lists: a set has no label twice.
        lengths, items = series.list.len(), series.explode()
        even = lengths.n_unique() == 1 and lengths[0] > 1 and items.is_in([0, 1]).all()
        if even and items.to_list() != [0, 1] * len(series):
            return series.list.to_array(lengths[0])
    return series


def label_columns(frame: pl.DataFrame, names: Sequence[str], indicators: bool = False) -> pl.Series:
    """The labels that `--labels` names: one column's cells, or several 0/1 columns."""
    columns = {name: frame[find_column(frame.columns, name)] for name in names}
    if len(columns) == 1 and not indicators:
        return columns[names[0]]
    return pl.DataFrame(columns).to_struct(",".join(names))


def _indicator_names(series: pl.Series) -> list:
    if isinstance(series.dtype, pl.Struct):
        return [field.name for field in series.dtype.fields]
    return list(range(series.dtype.size)) if isinstance(series.dtype, pl.Array) else []


def _rows(series: pl.Series, separator: str | None, names: list) -> list[list | None]:
    """Each row's labels; None where nobody looked."""
    if not names:
        return [_labels_of(plain(cell), separator) for cell in series.to_list()]
    unnested = series if series.dtype == pl.Struct else series.arr.to_struct(list(map(str, names)))
    flags = np.column_stack([_flags(column) for column in unnested.struct.unnest()])
    unseen = np.isnan(flags).any(axis=1)
    return [
        None if null else [names[place] for place in np.flatnonzero(row)]
        for row, null in zip(flags, unseen, strict=True)
    ]


def _flags(column: pl.Series) -> np.ndarray:
    """1, 0 or NaN."""
    if column.dtype.is_nested():
        column = pl.Series(column.name, list(map(tidy, column.to_list())), pl.String)
    cells = column.cast(pl.String).fill_null("").str.strip_chars().str.to_lowercase()
    if (odd := ~cells.is_in(list(_FLAGS))).any():
        row = odd.arg_max() or 0
        raise InputError(
            f"Row {row + 1:,} of the label column {quoted(column.name)} holds "
            f"{quoted(column[row])}. With one column a label, each cell must be 0 or 1."
        )
    return cells.replace_strict(_FLAGS, return_dtype=pl.Float32).to_numpy()


def _labels_of(cell: Any, separator: str | None) -> list | None:
    if isinstance(cell, str):
        # Label Studio wraps several choices in an object.
        choices = _CHOICES.fullmatch(cell)
        cell = written_list(choices[1] if choices else cell.strip())
    if isinstance(cell, str) and separator:
        cell = cell.split(separator)
    if not isinstance(cell, list):
        return [_hashable(cell)] if tidy(cell) else None
    return [_hashable(item) for item in cell if tidy(item)]


def _hashable(label: Any) -> Label:
    return label if isinstance(label, bool | int | float) else tidy(label)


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
