"""Proximal Newton with coordinate descent on a working set, for the lasso and the elastic net.

The method is that of Yuan, Ho and Lin (2012), with the multinomial loss's whole Hessian. The
working set is drawn anew for each step, from the non-zero weights and those most eager to join.
Coordinate descent finds the right signs quickly but then crawls on correlated words, so conjugate
gradients on the non-zero weights take over wherever it stalls.
"""

import numpy as np

from textprior.solver.bound import DualPoint
from textprior.solver.lasso_kernel import descend
from textprior.solver.newton_step import Hessian, conjugate_gradients
from textprior.solver.objective import Objective
from textprior.solver.problem import Solution
from textprior.solver.products import times, transposed_times
from textprior.solver.stopping import Stop, relative_gap


def lasso(objective: Objective, start: Solution, stop: Stop) -> Solution:
    state = _State(objective, start)
    point, bound = DualPoint(objective, state.slopes, state.coef), 0.0
    for n_iter in stop.iterations(100):  # noqa: B007
        signs, before = np.sign(state.flat), (state.value, bound)
        settled = state.descend(_working_set(state.coef, point.gradient, objective.l1))
        changed = np.count_nonzero(signs != np.sign(state.flat))
        if not settled and changed <= 0.05 * np.count_nonzero(signs):
            state.polish(stop)
        point = DualPoint(objective, state.slopes, state.coef)
        bound = max(bound, point.bound(np.zeros(0)))
        gap = relative_gap(state.value, bound)
        if gap <= stop.tol or (state.value, bound) == before:
            break
    return Solution(state.coef, state.intercept, gap, state.value, n_iter, gap <= stop.tol)


def _working_set(coef: np.ndarray, gradient: np.ndarray, l1: float) -> np.ndarray:
    """Positions in the flattened weights."""
    used, pull = coef.ravel() != 0, np.abs(gradient.ravel())
    eager = np.flatnonzero((pull > l1) & ~used)
    room = max(100 * coef.shape[1], int(used.sum()))
    if len(eager) > room:
        eager = eager[np.argpartition(-pull[eager], room)[:room]]
    used[eager] = True
    return np.flatnonzero(used)


class _State:
    def __init__(self, objective: Objective, start: Solution):
        self.objective = objective
        self.coef = start.coef.astype(float, order="C")
        self.flat = self.coef.reshape(-1)
        self.intercept = start.intercept.astype(float)
        self.scores = objective.scores(self.coef, self.intercept)
        self.value = objective.value(self.coef, self.scores)
        self.slopes, self.curvature = objective.loss.derivatives(self.scores)
        # Softmax leaves its quadratic model sooner than the other losses do.
        self.trust = self.most_trust = 1000.0 if self.curvature.p is None else 3.0

    def descend(self, working: np.ndarray) -> bool:
        """One step by coordinate descent. Returns whether that settled."""
        columns, curvature = self.objective.problem.columns, self.curvature
        old = self.flat[working]
        new, intercept_step = old.copy(), np.zeros_like(self.intercept)
        settled = descend(
            columns.indptr,
            columns.indices,
            columns.data,
            working,
            self.slopes.T.copy(),
            np.ascontiguousarray(curvature.h.T),
            np.zeros((0, 0)) if curvature.p is None else np.ascontiguousarray(curvature.p.T),
            self.objective.l1,
            self.objective.ridge,
            self.trust,
            new,
            intercept_step,
        )
        step = np.zeros_like(self.coef)
        step.flat[working] = new - old
        score_step = self.objective.scores(step, intercept_step)
        promised = np.vdot(self.slopes, score_step) + self._penalty(new) - self._penalty(old)
        for halvings in range(30):
            t = 0.5**halvings
            trial = old + t * (new - old), self.intercept + t * intercept_step
            if self._accept(working, *trial, self.scores + t * score_step, 1e-3 * t * promised):
                break
        self.trust = min(self.trust * (0.4 if halvings else 1.5), self.most_trust)
        return settled

    def polish(self, stop: Stop) -> None:
        """One Newton step on the non-zero weights. Those that would change sign stop at zero."""
        objective = self.objective
        features = np.flatnonzero(self.coef.any(axis=1))
        X, coef = objective.problem.columns[:, features], self.coef[features]
        signs, h = np.sign(coef), self.curvature.diagonal()
        gradient = transposed_times(X, self.slopes) + objective.l1 * signs + objective.ridge * coef
        # Where the loss is flat, this brake ends the step at about the first weight to reach zero.
        diagonal = objective.ridge + np.maximum(gradient / np.where(signs, coef, np.inf), 0)
        scale = np.where(signs, transposed_times(X, h, squared=True) + diagonal, np.inf)
        step = conjugate_gradients(
            Hessian(X, self.curvature, diagonal, None, np.zeros(0), coef, None),
            -np.vstack([gradient, self.slopes.sum(axis=0)]),
            np.vstack([scale, h.sum(axis=0)]) + 1e-12,
            stop,
            accuracy=0.05,
        )
        support = np.flatnonzero(self.flat)
        for halvings in range(8):
            t = 0.5**halvings
            trial = signs * np.maximum(signs * (coef + t * step[:-1]), 0)
            intercept = self.intercept + t * step[-1]
            if self._accept(support, trial[signs != 0], intercept, times(X, trial) + intercept, 0):
                break

    def _accept(
        self,
        positions: np.ndarray,
        weights: np.ndarray,
        intercept: np.ndarray,
        scores: np.ndarray,
        change: float,
    ) -> bool:
        """Move there if the objective changes by `change` or less. Other weights must be zero."""
        value = self.objective.loss.value(scores) + self._penalty(weights)
        if not value <= self.value * (1 + 1e-14) + change:
            return False
        self.flat[positions] = weights
        self.intercept, self.scores, self.value = intercept, scores, value
        self.slopes, self.curvature = self.objective.loss.derivatives(scores)
        return True

    def _penalty(self, weights: np.ndarray) -> float:
        l1, ridge = self.objective.l1, self.objective.ridge
        return float(l1 * np.abs(weights).sum() + ridge / 2 * (weights @ weights))
