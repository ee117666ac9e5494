"""The ADMM of Yogatama and Smith (2014), as Skianis, Rousseau and Vazirgiannis (2016) use it.

v holds one copy of each weight per group, u its multipliers, and N_j counts the copies of j:

    μ_j = mean over j's copies of (v + u/ρ)
    θ   = argmin loss + l1·‖θ‖₁ + quadratic terms + (ρ/2)·Σ_j N_j·(θ_j − μ_j)²
    v_g = z_g·max(0, 1 − radius_g / (ρ‖z_g‖)),  z_g = θ_g − u_g/ρ
    u_g = u_g + ρ(v_g − θ_g)
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from textprior.solver.objective import (
    DualPoint,
    Objective,
    StoppingRule,
    relative_gap,
    row_squares,
    soft_threshold,
)
from textprior.solver.problem import Solution
from textprior.solver.products import transposed_times

FISTA_STEPS = 50


def admm(
    objective: Objective, coef: np.ndarray, intercept: np.ndarray, stop: StoppingRule, rho: float
) -> Solution:
    for _, solution in zip(
        stop.iterations(100), iterates(objective, coef, intercept, stop.tol, rho), strict=False
    ):
        if solution.converged:
            break
    return solution


def iterates(
    objective: Objective, coef: np.ndarray, intercept: np.ndarray, tol: float, rho: float
) -> Iterator[Solution]:
    """The solution after each iteration, without end."""
    members, radii, loss = objective.members, objective.radii, objective.loss
    feature, sizes = members.indices, np.diff(members.indptr)
    copies = np.arange(len(feature))
    by_feature = sparse.csr_array((members.data, (feature, copies)), (len(coef), len(copies)))
    by_group = sparse.csr_array((members.data, copies, members.indptr), (len(radii), len(copies)))
    update = _WeightUpdate(objective, rho * by_feature.sum(axis=1)[:, None])

    weights = np.vstack([coef, intercept]).astype(float)
    v = weights[feature]
    u = np.zeros_like(v)
    bound, previous, n_iter = 0.0, np.inf, 0
    while True:
        n_iter += 1
        weights = update(weights, by_feature @ (rho * v + u))
        coef, intercept = weights[:-1], weights[-1]
        z = coef[feature] - u / rho
        norms = np.sqrt(by_group @ row_squares(z))
        kept = np.maximum(norms - radii / rho, 0)
        v = z * np.repeat(kept / np.maximum(norms, 1e-300), sizes)[:, None]
        u += rho * (v - coef[feature])

        scores = objective.scores(coef, intercept)
        value = objective.value(coef, scores)
        if objective.certifiable:
            stiffness = radii / np.maximum(kept, 1e-9 * kept.max(initial=1e-9))
            bound = max(
                bound, DualPoint(objective, loss.derivatives(scores)[0], coef).bound(stiffness)
            )
        # θ only tends to zero where v is zero; take v's zeros once they do no harm.
        pruned = objective.without(coef, kept == 0)
        pruned_value = objective.value(pruned, objective.scores(pruned, intercept))
        if pruned_value <= value:
            coef, value = pruned, pruned_value
        gap = relative_gap(value, bound) if objective.certifiable else np.nan
        converged = gap <= tol if objective.certifiable else abs(previous - value) <= tol**2 * value
        previous = value
        yield Solution(coef, intercept, gap, value, n_iter, bool(converged))


class _WeightUpdate:
    """The θ-step, by FISTA with backtracking. The intercept is the last row of the weights."""

    def __init__(self, objective: Objective, tether: np.ndarray):
        self.objective = objective
        self.tether = tether  # ρ·N_j
        self.lipschitz = 1.0

    def __call__(self, weights: np.ndarray, pull: np.ndarray) -> np.ndarray:
        """`pull` is ρ·N_j·μ_j."""
        X, loss, roughness = self.objective.X, self.objective.loss, self.objective.roughness
        scores = self.objective.scores(weights[:-1], weights[-1])
        ahead, ahead_scores, momentum = weights, scores, 1.0
        self.lipschitz /= 2
        for _ in range(FISTA_STEPS):
            slopes, _ = loss.derivatives(ahead_scores)
            gradient = np.vstack([transposed_times(X, slopes), slopes.sum(axis=0)])
            if roughness is not None:
                gradient[:-1] += roughness.T @ (roughness @ ahead[:-1])
            new, new_scores = self._step(ahead, ahead_scores, gradient, pull)
            momentum, before = (1 + np.sqrt(1 + 4 * momentum**2)) / 2, momentum
            reach = (before - 1) / momentum
            ahead = new + reach * (new - weights)
            ahead_scores = new_scores + reach * (new_scores - scores)
            weights, scores = new, new_scores
        return weights

    def _step(
        self, weights: np.ndarray, scores: np.ndarray, gradient: np.ndarray, pull: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        objective = self.objective
        before = self._smooth_part(weights, scores)
        while True:
            new = weights - gradient / self.lipschitz
            new[:-1] = soft_threshold(self.lipschitz * new[:-1] + pull, objective.l1)
            new[:-1] /= self.lipschitz + self.tether + objective.ridge
            new_scores = objective.scores(new[:-1], new[-1])
            move = new - weights
            allowed = np.vdot(gradient, move) + self.lipschitz / 2 * np.vdot(move, move)
            if not self._smooth_part(new, new_scores) - before > allowed + 1e-13 * before:
                return new, new_scores
            self.lipschitz *= 2

    def _smooth_part(self, weights: np.ndarray, scores: np.ndarray) -> float:
        value = self.objective.loss.value(scores)
        if self.objective.roughness is not None:
            value += row_squares(self.objective.roughness @ weights[:-1]).sum() / 2
        return value
