"""The categories of one metadata field, as numbers."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

_FEW_ROWS = 200  # below this, Python lists beat the fixed cost of polars calls


class Categories:
    """The ids that training saw, most frequent first, and how many rows had each."""

    def __init__(self, names: list[str], counts: np.ndarray) -> None:
        self.names = names
        self.counts = counts

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def fit(cls, column: pl.Series, min_count: int = 1) -> Self:
        ids = column.explode().drop_nulls().alias("name")
        table = ids.value_counts().filter(pl.col("count") >= min_count)
        table = table.sort(["count", "name"], descending=[True, False])
        return cls(table["name"].to_list(), table["count"].to_numpy().astype(np.int64))

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.names)}

    def codes(self, column: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        """(pointers, codes): row i has `codes[pointers[i] : pointers[i + 1]]`; unknown ids go."""
        if len(column) < _FEW_ROWS:
            cells = column.to_list()
            lengths = np.array([len(cell) for cell in cells], dtype=np.int64)
            ids = [name for cell in cells for name in cell]
        else:
            lengths = column.list.len().to_numpy()
            ids = column.explode().drop_nulls().to_list()
        index = self.index
        codes = np.array([index.get(name, -1) for name in ids], dtype=np.int32)
        known_before = np.concatenate([[0], np.cumsum(codes >= 0)])
        ends = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        return known_before[ends].astype(np.int32), codes[codes >= 0]

    def matrix(self, column: pl.Series, *, mean: bool = False) -> sparse.csr_array:
        """(rows, categories) indicators; with `mean`, a row's known ids share a total of one."""
        pointers, codes = self.codes(column)
        known = np.diff(pointers)
        values = 1 / np.repeat(known, known) if mean else np.ones(len(codes))
        shape = (len(column), len(self))
        return sparse.csr_array((values.astype(np.float32), codes, pointers), shape=shape)

    def unseen(self, column: pl.Series) -> np.ndarray:
        """For each row, whether it is blank or holds only ids that training never saw."""
        return np.diff(self.codes(column)[0]) == 0

    def state(self) -> dict[str, Any]:
        return {"names": self.names, "counts": self.counts}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(state["names"], state["counts"])
