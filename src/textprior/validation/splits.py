"""Which rows validate a model that was fitted on which others.

A split deals out units: single rows, or all the rows that are tied by being copies or by a group.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from textprior.features.counting import to_scipy
from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.runtime.errors import InputError, Parameter
from textprior.validation.copies import crossing

Split = tuple[np.ndarray, np.ndarray]
"""Positions of the rows to fit on, and of the rows to score."""

_LARGEST_UNIT_IN_FOLDS = 0.5  # of the rows


def fold_numbers(data: Dataset, folds: int, seed: int) -> np.ndarray:
    """Each row's fold, of at most `folds`.

    Groups and copies stay whole, and without groups each class is dealt out evenly. A label
    that two units have is then in two folds, so that every fit sees it.
    """
    random = np.random.default_rng(seed)
    units = _units(data, _LARGEST_UNIT_IN_FOLDS)
    members = _labels_of_units(data, units)
    numbers = np.empty(members.shape[0], dtype=np.int64)
    if data.groups is not None:
        order = random.permutation(len(numbers))
        numbers[units] = _stretches(order[units], folds, "group")
    else:
        numbers[_shuffled_by_class(units, members, random)] = np.arange(len(numbers)) % folds
    return _ranks(_spread(numbers, members))[units]


def cross_validation(data: Dataset, folds: int, seed: int) -> list[Split]:
    """Return one split for each fold."""
    numbers = fold_numbers(data, folds, seed)
    held = range(numbers.max() + 1)
    splits = [(np.flatnonzero(numbers != k), np.flatnonzero(numbers == k)) for k in held]
    return splits if data.groups is None else [_purged(data, *split) for split in splits]


def holdout(data: Dataset, share: float, seed: int) -> Split:
    """One split that scores about `share` of the rows: with times, the latest.

    Without times every label keeps a row to fit on, unless that would leave none to score.
    """
    check_share(share)
    random = np.random.default_rng(seed)
    if data.times is not None:
        held = _last(_stretches(_ranks(data.times), len(data), "time"), share)
        return np.flatnonzero(~held), np.flatnonzero(held)
    units = _units(data, 1 - share / 2)
    members, sizes = _labels_of_units(data, units), np.bincount(units)
    only = members @ (members.sum(axis=0) == 1) > 0
    # One unit that is most of the held rows would decide the score.
    spare = _preferred(_preferred(np.ones(len(sizes), bool), ~only), sizes <= share * len(data))
    chosen = np.zeros(len(sizes), dtype=bool)
    if data.groups is not None:
        order = random.permutation(len(sizes)) + len(sizes) * spare
        numbers = _stretches(_ranks(order)[units], len(data), "group")
        chosen[units] = _last(numbers, share) & spare[units]
    else:
        order = _shuffled_by_class(units, members, random)
        order = order[spare[order]]
        count = max(1, round(share * len(data) / sizes[order].mean()))
        count = min(count, len(order), len(sizes) - 1)
        chosen[order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]] = True
    for label in np.flatnonzero(~chosen @ members == 0):
        if chosen[own := _units_of(members, label)].all() and chosen.sum() > 1:
            chosen[own[sizes[own].argmin()]] = False
    return np.flatnonzero(~chosen[units]), np.flatnonzero(chosen[units])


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


def _units(data: Dataset, largest: float) -> np.ndarray:
    """Each row's unit. Copies tie no groups where a unit would pass this share of the rows."""
    plain = np.arange(len(data)) if data.groups is None else _ranks(data.groups)
    if data.copies is None:
        return plain
    copies = _ranks(data.copies)
    if data.groups is None:
        return copies if copies.any() else plain
    if copies.max() == len(data) - 1:
        return plain
    nodes = 2 * len(data)
    links = sparse.coo_array((np.ones(len(data)), (plain, len(data) + copies)), (nodes, nodes))
    units = _ranks(connected_components(links, directed=False)[1][plain])
    allowed = max(largest * len(data), np.bincount(plain).max())
    return units if np.bincount(units).max() <= allowed else plain


def _purged(data: Dataset, fit: np.ndarray, held: np.ndarray) -> Split:
    """Where copies tie too many groups to stay in one fold, a fit goes without them instead."""
    return fit[_preferred(np.ones(len(fit), bool), ~crossing(data, held, fit))], held


def _labels_of_units(data: Dataset, units: np.ndarray) -> sparse.csc_array:
    """(units, labels): 1 where some row of the unit has the label."""
    rows, labels = data.label_pairs()
    labels = _ranks(labels)
    shape = units.max() + 1, labels.max(initial=0) + 1
    return sparse.csc_array((np.ones(len(rows)), (units[rows], labels)), shape).sign()


def _units_of(members: sparse.csc_array, label: int | np.integer) -> np.ndarray:
    return members.indices[members.indptr[label] : members.indptr[label + 1]]


def _shuffled_by_class(
    units: np.ndarray, members: sparse.csc_array, random: np.random.Generator
) -> np.ndarray:
    """The units by their rarest label, then the largest first, and otherwise at random."""
    classes = np.full(members.shape[0], -1)
    for label in np.argsort(-members.sum(axis=0), kind="stable"):
        classes[_units_of(members, label)] = label
    order = random.permutation(len(classes))
    return order[np.lexsort((-np.bincount(units)[order], classes[order]))]


def _spread(numbers: np.ndarray, members: sparse.csc_array) -> np.ndarray:
    """Move a unit of each label whose units all fell in one fold to the next fold."""
    folds, labels_held = numbers.max() + 1, members.sum(axis=1)
    for _ in range(3):  # a move may gather the units of another label
        for label in np.flatnonzero(members.sum(axis=0) > 1):
            own = _units_of(members, label)
            if (numbers[own] == numbers[own[0]]).all():
                numbers[own[labels_held[own].argmin()]] = (numbers[own[0]] + 1) % folds
    return numbers


def _preferred(allowed: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return allowed & wanted if (allowed & wanted).any() else allowed


def _last(numbers: np.ndarray, share: float) -> np.ndarray:
    """The rows of the highest numbers, as near to this share of them as can be."""
    before = np.cumsum(np.bincount(numbers))[:-1]
    return numbers > np.argmin(np.abs(before - (1 - share) * len(numbers)))


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def _stretches(units: np.ndarray, folds: int, noun: str) -> np.ndarray:
    """Cut units 0, 1, ... into consecutive runs with about as many rows each."""
    sizes = np.bincount(units)
    if len(sizes) < 2:
        raise InputError(
            f"Every row has the same {noun}, so none can be held out. Give ",
            [Parameter(f"{noun}s"), " a column with several values, or leave it out."],
        )
    if len(sizes) <= folds:
        return units
    middles = np.cumsum(sizes) - sizes / 2
    runs = (middles * folds / len(units)).astype(np.int64)
    return _ranks(runs)[units]


def check_share(share: float) -> None:
    if not 0 < share < 1:
        raise InputError(f"The share to hold out is {share}. Give a number between 0 and 1.")
