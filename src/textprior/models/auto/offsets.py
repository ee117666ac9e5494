"""Category offsets: how the labels of a category differ from all labels."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from textprior.evaluation.splits import Split, fold_numbers
from textprior.models.auto.signals import MANY_CLASSES, Folds, Signal, Term
from textprior.models.auto.spaces import Key, Space, Spaces
from textprior.table.dataset import Dataset

# Most categories have few rows, so each row left out matters: counting is cheap enough for many
# folds. Leaving out single rows would not do: the total minus a row's own label shows that label.
_FOLDS = 20
_PSEUDO_ROWS = (3, 30)  # the head blends a light and a heavy shrinkage


def offset_signals(data: Dataset, spaces: Spaces, folds: Folds, seed: int) -> list[Signal]:
    fields = {key: space for key, space in spaces.items() if key.kind == "field"}
    splits = list(_splits(data, folds.scored, seed)) if fields else []
    back = np.argsort(np.concatenate([places for _, places in splits])) if fields else None
    signals = []
    for key, space in fields.items():
        members = sparse.csr_array(space.first.T.sign())
        scored, parts = space.take(folds.scored), []
        for fit, places in splits:
            held = {key: Space(scored.first[places])}
            terms = _terms(key, members, folds, folds.weights_of(fit))
            parts.append([term.score(held) for term in terms])
        for term, *scores in zip(_terms(key, members, folds, folds.weights), *parts, strict=True):
            signals.append(Signal(term, np.concatenate(scores)[back]))
    return signals


def _splits(data: Dataset, scored: np.ndarray, seed: int) -> Iterator[Split]:
    """The rows to count, and the places in `scored` that their counts serve."""
    numbers = fold_numbers(data, _FOLDS, seed)
    for number in np.unique(numbers[scored]):
        others = numbers != number if data.times is None else numbers < number
        yield np.flatnonzero(others), np.flatnonzero(numbers[scored] == number)


def _terms(key: Key, members: sparse.csr_array, folds: Folds, weights: np.ndarray) -> list[Term]:
    """log(1 + rows of the class / (pseudo rows · class's share)), and how many rows there were.

    That is the log of the shrunken share over the overall one, less a constant, which keeps it
    zero, and sparse, where a category never had the class.
    """
    counts = members @ folds.one_hot(weights)
    totals = np.bincount(folds.y, weights, folds.n_classes) + 0.5
    shares = (totals / totals.sum()).astype(np.float32)
    terms = []
    for pseudo_rows in _PSEUDO_ROWS:
        offsets = counts.copy()
        offsets.data = np.log1p(counts.data / (pseudo_rows * shares[counts.indices]))
        terms.append(Term(key, offsets, trust=0.15))
    if folds.n_classes < MANY_CLASSES:
        rows = members @ weights.astype(np.float32)
        support = np.column_stack([np.log1p(rows), np.minimum(rows, 1)])
        terms.append(Term(key, support, class_scores=False))
    return terms
