"""The rows of a table, in the one form that models read."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Dataset:
    """Aligned columns, one entry per row.

    texts: text column → String series, without nulls.
    fields: metadata column → List(String) series of distinct ids; an empty list is missing.
    labels: class indices; -1 is a class that training never saw.
    weights: positive or zero row weights.
    groups: integer codes; rows of one code stay on one side of every split.
    times: numbers; validation rows come after training rows.
    """

    texts: dict[str, pl.Series]
    fields: dict[str, pl.Series]
    labels: np.ndarray | None = None
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None

    def __len__(self) -> int:
        return len(next(iter(self.texts.values())))

    @property
    def y(self) -> np.ndarray:
        """The labels of rows that are known to have them."""
        assert self.labels is not None
        return self.labels

    @property
    def w(self) -> np.ndarray:
        """The weights, which default to one."""
        return np.ones(len(self)) if self.weights is None else self.weights

    def take(self, rows: np.ndarray) -> Self:
        """The rows at these integer positions."""
        arrays = {
            name: values[rows]
            for name in ("labels", "weights", "groups", "times")
            if (values := getattr(self, name)) is not None
        }
        return replace(
            self,
            texts={name: column.gather(rows) for name, column in self.texts.items()},
            fields={name: column.gather(rows) for name, column in self.fields.items()},
            **arrays,
        )

    def followed_by(self, other: Self) -> Self:
        """The labelled rows of both. Groups and times of two tables do not compare, and go."""
        return type(self)(
            {name: pl.concat([column, other.texts[name]]) for name, column in self.texts.items()},
            {name: pl.concat([column, other.fields[name]]) for name, column in self.fields.items()},
            np.concatenate([self.y, other.y]),
            np.concatenate([self.w / (self.w.mean() or 1), other.w / (other.w.mean() or 1)]),
        )

    def blank(self, *names: str) -> Self:
        """The same rows with these metadata fields missing."""
        blanked = {name: self.fields[name].list.head(0) for name in names}
        return replace(self, fields=self.fields | blanked)
