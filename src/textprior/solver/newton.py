"""Primal-dual Newton-CG, which solves every penalty.

The norms are smoothed (see smoothing.py), and the smoothing μ shrinks whenever it costs more than
Newton's method still has to gain. No weight is ever fixed at zero, so a warm start can revive any.
Those that end within a few μ of zero are set to zero, and the gap is that of the result.
"""

import numpy as np

from textprior.solver.bound import DualPoint, relax
from textprior.solver.newton_step import Hessian, newton_step
from textprior.solver.objective import Objective, row_dots
from textprior.solver.problem import Solution
from textprior.solver.products import times, transposed_times
from textprior.solver.smoothing import SmoothedNorms
from textprior.solver.stopping import Stop, relative_gap


def newton(objective: Objective, start: Solution, stop: Stop) -> Solution:
    state = _State(objective, start, stop)
    bound, converged = 0.0, False
    for n_iter in stop.iterations(300):  # noqa: B007
        decrement, bias = state.step()
        allowed = stop.tol * state.value
        if not objective.certifiable:
            # Where the loss can fall for ever, settle for a small share of its first value.
            allowed = stop.tol * max(state.value, 0.01 * objective.null_value) / 10
            converged = decrement + bias <= allowed
        elif decrement + bias < 30 * allowed:
            bound = max(bound, state.bound())
            if state.value - bound <= allowed + 2 * bias:
                converged = relative_gap(state.pruned(5)[1], bound) <= stop.tol
            converged |= state.value - bound <= allowed
        if converged or decrement + bias <= 1e-30 * state.value:
            break
        if decrement < bias and bias > allowed / 2:
            state.mu *= max(0.1, allowed / 4 / bias)

    candidates = [state.pruned(cut) for cut in (100, 20, 5, 1)] if objective.has_norms else []
    coef, value = min([*candidates, (state.coef, state.value)], key=lambda pair: pair[1])
    gap = np.nan
    if objective.certifiable:
        gap = relative_gap(value, bound if converged else max(bound, state.bound()))
        converged = gap <= stop.tol
    return Solution(coef, state.intercept, gap, value, n_iter, bool(converged))


class _State:
    def __init__(self, objective: Objective, start: Solution, stop: Stop):
        self.objective, self.stop = objective, stop
        self.weights = np.empty((len(start.coef) + 1, len(start.intercept)))
        self.coef, self.intercept = self.weights[:-1], self.weights[-1]
        self.coef[:], self.intercept[:] = start.coef, start.intercept
        self.scores = objective.scores(self.coef, self.intercept)
        self.slopes, self.curvature = objective.loss.derivatives(self.scores)
        self.loss = objective.loss.value(self.scores)
        self.value = self.loss + objective.penalty(self.coef)

        # Smooth by about as much as the start may be off: little if the penalty barely changed.
        radii = np.full(self.coef.size if objective.l1 else 0, objective.l1)
        doubt = 0.3 * (abs(self.value - start.objective) + start.gap * self.value)
        doubt = 2 * self.value if np.isnan(doubt) else max(doubt, stop.tol * self.value)
        self.mu = doubt / (radii.sum() + objective.radii.sum() or 1.0)
        entries, groups = self._products(self.coef, self.coef)
        self.entries = SmoothedNorms(radii, entries, self.mu)
        self.groups = SmoothedNorms(objective.radii, groups, self.mu)

    def _products(self, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """a·b within each norm of the lasso, and within each group."""
        objective, none = self.objective, np.zeros(0)
        return (
            (a * b).ravel() if objective.l1 else none,
            objective.group_sums(row_dots(a, b)) if len(objective.radii) else none,
        )

    def step(self) -> tuple[float, float]:
        """Move. Returns the Newton decrement, and the gap that is due to smoothing."""
        objective, mu = self.objective, self.mu
        gradient, hessian = self._derivatives()
        step = newton_step(objective, hessian, gradient, self.stop)
        decrement = float(-np.vdot(gradient, step))

        d = step[:-1]
        score_step = objective.scores(d, step[-1])
        norms = (self.entries, self.groups)
        moves = list(zip(norms, self._products(self.coef, d), self._products(d, d), strict=True))
        slope, bend = objective.quadratic(self.coef, d), objective.quadratic(d, d)
        t = 2.0
        for _ in range(40):
            t /= 2
            scores = self.scores + t * score_step
            loss = objective.loss.value(scores)
            change = loss - self.loss + t * (2 * slope + t * bend)
            change += sum(norm.change(dots, lengths, t, mu) for norm, dots, lengths in moves)
            if change <= 1e-14 * self.value - 1e-4 * t * decrement:
                break

        self.weights += t * step
        self.scores, self.loss = scores, loss
        self.slopes, self.curvature = objective.loss.derivatives(scores)
        self.value = loss + objective.quadratic(self.coef, self.coef)
        bias = 0.0
        for (norm, dots, lengths), squares in zip(
            moves, self._products(self.coef, self.coef), strict=True
        ):
            bias += norm.advance(squares, dots, lengths, t, mu)
            self.value += float(norm.radii @ np.sqrt(squares))
        return decrement, bias

    def _derivatives(self) -> tuple[np.ndarray, Hessian]:
        objective, coef, mu = self.objective, self.coef, self.mu
        stiffness, bend = self.groups.curvature(mu)
        # Groups that are as good as zero keep their diagonal only, which leaves them uncoupled.
        live = np.flatnonzero(self.groups.squares > (1.5 * mu) ** 2)
        members = objective.members[live] if len(live) else None
        diagonal = objective.ridge + objective.feature_sums(stiffness)[:, None]

        gradient = np.empty_like(self.weights)
        gradient[-1] = np.einsum("ik->k", self.slopes)
        gradient[:-1] = transposed_times(objective.X, self.slopes) + diagonal * coef
        if (roughness := objective.roughness) is not None:
            gradient[:-1] += transposed_times(roughness, times(roughness, coef))
        if objective.l1:
            own, own_bend = (part.reshape(coef.shape) for part in self.entries.curvature(mu))
            gradient[:-1] += own * coef
            # Brake weights that are heading for zero, so that they do not shoot far past it.
            brake = 0.5 * np.maximum(gradient[:-1] * coef, 0) * (own / objective.l1) ** 2
            diagonal = diagonal + own - own_bend * coef**2 + brake
        return gradient, Hessian(
            objective.X, self.curvature, diagonal, members, bend[live], coef, roughness
        )

    def bound(self) -> float:
        point = DualPoint(self.objective, self.slopes, self.coef)
        stiffness, _ = self.groups.curvature(self.mu)
        return point.bound(relax(self.objective, point.rest, stiffness, 4))

    def pruned(self, cut: float) -> tuple[np.ndarray, float]:
        """(weights, objective) with every norm below cut·μ set to zero."""
        objective, least = self.objective, (cut * self.mu) ** 2
        coef = objective.without(self.coef, self.groups.squares < least)
        if objective.l1:
            coef[self.entries.squares.reshape(coef.shape) < least] = 0
        return coef, objective.value(coef, objective.scores(coef, self.intercept))
