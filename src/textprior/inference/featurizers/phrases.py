"""Features of several words that a bigram cannot hold: triples, and pairs with a gap."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from textprior.inference.featurizers.base import Key, Saved
from textprior.inference.featurizers.ngrams import NGrams, Occurrences
from textprior.inference.featurizers.words import Words
from textprior.inference.keys import KeyIndex
from textprior.inference.model import State
from textprior.inference.tokens import Tokens

_WORD_BITS = 21


@dataclass(frozen=True, eq=False)
class Phrases(NGrams):
    """Phrases of the `words` of a vocabulary of under 2²¹.

    shapes: how far a phrase's words stand from its first. All shapes share their features.
    """

    shapes: ClassVar[list[tuple[int, ...]]]
    words: Words
    index: KeyIndex

    def __len__(self) -> int:
        return len(self.index)

    @classmethod
    def candidates(cls, words: Words, tokens: Tokens) -> Iterator[Occurrences]:
        """Every phrase of known words, with its key in place of a column."""
        numbers, rows = words.numbers(tokens), tokens.rows
        for shape in cls.shapes:
            count = max(len(numbers) - shape[-1], 0)
            keys = numbers[:count].astype(np.int64)
            for offset in shape[1:]:
                keys <<= _WORD_BITS
                keys |= numbers[offset : offset + count]  # an unknown word makes the key negative
            starts = np.flatnonzero((keys >= 0) & (rows[:count] == rows[shape[-1] :]))
            yield Occurrences(shape, starts, keys[starts])

    def occurrences(self, tokens: Tokens) -> Iterator[Occurrences]:
        for shape, starts, keys in self.candidates(self.words, tokens):
            columns = self.index.find(keys)
            known = np.flatnonzero(columns >= 0)
            yield Occurrences(shape, starts[known], columns[known])

    def state(self) -> State:
        return {"steps": np.diff(self.index.keys, prepend=0)}

    @classmethod
    def from_state(cls, column: str, state: State, saved: Saved) -> Self:
        words = saved.featurizers[Key(Words.kind, column)]
        assert isinstance(words, Words)
        return cls(column, words, KeyIndex(np.cumsum(state["steps"])))


class Triples(Phrases):
    kind = "triples"
    shapes: ClassVar = [(0, 1, 2)]


class GappedPairs(Phrases):
    kind = "gaps"
    shapes: ClassVar = [(0, 2), (0, 3)]
