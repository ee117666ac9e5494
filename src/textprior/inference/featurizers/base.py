"""A featurizer turns a column into a block of features, and weights on that block back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.inference.model import State
from textprior.inference.sparse import dense

FEATURIZERS: dict[str, type["Featurizer"]] = {}
"""Each kind that has been defined, by the name that model files use."""


class Key(NamedTuple):
    kind: str
    column: str


@dataclass(frozen=True)
class FeatureBlock:
    """The (rows, features) matrix `values @ expansion`, kept apart as the product is far larger.

    Each is dense or sparse: our `SparseMatrix` in prediction, and SciPy's in training.
    """

    values: Any
    expansion: Any = None

    @property
    def width(self) -> int:
        return (self.values if self.expansion is None else self.expansion).shape[1]

    def take(self, rows: np.ndarray) -> "FeatureBlock":
        return FeatureBlock(self.values[rows], self.expansion)

    def times(self, weights: Any) -> np.ndarray:
        """The matrix times `weights`. In training, their missing last rows count as zeros."""
        if self.expansion is not None:
            return dense(self.values @ (self.expansion @ weights))
        short = weights.shape[0] < self.width
        return dense((self.values[:, : weights.shape[0]] if short else self.values) @ weights)

    def used(self) -> np.ndarray:
        """The features that may not be zero."""
        last = self.values if self.expansion is None else self.expansion
        return np.arange(self.width) if isinstance(last, np.ndarray) else np.unique(last.indices)


class Saved(NamedTuple):
    """What a model file holds once, for all the featurizers that read it."""

    categories: dict[str, Categories]
    featurizers: dict[Key, "Featurizer"]  # those that came earlier


Parts = dict[str, Any]
"""Column → what it adds to a score: an array with a part for each token, or one number."""


@dataclass(frozen=True, eq=False)
class Featurizer(ABC):
    """Fitted once, and shared by every view that reads its block."""

    kind: ClassVar[str]
    approximate: ClassVar[bool] = False  # whether its credit to single words is an estimate
    column: str

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            FEATURIZERS[cls.kind] = cls

    @property
    def key(self) -> Key:
        return Key(self.kind, self.column)

    @abstractmethod
    def transform(self, data: Dataset) -> FeatureBlock:
        """A row's features do not depend on the other rows. Those of missing metadata are zero."""

    def attribute(self, row: Dataset, block: FeatureBlock, weights: np.ndarray) -> Parts:
        """Divide `block @ weights`, for one row, among the words or values that it came from."""
        total = float(block.times(weights[:, None])[0, 0])
        if self.column not in row.texts:
            return {self.column: total}
        count = len(row.tokens(self.column).ids)
        return {self.column: np.full(count, total / max(count, 1))}

    def state(self) -> State:
        """All that `from_state` needs beside the column."""
        return {name: value for name, value in vars(self).items() if name != "column"}

    @classmethod
    def from_state(cls, column: str, state: State, saved: Saved) -> Self:
        return cls(column, **state)
