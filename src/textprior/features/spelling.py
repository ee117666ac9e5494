"""Character n-grams of words, which let rare and misspelt words borrow from similar ones."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import sparse

from textprior.features.keys import MIXER, KeyIndex
from textprior.features.ngrams import count_matrix, most_frequent

SIZES = (3, 4, 5)
LONGEST_WORD = 30  # characters; the rest of a longer token is noise, such as a hash or a URL


class CharGrams:
    """A vocabulary of the n-grams of " word ", each known by a 32-bit hash."""

    def __init__(self, keys: np.ndarray) -> None:
        self.index = KeyIndex(keys)

    def __len__(self) -> int:
        return len(self.index)

    @classmethod
    def fit(cls, words: Sequence[str], occurrences: np.ndarray, limit: int) -> Self:
        """The `limit` most frequent n-grams that occur at least twice."""
        owners, hashes = _hashes(words)
        keys, places = np.unique(hashes, return_inverse=True)
        return cls(keys[most_frequent(np.bincount(places, occurrences[owners]), limit, least=2)])

    def presence(self, words: Sequence[str]) -> sparse.csr_array:
        """(words, n-grams) indicators: a run such as "______" must not count many times."""
        owners, hashes = _hashes(words)
        columns = self.index.find(hashes)
        known = columns >= 0
        matrix = count_matrix(owners[known], columns[known], (len(words), len(self)))
        matrix.data[:] = 1
        return matrix


def _hashes(words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """For every n-gram of every word: the word's position, and the n-gram's hash."""
    padded = [f" {word[:LONGEST_WORD]} " for word in words]
    letters = np.frombuffer("".join(padded).encode("utf-32-le"), dtype="<u4").astype(np.uint64)
    owner = np.repeat(np.arange(len(words)), [len(word) for word in padded])
    rolling, owners, hashes = letters * MIXER, [], []
    for size in range(2, max(SIZES) + 1):
        rolling = (rolling[:-1] + letters[size - 1 :]) * MIXER
        if size in SIZES:
            inside = owner[: len(rolling)] == owner[size - 1 :]
            owners.append(owner[size - 1 :][inside])
            hashes.append((rolling[inside] >> np.uint64(32)).astype(np.uint32))
    return np.concatenate(owners), np.concatenate(hashes)
