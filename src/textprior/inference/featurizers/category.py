"""Indicators of a row's ids in one metadata field."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FeatureBlock, Featurizer, Saved
from textprior.inference.model import State


@dataclass(frozen=True, eq=False)
class Category(Featurizer):
    """Each known id has the value `scale`; without one, a row's have unit length together."""

    kind = "category"
    categories: Categories
    scale: float | None = None

    def transform(self, data: Dataset) -> FeatureBlock:
        found = self.categories.indicators(data.fields[self.column])
        if self.scale is None:
            return FeatureBlock(found.over_root(found.lengths))
        return FeatureBlock(replace(found, data=found.data * np.float32(self.scale)))

    def state(self) -> State:
        return {"scale": self.scale}

    @classmethod
    def from_state(cls, column: str, state: State, saved: Saved) -> Self:
        return cls(column, saved.categories[column], state["scale"])
