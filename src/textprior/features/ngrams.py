"""Word unigrams and bigrams, and their tf-idf weighting."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from textprior.features.keys import KeyIndex
from textprior.features.tokens import Tokens


class WordGrams:
    """A vocabulary whose columns are `words`, then `pairs` of them.

    A pair is kept as `first * len(words) + second`, and the pairs are sorted.
    """

    def __init__(self, words: list[str], pairs: np.ndarray) -> None:
        self.words = words
        self.pairs = pairs

    def __len__(self) -> int:
        return len(self.words) + len(self.pairs)

    @classmethod
    def fit(
        cls,
        tokens: Tokens,
        *,
        bigrams: bool = True,
        min_pair_count: int = 1,
        max_words: int = 200_000,
        max_pairs: int = 500_000,
    ) -> Self:
        """Keep the most frequent words and pairs that occur in `tokens`."""
        kept = most_frequent(np.bincount(tokens.ids, minlength=len(tokens.words)), max_words)
        grams = cls([tokens.words[word] for word in kept], np.zeros(0, dtype=np.int64))
        if bigrams:
            keys = grams._pair_keys(tokens.lookup(grams.index)[tokens.ids], tokens)[1]
            keys, counts = np.unique(keys, return_counts=True)
            grams.pairs = keys[most_frequent(counts, max_pairs, min_pair_count)]
        return grams

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: column for column, word in enumerate(self.words)}

    @cached_property
    def _pair_index(self) -> KeyIndex:
        return KeyIndex(self.pairs)

    def with_words(self, more: list[str]) -> Self:
        """The same pairs, over a vocabulary that has these new words too."""
        first, second = np.divmod(self.pairs, max(len(self.words), 1))
        return type(self)(self.words + more, first * (len(self.words) + len(more)) + second)

    def name(self, column: int) -> str:
        return " ".join(self.words[word] for word in self.parts(column))

    def parts(self, column: int) -> tuple[int, ...]:
        """The columns of the one or two words that make this feature."""
        if column < len(self.words):
            return (column,)
        return divmod(int(self.pairs[column - len(self.words)]), len(self.words))

    def occurrences(self, tokens: Tokens) -> np.ndarray:
        """(tokens, 2): the column of each token, and of the pair that it starts; -1 for none."""
        columns = np.full((len(tokens.ids), 2), -1, dtype=np.int32)
        words = columns[:, 0] = tokens.lookup(self.index)[tokens.ids]
        if len(self.pairs):
            starts, keys = self._pair_keys(words, tokens)
            places = self._pair_index.find(keys)
            columns[starts, 1] = np.where(places >= 0, places + len(self.words), -1)
        return columns

    def counts(self, tokens: Tokens) -> sparse.csr_array:
        """(texts, columns) occurrences, as float32."""
        columns = self.occurrences(tokens).ravel()
        known = columns >= 0
        rows = np.repeat(tokens.rows, 2)[known]
        return count_matrix(rows, columns[known], (len(tokens), len(self)))

    def share_out(self, tokens: Tokens, parts: sparse.csr_array) -> np.ndarray:
        """Divide `parts[text, column]` evenly among the tokens that make up its occurrences."""
        columns, rows, counts = self.occurrences(tokens), tokens.rows, self.counts(tokens)
        shares = np.zeros(len(columns))
        for size in (1, 2):
            starts = np.flatnonzero(columns[:, size - 1] >= 0)
            if len(starts):
                cells = rows[starts], columns[starts, size - 1]
                for offset in range(size):
                    shares[starts + offset] += parts[cells] / counts[cells] / size
        return shares

    def state(self) -> dict[str, Any]:
        # Differences of sorted keys are small, so they compress well.
        return {"words": self.words, "pair_steps": np.diff(self.pairs, prepend=0)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(state["words"], np.cumsum(state["pair_steps"]))

    def _pair_keys(self, words: np.ndarray, tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
        rows = tokens.rows
        starts = np.flatnonzero((words[:-1] >= 0) & (words[1:] >= 0) & (rows[:-1] == rows[1:]))
        return starts, words[starts].astype(np.int64) * len(self.words) + words[starts + 1]


def most_frequent(counts: np.ndarray, limit: int, least: int = 1) -> np.ndarray:
    """Ascending positions of the `limit` highest counts that reach `least`."""
    kept = np.flatnonzero(counts >= least)
    if len(kept) > limit:
        kept = np.sort(kept[np.argsort(-counts[kept], kind="stable")[:limit]])
    return kept


def count_matrix(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """How often each (row, column) occurs."""
    cells, counts = np.unique(rows.astype(np.int64) << 32 | columns, return_counts=True)
    pointers = np.searchsorted(cells, np.arange(shape[0] + 1, dtype=np.int64) << 32)
    if len(cells) < 2**31:
        pointers = pointers.astype(np.int32)
    indices = (cells & 0xFFFFFFFF).astype(np.int32)
    return sparse.csr_array((counts.astype(np.float32), indices, pointers), shape=shape)


def inverse_frequency(counts: sparse.csr_array) -> np.ndarray:
    """idf = 1 + log((1 + texts) / (1 + texts with the feature))"""
    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    return (1 + np.log((1 + counts.shape[0]) / (1 + holders))).astype(np.float32)


def tfidf(counts: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    """(1 + log count) · idf, with each row scaled to unit length. Shares indices with `counts`."""
    values = np.log(counts.data)
    values += 1
    values *= idf[counts.indices]
    lengths = np.diff(counts.indptr)
    filled = lengths > 0
    norms = np.sqrt(np.add.reduceat(values * values, counts.indptr[:-1][filled]))
    values /= np.repeat(np.maximum(norms, 1e-12), lengths[filled])
    return sparse.csr_array((values, counts.indices, counts.indptr), shape=counts.shape)
