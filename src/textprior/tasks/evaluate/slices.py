"""A score on each slice of the rows: by a column's values, its ranges, or its periods."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import date, datetime
from typing import Any, Literal

import numpy as np

from textprior.inference.cells import plain, tidy
from textprior.inference.dates import (
    checked_format,
    looks_like_dates,
    read_dates,
    settle_format,
    show_date,
)
from textprior.inference.numbers import read_numbers
from textprior.inference.rows import cells_by_column, fold
from textprior.inference.schema import Schema, read_ids
from textprior.labels.tally import Tally
from textprior.runtime.errors import InputError, Parameter, about

Kind = Literal["value", "range", "period"]

BLANK, OTHERS = "(blank)", "(others)"
_MOST_VALUES = 10_000  # named one by one; any more are one slice
_MOST_PERIODS = 16
_RANGES = 8
_PERIODS: dict[str, Callable[[datetime], str]] = {
    "hour": lambda at: f"{at.date()} {at.hour:02}:00",
    "day": lambda at: str(at.date()),
    "week": lambda at: "{:04}-W{:02}".format(*at.isocalendar()[:2]),
    "month": lambda at: f"{at.year:04}-{at.month:02}",
    "quarter": lambda at: f"{at.year:04}-Q{(at.month + 2) // 3}",
    "year": lambda at: f"{at.year:04}",
}
_DECIMAL = re.compile(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?")
_FEW_VALUES = 20


class Slices:
    """Sums for each slice of one column, in memory that does not grow with the rows.

    Dates are kept by the hour and numbers to four digits, and grouped once all rows are in.
    """

    def __init__(self, column: str, kind: Kind = "value") -> None:
        self.column, self.kind = column, kind
        self._places: dict[Hashable, int] = {}  # None is the blank
        self._sums: Any = np.zeros((0, 1))

    def add(self, cells: np.ndarray, terms: Sequence[np.ndarray]) -> None:
        """cells: tuples of ids, or floats. terms: each model's `ratio_terms` for these rows."""
        keys = [row or (None,) for row in self._keys(cells)]
        places = [self._place(key) for row in keys for key in row]
        rows = np.hstack([np.ones((len(keys), 1)), *terms])
        sums = np.zeros((len(self._places), rows.shape[1]))
        sums[: len(self._sums)] = self._sums
        np.add.at(sums, places, rows.repeat(list(map(len, keys)), axis=0))
        self._sums = sums

    def groups(self) -> tuple[str, dict[str, tuple[int, np.ndarray]]]:
        """What the slices are, and for each: its rows, and (models, 6) sums of their terms."""
        keys: list[Any] = [key for key in self._places if key is not None]
        unit, names = "value", keys
        if self.kind == "period":
            unit, names = _periods(keys := sorted(keys))
        elif self.kind == "range":
            keys.sort()
            unit, names = "range", _ranges(keys, self._sums[[self._places[k] for k in keys], 0])
        sums: dict[str, Any] = {}
        for key, name in zip([*keys, None], [*names, BLANK], strict=True):
            if key in self._places:
                sums[name] = sums.get(name, 0) + self._sums[self._places[key]]
        return unit, {name: (int(one[0]), one[1:].reshape(-1, 6)) for name, one in sums.items()}

    def to_dict(self, tally: Tally) -> dict[str, Any]:
        """Return the slices as plain JSON, with the worst first."""
        unit, groups = self.groups()
        metric, slices = tally.metric, []
        for name, (rows, sums) in groups.items():
            found = {"value": name, "rows": rows, **tally.estimate(sums[0])}
            if len(sums) > 1:
                found["against"] = tally.estimate(sums[1])
            slices.append(found)

        def worst_first(one: dict[str, Any]) -> tuple:
            shortfall = -np.inf if one[metric] is None else tally.shortfall(one[metric])
            return -shortfall, -one["rows"], one["value"]

        slices.sort(key=worst_first)
        return {"column": self.column, "unit": unit, "metric": metric, "slices": slices}

    def _keys(self, cells: np.ndarray) -> Iterable[tuple]:
        if self.kind == "value":
            return cells
        if self.kind == "period":
            return [() if hour != hour else (hour,) for hour in np.floor(cells / 3600).tolist()]
        return [() if x != x else (float(f"{x:.4g}"),) for x in cells.tolist()]

    def _place(self, key: Hashable) -> int:
        full = self.kind == "value" and len(self._places) >= _MOST_VALUES
        if full and key is not None and key not in self._places:
            key = OTHERS
        return self._places.setdefault(key, len(self._places))


class SliceColumn:
    """Reads the column to slice by, which the model need not know.

    A column of the model is read as the model reads it. Another's first cells decide its kind.
    """

    def __init__(self, given: str, schema: Schema) -> None:
        name, format = split_format(given)
        self._schema, self._format = schema, checked_format(format, name)
        self.name = next((own for own in schema.columns if fold(own) == fold(name)), name)
        self._measured = format is None and self.name in (*schema.number, *schema.date)
        self._settled = format is not None or self.name in schema.columns
        self.slices = Slices(self.name)
        if format is not None or self.name in schema.date:
            self.slices.kind = "period"
        elif self.name in schema.number:
            self.slices.kind = "range"

    def read(self, frame: Any, first_row: int) -> np.ndarray:
        """The cells, as `Slices.add` takes them."""
        with about(Parameter("by")):
            # A bare list of texts would be taken for whichever column is named first.
            _, cells = cells_by_column(frame, [self._schema.text[0], self.name])
            if not self._settled:
                self._settle(cells)
            if self._measured:
                return self._schema.values(self.name, cells, first_row)
            if self._format is not None:
                return read_dates(cells, self.name, self._format, first_row)
            if self.slices.kind == "range":
                return read_numbers(cells, self.name, ".", first_row)
            return read_ids(cells, self._schema.multi.get(self.name))

    def _settle(self, cells: list) -> None:
        written = {text: cell for cell in map(plain, cells) if (text := tidy(cell))}
        self._settled = bool(written)
        if not written:
            return
        others = [text for text, cell in written.items() if not isinstance(cell, date)]
        if not others or looks_like_dates(others):
            self.slices.kind, self._format = "period", settle_format(cells, self.name, "by")
        # A few decimals may be versions, and whole numbers may be ids.
        elif len(written) > _FEW_VALUES and all(map(_DECIMAL.fullmatch, written)):
            whole = all(float(text).is_integer() for text in written)
            self.slices.kind = "value" if whole else "range"


def split_format(given: object) -> tuple[str, str | None]:
    """The two parts of `COL` or `COL=FORMAT`."""
    if not isinstance(given, str) or not given.partition("=")[0].strip():
        raise InputError(f"by is {given!r}. Give the name of a column, or a list of names.")
    name, _, format = given.partition("=")
    return name.strip(), format or None


def _periods(hours: list[float]) -> tuple[str, list[str]]:
    """The shortest period of which there are few enough to read, and each hour's."""
    moments = [datetime.fromisoformat(show_date(3600 * hour)) for hour in hours]
    daily = not any(moment.hour for moment in moments)
    for unit in list(_PERIODS)[daily:]:
        names = list(map(_PERIODS[unit], moments))
        if len(set(names)) <= _MOST_PERIODS:
            break
    return unit, names


def _ranges(values: list[float], rows: np.ndarray) -> list[str]:
    """Each value's range. The ranges have about equal rows, and never part equal values."""
    bands = np.arange(len(values))
    if len(values) > _RANGES:
        bands = ((np.cumsum(rows) - rows / 2) * _RANGES / rows.sum()).astype(int)
    ends: dict[int, list[str]] = {}
    for band, value in zip(bands.tolist(), values, strict=True):
        ends.setdefault(band, []).append(f"{value:.12g}")
    names = {band: " to ".join(dict.fromkeys([own[0], own[-1]])) for band, own in ends.items()}
    return [names[band] for band in bands.tolist()]
