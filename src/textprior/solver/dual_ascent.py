"""Dual coordinate ascent (Shalev-Shwartz and Zhang, 2013), for a ridge with or without groups.

On rows of about unit length, three to six passes reach a gap of 1%, however many rows there are.
Groups enter as extra ridge on their features, of radius_g / ‖coef_g‖ each, revised between passes.
The intercept is tied to its last value by a ridge, and the tie moves after each pass.
"""

import numpy as np

from textprior.solver import dual_kernels
from textprior.solver.bound import DualPoint, relax, share
from textprior.solver.losses import Logistic, Multinomial, SquaredHinge
from textprior.solver.objective import Objective, row_squares
from textprior.solver.problem import Solution
from textprior.solver.products import transposed_times
from textprior.solver.stopping import Stop, relative_gap

_KINDS = {
    Logistic: dual_kernels.LOGISTIC,
    SquaredHinge: dual_kernels.SQUARED_HINGE,
    Multinomial: dual_kernels.MULTINOMIAL,
}
_NO_CLASSES, _NO_SIGNS = np.zeros(0, np.intp), np.zeros((0, 0), np.int8)
# Give up once this many passes have not halved the gap.
_PATIENCE = 10


def dual_ascent(objective: Objective, start: Solution, stop: Stop) -> Solution:
    state = _State(objective, start, stop.precision(objective.X.dtype))
    rng = np.random.default_rng(0)
    rows = np.flatnonzero(objective.loss.weights)
    estimates: list[float] = []
    solution, checked = None, 0
    for n_iter in stop.iterations(300):
        if estimates:
            state.revise(stop.tol)
        estimates.append(state.sweep(_shuffled(rows, rng)))
        if len(estimates) > _PATIENCE and not estimates[-1] < estimates[-1 - _PATIENCE] / 2:
            break
        # A pass estimates the gap that it found, not the smaller one that it leaves.
        rate = min(estimates[-1] / estimates[-2], 1) if n_iter > 1 and estimates[-2] else 0.3
        if not stop.certify and not len(objective.radii) and estimates[-1] * rate <= stop.tol:
            return Solution(state.coef, state.intercept, np.nan, state.value, n_iter, True)
        if estimates[-1] * rate / 2 <= stop.tol and n_iter > 1.15 * checked:
            previous, solution, checked = solution, state.certify(stop.tol, n_iter), n_iter
            if solution.converged or (
                previous and n_iter > 2 * _PATIENCE and solution.gap > 0.9 * previous.gap
            ):
                break
    return solution if solution and checked == n_iter else state.certify(stop.tol, n_iter)


def _shuffled(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Many rows are shuffled in short runs, since each jump waits on main memory."""
    run = min(1 + len(rows) // 30_000, 32)
    places = (rng.permutation(np.arange(0, len(rows), run))[:, None] + np.arange(run)).ravel()
    return rows[places[places < len(rows)]]


class _State:
    """Slopes, and the weights that they imply: coef_j = −give_j·(Xᵀ·slopes)_j."""

    def __init__(self, objective: Objective, start: Solution, dtype: np.dtype):
        self.objective, self.dtype = objective, dtype
        X, ridge, width = objective.X, objective.ridge, objective.loss.n_outputs
        self.intercept = start.intercept.astype(float)
        # A softer tie shortens every row's step; a stiffer one slows the intercept.
        self.intercept_give = 0.1 * float(objective.problem.row_squares.mean() or 1) / ridge
        self.value = np.inf
        self.scratch = (
            np.empty((5, width)),
            np.empty(width, dtype),
            np.empty(np.diff(X.indptr).max(), dtype),
        )
        if start.n_iter == 0:
            self._stiffen(np.full(len(objective.radii), 0.1 * ridge))
            self.slopes = np.zeros((X.shape[0], width), dtype)
            self.coef = np.zeros((X.shape[1], width), dtype)
        else:
            self._resume(start)

    def _resume(self, start: Solution) -> None:
        objective = self.objective
        norms = objective.group_norms(start.coef)
        # Groups that were zero start soft enough to come back.
        soft = np.full(len(norms), 10 * objective.ridge)
        self._stiffen(np.divide(objective.radii, norms, out=soft, where=norms > 0))
        if start.dual is not None and start.dual.shape == (
            objective.X.shape[0],
            len(self.intercept),
        ):
            self.slopes = start.dual.astype(self.dtype)
            self.slopes[objective.loss.weights == 0] = 0
        else:
            scores = objective.scores(start.coef.astype(self.dtype, copy=False), start.intercept)
            self.slopes, _ = objective.loss.derivatives(scores)
        self.coef = transposed_times(objective.X, self.slopes)
        self.coef *= -self.give[:, None]
        # Under a weaker penalty the old slopes imply weights that are too large. Meet halfway.
        before, now = row_squares(start.coef).sum(), row_squares(self.coef).sum()
        if now > before:
            shrink = float(before / now) ** 0.25
            self.coef *= shrink
            self.slopes *= shrink

    def _stiffen(self, stiffness: np.ndarray) -> None:
        extra = self.objective.feature_sums(stiffness) if len(stiffness) else np.zeros(1)
        self.stiffness = stiffness
        self.give = (1 / (self.objective.ridge + extra)).astype(self.dtype)

    def sweep(self, order: np.ndarray) -> float:
        """One pass over these rows. Returns an estimate of the relative gap during it."""
        X, loss = self.objective.X, self.objective.loss
        met_loss, met_gap = dual_kernels.sweep(
            _KINDS[type(loss)],
            order,
            X.indptr,
            X.indices,
            X.data,
            loss.y if isinstance(loss, Multinomial) else _NO_CLASSES,
            getattr(loss, "signs", _NO_SIGNS),
            loss.weights,
            self.give,
            self.intercept_give,
            self.coef,
            self.intercept,
            self.slopes,
            *self.scratch,
        )
        self.value = met_loss + self.objective.penalty(self.coef)
        return met_gap / self.value

    def revise(self, tol: float) -> None:
        """Move the intercept's tie, and fit the groups' stiffness to the present pull."""
        objective, give = self.objective, self.give
        self.intercept -= self.intercept_give * np.einsum("ik->k", self.slopes, dtype=float)
        if len(self.stiffness):
            pull = np.sqrt(row_squares(self.coef)) / give
            negligible = 0.01 * tol * self.value / objective.radii.sum()
            stiffness = relax(objective, pull, self.stiffness, 2)
            self._stiffen(np.minimum(stiffness, objective.radii / negligible))
            self.coef *= (self.give / give)[:, None]

    def certify(self, tol: float, n_iter: int) -> Solution:
        """The present weights with exact zeros, and their true gap."""
        objective, coef = self.objective, self.coef
        point = DualPoint(objective, self.slopes, coef)
        stiffness = relax(objective, point.rest, self.stiffness, 12)
        if len(stiffness):
            # A group that keeps stiffening yet stays short of its radius is on its way to zero.
            _, load = share(objective, point.rest, stiffness)
            coef = objective.without(coef, (load < 0.98) & (stiffness > 5 * objective.ridge))
        value = objective.value(coef, objective.scores(coef, self.intercept))
        gap = relative_gap(value, point.bound(stiffness))
        return Solution(coef, self.intercept, gap, value, n_iter, gap <= tol, self.slopes)
