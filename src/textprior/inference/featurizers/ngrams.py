"""What words, pairs and phrases share: each feature is a few tokens at fixed distances."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FeatureBlock, Featurizer, Parts
from textprior.inference.sparse import SparseMatrix
from textprior.inference.tokens import Tokens


class Occurrences(NamedTuple):
    """Feature `columns[i]` is made of the tokens at `starts[i] + offsets`."""

    offsets: tuple[int, ...]
    starts: np.ndarray
    columns: np.ndarray


class NGrams(Featurizer):
    """A feature counts once however often it occurs, and a row is divided by the root of its
    number of distinct words, known or not. That scale needs no vocabulary, so every view shares
    it, and their weights can be added up into one table."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def occurrences(self, tokens: Tokens) -> Iterator[Occurrences]: ...

    def counts(self, tokens: Tokens) -> SparseMatrix:
        """(texts, features) occurrences."""
        parts = []
        for piece in tokens.pieces():
            _, starts, columns = zip(*self.occurrences(piece), strict=True)
            cells = piece.rows[np.concatenate(starts)], np.concatenate(columns)
            parts.append(SparseMatrix.of_cells(*cells, (len(piece), len(self))))
        return SparseMatrix.stack(parts)

    def transform(self, data: Dataset) -> FeatureBlock:
        tokens = data.tokens(self.column)
        return FeatureBlock(self.counts(tokens).over_root(tokens.distinct.lengths))

    def attribute(self, row: Dataset, block: FeatureBlock, weights: np.ndarray) -> Parts:
        """A feature's part is divided evenly among the tokens of its occurrences."""
        tokens, cells = row.tokens(self.column), block.values
        each = cells.data * weights[cells.indices] / self.counts(tokens).data
        shares = np.zeros(len(tokens.ids))
        for offsets, starts, columns in self.occurrences(tokens):
            for offset in offsets:
                shares[starts + offset] += each[cells.indices.searchsorted(columns)] / len(offsets)
        return {self.column: shares}
