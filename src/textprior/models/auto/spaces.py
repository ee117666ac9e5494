"""The feature spaces that `auto` is linear in."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse

from textprior.features.categories import Categories
from textprior.features.ngrams import WordGrams, count_matrix
from textprior.features.spelling import CharGrams
from textprior.features.tokens import Tokens
from textprior.models.base import State

_TOKENS_AT_ONCE = 2_000_000
_TOKENS_FOR_VOCABULARY = 20_000_000


class Key(NamedTuple):
    kind: str  # "words", "chars" or "length" of a text column; or "field"
    column: str

    @property
    def source(self) -> "Key":
        """The text column or field as a whole."""
        return self if self.kind == "field" else Key("text", self.column)


@dataclass(frozen=True)
class Space:
    """The (rows, features) matrix `first @ second`, kept apart as the product is far larger."""

    first: Any
    second: sparse.csr_array | None = None

    def take(self, rows: np.ndarray) -> "Space":
        return Space(self.first[rows], self.second)

    def times(self, weights: Any) -> np.ndarray:
        """The matrix times `weights`, whose missing last rows count as zeros."""
        if self.second is not None:
            return dense(self.first @ (self.second @ weights))
        short = weights.shape[0] < self.first.shape[1]
        return dense((self.first[:, : weights.shape[0]] if short else self.first) @ weights)

    def totals(self, per_row: Any) -> np.ndarray:
        """(features, k): the matrix transposed, times (rows, k) values."""
        totals = self.first.T @ per_row
        return dense(totals if self.second is None else self.second.T @ totals)

    def matrix(self) -> sparse.csr_array:
        return self.first if self.second is None else self.first @ self.second


Spaces = dict[Key, Space]


@dataclass(frozen=True)
class TextFeatures:
    """The vocabularies of one text column.

    A word or pair counts once however often it occurs, and a row is divided by the root of its
    number of distinct words, known or not. That scale needs no vocabulary, so every view shares
    it, and their weights can be added up into one table.
    """

    grams: WordGrams
    chars: CharGrams

    @classmethod
    def fit(cls, tokens: Tokens, limit: int) -> Self:
        """At most `limit` words and pairs, and half as many character n-grams."""
        if len(tokens.ids) > _TOKENS_FOR_VOCABULARY:
            step = -(-len(tokens.ids) // _TOKENS_FOR_VOCABULARY)
            tokens = tokens.take(np.arange(0, len(tokens), step))
        words = min(len(tokens.words), limit // 2)
        grams = WordGrams.fit(tokens, min_pair_count=2, max_words=words, max_pairs=limit - words)
        occurrences = np.bincount(tokens.ids, minlength=len(tokens.words))
        return cls(grams, CharGrams.fit(tokens.words, occurrences, limit // 2))

    def encode(self, column: str, tokens: Tokens) -> Spaces:
        blocks = -(-len(tokens.ids) // _TOKENS_AT_ONCE)
        if blocks <= 1:
            grams, words = self._presence(tokens)
        else:
            rows = np.array_split(np.arange(len(tokens)), min(blocks, len(tokens)))
            parts = [self._presence(tokens.take(block)) for block in rows]
            grams, words = (sparse.vstack(part, format="csr") for part in zip(*parts, strict=True))
        return {
            Key("words", column): Space(grams),
            Key("chars", column): Space(words, self.chars.counts(tokens.words)),
            Key("length", column): Space(np.log1p(tokens.lengths, dtype=np.float32)[:, None]),
        }

    def state(self) -> State:
        return {"grams": self.grams.state(), "chars": self.chars.keys}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(WordGrams.from_state(state["grams"]), CharGrams(state["chars"]))

    def _presence(self, tokens: Tokens) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Over the vocabulary's words and pairs, and over `tokens.words`."""
        words = count_matrix(tokens.rows, tokens.ids, (len(tokens), len(tokens.words)))
        grams = self.grams.counts(tokens)
        distinct = np.diff(words.indptr)
        return _spread(grams, distinct), _spread(words, distinct)


def field_space(categories: Categories, column: pl.Series) -> Space:
    """Indicators of a row's known ids, at unit length. Blank and unseen are all zeros."""
    matrix = categories.matrix(column)
    return Space(_spread(matrix, np.diff(matrix.indptr)))


def dense(matrix: Any) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _spread(matrix: sparse.csr_array, sizes: np.ndarray) -> sparse.csr_array:
    """Set each row's stored values to 1/√size, in place."""
    scale = 1 / np.sqrt(np.maximum(sizes, 1), dtype=np.float32)
    matrix.data = np.repeat(scale, np.diff(matrix.indptr))
    return matrix
