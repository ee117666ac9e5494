"""Listed classes that have no row, beside classes that have some.

No held row has such a class, so the head learns never to predict it. Its score is raised by
`factor · likeness + shift`, with the two numbers fitted on rows whose class their fold lacked.
"""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import logsumexp

from textprior.training.auto.features import Features
from textprior.training.auto.folds import Folds, OutOfFoldScores, Term
from textprior.training.auto.stacker import Stack, Stacker
from textprior.training.auto.views.descriptions import Likeness, likeness_factors
from textprior.training.base import Validation

_SHARE_OF_A_SMALL_CLASS = 0.25
_MOST_EXPECTED_SHARE = 0.5
_FACTOR_RIDGE = 1.0
_BOUNDS = [(0, 10), (-40, 40)]  # of the factor and the shift


class Blend(NamedTuple):
    """A fitted head with its terms, its validation, and its scores of the stacker's rows."""

    stack: Stack
    terms: list[Term]
    validation: Validation
    scores: np.ndarray


def with_rowless_classes(
    blend: Blend, views: list[OutOfFoldScores], stacker: Stacker, features: Features, folds: Folds
) -> Blend:
    """Return the blend with higher scores for the listed classes that have no row."""
    views = [view for view in views if isinstance(view.term, Likeness)]
    totals = folds.labels.class_totals(folds.y, folds.weights > 0)
    rowless = (totals == 0) & np.isin(np.arange(len(totals)), features.extra.named)
    if not views or not rowless.any():
        return blend
    weighed = list(zip(likeness_factors([view.term for view in views]), views, strict=True))
    likeness = np.sum([part * _all_scores(view, features) for part, view in weighed], axis=0)
    own = stacker.training
    absent = np.tile(rowless, (len(likeness), 1))
    absent[own] = _absent_from_folds(folds)

    rows = stacker.rows.take(own)
    weights = rows.w / (rows.w.mean() or 1)
    examples = _Examples(blend.scores[own], likeness[own], absent[own], rows.y, weights)
    factor, shift = examples.with_stand_ins(_expected_share(totals, rowless)).best_boost()

    boost = ((factor * likeness + shift) * absent).astype(np.float32)
    held = np.concatenate([places for _, places in stacker.splits])
    validation = blend.validation.with_rows(blend.validation.rows, lambda old: old + boost[held])
    terms = [
        Term(view.term.key, _columns_times(view.term.weights, factor * part * rowless))
        for part, view in weighed
    ]
    stack = _with_more_terms(blend.stack, len(terms), shift * rowless)
    return Blend(stack, blend.terms + terms, validation, blend.scores + boost)


class _Examples(NamedTuple):
    """Held rows. `absent` says of which classes the fit that scored each one had no row."""

    scores: np.ndarray
    likeness: np.ndarray
    absent: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    @property
    def own(self) -> tuple[np.ndarray, np.ndarray]:
        """The index of each row's own class, in the tables of rows by classes."""
        return np.arange(len(self.y)), self.y

    def with_stand_ins(self, share: float) -> Self:
        """Return enough examples that this share of their weight has an absent class.

        The rows of other classes stand in: each is counted again, as if its class were absent.
        """
        is_true_example = self.absent[self.own]
        missing = share - self.weights[is_true_example].sum() / len(self.y)
        if missing <= 0 or is_true_example.all():
            return self
        others = type(self)(*(part[~is_true_example] for part in self)).as_if_absent()
        scale = missing / (1 - share) * len(self.y) / len(others.y)
        others = others._replace(weights=scale * others.weights)
        return type(self)(*map(np.concatenate, zip(self, others, strict=True)))

    def as_if_absent(self) -> Self:
        """Return the rows with their own class scored as an absent one of equal likeness is."""
        scores, likeness, absent = self.scores.copy(), self.likeness, self.absent.copy()
        slope = 0.0
        if np.ptp(likeness[absent]):
            centred = scores - scores.mean(axis=1, keepdims=True)
            slope = max(np.polyfit(likeness[absent], centred[absent], 1)[0], 0)
        gap = likeness[self.own] - likeness.mean(axis=1, where=absent)
        scores[self.own] = scores.mean(axis=1, where=absent) + slope * gap
        absent[self.own] = True
        return self._replace(scores=scores, absent=absent)

    def best_boost(self) -> tuple[float, float]:
        """Return the factor and the shift that give the least log loss."""

        def cost(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            factor, shift = parameters.astype(np.float32)
            logits = self.scores + (factor * self.likeness + shift) * self.absent
            totals = logsumexp(logits, axis=1)
            loss = self.weights @ (totals - logits[self.own])
            slopes = np.exp(logits - totals[:, None])
            slopes[self.own] -= 1
            slopes *= self.absent * self.weights[:, None]
            gradient = [np.sum(slopes * self.likeness) + _FACTOR_RIDGE * (factor - 1), slopes.sum()]
            return float(loss + _FACTOR_RIDGE / 2 * (factor - 1) ** 2), np.array(gradient, float)

        options = {"maxiter": 25}
        found = minimize(cost, [1, 0], jac=True, method="L-BFGS-B", bounds=_BOUNDS, options=options)
        return float(found.x[0]), float(found.x[1])


def _all_scores(view: OutOfFoldScores, features: Features) -> np.ndarray:
    """Return a view's scores of the out-of-fold rows, and then of any dev rows."""
    if features.dev is None:
        return view.scores
    return np.vstack([view.scores, view.term.score(features.dev_blocks)])


def _absent_from_folds(folds: Folds) -> np.ndarray:
    """Return (scored rows, classes): whether the fit that scored a row had no row of a class."""
    by_split = []
    for fit, held in folds.splits:
        absent = folds.labels.class_totals(folds.y, folds.weights_of(fit)) == 0
        by_split.append(np.tile(absent, (len(held), 1)))
    return np.vstack(by_split)


def _expected_share(totals: np.ndarray, rowless: np.ndarray) -> float:
    """Return the least share of future rows that the `rowless` classes are taken to have.

    The user has listed them, so each is expected, if less often than a small class that has rows.
    """
    rows = _SHARE_OF_A_SMALL_CLASS * np.quantile(totals[totals > 0], 0.25) * rowless.sum()
    return min(float(rows / (rows + totals.sum())), _MOST_EXPECTED_SHARE)


def _columns_times(weights: Any, factors: np.ndarray) -> Any:
    product = weights * factors.astype(np.float32)
    return sparse.csr_array(product) if sparse.issparse(product) else product


def _with_more_terms(stack: Stack, count: int, shift: np.ndarray) -> Stack:
    """Return the head with `count` more terms, which it takes as they are, and a shifted bias."""
    mix = stack.head.mix
    unchanged = np.eye(mix.shape[-1]) if mix.ndim == 3 else np.ones(mix.shape[1:])
    head = replace(stack.head, mix=np.array([*mix, *[unchanged] * count], np.float32))
    bias = stack.bases.bias + stack.contrasts.project(shift.astype(np.float32))[:, None]
    return stack._replace(head=head, bases=replace(stack.bases, bias=bias))
