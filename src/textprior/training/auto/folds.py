"""Out-of-fold scores: what a learner says of rows whose labels it never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FeatureBlock, Key
from textprior.labels.base import LabelKind
from textprior.runtime.jobs import run_jobs
from textprior.training.units import units_by_class
from textprior.validation.splits import Split, cross_validation

MANY_CLASSES = 25  # from here on, the head shares its weights across classes
_FOLDS = 5
_SCARCE_CLASS, _MOST_SCARCE_ROWS = 20, 2_500

Blocks = dict[Key, FeatureBlock]


@dataclass(frozen=True)
class Term:
    """A linear function of one block: `block @ weights + intercept`.

    weights: (features, classes), dense or sparse. A term that is no `class_scores` has any width.
    prior_weight: its weight in the head before any evidence, which is what tiny tables get.
    """

    key: Key
    weights: Any
    intercept: np.ndarray | float = 0.0
    prior_weight: float = 0.0
    class_scores: bool = True

    def score(self, blocks: Blocks) -> np.ndarray:
        return (blocks[self.key].times(self.weights) + self.intercept).astype(np.float32)


@dataclass(frozen=True)
class OutOfFoldScores:
    """A term fitted on all rows, and the scores that its out-of-fold twins gave `Folds.scored`.

    blanked: for a term that reads several columns, its scores without each, and then the dev rows'.
    """

    term: Term
    scores: np.ndarray
    blanked: dict[str, Callable[[], np.ndarray]] = field(default_factory=dict)


@dataclass(frozen=True)
class Folds:
    y: np.ndarray
    weights: np.ndarray  # with a mean of one
    objective: LabelKind
    splits: list[Split] = field(repr=False)
    scarce: bool = False  # whether a class has only a few rows

    @classmethod
    def of(cls, data: Dataset, objective: LabelKind, most_scored: int, seed: int) -> Self:
        """The head needs only so many rows, so a large table does not fit every fold."""
        splits, room, size = [], most_scored, _usual_class_size(data)
        # With a few rows a class, each fold holds one: else a held row's class is the smallest.
        dealt = data.times is None and data.groups is None
        count = int(np.clip(size, 2, _FOLDS)) if dealt else _FOLDS
        # Last first: with times, the latest rows are the most like those to come.
        for fit, held in reversed(cross_validation(data, count, seed)):
            if room >= min(len(held), most_scored / 4):
                kept = np.sort(np.random.default_rng(seed).permutation(held)[:room])
                splits.append((fit, kept))
                room -= len(kept)
        scarce = size <= _SCARCE_CLASS and len(data) <= _MOST_SCARCE_ROWS
        return cls(data.y, data.w / data.w.mean(), objective, splits, scarce)

    @property
    def n_classes(self) -> int:
        return len(self.objective)

    @property
    def exclusive(self) -> bool:
        """Whether a row has one class, so that adding to all of its scores changes nothing."""
        return self.y.ndim == 1

    @property
    def few_classes(self) -> bool:
        """Whether the head can afford to mix the scores of all classes."""
        return self.exclusive and self.n_classes < MANY_CLASSES

    @property
    def has_extras(self) -> bool:
        """Whether the head takes inputs that are not scores of the classes."""
        return self.few_classes or not self.exclusive

    @property
    def scored(self) -> np.ndarray:
        return np.concatenate([held for _, held in self.splits])

    @property
    def learnable(self) -> np.ndarray:
        """Of `scored`, the rows whose class was among those fitted on.

        The others' own class always scores lowest, and would teach the head to invert the views.
        """
        if not self.exclusive:
            return np.ones(len(self.scored), bool)
        seen = (np.bincount(self.y, self.weights_of(fit)) > 0 for fit, _ in self.splits)
        return np.concatenate(
            [s[self.y[held]] for s, (_, held) in zip(seen, self.splits, strict=True)]
        )

    def weights_of(self, rows: np.ndarray) -> np.ndarray:
        """Weights that are zero outside these rows, so that all folds share one matrix."""
        weights = np.zeros(len(self.y))
        weights[rows] = self.weights[rows] if self.weights[rows].any() else 1e-6
        return weights

    def indicators(self, weights: np.ndarray) -> sparse.csr_array:
        """(rows, classes): each row's weight, in the column of its label."""
        return self.objective.indicators(self.y, weights)


Learner = Callable[[np.ndarray], list[Term]]
"""Fits terms, given a weight for every training row. It pickles, to run on a cluster."""

HeldScores = list[np.ndarray]
"""Each term's scores of one split's held rows."""


def cross_fit(
    learner: Learner, blocks: Blocks, folds: Folds, done: Sequence[HeldScores] = ()
) -> list[OutOfFoldScores]:
    """Fit once on all rows, and once for each split but the first few, which are `done`."""
    jobs = [None, *folds.splits[len(done) :]]
    terms, *scores = run_jobs(partial(_fit, learner, blocks, folds), jobs)
    return [
        OutOfFoldScores(term, np.concatenate(parts))
        for term, *parts in zip(terms, *done, *scores, strict=True)
    ]


def held_scores(learner: Learner, blocks: Blocks, folds: Folds, split: Split) -> HeldScores:
    terms = learner(folds.weights_of(split[0]))
    held = {key: blocks[key].take(split[1]) for key in {term.key for term in terms}}
    return [term.score(held) for term in terms]


def _usual_class_size(data: Dataset) -> float:
    return np.inf if data.y.ndim == 2 else float(np.median(units_by_class(data)[data.y]))


def _fit(learner: Learner, blocks: Blocks, folds: Folds, split: Split | None) -> list[Any]:
    return learner(folds.weights) if split is None else held_scores(learner, blocks, folds, split)
