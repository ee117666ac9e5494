"""Character n-grams of words, which let rare and misspelt words borrow from similar ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FeatureBlock, Featurizer, Parts, Saved
from textprior.inference.featurizers.words import Emphasis, saved_words
from textprior.inference.hashing import gram_hashes
from textprior.inference.keys import KeyIndex
from textprior.inference.model import State
from textprior.inference.sparse import SparseMatrix


@dataclass(frozen=True, eq=False)
class Characters(Featurizer):
    """The n-grams of " word ", each known by a 32-bit hash, of a text's distinct words.

    emphasis: that of the column's words. An n-gram counts as much as each word that has it.
    """

    kind = "chars"
    index: KeyIndex
    emphasis: Emphasis

    def of_words(self, words: Sequence[str]) -> SparseMatrix:
        """(words, n-grams) indicators: a run such as "______" must not count many times."""
        hashes, pointers = gram_hashes(words)
        columns = self.index.find(hashes.ravel()).reshape(hashes.shape)
        matrix = SparseMatrix.of_runs(columns, pointers, len(self.index))
        matrix.data[:] = 1
        return matrix

    def transform(self, data: Dataset) -> FeatureBlock:
        tokens = data.tokens(self.column)
        amounts = self.emphasis.words(tokens).divided(self.emphasis.norms(tokens))
        return FeatureBlock(amounts, self.of_words(tokens.words))

    def attribute(self, row: Dataset, block: FeatureBlock, weights: np.ndarray) -> Parts:
        ids = row.tokens(self.column).ids
        per_word = (block.expansion @ weights[:, None])[:, 0] * block.values.toarray()[0]
        return {self.column: per_word[ids] / np.bincount(ids)[ids]}

    def state(self) -> State:
        return {"keys": self.index.keys.astype(np.uint32)}

    @classmethod
    def from_state(cls, column: str, state: State, saved: Saved) -> Self:
        return cls(column, KeyIndex(state["keys"]), saved_words(column, saved).emphasis)
