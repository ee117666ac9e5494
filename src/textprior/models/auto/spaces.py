"""The feature spaces that `auto` is linear in."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse

from textprior.features.categories import Categories
from textprior.features.ngrams import WordGrams, count_matrix
from textprior.features.phrases import SHAPES, Phrases
from textprior.features.spelling import CharGrams
from textprior.features.tokens import Tokens
from textprior.models.base import State

_TOKENS_AT_ONCE = 2_000_000
_TOKENS_FOR_VOCABULARY = 20_000_000


class Key(NamedTuple):
    kind: str  # "words", "chars", "length", "encoder" or a phrase's, of a text column; or "field"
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

    A word or phrase counts once however often it occurs, and a row is divided by the root of its
    number of distinct words, known or not. That scale needs no vocabulary, so every view shares
    it, and their weights can be added up into one table.
    """

    grams: WordGrams
    chars: CharGrams
    phrases: list[Phrases]

    @classmethod
    def fit(cls, tokens: Tokens, limit: int, *, phrases: bool) -> Self:
        """At most `limit` words and pairs, and half as many of each other kind of feature."""
        if len(tokens.ids) > _TOKENS_FOR_VOCABULARY:
            step = -(-len(tokens.ids) // _TOKENS_FOR_VOCABULARY)
            tokens = tokens.take(np.arange(0, len(tokens), step))
        words = min(len(tokens.words), limit // 2)
        grams = WordGrams.fit(tokens, min_pair_count=2, max_words=words, max_pairs=limit - words)
        occurrences = np.bincount(tokens.ids, minlength=len(tokens.words))
        numbers, rows = tokens.lookup(grams.index)[tokens.ids], tokens.rows
        return cls(
            grams,
            CharGrams.fit(tokens.words, occurrences, limit // 2),
            [Phrases.fit(kind, numbers, rows, limit // 2) for kind in SHAPES if phrases],
        )

    def encode(self, column: str, tokens: Tokens) -> Spaces:
        blocks = -(-len(tokens.ids) // _TOKENS_AT_ONCE)
        if blocks <= 1:
            words, *known = self._presence(tokens)
        else:
            rows = np.array_split(np.arange(len(tokens)), min(blocks, len(tokens)))
            parts = [self._presence(tokens.take(block)) for block in rows]
            words, *known = (sparse.vstack(part, format="csr") for part in zip(*parts, strict=True))
        kinds = ["words", *(phrases.kind for phrases in self.phrases)]
        return {
            **{Key(kind, column): Space(part) for kind, part in zip(kinds, known, strict=True)},
            Key("chars", column): Space(words, self.chars.presence(tokens.words)),
            Key("length", column): Space(np.log1p(tokens.lengths, dtype=np.float32)[:, None]),
        }

    def state(self) -> State:
        # Differences of sorted keys are small, so they compress well.
        steps = {phrases.kind: np.diff(phrases.index.keys, prepend=0) for phrases in self.phrases}
        return {"grams": self.grams.state(), "chars": self.chars.index.keys, "phrase_steps": steps}

    @classmethod
    def from_state(cls, state: State) -> Self:
        phrases = [Phrases(kind, np.cumsum(steps)) for kind, steps in state["phrase_steps"].items()]
        return cls(WordGrams.from_state(state["grams"]), CharGrams(state["chars"]), phrases)

    def _presence(self, tokens: Tokens) -> list[sparse.csr_array]:
        """Over `tokens.words`; the vocabulary's words and pairs; and each kind of phrase."""
        rows, columns = tokens.rows, self.grams.occurrences(tokens)
        numbers = np.ascontiguousarray(columns[:, 0])
        known = np.flatnonzero(columns.ravel() >= 0)
        matrices = [
            count_matrix(rows, tokens.ids, (len(tokens), len(tokens.words))),
            count_matrix(rows[known >> 1], columns.take(known), (len(tokens), len(self.grams))),
            *(phrases.counts(numbers, rows, len(tokens)) for phrases in self.phrases),
        ]
        return [_spread(matrix, np.diff(matrices[0].indptr)) for matrix in matrices]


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
