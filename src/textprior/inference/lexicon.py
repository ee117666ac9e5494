"""The words that a model knows. Those of only one training text are kept as hashes."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count, repeat

import numpy as np

from textprior.inference.caching import cached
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


def word_hash(word: str) -> int:
    """Return the CRC-32 of a word.

    The hash is short on purpose. It can confirm a guess, as any hash can, but all the words of
    seven letters or more share each value with many others.
    """
    return zlib.crc32(word.encode(errors="surrogatepass"))


def word_hashes(words: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(word_hash, words), np.uint32, len(words))
