"""All the features of a text column in one hash table, beside one table of weights.

A feature's 64-bit key is linear in its words' numbers, so one product gives all those of a text.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from textprior.inference.acceleration import ACCELERATION
from textprior.inference.featurizers.spelling import Characters, gram_hashes_of_word
from textprior.inference.featurizers.words import Grams
from textprior.inference.keys import MIXER, WindowIndex
from textprior.inference.sparse import row_sum
from textprior.inference.tables import stacked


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
        self._spelling_mixer = np.array(next(mixers), np.uint64)
        if spelling:
            keys.append(spelling[0].index.keys.view(np.uint64) * self._spelling_mixer)
            tables.append(spelling[1])
        self._index, self.weights = WindowIndex(np.concatenate(keys)), stacked(tables)
        if self.weights.shape[0] != sum(map(len, keys)):  # the kernel trusts them to agree
            raise ValueError("a table of weights is out of shape")
        self._digits, self._padding = np.array(digits, np.uint64).T.copy(), [0] * span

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

    def compiled_sum(self, numbers: list[int], spelt: Collection[str]) -> np.ndarray:
        """The same, by the kernel."""
        pointers = np.array([0, len(numbers)], np.int64)
        [sums] = self._compiled(np.array(numbers, np.uint64), pointers, self._digits)
        if spelt:
            sums += self.spelling_sum(spelt)
        return sums

    def compiled_sums(self, numbers: np.ndarray, pointers: np.ndarray) -> np.ndarray:
        """(texts, contrasts): the weights of each text's distinct phrases, without its words."""
        return self._compiled(numbers, pointers, self._digits[:, 1:].copy())

    def _compiled(
        self, numbers: np.ndarray, pointers: np.ndarray, digits: np.ndarray
    ) -> np.ndarray:
        sums, index = np.zeros((len(pointers) - 1, self.weights.shape[1])), self._index
        ACCELERATION.kernels.sum_features(
            sums, numbers, pointers, digits, index.table, index.layout, self.weights
        )
        return sums

    def _keys(self, numbers: list[int]) -> np.ndarray:
        """Those of one text's words and phrases, known or not. At least one is 0."""
        padded = np.array(numbers + self._padding, np.uint64)
        windows = np.ndarray((len(numbers) + 1, len(self._padding)), np.uint64, padded, 0, (8, 8))
        return windows.dot(self._digits).ravel()

    def _spelling_keys(self, words: Collection[str]) -> np.ndarray:
        hashes = [one for word in words for one in gram_hashes_of_word(word)]
        return np.array(hashes, np.uint64) * self._spelling_mixer


def _mixed(grams: Grams, mixers: list[int]) -> np.ndarray:
    """For each feature, Σ (word + 1) · mixer, over the words that are the digits of its key."""
    rest, radix = grams.index.keys.view(np.uint64), np.uint64(max(grams.radix, 1))
    keys = np.full(len(rest), sum(mixers) % 2**64, np.uint64)
    for mixer in mixers[:0:-1]:
        before = rest // radix
        keys += (rest - before * radix) * np.uint64(mixer)
        rest = before
    return keys + rest * np.uint64(mixers[0])
