"""Proximal Newton with coordinate descent on a working set, for the lasso and the elastic net.

The method is that of Yuan, Ho and Lin (2012), with the multinomial loss's whole Hessian. The
working set is drawn anew for each step, from the non-zero weights and the steepest zeros.
Coordinate descent finds the right signs quickly but then crawls on correlated words, so conjugate
gradients on the non-zero weights take over wherever it stalls.
"""

import numpy as np

from textprior.solver.compiled import kernel, unsigned
from textprior.solver.newton_step import Hessian, conjugate_gradients
from textprior.solver.objective import DualPoint, Objective, StoppingRule, relative_gap
from textprior.solver.problem import Solution
from textprior.solver.products import times, transposed_times

_MOST_PASSES = 50


def lasso(objective: Objective, start: Solution, stop: StoppingRule) -> Solution:
    state = _LassoIterate(objective, start)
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
    """Return the positions, in the flattened weights, that the next step may change."""
    used, pull = coef.ravel() != 0, np.abs(gradient.ravel())
    violating = np.flatnonzero((pull > l1) & ~used)
    room = max(100 * coef.shape[1], int(used.sum()))
    if len(violating) > room:
        violating = violating[np.argpartition(-pull[violating], room)[:room]]
    used[violating] = True
    return np.flatnonzero(used)


class _LassoIterate:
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
        settled = _coordinate_descent(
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

    def polish(self, stop: StoppingRule) -> None:
        """One Newton step on the non-zero weights. Those that would change sign stop at zero."""
        objective = self.objective
        features = np.flatnonzero(self.coef.any(axis=1))
        X, coef = objective.problem.columns[:, features], self.coef[features]
        signs, h = np.sign(coef), self.curvature.diagonal()
        gradient = transposed_times(X, self.slopes) + objective.l1 * signs + objective.ridge * coef
        # Where the loss is flat, damping ends the step at about the first weight to reach zero.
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
        """Take the step if the objective changes by `change` or less. Other weights are zero."""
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


@kernel
def _coordinate_descent(
    indptr: np.ndarray,
    rows: np.ndarray,
    data: np.ndarray,
    working: np.ndarray,
    slopes: np.ndarray,
    h: np.ndarray,
    p: np.ndarray,
    l1: float,
    ridge: float,
    trust: float,
    weights: np.ndarray,
    intercept_step: np.ndarray,
) -> bool:
    """Minimise the loss's quadratic model plus the penalty, over the working `weights`.

    Arrays over rows are (n_outputs, n_rows); `p` is empty unless the outputs are coupled. Row i's
    slope for output k in the model is slopes[k, i] + h[k, i]·(drift[k] − mean[i]). Uncoupled
    intercepts drift with each weight, which centres the columns and keeps them sparse.

    No weight may move a score by more than `trust`, beyond which the model means little.
    Returns whether a pass came to gain only 1% of what the first did.
    """
    width, n_rows = slopes.shape
    coupled = len(p) > 0
    mean, drift, totals = np.zeros(n_rows), np.zeros(width), np.zeros(width)
    for k in range(width):
        totals[k] = 1e-12
        for i in range(n_rows):
            totals[k] += h[k, i] * (1 - p[k, i] if coupled else 1.0)

    curvatures, centres = np.zeros(len(working)), np.zeros(len(working))
    lowest, highest = np.zeros(len(working)), np.zeros(len(working))
    order = np.zeros(len(working), np.int64)
    for w in range(len(working)):
        j, k = working[w] // width, working[w] % width
        first = second = largest = 0.0
        for e in range(unsigned(indptr[j]), unsigned(indptr[j + 1])):
            i, x = unsigned(rows[e]), np.float64(data[e])
            first += x * h[k, i]
            second += x * x * h[k, i] * (1 - p[k, i] if coupled else 1.0)
            largest = max(largest, abs(x) if h[k, i] or slopes[k, i] else 0.0)
        centres[w] = 0.0 if coupled else first / totals[k]
        curvatures[w] = max(second - first * centres[w], 1e-9 * second) + 1e-12
        lowest[w], highest[w] = weights[w] - trust / largest, weights[w] + trust / largest
        order[w] = w

    goal, seed = 0.0, 1
    for n_passes in range(_MOST_PASSES):
        gain = 0.0
        for k in range(width if coupled or n_passes == 0 else 0):
            gradient = 0.0
            for i in range(n_rows):
                gradient += slopes[k, i] - h[k, i] * mean[i]
            step = max(min(intercept_step[k] - gradient / totals[k], trust), -trust)
            step -= intercept_step[k]
            intercept_step[k] += step
            gain += totals[k] * step * step
            for i in range(n_rows):
                slopes[k, i] += step * h[k, i]
                if coupled:
                    mean[i] += step * p[k, i]

        for place in range(len(order)):
            # Correlated words make a fixed order slow, so shuffle as the pass goes.
            seed = seed * 48271 % 2147483647
            other = place + (seed * (len(order) - place) >> 31)
            w = order[other]
            order[other], order[place] = order[place], w
            j, k = working[w] // width, working[w] % width
            start, end = unsigned(indptr[j]), unsigned(indptr[j + 1])
            gradient = drift[k] * centres[w] * totals[k]
            if coupled:
                for e in range(start, end):
                    i = unsigned(rows[e])
                    gradient += data[e] * (slopes[k, i] - h[k, i] * mean[i])
            else:
                for e in range(start, end):
                    gradient += data[e] * slopes[k, unsigned(rows[e])]
            target = curvatures[w] * weights[w] - gradient
            new = (target - max(min(target, l1), -l1)) / (curvatures[w] + ridge)
            new = max(min(new, highest[w]), lowest[w])
            step = new - weights[w]
            if step == 0:
                continue
            weights[w] = new
            gain += (curvatures[w] + ridge) * step * step
            drift[k] -= step * centres[w]
            intercept_step[k] -= step * centres[w]
            for e in range(start, end):
                i = unsigned(rows[e])
                slopes[k, i] += step * data[e] * h[k, i]
                if coupled:
                    mean[i] += step * data[e] * p[k, i]

        if n_passes == 0:
            goal = 0.01 * gain
        if gain <= goal:
            return True
    return False
