"""The metadata of many rows as category codes, and of one batch as tensors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset


@dataclass(frozen=True)
class Bags:
    """One bag of categories per row and field. An unknown or missing value is an empty bag."""

    distinct: Tensor  # the codes that occur, ascending
    places: Tensor  # each entry's place in `distinct`
    shares: Tensor  # one over the size of the entry's bag
    offsets: Tensor  # (rows, fields): where each bag starts

    def means(self, table: nn.Embedding) -> Tensor:
        """(rows, fields, width): the mean of each bag's rows of `table`, zero for an empty bag."""
        return self._pool(table, self.offsets.flatten()).unflatten(0, self.offsets.shape)

    def total(self, table: nn.Embedding) -> Tensor:
        """(rows, width): `means`, summed over the fields."""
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
        """Without the cells where this mask, (fields,) or (rows, fields), is true."""
        return replace(self, counts=np.where(where, 0, self.counts))

    def dropped(self, rate: float, random: np.random.Generator) -> Self:
        """With each cell blank at this rate: half of the time along with its whole row."""
        whole_rows = random.random((len(self.counts), 1)) < rate / 2
        return self.blank(whole_rows | (random.random(self.counts.shape) < rate / (2 - rate)))

    def entries(self) -> np.ndarray:
        """The codes of all cells, row by row."""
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
