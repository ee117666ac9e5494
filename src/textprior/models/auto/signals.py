"""Out-of-fold scores: what each view says of rows whose labels it never saw."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from textprior.evaluation.splits import Split, cross_validation
from textprior.models.auto.spaces import Key, Spaces
from textprior.runtime.jobs import run_jobs
from textprior.table.dataset import Dataset

MANY_CLASSES = 25  # from here on, the head shares its weights across classes
_FOLDS = 5


@dataclass(frozen=True)
class Term:
    """A linear function of one space: `space @ weights + intercept`.

    weights: (features, classes), dense or sparse. A term that is no `class_scores` has any width.
    trust: the term's weight in the head before any evidence, which is what tiny tables get.
    """

    key: Key
    weights: Any
    intercept: np.ndarray | float = 0.0
    trust: float = 0.0
    class_scores: bool = True

    def score(self, spaces: Spaces) -> np.ndarray:
        return (spaces[self.key].times(self.weights) + self.intercept).astype(np.float32)


@dataclass(frozen=True)
class Signal:
    """A term fitted on all rows, and the scores that its out-of-fold twins gave `Folds.scored`."""

    term: Term
    scores: np.ndarray


@dataclass(frozen=True)
class Folds:
    y: np.ndarray
    weights: np.ndarray  # with a mean of one
    n_classes: int
    splits: list[Split] = field(repr=False)

    @classmethod
    def of(cls, data: Dataset, n_classes: int, most_scored: int, seed: int) -> Self:
        """The head needs only so many rows, so a large table does not fit every fold."""
        splits, room = [], most_scored
        # Last first: with times, the latest rows are the most like those to come.
        for fit, held in reversed(cross_validation(data, _FOLDS, seed)):
            if room >= min(len(held), most_scored / 4):
                kept = np.sort(np.random.default_rng(seed).permutation(held)[:room])
                splits.append((fit, kept))
                room -= len(kept)
        return cls(data.y, data.w / data.w.mean(), n_classes, splits)

    @property
    def scored(self) -> np.ndarray:
        return np.concatenate([held for _, held in self.splits])

    def weights_of(self, rows: np.ndarray) -> np.ndarray:
        """Weights that are zero outside these rows, so that all folds share one matrix."""
        weights = np.zeros(len(self.y))
        weights[rows] = self.weights[rows] if self.weights[rows].any() else 1e-6
        return weights

    def one_hot(self, weights: np.ndarray) -> sparse.csr_array:
        """(rows, classes): each row's weight, in its class's column."""
        positions = self.y.astype(np.int32), np.arange(len(self.y) + 1, dtype=np.int32)
        shape = (len(self.y), self.n_classes)
        return sparse.csr_array((weights.astype(np.float32), *positions), shape=shape)


View = Callable[[np.ndarray], list[Term]]
"""Fits terms, given a weight for every training row. It pickles, to run on a cluster."""


def cross_fit(view: View, spaces: Spaces, folds: Folds) -> list[Signal]:
    """Fit once for each split, and once on all rows."""
    terms, *scores = run_jobs(partial(_fit, view, spaces, folds), [None, *folds.splits])
    return [
        Signal(term, np.concatenate(parts)) for term, *parts in zip(terms, *scores, strict=True)
    ]


def held_scores(view: View, spaces: Spaces, folds: Folds, split: Split) -> list[np.ndarray]:
    terms = view(folds.weights_of(split[0]))
    held = {key: spaces[key].take(split[1]) for key in {term.key for term in terms}}
    return [term.score(held) for term in terms]


def _fit(view: View, spaces: Spaces, folds: Folds, split: Split | None) -> list[Any]:
    return view(folds.weights) if split is None else held_scores(view, spaces, folds, split)
