"""How much of each feature each class has, in bounded memory."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy import sparse

from textprior.inference.featurizers.category import Category
from textprior.training.auto.folds import Blocks


@dataclass
class Counts:
    """Past `most` pairs of a feature and a class, those with the smallest counts are forgotten.

    overall: each feature's total in all rows. rows: the weight of those. classes: that of each.
    parts: (classes, features) tables, each far smaller than the one before, so that adding a
    small one does not copy them all.
    """

    most: int
    overall: Any = 0
    rows: float = 0.0
    classes: Any = 0
    parts: list[sparse.csr_array] = field(default_factory=list)

    @classmethod
    def of(cls, blocks: Blocks, labels: sparse.csr_array, weights: np.ndarray, most: int) -> Self:
        """labels: (rows, classes), weighted."""
        by_class, tables, overall = labels.T.tocsr(), [], []
        for key, block in blocks.items():
            values = block.values.sign() if key.kind == Category.kind else block.values
            table, total = by_class @ values, weights.astype(np.float32) @ values
            if block.expansion is not None:
                table, total = table @ block.expansion, total @ block.expansion
            tables.append(table)
            overall.append(total)
        parts = [sparse.hstack(tables, format="csr")]
        parts[0].sort_indices()  # SciPy has a quicker way to add sorted tables
        classes = by_class.sum(axis=1).astype(float)
        return cls(most, np.concatenate(overall), float(weights.sum()), classes, parts)

    def add(self, other: Self) -> None:
        self.overall, self.rows = self.overall + other.overall, self.rows + other.rows
        self.classes = self.classes + other.classes
        for part in other.parts:
            self.parts.append(part)
            while len(self.parts) > 1 and 3 * self.parts[-1].nnz >= self.parts[-2].nnz:
                self._merge()

    def table(self) -> sparse.csr_array:
        """(features, classes)"""
        return self.merged().parts[0].T.tocsr()

    def merged(self) -> Self:
        while len(self.parts) > 1:
            self._merge()
        return self

    def _merge(self) -> None:
        total = self.parts.pop() + self.parts.pop()
        if total.nnz > self.most:
            # Ties are many, and must not all go, nor go by class.
            keys = np.random.default_rng(total.nnz).random(total.nnz, np.float32)
            keys *= 1e-3
            keys += 1
            keys *= total.data
            total.data[keys < np.partition(keys, -self.most)[-self.most]] = 0
            total.eliminate_zeros()
        self.parts.append(total)
