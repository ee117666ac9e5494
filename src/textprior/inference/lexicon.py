"""The words that a model knows. Those of only one training text are kept as hashes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count, repeat

import numpy as np

from textprior.inference.alphabet import KNOWN_WORD, NEW_WORDS, NO_WORD, PUNCTUATION
from textprior.inference.caching import cached
from textprior.inference.hashing import word_hash, word_hashes
from textprior.inference.keys import KeyIndex
from textprior.inference.tokens import Tokens


@dataclass(frozen=True, eq=False)
class Lexicon:
    """Words by number: first the `named` ones, and then those that only have a hash.

    hashes: the `word_hash` of each of those, sorted and distinct.
    """

    named: list[str]
    hashes: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint32))

    def __len__(self) -> int:
        return len(self.named) + len(self.hashes)

    def find(self, words: Sequence[str]) -> np.ndarray:
        """Return each word's number, or -1."""
        numbers = np.fromiter(map(self._named.get, words, repeat(-1)), np.int32, len(words))
        if len(self.hashes):
            others = np.flatnonzero(numbers < 0)
            hashes = word_hashes([words[place] for place in others.tolist()])
            places = self._hash_index.find(hashes.astype(np.int64))
            numbers[others] = np.where(places < 0, -1, places + len(self.named))
        return numbers

    def find_few(self, words: Sequence[str]) -> list[int]:
        """Do the same as `find`, more quickly for the words of one text."""
        numbers = list(map(self._named.get, words, repeat(-1)))
        if len(self.hashes):
            place = -1
            for _ in range(numbers.count(-1)):
                place = numbers.index(-1, place + 1)
                numbers[place] = self._hashed.get(word_hash(words[place]), -1)
        return numbers

    def numbers(self, tokens: Tokens) -> np.ndarray:
        """Return the number of each token's word, or -1."""
        return self.of_distinct(tokens).take(tokens.ids)

    def of_distinct(self, tokens: Tokens) -> np.ndarray:
        """Return `find(tokens.words)`, which is done only once."""
        if self._identity not in tokens.looked_up:
            tokens.looked_up[self._identity] = self.find(tokens.words)
        return tokens.looked_up[self._identity]

    def familiarity(self, tokens: Tokens, named_only: bool = False) -> np.ndarray:
        """Return `NO_WORD`, `NEW_WORDS` or `KNOWN_WORD` for each text. Punctuation is no word."""
        numbers = self.of_distinct(tokens)
        is_known = (numbers >= 0) & (numbers < len(self.named if named_only else self))
        levels = np.where(is_known, KNOWN_WORD, NEW_WORDS).astype(np.int8)
        levels[np.fromiter(map(PUNCTUATION.__contains__, tokens.words), bool)] = NO_WORD
        found, has_tokens = np.full(len(tokens), NO_WORD), tokens.lengths > 0
        starts = tokens.pointers[:-1][has_tokens]
        found[has_tokens] = np.maximum.reduceat(levels.take(tokens.ids), starts)
        return found

    def spellings(self, words: Sequence[str]) -> list[str]:
        """Return the word of each number, for training. A hashed one is "" unless in `words`."""
        spellings = self.named + [""] * len(self.hashes)
        for word, number in zip(words, self.find(words).tolist(), strict=True):
            if number >= 0:
                spellings[number] = word
        return spellings

    @cached
    def _named(self) -> dict[str, int]:
        return dict(zip(self.named, count()))

    @cached
    def _hashed(self) -> dict[int, int]:
        return dict(zip(self.hashes.tolist(), count(len(self.named))))

    @cached
    def _hash_index(self) -> KeyIndex:
        return KeyIndex(self.hashes)

    @cached
    def _identity(self) -> object:
        """A key for caches. Unlike `self`, it costs nothing to keep or to send to a worker."""
        return object()


@dataclass(frozen=True, eq=False)
class UnknownTexts:
    """What a row gets when the model knows no word of its texts. By default, nothing changes.

    The bias and the weight of a text's length were fitted beside known words, and mislead without
    them. So such a row's length does not count, and `shift` takes the bias to the class shares.

    shift: (contrasts,).
    covers: whether that holds for a row of each familiarity, which is the greatest of its texts'.
    """

    shift: np.ndarray = field(default_factory=lambda: np.zeros(1))
    covers: np.ndarray = field(default_factory=lambda: np.zeros(KNOWN_WORD + 1, bool))
