"""Features of several words that a bigram cannot hold: triples, and pairs with a gap."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from textprior.inference.featurizers.base import Key, Saved
from textprior.inference.featurizers.ngrams import Grams, NGrams
from textprior.inference.featurizers.words import Words
from textprior.inference.keys import KeyIndex
from textprior.inference.model import State
from textprior.inference.tokens import Tokens

_WORD_BITS = 21


@dataclass(frozen=True, eq=False)
class Phrases(NGrams):
    """Phrases of the `words` of a vocabulary of under 2²¹.

    All of a kind's `shapes` share their features.
    """

    words: Words
    index: KeyIndex

    def __len__(self) -> int:
        return len(self.index)

    @property
    def grams(self) -> Grams:
        return Grams(self.shapes, 1 << _WORD_BITS, self.index)

    def columns(self, tokens: Tokens) -> np.ndarray:
        return self.grams.columns(self.words.numbers(tokens), tokens.pointers)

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
