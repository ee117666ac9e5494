"""The categories of one metadata field, as numbers."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np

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

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.names)}

    def counts_of(self, names: list[str]) -> np.ndarray:
        return np.append(self.counts, 0)[[self.index.get(name, -1) for name in names]]

    def codes(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(pointers, codes): row i has `codes[pointers[i] : pointers[i + 1]]`; unknown ids go."""
        index = self.index
        codes = np.array([index.get(name, -1) for cell in column for name in cell], np.int32)
        ends = pointers_of(list(map(len, column)))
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
