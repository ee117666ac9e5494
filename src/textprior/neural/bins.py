"""Numbers and dates as fields: a value's ids are its bins, and a date's hour, weekday and month."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from textprior.features.numbers import cycles_of, knots_of
from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset, objects
from textprior.inference.featurizers.number import calendar
from textprior.inference.model import State

_ROWS_A_BIN, _BINS = 100, (4, 16)
_WIDTHS = (1, 2, 4)  # in bins; the wider ones let neighbours share what is learnt


@dataclass(frozen=True)
class Bins(Categories):
    """edges: the greatest value of each bin but the last."""

    edges: np.ndarray
    cycles: list[str]

    @classmethod
    def of(cls, column: str, rows: Dataset) -> Self:
        values = rows.numbers[column]
        known = values[~np.isnan(values)]
        bins = cls([], np.zeros(0, np.int64), known, [])
        if not len(known):
            return bins
        knots = knots_of(known, int(np.clip(len(known) // _ROWS_A_BIN, *_BINS)))
        own = np.mean(known == knots[0]) > 1 / len(knots) / 2  # else it only ends the tail
        cycles = cycles_of(known) if column in rows.dates else []
        bins = replace(bins, edges=knots[int(not own) : -1], cycles=cycles)
        seen = Categories.fit(bins.ids(values))
        return replace(bins, names=seen.names, counts=seen.counts)

    def ids(self, values: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self.edges, values)
        sizes = [size for size in _WIDTHS if size <= max(len(self.edges), 1)]
        parts = {f"bin/{size}": places // size for size in sizes}
        parts |= {name: calendar(values, name) for name in self.cycles}
        named = [[f"{name} {n:.0f}" for n in own.tolist()] for name, own in parts.items()]
        rows = zip(np.isnan(values), *named, strict=True)
        return objects([("missing",) if missing else tuple(ids) for missing, *ids in rows])

    def codes(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return super().codes(self.ids(column))

    def state(self) -> State:
        return super().state() | {"edges": self.edges, "cycles": self.cycles}


def fit_fields(rows: Dataset) -> dict[str, Categories]:
    """The categories of each field, number and date that has any."""
    fields = {name: Categories.fit(column) for name, column in rows.fields.items()}
    fields |= {name: Bins.of(name, rows) for name in rows.numbers}
    return {name: categories for name, categories in fields.items() if len(categories)}


def fields_from_state(state: State) -> dict[str, Categories]:
    return {
        name: Bins(**own) if "edges" in own else Categories.from_state(own)
        for name, own in state.items()
    }
