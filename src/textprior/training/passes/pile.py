"""Tokens from many chunks, gathered under one numbering of their words."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from textprior.inference.sparse import pointers_of
from textprior.inference.tokens import Tokens


@dataclass
class TokenPile:
    words: dict[str, int] = field(default_factory=dict)
    ids: list[np.ndarray] = field(default_factory=list)
    lengths: list[np.ndarray] = field(default_factory=list)

    @classmethod
    def of(cls, tokens: Tokens) -> Self:
        """Without the words that do not occur."""
        occurs = np.bincount(tokens.ids, minlength=len(tokens.words)) > 0
        words = [tokens.words[word] for word in np.flatnonzero(occurs).tolist()]
        ids = (np.cumsum(occurs, dtype=np.int32) - 1)[tokens.ids]
        return cls(dict(zip(words, range(len(words)), strict=True)), [ids], [tokens.lengths])

    def add(self, other: Self) -> None:
        known = self.words
        numbers = np.array([known.setdefault(word, len(known)) for word in other.words], np.int32)
        self.ids += [numbers[ids] for ids in other.ids]
        self.lengths += other.lengths

    def tokens(self) -> Tokens:
        pointers = pointers_of(np.concatenate(self.lengths))
        return Tokens(list(self.words), np.concatenate(self.ids), pointers)
