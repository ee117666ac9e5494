"""Choose the head's form on held-out rows, and measure what each field is worth."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from textprior.evaluation.metrics import merit
from textprior.evaluation.splits import Split
from textprior.models.auto.bases import Bases, fit_bases
from textprior.models.auto.evidence import Evidence
from textprior.models.auto.head import Head, fit_head
from textprior.models.base import Task, Validation
from textprior.runtime.budget import Budget
from textprior.runtime.jobs import run_in_threads
from textprior.table.dataset import Dataset

_FEWEST_ROWS_TO_CHOOSE = 200
_MOST_FIELDS_TO_REFIT = 6


@dataclass(frozen=True)
class Form:
    ordered: bool = False
    cross_ridge: float = 2000.0
    bases: bool = False


Fit = tuple[Head, Bases]


@dataclass(frozen=True)
class Stacker:
    """`rows` go with `evidence`. The final head is fitted on `training`, positions in both."""

    evidence: Evidence
    rows: Dataset
    training: np.ndarray
    splits: list[Split]
    method: str
    task: Task

    def run(self, allow_bases: bool, budget: Budget) -> tuple[Form, Fit, Validation]:
        """Take each richer form only if it validates better, for as long as time allows."""
        form, started = Form(), budget.remaining
        fits = self._cross_fit(form, self.evidence, budget.share(0.5))
        # What is optional stops in time for one more round of fits, and then the final one.
        spare = budget.less(2 * (started - budget.remaining)) if budget.deadline else budget
        scores = self._scores(fits, self.evidence)
        for change in self._changes(allow_bases):
            if spare.expired:
                break
            other = replace(form, **change)
            heads = [head for head, _ in fits] if other.bases else None
            other_fits = self._cross_fit(other, self.evidence, spare, heads)
            other_scores = self._scores(other_fits, self.evidence)
            if self._is_better(other_scores, scores):
                form, fits, scores = other, other_fits, other_scores
        # Against dev rows, the one split was already fitted on all the training rows.
        whole = len(self.splits[0][0]) == len(self.training)
        final = fits[0] if whole else self._fit(form, self.evidence, budget, (self.training, None))
        return form, final, self._validation(form, fits, scores, spare)

    def _changes(self, allow_bases: bool) -> list[dict]:
        labels = self.task.labels
        if self.evidence.axes.matrix is None or len(self.training) < _FEWEST_ROWS_TO_CHOOSE:
            return []
        changes: list[tuple[bool, dict]] = [
            (labels.values is not None and len(labels) > 2, {"ordered": True}),
            (True, {"cross_ridge": 300.0}),
            (allow_bases and bool(self.evidence.is_field.any()), {"bases": True}),
        ]
        return [change for applies, change in changes if applies]

    def _is_better(self, scores: np.ndarray, than: np.ndarray) -> bool:
        """Counts of right answers are noisy: within their noise, log loss decides."""
        rows, labels, metric = self._held_rows(), self.task.labels, self.task.metric
        gain = merit(metric, scores, rows, labels) - merit(metric, than, rows, labels)
        if metric in ("accuracy", "macro_f1"):
            differing = np.sum(scores.argmax(axis=1) != than.argmax(axis=1))
            if abs(gain) <= 2 * np.sqrt(differing) / len(rows):
                gain = merit("log_loss", scores, rows, labels)
                gain -= merit("log_loss", than, rows, labels)
        return gain > 0

    def _validation(
        self, form: Form, fits: list[Fit], scores: np.ndarray, spare: Budget
    ) -> Validation:
        evidence, is_field = self.evidence, self.evidence.is_field
        only = {
            evidence.sources[place].column: np.arange(len(is_field)) == place
            for place in np.flatnonzero(is_field)
        }
        if not only:
            return Validation(self._held_rows(), scores, self.method)

        def refitted(dropped: np.ndarray) -> np.ndarray:
            if spare.expired or evidence.axes.matrix is None:  # with many classes, too slow
                return self._scores(fits, evidence.blank(dropped))
            rest = evidence.without(dropped)
            return self._scores(self._cross_fit(replace(form, bases=False), rest, Budget()), rest)

        blank = {name: self._scores(fits, evidence.blank(mask)) for name, mask in only.items()}
        text_only = refitted(is_field)
        without = dict.fromkeys(only, text_only) if len(only) == 1 else {}
        if 1 < len(only) <= _MOST_FIELDS_TO_REFIT:
            without = {name: refitted(mask) for name, mask in only.items()}
        return Validation(self._held_rows(), scores, self.method, text_only, blank, without)

    def _held_rows(self) -> Dataset:
        return self.rows.take(np.concatenate([held for _, held in self.splits]))

    def _cross_fit(
        self, form: Form, evidence: Evidence, budget: Budget, heads: list[Head] | None = None
    ) -> list[Fit]:
        jobs = [(fit, heads and heads[place]) for place, (fit, _) in enumerate(self.splits)]
        return list(run_in_threads(partial(self._fit, form, evidence, budget), jobs))

    def _fit(
        self, form: Form, evidence: Evidence, budget: Budget, job: tuple[np.ndarray, Head | None]
    ) -> Fit:
        rows, head = job
        seed = self.task.seed
        evidence = evidence.take(rows).with_dropout(seed)
        head = head or fit_head(
            evidence, ordered=form.ordered, cross_ridge=form.cross_ridge, budget=budget
        )
        if not form.bases:
            return head, Bases.single(head, evidence)
        return head, fit_bases(head, evidence, ordered=form.ordered, seed=seed, budget=budget)

    def _scores(self, fits: list[Fit], evidence: Evidence) -> np.ndarray:
        pairs = zip(fits, self.splits, strict=True)
        return np.concatenate(
            [bases.scores(head, evidence.take(held)) for (head, bases), (_, held) in pairs]
        )
