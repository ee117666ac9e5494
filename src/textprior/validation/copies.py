"""Rows that say the same thing. One of them must not be used to score another.

Two rows are copies where their texts give the same tokens. A stock text, such as "thanks" or none
at all, is in many rows by chance, so those are copies only where their metadata is equal too.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, Self

import numpy as np

from textprior.inference.dataset import Dataset

_STOCK_SHARE, _FEWEST_STOCK_ROWS = 0.01, 20
_MOST_CHOICES = 9  # of a menu
# Saved models depend on these two.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_METADATA_BITS = 24


def with_copies(data: Dataset) -> Dataset:
    """Return the rows with `copies`: codes from 0, in the order of their first rows."""
    texts = text_hashes(data)
    keys = copy_keys(data, texts, stock_texts(texts))
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    return data.updated(copies=np.argsort(np.argsort(firsts))[codes])


def stock_texts(hashes: np.ndarray) -> np.ndarray:
    """Return those of a table's `text_hashes` that are stock texts."""
    distinct, sizes = np.unique(hashes, return_counts=True)
    frequent = (sizes > _STOCK_SHARE * len(hashes)) & (sizes >= _FEWEST_STOCK_ROWS)
    return np.append(distinct[frequent], np.uint64(0))


def copy_keys(data: Dataset, texts: np.ndarray, stock: np.ndarray) -> np.ndarray:
    """Return a hash that is equal for copies, from the rows' `text_hashes`."""
    keys = texts.copy()
    rows = np.flatnonzero(np.isin(texts, stock))
    keys[rows] ^= _metadata_hashes(data.take(rows))
    return keys


def is_a_handful(data: Dataset) -> bool:
    """Return whether the rows are only a few texts, each with many copies."""
    assert data.copies is not None
    sizes = np.unique(data.copies, return_counts=True)[1]
    return bool(len(sizes) <= _MOST_CHOICES and sizes.min() >= _FEWEST_STOCK_ROWS)


def repeated_rows(data: Dataset) -> int:
    """Return how many rows are a copy of an earlier one."""
    return 0 if data.copies is None else len(data) - len(np.unique(data.copies))


def labels_of_texts(data: Dataset) -> np.ndarray:
    """Return how many different labels each set of copies has."""
    assert data.copies is not None
    codes = data.label_codes() + 1  # a class that training lacks is -1
    size = codes.max() + 1
    return np.bincount(np.unique(data.copies * size + codes) // size)


def crossing(data: Dataset, fit: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Return, for each of the `held` rows, whether it has a copy among the `fit` rows."""
    if data.copies is None:
        return np.zeros(len(held), dtype=bool)
    return np.isin(data.copies[held], data.copies[fit])


def evidence(data: Dataset) -> np.ndarray:
    """Return what each row counts for as a trial of a model. Copies share the count of one row."""
    if data.copies is None:
        return np.ones(len(data))
    _, codes, sizes = np.unique(data.copies, return_inverse=True, return_counts=True)
    return 1 / sizes[codes]


def text_hashes(data: Dataset) -> np.ndarray:
    """Return a hash that is equal where the texts give the same tokens, and 0 for no token."""
    hashes = np.zeros(len(data), np.uint64)
    for name in data.texts:
        tokens = data.tokens(name)
        places = np.arange(len(tokens.ids)) - tokens.pointers[:-1].repeat(tokens.lengths)
        words = string_hashes(tokens.words)[tokens.ids]
        each = mixed(words + (places.astype(np.uint64) << 32))
        running_sums = np.append(np.uint64(0), np.cumsum(each))
        hashes = hashes * _MULTIPLIER + np.diff(running_sums[tokens.pointers])
    return hashes


def row_hashes(data: Dataset) -> np.ndarray:
    """Return a hash of each row: of its tokens in the high bits, and its metadata in the low."""
    texts = text_hashes(data) >> _METADATA_BITS << _METADATA_BITS
    return texts | _metadata_hashes(data) >> (64 - _METADATA_BITS)


def string_hashes(strings: Iterable[str]) -> np.ndarray:
    """Return hashes that are the same on every machine, unlike Python's. An empty string has 0."""
    return np.fromiter(map(zlib.crc32, map(str.encode, strings)), np.uint64)


def mixed(values: np.ndarray) -> np.ndarray:
    """Return 64-bit values with their bits scrambled."""
    for _ in range(2):
        values = values * _MULTIPLIER
        values ^= values >> 32
    return values * _MULTIPLIER


def cell_keys(column: np.ndarray) -> list[str]:
    """Return each cell of a field as one string, whatever the order of its ids."""
    return [ids[0] if len(ids) == 1 else "\x1f".join(sorted(ids)) for ids in column]


@dataclass(frozen=True)
class Fingerprints:
    """What a model remembers of its training rows, so as to know them again.

    hashes: their sorted `row_hashes`.
    exact: sorted hashes of their very characters, which files before format 3 hold instead.
    """

    hashes: np.ndarray
    exact: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def of(cls, data: Dataset) -> Self:
        return cls(np.unique(row_hashes(data)))

    def has_rows(self, data: Dataset) -> np.ndarray:
        """Return, for each row, whether training had one with its tokens and its metadata."""
        return self._has(data, ignored_bits=0)

    def has_texts(self, data: Dataset) -> np.ndarray:
        """Return, for each row, whether training had one with its tokens."""
        return self._has(data, ignored_bits=_METADATA_BITS)

    def union(self, other: Self) -> Self:
        hashes = np.union1d(self.hashes, other.hashes)
        return type(self)(hashes, np.union1d(self.exact, other.exact))

    def state(self) -> dict[str, Any]:
        return {"hashes": self.hashes, "exact": self.exact}

    def _has(self, data: Dataset, ignored_bits: int) -> np.ndarray:
        found = np.zeros(len(data), bool)
        if len(self.hashes):
            found |= _among(self.hashes, row_hashes(data), ignored_bits)
        if len(self.exact):
            found |= _among(self.exact, _exact_hashes(data), 0)
        return found


def same_texts(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return which of the `first` row hashes have the text of one of the `second`."""
    return np.isin(first >> _METADATA_BITS, second >> _METADATA_BITS)


def _among(known: np.ndarray, hashes: np.ndarray, ignored_bits: int) -> np.ndarray:
    """Return which hashes are among the sorted `known` ones, but for their lowest bits."""
    wanted = hashes >> ignored_bits
    nearest = known.take(known.searchsorted(wanted << ignored_bits), mode="clip")
    return nearest >> ignored_bits == wanted


def _metadata_cells(data: Dataset) -> list[Iterable[str]]:
    fields: list[Iterable[str]] = list(map(cell_keys, data.fields.values()))
    return fields + [map(repr, values.tolist()) for values in data.numbers.values()]


def _metadata_hashes(data: Dataset) -> np.ndarray:
    hashes = np.zeros(len(data), np.uint64)
    for cells in _metadata_cells(data):
        hashes = mixed(hashes + string_hashes(cells))
    return hashes


def _exact_hashes(data: Dataset) -> np.ndarray:
    rows = zip(*data.texts.values(), *_metadata_cells(data), strict=True)
    digests = (blake2b("\x1e".join(row).encode(), digest_size=8).digest() for row in rows)
    return np.frombuffer(b"".join(digests), dtype="<i8")


def units_by_class(data: Dataset) -> np.ndarray:
    """How many rows each class has, counting once those that no split parts."""
    ties = data.copies if data.groups is None else data.groups
    return np.bincount(data.y if ties is None else np.unique([data.y, ties], axis=1)[0])
