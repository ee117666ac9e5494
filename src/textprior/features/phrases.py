"""Features of several words that a bigram cannot hold: triples, and pairs with a gap."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy import sparse

from textprior.features.keys import KeyIndex
from textprior.features.ngrams import count_matrix, most_frequent

# For each kind, how far its words stand from the first. One kind's shapes share their features.
SHAPES: dict[str, list[tuple[int, ...]]] = {"triples": [(0, 1, 2)], "gaps": [(0, 2), (0, 3)]}
_WORD_BITS = 21


class Phrases:
    """A vocabulary of one kind.

    Its methods take `words`, each token's number in a vocabulary of under 2²¹ words or else -1,
    and `rows`, the text that each token belongs to.
    """

    def __init__(self, kind: str, keys: np.ndarray) -> None:
        self.kind = kind
        self.index = KeyIndex(keys)

    @classmethod
    def fit(cls, kind: str, words: np.ndarray, rows: np.ndarray, limit: int) -> Self:
        """The `limit` most frequent phrases that occur at least twice."""
        found = np.concatenate([keys for _, _, keys in _occurrences(kind, words, rows)])
        keys, counts = np.unique(found, return_counts=True)
        return cls(kind, keys[most_frequent(counts, limit, least=2)])

    def counts(self, words: np.ndarray, rows: np.ndarray, n_rows: int) -> sparse.csr_array:
        """(texts, phrases) occurrences."""
        _, starts, columns = zip(*self._known(words, rows), strict=True)
        shape = (n_rows, len(self.index))
        return count_matrix(rows[np.concatenate(starts)], np.concatenate(columns), shape)

    def share_out(self, words: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """For one text, divide `parts[phrase]` evenly among the tokens of its occurrences."""
        rows = np.zeros(len(words), np.int32)
        counts, shares = self.counts(words, rows, 1).toarray()[0], np.zeros(len(words))
        for shape, starts, columns in self._known(words, rows):
            for offset in shape:
                shares[starts + offset] += parts[columns] / counts[columns] / len(shape)
        return shares

    def _known(
        self, words: np.ndarray, rows: np.ndarray
    ) -> Iterator[tuple[tuple[int, ...], np.ndarray, np.ndarray]]:
        for shape, starts, keys in _occurrences(self.kind, words, rows):
            columns = self.index.find(keys)
            known = np.flatnonzero(columns >= 0)
            yield shape, starts[known], columns[known]


def _occurrences(
    kind: str, words: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[tuple[int, ...], np.ndarray, np.ndarray]]:
    """For each shape: the tokens at which it starts, and its key there."""
    for shape in SHAPES[kind]:
        count = max(len(words) - shape[-1], 0)
        keys = words[:count].astype(np.int64)
        for offset in shape[1:]:
            keys <<= _WORD_BITS
            keys |= words[offset : offset + count]  # an unknown word makes the key negative
        starts = np.flatnonzero((keys >= 0) & (rows[:count] == rows[shape[-1] :]))
        yield shape, starts, keys[starts]
