"""Rows that say the same thing. One of them must not be used to score another."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.tokens import Tokens

_STOCK_SHARE, _FEWEST_STOCK_ROWS = 0.01, 20


def with_copies(data: Dataset) -> Dataset:
    """The same rows, with a code that is equal where the texts give the same tokens.

    A stock text, such as "thanks" or none at all, says little, and many rows have it by chance.
    Such rows are copies only where their metadata is equal too.
    """
    tokens = [data.tokens(name) for name in data.texts]
    codes = _codes(zip(*map(_sequences, tokens), strict=True))
    sizes = np.bincount(codes)[codes]
    frequent = (sizes > _STOCK_SHARE * len(data)) & (sizes >= _FEWEST_STOCK_ROWS)
    stock = np.flatnonzero(frequent | (sum(column.lengths for column in tokens) == 0))
    fields = [map(frozenset, column[stock]) for column in data.fields.values()]
    numbers = [map(repr, column[stock].tolist()) for column in data.numbers.values()]  # NaN too
    codes[stock] = len(data) + _codes(zip(codes[stock].tolist(), *fields, *numbers, strict=True))
    found = replace(data, copies=_codes(codes.tolist()))
    found._tokens.update(data._tokens)
    return found


def repeated_rows(data: Dataset) -> int:
    """How many rows are a copy of an earlier one."""
    return 0 if data.copies is None else len(data) - len(np.unique(data.copies))


def labels_of_texts(data: Dataset) -> np.ndarray:
    """Return how many different labels each set of copies has."""
    assert data.copies is not None
    codes = data.label_codes() + 1  # a class that training lacks is -1
    size = codes.max() + 1
    return np.bincount(np.unique(data.copies * size + codes) // size)


def crossing(data: Dataset, fit: np.ndarray, held: np.ndarray) -> np.ndarray:
    """For each of the `held` rows, whether it has a copy among the `fit` rows."""
    if data.copies is None:
        return np.zeros(len(held), dtype=bool)
    return np.isin(data.copies[held], data.copies[fit])


def evidence(data: Dataset) -> np.ndarray:
    """What each row counts for as a trial of a model: copies share the count of one row."""
    if data.copies is None:
        return np.ones(len(data))
    _, codes, sizes = np.unique(data.copies, return_inverse=True, return_counts=True)
    return 1 / sizes[codes]


def _sequences(tokens: Tokens) -> list[bytes]:
    ids, bounds = tokens.ids.tobytes(), (tokens.pointers * tokens.ids.itemsize).tolist()
    return [ids[start:end] for start, end in pairwise(bounds)]


def _codes(keys: Iterable[Hashable]) -> np.ndarray:
    """0, 1, ... in the order in which the keys first occur."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys], dtype=np.int64)
