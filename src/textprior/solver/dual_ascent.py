"""Dual coordinate ascent (Shalev-Shwartz and Zhang, 2013), for a ridge with or without groups.

On rows of about unit length, three to six passes reach a gap of 1%, however many rows there are.
Groups enter as extra ridge on their features, of radius_g / ‖coef_g‖ each, revised between passes.
The intercept is tied to its last value by a ridge, and the tie moves after each pass.
"""

import math

import numpy as np

from textprior.solver.compiled import LANES, gather, kernel, scatter, unsigned
from textprior.solver.losses import Logistic, Multinomial, SquaredHinge
from textprior.solver.objective import (
    DualPoint,
    Objective,
    StoppingRule,
    relative_gap,
    relax,
    row_squares,
    share_pull,
)
from textprior.solver.problem import Solution
from textprior.solver.products import transposed_times

LOGISTIC, SQUARED_HINGE, MULTINOMIAL = range(3)
_KINDS = {
    Logistic: LOGISTIC,
    SquaredHinge: SQUARED_HINGE,
    Multinomial: MULTINOMIAL,
}
_NO_CLASSES, _NO_SIGNS = np.zeros(0, np.intp), np.zeros((0, 0), np.int8)
# Give up once this many passes have not halved the gap.
_PATIENCE = 10

# Probabilities stay above exp(−30): far smaller ones become denormal floats, which are slow.
_LOWEST_LOG = -30.0
_NEWTON_STEPS = 30


def dual_ascent(objective: Objective, start: Solution, stop: StoppingRule) -> Solution:
    state = _DualIterate(objective, start, stop.precision(objective.X.dtype))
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


class _DualIterate:
    """Slopes, and the weights that they imply: coef_j = −inverse_ridge_j·(Xᵀ·slopes)_j."""

    def __init__(self, objective: Objective, start: Solution, dtype: np.dtype):
        self.objective, self.dtype = objective, dtype
        X, ridge, width = objective.X, objective.ridge, objective.loss.n_outputs
        self.intercept = start.intercept.astype(float)
        # A softer tie shortens every row's step; a stiffer one slows the intercept.
        self.intercept_inverse_ridge = (
            0.1 * float(objective.problem.row_squares.mean() or 1) / ridge
        )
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
        self.coef *= -self.inverse_ridge[:, None]
        # Under a weaker penalty the old slopes imply weights that are too large. Meet halfway.
        before, now = row_squares(start.coef).sum(), row_squares(self.coef).sum()
        if now > before:
            shrink = float(before / now) ** 0.25
            self.coef *= shrink
            self.slopes *= shrink

    def _stiffen(self, stiffness: np.ndarray) -> None:
        extra = self.objective.feature_sums(stiffness) if len(stiffness) else np.zeros(1)
        self.stiffness = stiffness
        self.inverse_ridge = (1 / (self.objective.ridge + extra)).astype(self.dtype)

    def sweep(self, order: np.ndarray) -> float:
        """One pass over these rows. Returns an estimate of the relative gap during it."""
        X, loss = self.objective.X, self.objective.loss
        met_loss, met_gap = _sweep(
            _KINDS[type(loss)],
            order,
            X.indptr,
            X.indices,
            X.data,
            loss.y if isinstance(loss, Multinomial) else _NO_CLASSES,
            getattr(loss, "signs", _NO_SIGNS),
            loss.weights,
            self.inverse_ridge,
            self.intercept_inverse_ridge,
            self.coef,
            self.intercept,
            self.slopes,
            *self.scratch,
        )
        self.value = met_loss + self.objective.penalty(self.coef)
        return met_gap / self.value

    def revise(self, tol: float) -> None:
        """Move the intercept's tie, and fit the groups' stiffness to the present pull."""
        objective, inverse_ridge = self.objective, self.inverse_ridge
        self.intercept -= self.intercept_inverse_ridge * np.einsum(
            "ik->k", self.slopes, dtype=float
        )
        if len(self.stiffness):
            pull = np.sqrt(row_squares(self.coef)) / inverse_ridge
            negligible = 0.01 * tol * self.value / objective.radii.sum()
            stiffness = relax(objective, pull, self.stiffness, 2)
            self._stiffen(np.minimum(stiffness, objective.radii / negligible))
            self.coef *= (self.inverse_ridge / inverse_ridge)[:, None]

    def certify(self, tol: float, n_iter: int) -> Solution:
        """The present weights with exact zeros, and their true gap."""
        objective, coef = self.objective, self.coef
        point = DualPoint(objective, self.slopes, coef)
        stiffness = relax(objective, point.rest, self.stiffness, 12)
        if len(stiffness):
            # A group that keeps stiffening yet stays short of its radius is on its way to zero.
            _, load = share_pull(objective, point.rest, stiffness)
            coef = objective.without(coef, (load < 0.98) & (stiffness > 5 * objective.ridge))
        value = objective.value(coef, objective.scores(coef, self.intercept))
        gap = relative_gap(value, point.bound(stiffness))
        return Solution(coef, self.intercept, gap, value, n_iter, gap <= tol, self.slopes)


@kernel
def _sweep(
    kind: int,
    order: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    y: np.ndarray,
    signs: np.ndarray,
    weights: np.ndarray,
    inverse_ridge: np.ndarray,
    intercept_inverse_ridge: float,
    coef: np.ndarray,
    intercept: np.ndarray,
    slopes: np.ndarray,
    work: np.ndarray,
    lanes: np.ndarray,
    scaled: np.ndarray,
) -> tuple[float, float]:
    """Update coef, intercept and slopes. Returns the summed loss and gap that the rows met.

    A row with scores z and slopes a gets the slopes a' that are the loss's own at the scores that
    they lead to: a' = weight·loss′(z − reach·(a' − a)), where reach = Σ_j x_j² / ridge_j.
    Each `_solve_*` writes a'/weight to `new` and returns the row's loss and duality gap beforehand.

    The multinomial loss reads the classes `y`; the others read (rows, n_outputs) `signs`.
    `inverse_ridge` is 1/ridge_j for each feature, or one number for all. The last three are scratch
    space: (5, n_outputs) in float64; (n_outputs,) and (longest row,) in coef's type.
    """
    width = coef.shape[1]
    flat = coef.reshape(coef.size)
    z, old, new, logs, damped = work[0], work[1], work[2], work[3], work[4]
    loss = gap = 0.0
    for i in order:
        start, count = unsigned(indptr[i]), unsigned(indptr[i + 1] - indptr[i])
        if len(inverse_ridge) == 1:
            for p in range(count):
                scaled[p] = data[start + p] * inverse_ridge[0]
        else:
            for p in range(count):
                scaled[p] = data[start + p] * inverse_ridge[unsigned(indices[start + p])]
        reach = intercept_inverse_ridge
        for p in range(count):
            reach += data[start + p] * scaled[p]

        if width == 1:
            score = 0.0
            for p in range(start, start + count):
                score += data[p] * flat[unsigned(indices[p])]
            lanes[0] = score
        else:
            for first in range(0, width, LANES):
                gather(lanes, coef, indices, data, start, start + count, first)
        weight = weights[i]
        for k in range(width):
            z[k] = lanes[k] + intercept[k]
            old[k] = slopes[i, k] / weight

        if kind == MULTINOMIAL:
            row_loss, row_gap = _solve_multinomial(z, old, y[i], weight * reach, new, logs, damped)
        elif kind == LOGISTIC:
            row_loss = row_gap = 0.0
            for k in range(width):
                new[k], own_loss, own_gap = _solve_logistic(
                    z[k], old[k], signs[i, k], weight * reach
                )
                row_loss, row_gap = row_loss + own_loss, row_gap + own_gap
        else:
            row_loss, row_gap = _solve_hinge(z, old, signs[i], weight * reach, new)
        loss += weight * row_loss
        gap += weight * row_gap

        moved = 0.0
        for k in range(width):
            lanes[k] = slopes[i, k] - weight * new[k]
            slopes[i, k] -= lanes[k]
            intercept[k] += intercept_inverse_ridge * lanes[k]
            moved += abs(lanes[k])
        if moved == 0:
            continue
        if width == 1:
            step = lanes[0]
            for p in range(count):
                flat[unsigned(indices[start + p])] += step * scaled[p]
        else:
            for first in range(0, width, LANES):
                scatter(lanes, coef, indices[start:], scaled, 0, count, first)
    return loss, gap


@kernel
def _solve_hinge(
    z: np.ndarray, old: np.ndarray, signs: np.ndarray, reach: float, new: np.ndarray
) -> tuple[float, float]:
    loss = gap = 0.0
    for k in range(len(z)):
        sign = signs[k]
        shortfall, size = 1 - sign * z[k], -sign * old[k]
        new[k] = -sign * max(shortfall + reach * size, 0.0) / (0.5 + reach)
        square = max(shortfall, 0.0) ** 2
        loss += square
        gap += square - size * (shortfall - size / 4)
    return loss, gap


@kernel
def _solve_logistic(z: float, old: float, sign: int, reach: float) -> tuple[float, float, float]:
    """For one output, and so it returns a'/weight too."""
    margin, before = sign * z, -sign * old
    odds = math.exp(-max(margin, -100.0))
    wrong = odds / (1 + odds)
    gap = (wrong - before) ** 2 / max((wrong + before) * (2 - wrong - before) / 2, 1e-30)
    # Solve t + reach·σ(t) = target. On t ≤ 0 that is convex, so Newton's method is safe there;
    # a root above 0 is mirrored.
    target = reach * before - margin
    mirror = -1.0 if target > reach / 2 else 1.0
    if mirror < 0:
        target = reach - target
    t, p = -mirror * margin, 0.0
    for _ in range(_NEWTON_STEPS):
        t = min(t, target, 0.0)
        p = _exp(t)
        p /= 1 + p
        step = (target - t - reach * p) / (1 + reach * p * (1 - p))
        t += step
        if abs(step) < 0.1:
            p *= 1 + (1 - p) * step
            break
    return -sign * (p if mirror > 0 else 1 - p), math.log1p(odds), gap


@kernel
def _solve_multinomial(
    z: np.ndarray,
    old: np.ndarray,
    y: int,
    reach: float,
    p: np.ndarray,
    logs: np.ndarray,
    damping: np.ndarray,
) -> tuple[float, float]:
    """Newton's method in log p on: log p + reach·(p − p_old) = z − constant, and Σp = 1."""
    width = len(z)
    old[y] += 1
    top = z[0]
    for k in range(width):
        top = max(top, z[k])
    total = gap = 0.0
    for k in range(width):
        p[k] = _exp(z[k] - top)
        total += p[k]
    shift = top + math.log(total)
    loss = shift - z[y]
    for k in range(width):
        p[k] /= total
        gap += (p[k] - old[k]) ** 2 / (p[k] + abs(old[k]))
        logs[k] = max(z[k] - shift, _LOWEST_LOG)
        z[k] += reach * old[k]

    total = 1.0
    for _ in range(_NEWTON_STEPS):
        pull = mass = 0.0
        for k in range(width):
            damping[k] = 1 / (1 + reach * p[k])
            pull += p[k] * damping[k] * (z[k] - logs[k] - reach * p[k])
            mass += p[k] * damping[k]
        shift = (pull + total - 1) / mass
        total = unsettled = 0.0
        for k in range(width):
            step = (z[k] - logs[k] - reach * p[k] - shift) * damping[k]
            step = max(min(step, 2 - 0.5 * logs[k], -logs[k]), _LOWEST_LOG - logs[k])
            logs[k] += step
            p[k] = _exp(logs[k])
            total += p[k]
            unsettled += p[k] * step * step
        if unsettled * (1 + reach) < 0.05 and abs(total - 1) < 0.01:
            break
    for k in range(width):
        p[k] /= total
    p[y] -= 1
    return loss, gap


@kernel
def _exp(x: float) -> float:
    """exp(x) for x ≤ 0 as exp(x/256)²⁵⁶, by Taylor's series. Unlike math.exp, this vectorises."""
    x = max(x, _LOWEST_LOG) / 256
    value = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x / 720)))))
    for _ in range(8):
        value *= value
    return value
