"""Out-of-fold scores: what a learner says of rows whose labels it never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FeatureBlock, Key
from textprior.labels.base import LabelKind
from textprior.runtime.jobs import run_jobs
from textprior.validation.copies import units_by_class
from textprior.validation.splits import Split, cross_validation

MANY_CLASSES = 25  # from here on, the head shares its weights across classes
_FOLDS = 5
_SCARCE_CLASS, _MOST_SCARCE_ROWS = 20, 2_500

Blocks = dict[Key, FeatureBlock]


@dataclass(frozen=True)
class Term:
    """A linear function of one block: `block @ weights + intercept`.

    weights : (features, classes), dense or sparse.
    prior_weight : Its weight in the head before any evidence, which is what tiny tables get.
    class_scores : If false, the term gives the head other inputs, and may have any width.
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
    """A term fitted on all rows, and the scores that its fits on the folds gave `Folds.scored`.

    `blanked` is for a term that reads several columns. For each column, it computes the scores
    with that column blank: those of `Folds.scored`, and then those of the dev rows.
    """

    term: Term
    scores: np.ndarray
    blanked: dict[str, Callable[[], np.ndarray]] = field(default_factory=dict)


@dataclass(frozen=True)
class Folds:
    """The training rows' labels and weights, and their splits into rows to fit and rows to hold.

    `weights` have a mean of one. `scarce` says that the usual class has only a few rows.
    """

    y: np.ndarray
    weights: np.ndarray
    labels: LabelKind
    splits: list[Split] = field(repr=False)
    scarce: bool = False

    @classmethod
    def of(cls, data: Dataset, labels: LabelKind, most_scored: int, seed: int) -> Self:
        """The head needs only `most_scored` rows, so a large table does not fit every fold."""
        class_size = np.median(units_by_class(data)[data.y]) if labels.exclusive else np.inf
        count = _FOLDS
        if data.groups is None:
            # With a few rows a class, each fold holds one. Else a held row's class is the smallest.
            count = int(np.clip(class_size, 2, _FOLDS))
        splits, room = [], most_scored
        for fit, held in reversed(cross_validation(data, count, seed)):
            if room >= min(len(held), most_scored / 4):
                kept = np.sort(np.random.default_rng(seed).permutation(held)[:room])
                splits.append((fit, kept))
                room -= len(kept)
        scarce = bool(class_size <= _SCARCE_CLASS and len(data) <= _MOST_SCARCE_ROWS)
        return cls(data.y, data.w / data.w.mean(), labels, splits, scarce)

    def scoring_only(self, usable: np.ndarray) -> Self:
        """Return the same folds, with only the `usable` ones of their held rows."""
        splits = [(fit, held[usable[held]]) for fit, held in self.splits]
        return replace(self, splits=[(fit, held) for fit, held in splits if len(held)])

    @property
    def n_classes(self) -> int:
        return len(self.labels)

    @property
    def exclusive(self) -> bool:
        """Whether a row has one class, so that adding to all of its scores changes nothing."""
        return self.labels.exclusive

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
        """The held rows of every split, in turn."""
        return np.concatenate([held for _, held in self.splits])

    @property
    def learnable(self) -> np.ndarray:
        """Whether each row of `scored` has a class that its split was fitted on.

        Any other row's own class always scores lowest, which would teach the head to invert views.
        """
        if not self.exclusive:
            return np.ones(len(self.scored), bool)
        by_split = []
        for fit, held in self.splits:
            is_seen = self.labels.class_totals(self.y, self.weights_of(fit)) > 0
            by_split.append(is_seen[self.y[held]])
        return np.concatenate(by_split)

    def weights_of(self, rows: np.ndarray) -> np.ndarray:
        """Return weights that are zero outside these rows, so that all folds share one matrix."""
        weights = np.zeros(len(self.y))
        weights[rows] = self.weights[rows] if self.weights[rows].any() else 1e-6
        return weights

    def indicators(self, weights: np.ndarray) -> sparse.csr_array:
        """Return (rows, classes), with each row's weight, in the column of its label."""
        return self.labels.indicators(self.y, weights)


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
    """Fit one split, and score its held rows."""
    fit_rows, held_rows = split
    terms = learner(folds.weights_of(fit_rows))
    held = {key: blocks[key].take(held_rows) for key in {term.key for term in terms}}
    return [term.score(held) for term in terms]


def _fit(learner: Learner, blocks: Blocks, folds: Folds, split: Split | None) -> list[Any]:
    return learner(folds.weights) if split is None else held_scores(learner, blocks, folds, split)
