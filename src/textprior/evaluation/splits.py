"""Which rows validate a model that was fitted on which others."""

import numpy as np

from textprior.features.counting import to_scipy
from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.runtime.errors import InputError

Split = tuple[np.ndarray, np.ndarray]
"""Positions of the rows to fit on, and of the rows to score."""


def fold_numbers(data: Dataset, folds: int, seed: int) -> np.ndarray:
    """Each row's fold, of at most `folds`.

    Groups stay whole; times give consecutive stretches with ties kept together; otherwise each
    class is dealt out evenly, and so that a class of one row is no error.
    """
    random = np.random.default_rng(seed)
    if data.times is not None:
        units = np.unique(data.times, return_inverse=True)[1]
        return _stretches(units, folds, "time", "--split-by-time")
    if data.groups is not None:
        units = np.unique(data.groups, return_inverse=True)[1]
        return _stretches(random.permutation(units.max() + 1)[units], folds, "group", "--split-by")
    numbers = np.empty(len(data), dtype=np.int64)
    numbers[_shuffled_by_class(data, random)] = np.arange(len(data)) % folds
    return numbers


def cross_validation(data: Dataset, folds: int, seed: int) -> list[Split]:
    """One split per fold. With times, a stretch is scored by a fit on the earlier ones only."""
    numbers = fold_numbers(data, folds + (data.times is not None), seed)
    held = range(numbers.max() + 1)
    if data.times is not None:
        return [(np.flatnonzero(numbers < k), np.flatnonzero(numbers == k)) for k in held[1:]]
    return [(np.flatnonzero(numbers != k), np.flatnonzero(numbers == k)) for k in held]


def holdout(data: Dataset, share: float, seed: int) -> Split:
    """One split that scores about `share` of the rows: with times, the latest."""
    if not 0 < share < 1:
        raise InputError(f"The share to hold out is {share}. Give a number between 0 and 1.")
    if data.times is None and data.groups is None:
        order = _shuffled_by_class(data, np.random.default_rng(seed))
        held = np.zeros(len(data), dtype=bool)
        count = min(max(1, round(share * len(data))), len(data) - 1)
        held[order[((np.arange(count) + 0.5) * len(data) / count).astype(int)]] = True
    else:
        numbers = fold_numbers(data, len(data), seed)
        before = np.cumsum(np.bincount(numbers))[:-1]
        held = numbers > np.argmin(np.abs(before - (1 - share) * len(data)))
    return np.flatnonzero(~held), np.flatnonzero(held)


def unseen_shares(
    data: Dataset, categories: dict[str, Categories], splits: list[Split]
) -> dict[str, float]:
    """For each field, the share of held rows none of whose ids were in the rows fitted on."""
    shares = {}
    for name, seen in categories.items() if splits else ():
        members = to_scipy(seen.indicators(data.fields[name]))
        known = [members[held] @ members[fit].sum(axis=0) for fit, held in splits]
        shares[name] = float(np.mean(np.concatenate(known) == 0))
    return shares


def _shuffled_by_class(data: Dataset, random: np.random.Generator) -> np.ndarray:
    order = random.permutation(len(data))
    return order[np.argsort(data.y[order], kind="stable")]


def _stretches(units: np.ndarray, folds: int, noun: str, flag: str) -> np.ndarray:
    """Cut units 0, 1, ... into consecutive runs with about as many rows each."""
    sizes = np.bincount(units)
    if len(sizes) < 2:
        raise InputError(
            f"Every row has the same {noun}, so none can be held out. "
            f"Give {flag} a column with several values, or leave it out."
        )
    if len(sizes) <= folds:
        return units
    middles = np.cumsum(sizes) - sizes / 2
    runs = (middles * folds / len(units)).astype(np.int64)
    return np.unique(runs, return_inverse=True)[1][units]
