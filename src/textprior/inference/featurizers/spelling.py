"""Character n-grams of words, which let rare and misspelt words borrow from similar ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FeatureBlock, Featurizer, Parts, Saved
from textprior.inference.keys import MIXER, KeyIndex
from textprior.inference.model import State
from textprior.inference.sparse import SparseMatrix

SIZES = (3, 4, 5)
LONGEST_WORD = 30  # characters; the rest of a longer token is noise, such as a hash or a URL


@dataclass(frozen=True, eq=False)
class Characters(Featurizer):
    """The n-grams of " word ", each known by a 32-bit hash, of a text's distinct words."""

    kind = "chars"
    index: KeyIndex

    def of_words(self, words: Sequence[str]) -> SparseMatrix:
        """(words, n-grams) indicators: a run such as "______" must not count many times."""
        owners, hashes = gram_hashes(words)
        columns = self.index.find(hashes)
        known, shape = columns >= 0, (len(words), len(self.index))
        matrix = SparseMatrix.of_cells(owners[known], columns[known], shape)
        matrix.data[:] = 1
        return matrix

    def transform(self, data: Dataset) -> FeatureBlock:
        tokens = data.tokens(self.column)
        present = tokens.distinct.over_root(tokens.distinct.lengths)
        return FeatureBlock(present, self.of_words(tokens.words))

    def attribute(self, row: Dataset, block: FeatureBlock, weights: np.ndarray) -> Parts:
        ids = row.tokens(self.column).ids
        per_word = (block.expansion @ weights[:, None])[:, 0] * block.values.toarray()[0]
        return {self.column: per_word[ids] / np.bincount(ids)[ids]}

    def state(self) -> State:
        return {"keys": self.index.keys}

    @classmethod
    def from_state(cls, column: str, state: State, saved: Saved) -> Self:
        return cls(column, KeyIndex(state["keys"]))


def gram_hashes(words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """For every n-gram of every word: the word's position, and the n-gram's hash."""
    padded = [f" {word[:LONGEST_WORD]} " for word in words]
    letters = np.frombuffer("".join(padded).encode("utf-32-le"), dtype="<u4").astype(np.uint64)
    owner = np.repeat(np.arange(len(words)), [len(word) for word in padded])
    rolling, owners, hashes = letters * MIXER, [], []
    for size in range(2, max(SIZES) + 1):
        rolling = (rolling[:-1] + letters[size - 1 :]) * MIXER
        if size in SIZES:
            inside = owner[: len(rolling)] == owner[size - 1 :]
            owners.append(owner[size - 1 :][inside])
            hashes.append((rolling[inside] >> np.uint64(32)).astype(np.uint32))
    return np.concatenate(owners), np.concatenate(hashes)
