"""Category offsets: how the labels of a category differ from all labels."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import Key
from textprior.training.auto.folds import Folds, OutOfFoldScores, Term
from textprior.training.auto.views.base import ViewInputs
from textprior.training.auto.views.bayes import log_odds
from textprior.validation.splits import Split, fold_numbers

# Most categories have few rows, so each row left out matters: counting is cheap enough for many
# folds. Leaving out single rows would not do: the total minus a row's own label shows that label.
_FOLDS = 20
_PSEUDO_ROWS = (3, 30)  # the head blends a light and a heavy shrinkage


def category_offsets(inputs: ViewInputs) -> list[OutOfFoldScores]:
    features, folds = inputs.features, inputs.folds
    fields = features.of("category")
    if not fields:
        return []
    found = []
    splits = list(_splits(features.train, folds.scored, features.task.seed))
    back = np.argsort(np.concatenate([places for _, places in splits]))
    for key, block in fields.items():
        members = sparse.csr_array(block.values.T.sign())
        scored, parts = block.take(folds.scored), []
        for fit, places in splits:
            held = {key: scored.take(places)}
            terms = _terms(key, members, folds, folds.weights_of(fit))
            parts.append([term.score(held) for term in terms])
        for term, *scores in zip(_terms(key, members, folds, folds.weights), *parts, strict=True):
            found.append(OutOfFoldScores(term, np.concatenate(scores)[back]))
    return found


def _splits(data: Dataset, scored: np.ndarray, seed: int) -> Iterator[Split]:
    """Yield the rows to count, and the positions in `scored` that those counts will score."""
    numbers = fold_numbers(data, _FOLDS, seed)
    for number in np.unique(numbers[scored]):
        yield np.flatnonzero(numbers != number), np.flatnonzero(numbers[scored] == number)


def _terms(key: Key, members: sparse.csr_array, folds: Folds, weights: np.ndarray) -> list[Term]:
    """Return a field's offsets at each shrinkage, and how many rows each category has.

    An offset is log(1 + rows of the class / (pseudo rows · class's share)).
    That is the log of the shrunken share over the overall one, less a constant, which keeps it
    zero, and sparse, where a category never had the class.
    """
    counts = members @ folds.indicators(weights)
    totals = folds.labels.class_totals(folds.y, weights) + 0.5
    rows = members @ weights.astype(np.float32)
    terms = []
    for pseudo_rows in _PSEUDO_ROWS:
        if folds.exclusive:
            offsets, shares = counts.copy(), (totals / totals.sum()).astype(np.float32)
            offsets.data = np.log1p(counts.data / (pseudo_rows * shares[counts.indices]))
        else:
            shares = totals / (weights.sum() + 1)
            offsets = log_odds(counts.toarray(), rows[:, None], shares, pseudo_rows)
        terms.append(Term(key, offsets, prior_weight=0.15))
    if folds.has_extras:
        support = np.column_stack([np.log1p(rows), np.minimum(rows, 1)])
        terms.append(Term(key, support, class_scores=False))
    return terms
