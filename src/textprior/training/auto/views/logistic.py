"""Views that the structured solver fits: logistic regression with a ridge, and word groups."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar

from textprior.features.counting import inverse_frequency
from textprior.inference.featurizers.base import Key
from textprior.runtime.budget import Budget
from textprior.runtime.jobs import run_jobs
from textprior.solver.problem import Groups, Penalty, Problem
from textprior.solver.solve import ABSENT_MARGIN, solve
from textprior.training.auto.folds import (
    Folds,
    HeldScores,
    OutOfFoldScores,
    Term,
    held_scores,
)
from textprior.training.auto.views.base import ViewInputs
from textprior.training.auto.views.bayes import class_shares, log_ratios

_GAP = 2e-2  # closer to the optimum scores no better
_FIELD_SCALE = 0.7
_TUNING_ROWS = 3_000
_RIDGE_STEP = 4
_RIDGES = {"logistic": (0.02, 0.125, 2.0), "squared_hinge": (0.2, 1.0, 16.0)}  # least, usual, most
_MOST_CHAR_CELLS = 40_000_000  # of the matrix of rows by n-grams
_MOST_CHAR_WORK = 5e8  # cells × classes


def words_and_fields(inputs: ViewInputs) -> list[OutOfFoldScores]:
    ridge = inputs.once(tuned_ridge)
    weight = 0.5 if inputs.folds.exclusive else 3.0  # a margin of 1 is a logit of several
    weight *= not inputs.folds.scarce
    return inputs.cross_fit(replace(ridge.learner, prior_weight=weight), ridge.scores)


def telling_words(inputs: ViewInputs) -> list[OutOfFoldScores]:
    penalty = inputs.once(tuned_ridge).learner.penalty
    learner = replace(Logistic.over(inputs, "words"), penalty=penalty, by_class_contrast=True)
    return inputs.cross_fit(learner)


def characters(inputs: ViewInputs) -> list[OutOfFoldScores]:
    blocks = inputs.features.of("chars").values()
    cells = sum(int(np.diff(one.expansion.indptr)[one.values.indices].sum()) for one in blocks)
    if cells > _MOST_CHAR_CELLS or cells * inputs.folds.n_classes > _MOST_CHAR_WORK:
        return []
    penalty = inputs.once(tuned_ridge).learner.penalty
    return inputs.cross_fit(replace(Logistic.over(inputs, "chars"), penalty=penalty))


@dataclass(frozen=True)
class Logistic:
    """One regression over several blocks at once, each of which gives a term.

    Fields among the blocks get what their categories add to what the text predicts. With
    `by_class_contrast`, a feature is scaled by how much its naive Bayes weights differ between
    classes (Wang and Manning, ACL 2012) and not by its idf.
    """

    keys: list[Key]
    is_text: list[bool]
    edges: np.ndarray  # the columns of block i are edges[i]:edges[i + 1]
    matrix: sparse.csr_array
    folds: Folds
    budget: Budget
    penalty: Penalty
    loss: str
    by_class_contrast: bool = False
    prior_weight: float = 0.0

    @classmethod
    def over(cls, inputs: ViewInputs, *kinds: str) -> Self:
        features = inputs.features
        blocks, limit = features.of(*kinds), features.sizes.features
        is_text = [key.column in features.train.texts for key in blocks]
        parts = [
            b.values if b.expansion is None else b.values @ b.expansion for b in blocks.values()
        ]
        # Categories are in order of frequency, so the cut leaves out the rarest.
        parts = [
            part if text else part[:, :limit] for part, text in zip(parts, is_text, strict=True)
        ]
        edges = np.cumsum([0, *(part.shape[1] for part in parts)])
        matrix = parts[0] if len(parts) == 1 else sparse.hstack(parts, format="csr")
        # The hinge ignores the easy rows, of which each of several labels has thousands.
        loss = "logistic" if inputs.folds.exclusive else "squared_hinge"
        fit = inputs.folds, inputs.budget, Penalty(l2=_RIDGES[loss][1]), loss
        return cls(list(blocks), is_text, edges, matrix, *fit)

    def __call__(self, weights: np.ndarray) -> list[Term]:
        coef, intercept = self._fit(weights)
        terms = [
            Term(key, coef[start:end], prior_weight=self.prior_weight)
            for key, start, end in zip(self.keys, self.edges, self.edges[1:], strict=False)
        ]
        if not self.folds.few_classes:  # with few, the head fits its own intercepts
            fitted = intercept[np.abs(intercept) < ABSENT_MARGIN / 2]
            limits = fitted.min(initial=0) - 1, fitted.max(initial=0) + 1
            terms[0] = replace(terms[0], intercept=intercept.clip(*limits))
        return terms

    def with_groups(self, groups: dict[Key, list[np.ndarray]], strength: float) -> Self:
        starts = dict(zip(self.keys, self.edges, strict=False))
        members = [group + starts[key] for key, found in groups.items() for group in found]
        sized = Groups.from_lists(members, np.sqrt([len(group) for group in members]))
        return replace(self, penalty=replace(self.penalty, group_l2=strength, groups=sized))

    def _fit(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaled = self._scaled(self._contrast(weights)) if self.by_class_contrast else self._tfidf
        coef, intercept = self._solve(*scaled, self.folds.y, weights)
        if coef.shape[1] < self.folds.n_classes:
            coef = coef * np.array([-0.5, 0.5], np.float32)
        return coef, intercept

    def _solve(
        self, scale: np.ndarray, X: sparse.csr_array, y: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        self.budget.check()
        problem = Problem(
            X, y, self.folds.n_classes if y.ndim == 1 else y.shape[1], weights, self.loss
        )
        stop: dict[str, Any] = {"tol": _GAP, "deadline": self.budget.deadline, "certify": False}
        found = solve(problem, self.penalty, warn=False, **stop)
        self.budget.check()
        return found.coef * scale[:, None], found.intercept

    @cached_property
    def _tfidf(self) -> tuple[np.ndarray, sparse.csr_array]:
        return self._scaled(inverse_frequency(self.matrix))

    def _contrast(self, weights: np.ndarray) -> np.ndarray:
        labels = self.folds.indicators(weights)
        totals = (labels.T.tocsr() @ self.matrix).toarray().T
        totals *= weights.sum() / max(totals.sum(), 1e-6) * self.matrix.nnz / len(weights)
        ratios, shares = log_ratios(totals, 1.0), class_shares(totals)
        return np.sqrt((ratios - (ratios @ shares)[:, None]) ** 2 @ shares)

    def _scaled(self, scale: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        """`scale`, adjusted to give a row's texts a mean squared length of one; and X by it."""
        is_text = np.repeat(self.is_text, np.diff(self.edges))
        square = (self._column_squares * scale**2)[is_text].sum() / self.matrix.shape[0]
        scale = np.where(is_text, scale / np.sqrt(square or 1), _FIELD_SCALE).astype(np.float32)
        X = self.matrix
        return scale, sparse.csr_array(
            (X.data * scale.take(X.indices), X.indices, X.indptr), X.shape
        )

    @cached_property
    def _column_squares(self) -> np.ndarray:
        X = self.matrix
        squares = sparse.csr_array((X.data**2, X.indices, X.indptr), shape=X.shape)
        return squares.T @ np.ones(X.shape[0], np.float32)


class Trial(NamedTuple):
    """A learner's scores on as few splits as give enough rows, and their calibrated log loss."""

    learner: Logistic
    scores: list[HeldScores]
    loss: float

    @classmethod
    def of(cls, learner: Logistic, inputs: ViewInputs) -> Self:
        folds = inputs.folds
        sizes = np.cumsum([len(held) for _, held in folds.splits])
        splits = folds.splits[: np.searchsorted(sizes, _TUNING_ROWS) + 1]
        parts = list(run_jobs(partial(held_scores, learner, inputs.features.blocks, folds), splits))
        scores = np.concatenate([np.sum(terms, axis=0) for terms in parts])
        if folds.few_classes:
            prior = np.log(folds.objective.class_totals(folds.y, folds.weights) + 0.5)
            scores += prior - scores.mean(axis=0)
        rows = folds.scored[: len(scores)]
        y, weights = folds.y[rows], folds.weights[rows] * folds.learnable[: len(rows)]
        values = np.ascontiguousarray(scores.T)

        def loss(log_scale: float) -> float:
            return folds.objective.loss(values * np.float32(np.exp(log_scale)), y, weights)[0]

        best = minimize_scalar(loss, bounds=(-2, 3), options={"xatol": 0.02})
        return cls(learner, parts, best.fun)


def tuned_ridge(inputs: ViewInputs) -> Trial:
    """Walk from the usual ridge in whichever direction lowers the held-out loss."""
    best = first = Trial.of(Logistic.over(inputs, "words", "category"), inputs)
    least, _, most = _RIDGES[first.learner.loss]
    for step in (_RIDGE_STEP, 1 / _RIDGE_STEP):
        while least <= (l2 := best.learner.penalty.l2 * step) <= most:
            other = Trial.of(replace(best.learner, penalty=Penalty(l2=l2)), inputs)
            if other.loss >= best.loss:
                break
            best = other
        if best is not first:
            break
    return best
