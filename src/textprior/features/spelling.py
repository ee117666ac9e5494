"""Character n-grams of words, which let rare and misspelt words borrow from similar ones."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import sparse

from textprior.features.ngrams import count_matrix, find_sorted, most_frequent

SIZES = (3, 4, 5)
LONGEST_WORD = 30  # characters; the rest of a longer token is noise, such as a hash or a URL
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class CharGrams:
    """A vocabulary of the n-grams of " word ", each known by a 32-bit hash. `keys` is sorted."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = keys

    def __len__(self) -> int:
        return len(self.keys)

    @classmethod
    def fit(cls, words: Sequence[str], occurrences: np.ndarray, limit: int) -> Self:
        """The `limit` most frequent n-grams that occur at least twice."""
        owners, hashes = _hashes(words)
        keys, places = np.unique(hashes, return_inverse=True)
        return cls(keys[most_frequent(np.bincount(places, occurrences[owners]), limit, least=2)])

    def counts(self, words: Sequence[str]) -> sparse.csr_array:
        """(words, n-grams) occurrences."""
        owners, hashes = _hashes(words)
        columns = find_sorted(self.keys, hashes)
        known = columns >= 0
        return count_matrix(owners[known], columns[known], (len(words), len(self)))


def _hashes(words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """For every n-gram of every word: the word's position, and the n-gram's hash."""
    padded = [f" {word[:LONGEST_WORD]} " for word in words]
    letters = np.frombuffer("".join(padded).encode("utf-32-le"), dtype="<u4").astype(np.uint64)
    owner = np.repeat(np.arange(len(words)), [len(word) for word in padded])
    rolling, owners, hashes = letters * _MIXER, [], []
    for size in range(2, max(SIZES) + 1):
        rolling = (rolling[:-1] + letters[size - 1 :]) * _MIXER
        if size in SIZES:
            inside = owner[: len(rolling)] == owner[size - 1 :]
            owners.append(owner[size - 1 :][inside])
            hashes.append((rolling[inside] >> np.uint64(32)).astype(np.uint32))
    return np.concatenate(owners), np.concatenate(hashes)
