"""Primal-dual Newton-CG, which solves every penalty.

The norms are smoothed by μ (see `SmoothedNorms`), which shrinks whenever it costs more than
Newton's method still has to gain. No weight is ever fixed at zero, so a warm start can revive any.
Those that end within a few μ of zero are set to zero, and the gap is that of the result.
"""

import math

import numpy as np

from textprior.solver.compiled import kernel
from textprior.solver.newton_step import Hessian, newton_step
from textprior.solver.objective import (
    DualPoint,
    Objective,
    StoppingRule,
    relative_gap,
    relax,
    row_dots,
)
from textprior.solver.problem import Solution
from textprior.solver.products import times, transposed_times


def newton(objective: Objective, start: Solution, stop: StoppingRule) -> Solution:
    state = _NewtonIterate(objective, start, stop)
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


class _NewtonIterate:
    def __init__(self, objective: Objective, start: Solution, stop: StoppingRule):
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
        start_error = 0.3 * (abs(self.value - start.objective) + start.gap * self.value)
        start_error = (
            2 * self.value if np.isnan(start_error) else max(start_error, stop.tol * self.value)
        )
        self.mu = start_error / (radii.sum() + objective.radii.sum() or 1.0)
        entries, groups = self._products(self.coef, self.coef)
        self.entries = SmoothedNorms(radii, entries, self.mu)
        self.groups = SmoothedNorms(objective.radii, groups, self.mu)

    def _products(self, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a·b within each norm of the lasso, and within each group."""
        objective, none = self.objective, np.zeros(0)
        return (
            (a * b).ravel() if objective.l1 else none,
            objective.group_sums(row_dots(a, b)) if len(objective.radii) else none,
        )

    def step(self) -> tuple[float, float]:
        """Take one step. Return the Newton decrement, and the gap that is due to smoothing."""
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
        roughness = objective.roughness
        if roughness is not None:
            gradient[:-1] += transposed_times(roughness, times(roughness, coef))
        if objective.l1:
            own, own_bend = (part.reshape(coef.shape) for part in self.entries.curvature(mu))
            gradient[:-1] += own * coef
            # Damp weights that are heading for zero, so that they do not shoot far past it.
            damping = 0.5 * np.maximum(gradient[:-1] * coef, 0) * (own / objective.l1) ** 2
            diagonal = diagonal + own - own_bend * coef**2 + damping
        return gradient, Hessian(
            objective.X, self.curvature, diagonal, members, bend[live], coef, roughness
        )

    def bound(self) -> float:
        point = DualPoint(self.objective, self.slopes, self.coef)
        stiffness, _ = self.groups.curvature(self.mu)
        return point.bound(relax(self.objective, point.rest, stiffness, 4))

    def pruned(self, cut: float) -> tuple[np.ndarray, float]:
        """Return the weights with every norm below cut·μ set to zero, and their objective."""
        objective, least = self.objective, (cut * self.mu) ** 2
        coef = objective.without(self.coef, self.groups.squares < least)
        if objective.l1:
            coef[self.entries.squares.reshape(coef.shape) < least] = 0
        return coef, objective.value(coef, objective.scores(coef, self.intercept))


class SmoothedNorms:
    """Many smoothed norms, each stored as its square. The lasso has one per weight.

    radius·‖θ‖ becomes radius·ψ, where ψ = √(‖θ‖² + μ²). Newton's method on ψ alone overshoots,
    because its curvature vanishes a few μ from zero. So, as in primal-dual interior-point methods,
    each norm's dual vector u (which tends to θ/ψ) is a variable of its own, and the Hessian is
    (radius/ψ)·(I − u·θᵀ/ψ). Only u's part along θ is kept, one number per norm. See Fountoulakis
    and Gondzio (2016) for the lasso.

    A step d is known by `dots` = θ·d and `lengths` = ‖d‖², norm by norm.
    """

    def __init__(self, radii: np.ndarray, squares: np.ndarray, mu: float):
        self.radii = radii
        self.squares = squares
        self.radial = 0.8 * np.sqrt(squares / (squares + mu * mu))

    def curvature(self, mu: float) -> tuple[np.ndarray, np.ndarray]:
        """(stiffness, bend): the gradient is stiffness·θ, the Hessian stiffness·I − bend·θθᵀ."""
        stiffness, bend = np.empty((2, len(self.radii)))
        _curvature(self.radii, self.squares, self.radial, mu, stiffness, bend)
        return stiffness, bend

    def change(self, dots: np.ndarray, lengths: np.ndarray, t: float, mu: float) -> float:
        """Return what a step of t·d adds to Σ radius·ψ."""
        return _change(self.radii, self.squares, dots, lengths, t, mu)

    def advance(
        self, squares: np.ndarray, dots: np.ndarray, lengths: np.ndarray, t: float, mu: float
    ) -> float:
        """Follow a step of t·d to these squares. Returns the duality gap that smoothing leaves."""
        bias = _advance(self.radii, self.squares, self.radial, squares, dots, lengths, t, mu)
        self.squares = squares
        return bias


@kernel
def _curvature(
    radii: np.ndarray,
    squares: np.ndarray,
    radial: np.ndarray,
    mu: float,
    stiffness: np.ndarray,
    bend: np.ndarray,
) -> None:
    for g in range(len(radii)):
        psi = math.sqrt(squares[g] + mu * mu)
        stiffness[g] = radii[g] / psi
        bend[g] = stiffness[g] * radial[g] / (psi * math.sqrt(squares[g] + 1e-12 * mu * mu))


@kernel
def _change(
    radii: np.ndarray,
    squares: np.ndarray,
    dots: np.ndarray,
    lengths: np.ndarray,
    t: float,
    mu: float,
) -> float:
    total = 0.0
    for g in range(len(radii)):
        before, added = squares[g] + mu * mu, t * (2 * dots[g] + t * lengths[g])
        total += radii[g] * added / (math.sqrt(before) + math.sqrt(abs(before + added)))
    return total


@kernel
def _advance(
    radii: np.ndarray,
    squares: np.ndarray,
    radial: np.ndarray,
    new_squares: np.ndarray,
    dots: np.ndarray,
    lengths: np.ndarray,
    t: float,
    mu: float,
) -> float:
    bias, tiny = 0.0, 1e-12 * mu * mu
    for g in range(len(radii)):
        psi = math.sqrt(squares[g] + mu * mu)
        norm, new_norm = math.sqrt(squares[g] + tiny), math.sqrt(new_squares[g] + tiny)
        # Newton's u is (θ + d − u·(θ·d)/ψ)/ψ. Both it and the old u are projected on the new θ.
        along = (squares[g] + t * dots[g]) / new_norm
        old = radial[g] * along / norm
        new = (along + (dots[g] + t * lengths[g]) / new_norm - old * dots[g] / psi) / psi
        # Go at most 80% of the way to |u| = 1, where no curvature is left.
        radial[g] = max(min(new, 0.8 + 0.2 * old), -0.8 + 0.2 * old)
        bias += radii[g] * new_norm * (1 - new_norm / math.sqrt(new_squares[g] + mu * mu))
    return bias
