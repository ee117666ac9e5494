"""Character n-grams of words, which let rare and misspelt words borrow from similar ones."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FeatureBlock, Featurizer, Parts, Saved
from textprior.inference.featurizers.words import Emphasis, saved_words
from textprior.inference.keys import MIXER, KeyIndex
from textprior.inference.model import State
from textprior.inference.sparse import SparseMatrix, pointers_of

SIZES = (3, 4, 5)
LONGEST_WORD = 30  # characters; the rest of a longer token is noise, such as a hash or a URL
_MIXER, _LANES = int(MIXER), range(LONGEST_WORD + 2)
_LOW_HALVES = sum((2**64 - 1) << 128 * lane for lane in _LANES)
_HASH_FORMATS = ["<" + "4xI8x" * count for count in _LANES]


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


def gram_hashes(words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """(sizes, letters): the hash of the n-gram that starts at each letter of the padded words, or
    -1 if the word ends too soon. And where each word starts."""
    cut = [word[:LONGEST_WORD] for word in words]
    pointers = pointers_of(np.fromiter(map(len, cut), np.int64, len(cut)) + 2)
    padded = f" {'  '.join(cut)}{' ' * max(SIZES)}".encode("utf-32-le")
    letters, count = np.frombuffer(padded, "<u4").astype(np.uint64), pointers[-1]
    rolling, hashes = letters[:count] * MIXER, np.empty((len(SIZES), count), np.int64)
    for size in range(2, max(SIZES) + 1):
        rolling += letters[size - 1 : size - 1 + count]
        rolling *= MIXER
        if size in SIZES:
            own = hashes[SIZES.index(size)]
            np.right_shift(rolling, np.uint64(32), out=own.view(np.uint64))
            own[np.maximum(pointers[1:, None] - np.arange(1, size), 0)] = -1
    return hashes, pointers


def gram_hashes_of_word(word: str) -> set[int]:
    """The same hashes for one word, rolled side by side in the 128-bit lanes of one integer."""
    padded = f" {word[:LONGEST_WORD]} "
    letters = int.from_bytes("\0\0\0".join(padded).encode("utf-32-le"), "little")
    rolling, hashes = letters * _MIXER & _LOW_HALVES, set[int]()
    for size in range(2, min(max(SIZES), len(padded)) + 1):
        letters >>= 128
        rolling = (rolling + letters) * _MIXER & _LOW_HALVES
        if size in SIZES:
            lanes = rolling.to_bytes(16 * len(padded), "little")
            hashes.update(struct.unpack_from(_HASH_FORMATS[len(padded) - size + 1], lanes))
    return hashes
