"""The categories of one metadata field, as numbers."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any, Self

import numpy as np

from textprior.inference.caching import cached
from textprior.inference.sparse import SparseMatrix, pointers_of


@dataclass(frozen=True)
class Categories:
    """The ids that training saw, most frequent first, and how many rows had each."""

    names: list[str]
    counts: np.ndarray

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def fit(cls, column: np.ndarray) -> Self:
        counts = Counter(chain.from_iterable(column))
        names = sorted(sorted(counts), key=counts.__getitem__, reverse=True)
        return cls(names, np.array([counts[name] for name in names], np.int64))

    @cached
    def index(self) -> dict[str, int]:
        return dict(zip(self.names, range(len(self)), strict=True))

    def counts_of(self, names: list[str]) -> np.ndarray:
        return np.append(self.counts, 0)[[self.index.get(name, -1) for name in names]]

    def codes(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(pointers, codes): row i has `codes[pointers[i] : pointers[i + 1]]`; unknown ids go."""
        codes = np.fromiter(map(self.index.get, chain.from_iterable(column), repeat(-1)), np.int32)
        ends = pointers_of(np.fromiter(map(len, column), np.int64, len(column)))
        return pointers_of(codes >= 0)[ends].astype(np.int32), codes[codes >= 0]

    def indicators(self, column: np.ndarray) -> SparseMatrix:
        """(rows, categories)"""
        pointers, codes = self.codes(column)
        ones = np.ones(len(codes), np.float32)
        return SparseMatrix(ones, codes, pointers, (len(column), len(self)))

    def unseen(self, column: np.ndarray) -> np.ndarray:
        """For each row, whether it is blank or holds only ids that training never saw."""
        return np.diff(self.codes(column)[0]) == 0

    def state(self) -> dict[str, Any]:
        return {"names": self.names, "counts": self.counts}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(state["names"], state["counts"])
