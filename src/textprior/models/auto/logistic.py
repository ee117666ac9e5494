"""Views that the structured solver fits: logistic regression with a ridge, and word groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from textprior.evaluation.calibration import fit_temperature
from textprior.evaluation.metrics import measure
from textprior.features.ngrams import inverse_frequency
from textprior.models.auto.bayes import class_shares, log_ratios
from textprior.models.auto.signals import MANY_CLASSES, Folds, Term, held_scores
from textprior.models.auto.spaces import Key, Spaces
from textprior.runtime.budget import Budget
from textprior.runtime.jobs import run_jobs
from textprior.solver.problem import Groups, Penalty, Problem

_GAP = 2e-2  # closer to the optimum scores no better
_FIELD_SCALE = 0.7
_TUNING_ROWS = 3_000
_RIDGE_STEP, _RIDGE_RANGE = 4, (0.02, 2.0)


@dataclass(frozen=True)
class Logistic:
    """One regression over several spaces at once, each of which gives a term.

    Fields among the spaces get what their categories add to what the text predicts. With
    `by_class_contrast`, a feature is scaled by how much its naive Bayes weights differ between
    classes (Wang and Manning, ACL 2012) and not by its idf.
    """

    keys: list[Key]
    edges: np.ndarray  # the columns of space i are edges[i]:edges[i + 1]
    matrix: sparse.csr_array
    folds: Folds
    budget: Budget
    penalty: Penalty
    by_class_contrast: bool = False
    trust: float = 0.0

    @classmethod
    def over(cls, spaces: Spaces, folds: Folds, budget: Budget, most_features: int) -> Self:
        # Categories are in order of frequency, so the cut leaves out the rarest.
        blocks = [
            space.first[:, :most_features] if key.kind == "field" else space.matrix()
            for key, space in spaces.items()
        ]
        edges = np.cumsum([0, *(block.shape[1] for block in blocks)])
        matrix = blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")
        return cls(list(spaces), edges, matrix, folds, budget, Penalty(l2=0.125))

    def __call__(self, weights: np.ndarray) -> list[Term]:
        from textprior.solver.solve import solve  # loads numba, which prediction does without

        self.budget.check()
        folds, X = self.folds, self.matrix
        scale = self._unit_rows(self._contrast(weights)) if self.by_class_contrast else self._idf
        X = sparse.csr_array((X.data * scale[X.indices], X.indices, X.indptr), shape=X.shape)
        problem = Problem(X, folds.y, folds.n_classes, weights)
        found = solve(problem, self.penalty, tol=_GAP, deadline=self.budget.deadline, warn=False)
        self.budget.check()
        coef: np.ndarray = found.coef * scale[:, None]
        if folds.n_classes == 2:
            coef = coef * np.array([-0.5, 0.5], np.float32)
        terms = [
            Term(key, coef[start:end], trust=self.trust)
            for key, start, end in zip(self.keys, self.edges, self.edges[1:], strict=False)
        ]
        if folds.n_classes >= MANY_CLASSES:  # with fewer, the head fits its own intercepts
            least = found.intercept[problem.present].min() - 1
            terms[0] = replace(terms[0], intercept=np.maximum(found.intercept, least))
        return terms

    def with_groups(self, groups: dict[Key, list[np.ndarray]], strength: float) -> Self:
        starts = dict(zip(self.keys, self.edges, strict=False))
        members = [group + starts[key] for key, found in groups.items() for group in found]
        sized = Groups.from_lists(members, np.sqrt([len(group) for group in members]))
        return replace(self, penalty=replace(self.penalty, group_l2=strength, groups=sized))

    @cached_property
    def _idf(self) -> np.ndarray:
        return self._unit_rows(inverse_frequency(self.matrix))

    def _contrast(self, weights: np.ndarray) -> np.ndarray:
        labels = self.folds.one_hot(weights)
        totals = (labels.T.tocsr() @ self.matrix).toarray().T
        totals *= weights.sum() / max(totals.sum(), 1e-6) * self.matrix.nnz / len(weights)
        ratios, shares = log_ratios(totals, 1.0), class_shares(totals)
        return np.sqrt((ratios - (ratios @ shares)[:, None]) ** 2 @ shares)

    def _unit_rows(self, scale: np.ndarray) -> np.ndarray:
        """`scale`, adjusted so that the texts of a row have a mean squared length of one."""
        is_text = np.repeat([key.kind != "field" for key in self.keys], np.diff(self.edges))
        square = (self._column_squares * scale**2)[is_text].sum() / self.matrix.shape[0]
        return np.where(is_text, scale / np.sqrt(square or 1), _FIELD_SCALE).astype(np.float32)

    @cached_property
    def _column_squares(self) -> np.ndarray:
        X = self.matrix
        squares = sparse.csr_array((X.data**2, X.indices, X.indptr), shape=X.shape)
        return squares.T @ np.ones(X.shape[0], np.float32)


def tune_ridge(view: Logistic, spaces: Spaces) -> Logistic:
    """Walk from the view's ridge in whichever direction lowers the held-out loss."""
    best, lowest = view, held_losses([view], spaces)[0]
    for step in (_RIDGE_STEP, 1 / _RIDGE_STEP):
        while _RIDGE_RANGE[0] <= (l2 := best.penalty.l2 * step) <= _RIDGE_RANGE[1]:
            other = replace(best, penalty=Penalty(l2=l2))
            if (loss := held_losses([other], spaces)[0]) >= lowest:
                break
            best, lowest = other, loss
        if best is not view:
            break
    return best


def held_losses(views: Sequence[Logistic], spaces: Spaces) -> list[float]:
    """Each view's log loss at its best temperature, on as few splits as give enough rows."""
    folds = views[0].folds
    count = np.searchsorted(np.cumsum([len(held) for _, held in folds.splits]), _TUNING_ROWS) + 1
    splits = folds.splits[:count]
    rows = np.concatenate([held for _, held in splits])
    y, weights = folds.y[rows], folds.weights[rows]
    prior = np.log(np.bincount(folds.y, folds.weights, folds.n_classes) + 0.5)
    losses = []
    for view in views:
        parts = run_jobs(partial(held_scores, view, spaces, folds), splits)
        scores = np.concatenate([np.sum(terms, axis=0) for terms in parts])
        if folds.n_classes < MANY_CLASSES:
            scores += prior - scores.mean(axis=0)
        probabilities = softmax(scores / fit_temperature(scores, y, weights), axis=1)
        losses.append(measure("log_loss", probabilities, y, weights=weights))
    return losses
