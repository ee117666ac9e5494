"""Metadata as a network reads it: category codes for many rows, and tensors for one batch.

A number becomes the ids of its bins. A date also gives its hour, weekday and month.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from textprior.features.numbers import cycles_of, knots_of
from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset, objects
from textprior.inference.featurizers.number import calendar
from textprior.inference.model import State

_ROWS_A_BIN, _BINS = 100, (4, 16)
_WIDTHS = (1, 2, 4)  # in bins; the wider ones let neighbours share what is learnt


@dataclass(frozen=True)
class Bins(Categories):
    """A number or a date as categories. `edges` are the tops of all bins but the last."""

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
    """Return the categories of each field, number and date that has any."""
    fields = {name: Categories.fit(column) for name, column in rows.fields.items()}
    fields |= {name: Bins.of(name, rows) for name in rows.numbers}
    return {name: categories for name, categories in fields.items() if len(categories)}


def fields_from_state(state: State) -> dict[str, Categories]:
    return {
        name: Bins(**own) if "edges" in own else Categories.from_state(own)
        for name, own in state.items()
    }


@dataclass(frozen=True)
class Bags:
    """One bag of categories per row and field. An unknown or missing value is an empty bag."""

    distinct: Tensor  # the codes that occur, ascending
    places: Tensor  # each entry's place in `distinct`
    shares: Tensor  # one over the size of the entry's bag
    offsets: Tensor  # (rows, fields): where each bag starts

    def means(self, table: nn.Embedding) -> Tensor:
        """Return the mean of each bag's rows of `table`, or zero, as (rows, fields, width)."""
        return self._pool(table, self.offsets.flatten()).unflatten(0, self.offsets.shape)

    def total(self, table: nn.Embedding) -> Tensor:
        """Return `means` summed over the fields, (rows, width)."""
        return self._pool(table, self.offsets[:, 0].contiguous())

    def _pool(self, table: nn.Embedding, offsets: Tensor) -> Tensor:
        # Looking each category up once keeps the table's sparse gradient free of repeats.
        return nn.functional.embedding_bag(
            self.places, table(self.distinct), offsets, mode="sum", per_sample_weights=self.shares
        )


@dataclass(frozen=True)
class FieldCodes:
    """Field f of row i holds `codes[starts[i, f] :][: counts[i, f]]`.

    Codes run through all fields, the first field's first, so that one table serves them all.
    """

    codes: np.ndarray
    starts: np.ndarray
    counts: np.ndarray

    @classmethod
    def encode(cls, fields: dict[str, Categories], data: Dataset) -> Self:
        starts, counts = np.zeros((2, len(data), len(fields)), dtype=np.int64)
        codes, first_code = np.zeros(0, np.int64), 0
        for place, (name, categories) in enumerate(fields.items()):
            pointers, own = categories.codes((data.fields | data.numbers)[name])
            starts[:, place], counts[:, place] = pointers[:-1] + len(codes), np.diff(pointers)
            codes = np.concatenate([codes, own + first_code])
            first_code += len(categories)
        return cls(codes, starts, counts)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.codes, self.starts[rows], self.counts[rows])

    def blank(self, where: np.ndarray) -> Self:
        """Blank the cells where this mask, (fields,) or (rows, fields), is true."""
        return replace(self, counts=np.where(where, 0, self.counts))

    def dropped(self, rate: float, random: np.random.Generator) -> Self:
        """Blank each cell at this rate. Half of the time its whole row goes with it."""
        whole_rows = random.random((len(self.counts), 1)) < rate / 2
        return self.blank(whole_rows | (random.random(self.counts.shape) < rate / (2 - rate)))

    def entries(self) -> np.ndarray:
        """Return the codes of all cells, row by row."""
        counts = self.counts.ravel()
        shifts = self.starts.ravel() - (np.cumsum(counts) - counts)
        return self.codes[np.repeat(shifts, counts) + np.arange(counts.sum())]

    def bags(self, device: torch.device) -> Bags:
        counts = self.counts.ravel()
        offsets = np.cumsum(counts) - counts
        distinct, places = np.unique(self.entries(), return_inverse=True)
        shares = (1 / np.repeat(counts, counts)).astype(np.float32)
        arrays = distinct, places, shares, offsets.reshape(self.counts.shape)
        return Bags(*(torch.as_tensor(array, device=device) for array in arrays))
