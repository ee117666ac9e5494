"""What words, pairs and phrases share: each feature is a few tokens at fixed distances."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FeatureBlock, Featurizer, Parts
from textprior.inference.keys import KeyIndex
from textprior.inference.sparse import SparseMatrix
from textprior.inference.tokens import Tokens

Shape = tuple[int, ...]
"""How far each word of a feature stands from its first."""


@dataclass(frozen=True)
class Grams:
    """Features of several words. A key has the words' numbers as its digits in base `radix`."""

    shapes: list[Shape]
    radix: int
    index: KeyIndex

    def keys(self, numbers: np.ndarray, pointers: np.ndarray) -> Iterator[np.ndarray]:
        """For each shape, the key that starts at each token: -1 if a word is unknown or missing."""
        for shape in self.shapes:
            count = max(len(numbers) - shape[-1], 0)
            keys, signs = numbers.astype(np.int64), numbers.copy()
            for offset in shape[1:]:
                keys *= self.radix
                keys[:count] += numbers[offset : offset + count]
                signs[:count] |= numbers[offset : offset + count]
            keys |= signs >> 31
            past_the_end = pointers[1:, None] - np.arange(1, shape[-1] + 1)
            keys[past_the_end[past_the_end >= 0]] = -1
            yield keys

    def columns(self, numbers: np.ndarray, pointers: np.ndarray) -> np.ndarray:
        """(shapes, tokens): the place in `index` of the feature that starts there, or -1."""
        return np.stack([self.index.find(keys) for keys in self.keys(numbers, pointers)])


class NGrams(Featurizer):
    """A feature counts once however often it occurs, and a row is divided by the root of its
    number of distinct words, known or not. That scale needs no vocabulary, so every view shares
    it, and their weights can be added up into one table."""

    shapes: ClassVar[list[Shape]]

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def columns(self, tokens: Tokens) -> np.ndarray:
        """(shapes, tokens): the feature that starts at each token, or -1."""

    def counts(self, tokens: Tokens) -> SparseMatrix:
        """(texts, features) occurrences."""
        parts = [
            SparseMatrix.of_runs(self.columns(piece), piece.pointers, len(self))
            for piece in tokens.pieces()
        ]
        return SparseMatrix.stack(parts)

    def transform(self, data: Dataset) -> FeatureBlock:
        tokens = data.tokens(self.column)
        return FeatureBlock(self.counts(tokens).over_root(tokens.distinct.lengths))

    def attribute(self, row: Dataset, block: FeatureBlock, weights: np.ndarray) -> Parts:
        """A feature's part is divided evenly among the tokens of its occurrences."""
        tokens, cells = row.tokens(self.column), block.values
        each = np.zeros(len(self))
        each[cells.indices] = cells.data * weights[cells.indices] / self.counts(tokens).data
        shares = np.zeros(len(tokens.ids))
        for shape, columns in zip(self.shapes, self.columns(tokens), strict=True):
            starts = np.flatnonzero(columns >= 0)
            for offset in shape:
                shares[starts + offset] += each[columns[starts]] / len(shape)
        return {self.column: shares}
