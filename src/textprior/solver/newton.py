"""Primal-dual Newton-CG for any penalty."""

import numpy as np

from textprior.solver.bound import DualPoint
from textprior.solver.objective import Objective, row_squares
from textprior.solver.problem import Solution
from textprior.solver.stopping import Stop, relative_gap


def newton(o: Objective, coef: np.ndarray, intercept: np.ndarray, stop: Stop) -> Solution:
    X, G, R, loss = o.X, o.members, o.roughness, o.loss
    X2 = X * X
    w = np.vstack([coef, intercept]).astype(float)
    coef, intercept = w[:-1], w[-1]
    z = X @ coef + intercept
    mass = o.l1 * coef.size + o.radii.sum()
    mu = 0.1 * o.value(coef, z) / mass if mass else 1.0
    u, radial = np.zeros_like(coef), np.zeros(len(o.radii))
    bound, first = 0.0, None

    def smoothed(c: np.ndarray, z: np.ndarray) -> float:
        norms = o.l1 * np.sqrt(c * c + mu * mu).sum() if o.l1 else 0.0
        return loss.value(z) + o.quadratic(c) + norms + o.radii @ np.hypot(o.group_norms(c), mu)

    for n_iter in stop.iterations(200):  # noqa: B007
        slopes, curvature = loss.derivatives(z)
        norms = o.group_norms(coef)
        psi, phi = np.hypot(norms, mu), np.sqrt(coef * coef + mu * mu)
        shared = o.ridge + (G.T @ (o.radii / psi))[:, None]
        gradient = np.vstack([X.T @ slopes + (shared + o.l1 / phi) * coef, slopes.sum(axis=0)])
        diagonal = shared + o.l1 / phi * (1 - u * coef / phi)
        bend = o.radii * radial / (psi**2 * np.maximum(norms, 1e-100))
        h = curvature.diagonal()
        scale = np.vstack([X2.T @ h + diagonal, h.sum(axis=0)]) + 1e-12
        if R is not None:
            gradient[:-1] += R.T @ (R @ coef)
            scale[:-1] += (R * R).sum(axis=0)[:, None]
        step, residual = np.zeros_like(w), -gradient
        direction = residual / scale
        size = start = np.vdot(residual, direction)
        for _ in range(250):
            if size <= 0.01 * start:
                break
            d = direction[:-1]
            hz = curvature.times(X @ d + direction[-1])
            along = G.T @ (bend * (G @ np.einsum("jk,jk->j", coef, d)))
            product = np.vstack([X.T @ hz + diagonal * d - along[:, None] * coef, hz.sum(axis=0)])
            product += 1e-12 * direction
            if R is not None:
                product[:-1] += R.T @ (R @ d)
            length = size / np.vdot(direction, product)
            step += length * direction
            residual -= length * product
            scaled = residual / scale
            size, previous = np.vdot(residual, scaled), size
            direction = scaled + size / previous * direction
        d, dz = step[:-1], X @ step[:-1] + step[-1]
        decrement, before, t = -np.vdot(gradient, step), smoothed(coef, z), 1.0
        while (
            t > 1e-10
            and smoothed(coef + t * d, z + t * dz) > before * (1 + 1e-14) - 1e-4 * t * decrement
        ):
            t /= 2
        u = np.clip((coef + d - u * coef * d / phi) / phi, -1, 1)
        cd, dd = G @ np.einsum("jk,jk->j", coef, d), G @ row_squares(d)
        w += t * step
        z += t * dz
        own = 1 - bend / o.radii * psi * cd
        new = o.group_norms(coef)
        radial = (own * (norms**2 + t * cd) + cd + t * dd) / psi / np.maximum(new, 1e-100)
        radial = np.clip(radial, -1, 1)
        value = o.value(coef, z)
        psi = np.hypot(new, mu)
        bias = o.radii @ (new * (1 - new / psi))
        bias += o.l1 * (np.abs(coef) * (1 - np.abs(coef) / np.hypot(coef, mu))).sum()
        first = first or value
        if o.certifiable:
            bound = max(bound, DualPoint(o, loss.derivatives(z)[0], coef).bound(o.radii / psi))
            converged = relative_gap(value, bound) <= stop.tol
        else:
            converged = decrement + bias <= stop.tol * max(value, stop.tol * first) / 10
        if converged:
            break
        if decrement < bias and bias > 0.1 * stop.tol * value:
            mu *= 0.2
    best = coef
    for cut in (mu, 3 * mu, 10 * mu, 30 * mu, 100 * mu) if mass else ():
        trial = coef * (G.T @ (o.group_norms(coef) < cut) == 0)[:, None]
        if o.l1:
            trial *= np.abs(coef) >= cut
        if (trial_value := o.value(trial, X @ trial + intercept)) <= value:
            best, value = trial, trial_value
    gap = relative_gap(value, bound) if o.certifiable else np.nan
    return Solution(best, intercept, gap, value, n_iter, bool(converged))
