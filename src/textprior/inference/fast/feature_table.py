"""All the features of a text column in one hash table, beside one table of weights.

A feature's 64-bit key is linear in its words' numbers, so one product gives all those of a text.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from textprior.inference.caching import cached
from textprior.inference.featurizers.spelling import Characters
from textprior.inference.featurizers.words import Grams
from textprior.inference.hashing import MIXER, gram_hashes_of_word
from textprior.inference.sparse import row_sum
from textprior.inference.tables import stacked


class BucketIndex:
    """A hash table of well-mixed 64-bit keys, in which a query needs no loop.

    A key's top bits choose its bucket. An entry is the key's low bits beside its position. It lies
    in that bucket or, if that is full, in a later one.

    bucket: the entries of each. The kernel reads a cache line at once, and NumPy prefers 1.
    """

    def __init__(self, keys: np.ndarray, bucket: int = 1) -> None:
        low = len(keys).bit_length()
        bits = max(2 * len(keys) // bucket, 1).bit_length() + (len(keys) < 2**17)
        self.layout = [low, 64 - bits, len(keys)]  # for the kernel
        self._low, self._high, self._count = (np.array(one, np.uint64) for one in self.layout)
        # In place where it can be: touching fresh memory is most of the cost.
        steps, ordered = np.arange(len(keys)), keys & np.uint64(2**64 - 2**low)
        ordered |= steps.view(np.uint64)
        ordered.sort()
        slots = (ordered >> self._high).view(np.int64)
        slots *= bucket
        slots -= steps
        places = np.maximum.accumulate(slots)
        window = int(np.subtract(places, slots, out=slots).max(initial=0)) + 1
        places += steps
        ordered &= np.uint64(2**low - 1)
        entries = keys.take(ordered.view(np.int64), out=slots.view(np.uint64), mode="clip")
        entries <<= self._low
        entries |= ordered
        memory = np.full(bucket * (2**bits + 2) + window, 2**64 - 1, np.uint64)
        self.table = memory[-memory.ctypes.data // 8 % bucket :]
        self.table[places] = entries
        # All that a bucket's keys may reach as one value, so that NumPy copies it in one step.
        self._windows: Any = np.ndarray(2**bits, f"V{8 * window}", self.table, 0, (8 * bucket,))
        self._window = window

    def find(self, queries: np.ndarray) -> np.ndarray:
        """Return the positions of those that are there, in any order."""
        entries = self._windows[(queries >> self._high).view(np.int64)].view(np.uint64)
        entries ^= (queries << self._low).repeat(self._window)
        return entries.compress(entries < self._count).view(np.int64)


class FeatureTable:
    """Words are numbered from 1, and 0 is an unknown one or the end of the text."""

    def __init__(
        self,
        singles: Any,
        grams: Sequence[tuple[Grams, Any]],
        spelling: tuple[Characters, Any] | None,
    ) -> None:
        count = singles.shape[0]
        span = 1 + max(shape[-1] for kind, _ in grams for shape in kind.shapes)
        # Each word of each kind of feature is multiplied by an odd number of its own.
        mixers = (pow(int(MIXER), power, 2**64) for power in range(1, span * len(grams) + 3))
        first = next(mixers)
        keys = [np.arange(1, count + 1, dtype=np.uint64) * np.uint64(first)]
        tables, digits = [singles], [[first] + [0] * (span - 1)]
        for kind, table in grams:
            own = [next(mixers) for _ in kind.shapes[0]]
            for shape in kind.shapes:
                at = dict(zip(shape, own, strict=True))
                digits.append([at.get(offset, 0) for offset in range(span)])
            keys.append(_mixed(kind, own))
            tables.append(table)
        self.spelling_mixer = np.array(next(mixers), np.uint64)
        if spelling:
            keys.append(spelling[0].index.keys.view(np.uint64) * self.spelling_mixer)
            tables.append(spelling[1])
        self.keys, self.weights = np.concatenate(keys), stacked(tables)
        if self.weights.shape[0] != len(self.keys):  # the kernel trusts them to agree
            raise ValueError("a table of weights is out of shape")
        self.digits, self._padding = np.array(digits, np.uint64).T.copy(), [0] * span

    @cached
    def _index(self) -> BucketIndex:
        return BucketIndex(self.keys)

    def occurrences(self, numbers: list[int]) -> np.ndarray:
        """The row of `weights` for each known word and phrase of one text."""
        return self._index.find(self._keys(numbers))

    def sum(self, numbers: list[int], spelt: Collection[str]) -> np.ndarray:
        """The weights of one text's distinct words and phrases, and of these words' n-grams."""
        keys = self._keys(numbers)
        keys.sort()
        later = keys[1:]
        keys = later.compress(later != keys[:-1])
        if spelt:
            keys = np.concatenate([keys, self._spelling_keys(spelt)])
        return row_sum(self._index.find(keys), self.weights)

    def spelling_sum(self, words: Collection[str]) -> np.ndarray:
        """Return the weights of these words' n-grams."""
        return row_sum(self._index.find(self._spelling_keys(words)), self.weights)

    def _keys(self, numbers: list[int]) -> np.ndarray:
        """Those of one text's words and phrases, known or not. At least one is 0."""
        padded = np.array(numbers + self._padding, np.uint64)
        windows = np.ndarray((len(numbers) + 1, len(self._padding)), np.uint64, padded, 0, (8, 8))
        return windows.dot(self.digits).ravel()

    def _spelling_keys(self, words: Collection[str]) -> np.ndarray:
        hashes = [one for word in words for one in gram_hashes_of_word(word)]
        return np.array(hashes, np.uint64) * self.spelling_mixer


def _mixed(grams: Grams, mixers: list[int]) -> np.ndarray:
    """For each feature, Σ (word + 1) · mixer, over the words that are the digits of its key."""
    rest, radix = grams.index.keys.view(np.uint64), np.uint64(max(grams.radix, 1))
    keys = np.full(len(rest), sum(mixers) % 2**64, np.uint64)
    for mixer in mixers[:0:-1]:
        before = rest // radix
        keys += (rest - before * radix) * np.uint64(mixer)
        rest = before
    return keys + rest * np.uint64(mixers[0])
