"""Choose the head's options on held-out rows, and measure what each field is worth."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import log_softmax

from textprior.inference.dataset import Dataset
from textprior.inference.tables import ClassContrasts
from textprior.runtime.budget import Budget
from textprior.runtime.jobs import run_in_threads
from textprior.training.auto.features import Features
from textprior.training.auto.folds import Folds, OutOfFoldScores
from textprior.training.auto.head import Bases, Head, HeadInputs, fit_bases, fit_head
from textprior.training.base import Task, Validation
from textprior.validation.splits import Split, cross_validation, unseen_shares

REFINEMENTS: dict[str, Any] = {"ordered": True, "cross_ridge": 300.0, "bases": True}
"""The changes to the plainest `HeadOptions` that are tried, in turn."""

_HEAD_FOLDS = 4
_PLENTY_OF_ROWS = 15_000  # half of these fit a head as well as all do
_FEWEST_ROWS_TO_CHOOSE = 200
_MOST_FIELDS_TO_REFIT = 6
_STANDARD_ERRORS = 1.5


@dataclass(frozen=True)
class HeadOptions:
    ordered: bool = False
    cross_ridge: float = 2000.0
    bases: bool = False


FittedHead = tuple[Head, Bases]


class Stack(NamedTuple):
    """A fitted stacker. `sources` are the columns, in the order of the bases' scales."""

    head: Head
    bases: Bases
    contrasts: ClassContrasts
    sources: list[str]
    settings: dict[str, Any]


@dataclass(frozen=True)
class Stacker:
    """Fits heads on out-of-fold scores, and validates them on dev rows or on folds of its own.

    inputs, rows : The scores of the out-of-fold rows and then of any dev rows, and those rows.
    training : The positions of the rows that the final head is fitted on.
    splits : Positions to fit and to validate on.
    blanked : `OutOfFoldScores.blanked` of each term of class scores.
    """

    inputs: HeadInputs
    rows: Dataset
    training: np.ndarray
    splits: list[Split]
    method: str
    unseen: dict[str, float]
    task: Task
    blanked: list[dict[str, Callable[[], np.ndarray]]]

    @classmethod
    def of(
        cls, views: list[OutOfFoldScores], features: Features, folds: Folds, halves: bool = False
    ) -> Self:
        """`halves` asks for two folds, where a head has too few weights to need more rows."""
        train, dev, task = features.train, features.dev, features.task
        rows = train.take(folds.scored)
        training = np.arange(len(rows))
        if dev is None:
            count = (
                2
                if halves or features.sizes.sparse or len(rows) >= _PLENTY_OF_ROWS
                else _HEAD_FOLDS
            )
            splits = _head_splits(rows, count, task.seed + 1)
            method = "cross-validation" if rows.groups is None else "cross-validation by group"
            unseen = unseen_shares(train, task.categories, folds.splits)
        else:
            splits = [(training, len(rows) + np.arange(len(dev)))]
            method = "dev rows"
            unseen = {}
            rows = rows.followed_by(dev)
            views = [_with_dev_scores(view, features) for view in views]
        inputs = HeadInputs.of(views, rows, folds)
        inputs.weights[training] *= folds.learnable
        blanked = [view.blanked for view in views if view.term.class_scores]
        return cls(inputs, rows, training, splits, method, unseen, task, blanked)

    def fit(self, budget: Budget) -> tuple[Stack, Validation]:
        """Take each richer head only if it validates better, for as long as time allows."""
        self.task.progress.note("Fitting the head...")
        options = HeadOptions()
        had_seconds = budget.remaining
        fits = self._cross_fit(options, self.inputs, budget.share(0.5))
        # What is optional stops in time for one more round of fits, and then the final one.
        spare = budget.less(2 * (had_seconds - budget.remaining)) if budget.deadline else budget
        scores = self._scores(fits, self.inputs)
        for change in self._refinements():
            if spare.expired:
                break
            other = replace(options, **change)
            heads = [head for head, _ in fits] if other.bases else None
            other_fits = self._cross_fit(other, self.inputs, spare, heads)
            other_scores = self._scores(other_fits, self.inputs)
            if self._is_better(other_scores, scores):
                options, fits, scores = other, other_fits, other_scores
        if len(self.splits[0][0]) == len(self.training):  # as it is against dev rows
            head, bases = fits[0]
        else:
            head, bases = self._fit(options, self.inputs, budget, (self.training, None))
        settings = {"ordered": options.ordered, "bases": bases.bias.shape[1]}
        stack = Stack(head, bases, self.inputs.contrasts, self.inputs.sources, settings)
        return stack, replace(self._validation(options, fits, scores, spare), unseen=self.unseen)

    def _refinements(self) -> list[dict]:
        """Return those of `REFINEMENTS` that suit the table."""
        labels = self.task.labels
        if not self.inputs.few_classes or len(self.training) < _FEWEST_ROWS_TO_CHOOSE:
            return []
        applies = {
            "ordered": labels.describe()["ordered"] and len(labels) > 2,
            "bases": self.inputs.is_field.any(),
        }
        return [{name: value} for name, value in REFINEMENTS.items() if applies.get(name, True)]

    def _is_better(self, scores: np.ndarray, than: np.ndarray) -> bool:
        """Counts of right answers are noisy: within their noise, log loss decides.

        Out-of-fold scores carry traces of the other folds' labels, which flatter a richer head, so
        it must lower the log loss by more than chance would.
        """
        rows, labels = self._held_rows(), self.task.labels
        gain = labels.merit(scores, rows) - labels.merit(than, rows)
        differing = np.sum(scores.argmax(axis=1) != than.argmax(axis=1))
        noise = np.sqrt(differing) / len(rows)
        if labels.sign > 0:  # accuracy or F1
            if abs(gain) > 2 * noise:
                return gain > 0
        elif labels.metric != "log_loss":  # an error in the label's own units
            return gain > 0
        change = log_softmax(scores, axis=1) - log_softmax(than, axis=1)
        gains = rows.w * change[np.arange(len(rows)), rows.y]
        return bool(gains.sum() > _STANDARD_ERRORS * np.linalg.norm(gains))

    def _validation(
        self, options: HeadOptions, fits: list[FittedHead], scores: np.ndarray, spare: Budget
    ) -> Validation:
        """Score the held rows again with each metadata column blank, and refitted without it."""
        read = {*self.inputs.sources, *(name for columns in self.blanked for name in columns)}
        used = [name for name in self.rows.metadata if name in read]
        blank = {name: scores for name in self.rows.metadata if name not in read}
        if not used:
            return Validation(self._held_rows(), scores, self.method, scores, blank)

        def blanked(inputs: HeadInputs, dropped: np.ndarray) -> np.ndarray:
            return self._scores(fits, inputs.blank(dropped))

        def refitted(inputs: HeadInputs, dropped: np.ndarray) -> np.ndarray:
            if spare.expired or not inputs.few_classes:  # with many classes it is too slow
                return blanked(inputs, dropped)
            rest = inputs.without(dropped)
            refits = self._cross_fit(replace(options, bases=False), rest, Budget())
            return self._scores(refits, rest)

        few_fields = len(used) <= _MOST_FIELDS_TO_REFIT
        for name in used:
            if few_fields or not spare.expired:
                blank[name] = blanked(*self._lacking(name))
        text_only = refitted(self.inputs, self.inputs.is_field)
        without = {}
        if len(used) == 1:
            without = {used[0]: text_only}
        elif few_fields:
            without = {name: refitted(*self._lacking(name)) for name in used}
        return Validation(self._held_rows(), scores, self.method, text_only, blank, without)

    def _lacking(self, column: str) -> tuple[HeadInputs, np.ndarray]:
        """Return the inputs with `column` blank in terms that read several, and its source."""
        inputs = self.inputs
        for term, columns in enumerate(self.blanked):
            if column in columns:
                inputs = inputs.with_term(term, columns[column]())
        return inputs, np.array([source == column for source in inputs.sources])

    def _held_rows(self) -> Dataset:
        return self.rows.take(np.concatenate([held for _, held in self.splits]))

    def _cross_fit(
        self,
        options: HeadOptions,
        inputs: HeadInputs,
        budget: Budget,
        heads: list[Head] | None = None,
    ) -> list[FittedHead]:
        """Fit each split. `heads` are the splits' shared heads, if they are known already."""
        jobs = [
            (fit, heads[place] if heads else None) for place, (fit, _) in enumerate(self.splits)
        ]
        return list(run_in_threads(partial(self._fit, options, inputs, budget), jobs))

    def _fit(
        self,
        options: HeadOptions,
        inputs: HeadInputs,
        budget: Budget,
        job: tuple[np.ndarray, Head | None],
    ) -> FittedHead:
        rows, head = job
        ordered, seed = options.ordered, self.task.seed
        inputs = inputs.take(rows).with_dropout(seed)
        if head is None:
            head = fit_head(inputs, ordered=ordered, cross_ridge=options.cross_ridge, budget=budget)
        if not options.bases:
            return head, Bases.single(head, inputs)
        return head, fit_bases(head, inputs, ordered=ordered, seed=seed, budget=budget)

    def _scores(self, fits: list[FittedHead], inputs: HeadInputs) -> np.ndarray:
        """Return the scores that each split's head gives its held rows."""
        by_split = []
        for (head, bases), (_, held) in zip(fits, self.splits, strict=True):
            by_split.append(bases.scores(head, inputs.take(held)))
        return np.concatenate(by_split)


def _head_splits(rows: Dataset, count: int, seed: int) -> list[Split]:
    if len(rows) == 1:
        return [(np.arange(1), np.arange(1))]
    # A tiny table may leave one group here, which cannot be split again.
    if rows.groups is not None and len(np.unique(rows.groups)) < 2:
        rows = replace(rows, groups=None)
    return cross_validation(rows, count, seed)


def _with_dev_scores(view: OutOfFoldScores, features: Features) -> OutOfFoldScores:
    return replace(view, scores=np.vstack([view.scores, view.term.score(features.dev_blocks)]))
