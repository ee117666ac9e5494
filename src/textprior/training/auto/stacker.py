"""Choose the head's form on held-out rows, and measure what each field is worth."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import log_softmax

from textprior.inference.contrasts import ClassContrasts
from textprior.inference.dataset import Dataset
from textprior.runtime.budget import Budget
from textprior.runtime.jobs import run_in_threads
from textprior.training.auto.bases import Bases, fit_bases
from textprior.training.auto.features import Features
from textprior.training.auto.folds import Folds, OutOfFoldScores
from textprior.training.auto.head import Head, fit_head, fit_multilabel_head
from textprior.training.auto.stacker_inputs import StackerInputs
from textprior.training.base import Task, Validation
from textprior.validation.splits import Split, cross_validation, unseen_shares

REFINEMENTS: dict[str, Any] = {"ordered": True, "cross_ridge": 300.0, "bases": True}
"""The changes to the plainest `Form` that are tried, in turn."""

_HEAD_FOLDS = 4
_PLENTY_OF_ROWS = 15_000  # half of these fit a head as well as all do
_FEWEST_ROWS_TO_CHOOSE = 200
_MOST_FIELDS_TO_REFIT = 6
_STANDARD_ERRORS = 1.5


@dataclass(frozen=True)
class Form:
    ordered: bool = False
    cross_ridge: float = 2000.0
    bases: bool = False


Fit = tuple[Head, Bases]


class Stack(NamedTuple):
    """A fitted stacker. sources: the columns, in the order of the bases' scales."""

    head: Head
    bases: Bases
    contrasts: ClassContrasts
    sources: list[str]
    settings: dict[str, Any]


@dataclass(frozen=True)
class Stacker:
    """`rows` go with `inputs`. The final head is fitted on `training`, positions in both."""

    inputs: StackerInputs
    rows: Dataset
    training: np.ndarray
    splits: list[Split]
    method: str
    unseen: dict[str, float]
    task: Task
    blanked: list[dict[str, Callable[[], np.ndarray]]]  # of each term of class scores

    @classmethod
    def of(
        cls, views: list[OutOfFoldScores], features: Features, folds: Folds, halves: bool = False
    ) -> Self:
        """The head learns from out-of-fold rows, and is judged on dev rows or folds of its own."""
        train, dev, task = features.train, features.dev, features.task
        rows = train.take(folds.scored)
        training, unseen = np.arange(len(rows)), {}
        if dev is None:
            # A tiny table may leave one time or group here, which cannot be split again.
            keys = rows.groups if rows.times is None else rows.times
            whole = keys is not None and len(np.unique(keys)) < 2
            basis = replace(rows, groups=None, times=None) if whole else rows
            splits = cross_validation(
                basis, 2 if halves or len(rows) >= _PLENTY_OF_ROWS else _HEAD_FOLDS, task.seed + 1
            )
            splits = splits if len(rows) > 1 else [(training, training)]
            how = "time" if rows.times is not None else "group" if rows.groups is not None else None
            method = f"cross-validation by {how}" if how else "cross-validation"
            unseen = unseen_shares(train, task.categories, folds.splits)
        else:
            splits, method = [(training, np.arange(len(dev)) + len(rows))], "dev rows"
            rows, blocks = rows.followed_by(dev), features.dev_blocks
            views = [replace(v, scores=np.vstack([v.scores, v.term.score(blocks)])) for v in views]
        inputs = StackerInputs.of(views, rows, folds)
        inputs.weights[training] *= folds.learnable
        blanked = [view.blanked for view in views if view.term.class_scores]
        return cls(inputs, rows, training, splits, method, unseen, task, blanked)

    def fit(self, budget: Budget) -> tuple[Stack, Validation]:
        """Take each richer form only if it validates better, for as long as time allows."""
        self.task.progress.note("Fitting the head...")
        form, started = Form(), budget.remaining
        fits = self._cross_fit(form, self.inputs, budget.share(0.5))
        # What is optional stops in time for one more round of fits, and then the final one.
        spare = budget.less(2 * (started - budget.remaining)) if budget.deadline else budget
        scores = self._scores(fits, self.inputs)
        for change in self._changes():
            if spare.expired:
                break
            other = replace(form, **change)
            heads = [head for head, _ in fits] if other.bases else None
            other_fits = self._cross_fit(other, self.inputs, spare, heads)
            other_scores = self._scores(other_fits, self.inputs)
            if self._is_better(other_scores, scores):
                form, fits, scores = other, other_fits, other_scores
        # Against dev rows, the one split was already fitted on all the training rows.
        whole = len(self.splits[0][0]) == len(self.training)
        final = fits[0] if whole else self._fit(form, self.inputs, budget, (self.training, None))
        settings = {"ordered": form.ordered, "bases": final[1].bias.shape[1]}
        stack = Stack(*final, self.inputs.contrasts, self.inputs.sources, settings)
        return stack, replace(self._validation(form, fits, scores, spare), unseen=self.unseen)

    def _changes(self) -> list[dict]:
        labels = self.task.labels
        if self.inputs.contrasts.matrix is None or len(self.training) < _FEWEST_ROWS_TO_CHOOSE:
            return []
        applies = {
            "ordered": labels.values is not None and len(labels) > 2,
            "bases": self.inputs.is_field.any(),
        }
        return [{name: value} for name, value in REFINEMENTS.items() if applies.get(name, True)]

    def _is_better(self, scores: np.ndarray, than: np.ndarray) -> bool:
        """Counts of right answers are noisy: within their noise, log loss decides.

        Out-of-fold scores carry traces of the other folds' labels, which flatter a richer form, so
        it must lower the log loss by more than chance would.
        """
        rows, objective = self._held_rows(), self.task.objective
        gain = objective.merit(scores, rows) - objective.merit(than, rows)
        differing = np.sum(scores.argmax(axis=1) != than.argmax(axis=1))
        if objective.metric == "rmse" or (
            objective.sign > 0 and abs(gain) > 2 * np.sqrt(differing) / len(rows)
        ):
            return gain > 0
        change = log_softmax(scores, axis=1) - log_softmax(than, axis=1)
        gains = rows.w * change[np.arange(len(rows)), rows.y]
        return bool(gains.sum() > _STANDARD_ERRORS * np.linalg.norm(gains))

    def _validation(
        self, form: Form, fits: list[Fit], scores: np.ndarray, spare: Budget
    ) -> Validation:
        sources, is_field = self.inputs.sources, self.inputs.is_field
        read = {*sources, *(name for columns in self.blanked for name in columns)}
        used = [name for name in self.rows.metadata if name in read]
        unused = dict.fromkeys((name for name in self.rows.metadata if name not in read), scores)
        if not used:
            return Validation(self._held_rows(), scores, self.method, scores, unused)

        def lacking(name: str) -> tuple[StackerInputs, np.ndarray]:
            inputs = self.inputs
            for term, columns in enumerate(self.blanked):
                inputs = inputs.with_term(term, columns[name]()) if name in columns else inputs
            return inputs, np.array([source == name for source in sources])

        def blanked(inputs: StackerInputs, dropped: np.ndarray) -> np.ndarray:
            return self._scores(fits, inputs.blank(dropped))

        def refitted(inputs: StackerInputs, dropped: np.ndarray) -> np.ndarray:
            if spare.expired or inputs.contrasts.matrix is None:  # with many classes, too slow
                return blanked(inputs, dropped)
            rest = inputs.without(dropped)
            return self._scores(self._cross_fit(replace(form, bases=False), rest, Budget()), rest)

        few = len(used) <= _MOST_FIELDS_TO_REFIT
        blank = unused | {
            name: blanked(*lacking(name)) for name in used if few or not spare.expired
        }
        text_only = refitted(self.inputs, is_field)
        without = dict.fromkeys(used, text_only) if len(used) == 1 else {}
        if few and len(used) > 1:
            without = {name: refitted(*lacking(name)) for name in used}
        return Validation(self._held_rows(), scores, self.method, text_only, blank, without)

    def _held_rows(self) -> Dataset:
        return self.rows.take(np.concatenate([held for _, held in self.splits]))

    def _cross_fit(
        self, form: Form, inputs: StackerInputs, budget: Budget, heads: list[Head] | None = None
    ) -> list[Fit]:
        jobs = [(fit, heads and heads[place]) for place, (fit, _) in enumerate(self.splits)]
        return list(run_in_threads(partial(self._fit, form, inputs, budget), jobs))

    def _fit(
        self, form: Form, inputs: StackerInputs, budget: Budget, job: tuple[np.ndarray, Head | None]
    ) -> Fit:
        rows, head = job
        seed = self.task.seed
        inputs = inputs.take(rows).with_dropout(seed)
        if inputs.y.ndim == 2:
            head = fit_multilabel_head(inputs, budget)
        head = head or fit_head(
            inputs, ordered=form.ordered, cross_ridge=form.cross_ridge, budget=budget
        )
        if not form.bases:
            return head, Bases.single(head, inputs)
        return head, fit_bases(head, inputs, ordered=form.ordered, seed=seed, budget=budget)

    def _scores(self, fits: list[Fit], inputs: StackerInputs) -> np.ndarray:
        pairs = zip(fits, self.splits, strict=True)
        return np.concatenate(
            [bases.scores(head, inputs.take(held)) for (head, bases), (_, held) in pairs]
        )
