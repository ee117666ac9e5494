"""One Newton step, by conjugate gradients with a diagonal preconditioner."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from textprior.solver.losses import Curvature
from textprior.solver.objective import Objective, StoppingRule, row_dots
from textprior.solver.products import times, transposed_times

# A feature joins the iteration if its other curvature is this share of its diagonal or more.
_COUPLED = 0.02
_MOST_STEPS = 250


@dataclass
class Hessian:
    """[X 1]ᵀ·curvature·[X 1] + diag(diagonal) − Σ_g bend_g·coef_g·coef_gᵀ + RᵀR.

    It acts on weights whose last row is the intercept.
    """

    X: Any
    curvature: Curvature
    diagonal: np.ndarray
    members: Any
    bend: np.ndarray
    coef: np.ndarray
    roughness: Any

    def times(self, direction: np.ndarray) -> np.ndarray:
        d = direction[:-1]
        scores = times(self.X, d)
        scores += direction[-1]
        slopes = self.curvature.times(scores)
        product = np.empty_like(direction)
        product[-1] = np.einsum("ik->k", slopes)
        np.multiply(self.diagonal, d, out=product[:-1])
        product[:-1] += transposed_times(self.X, slopes)
        if len(self.bend):
            along = times(self.members, row_dots(self.coef, d)[:, None])
            along *= self.bend[:, None]
            product[:-1] -= transposed_times(self.members, along) * self.coef
        if self.roughness is not None:
            product[:-1] += transposed_times(self.roughness, times(self.roughness, d))
        return product

    def on(self, objective: Objective, features: np.ndarray) -> "Hessian":
        """Return the block of these features and the intercept."""
        X = objective.problem.columns[:, features]
        members = self.members[:, features] if len(self.bend) else None
        diagonal, coef = self.diagonal[features], self.coef[features]
        return Hessian(X, self.curvature, diagonal, members, self.bend, coef, None)


def newton_step(
    objective: Objective, hessian: Hessian, gradient: np.ndarray, stop: StoppingRule
) -> np.ndarray:
    """Return an approximation of −hessian⁻¹·gradient."""
    row_curvature = hessian.curvature.diagonal()
    from_loss = transposed_times(hessian.X, row_curvature, squared=True)
    from_bend: Any = 0.0
    if len(hessian.bend):
        from_bend = transposed_times(hessian.members, hessian.bend[:, None]) * hessian.coef**2
    # Under a plain ridge most directions have the ridge's curvature alone. Scaling by the whole
    # diagonal would spread them apart (Hsia, Chiang and Lin, 2018).
    wide = objective.ridge and not objective.has_norms and sparse.issparse(hessian.X)
    share = 0.02 if wide else 1.0
    scale = np.empty_like(gradient)
    scale[:-1] = share * from_loss + hessian.diagonal - from_bend
    scale[-1] = share * row_curvature.sum(axis=0)
    np.maximum(scale, 1e-12, out=scale)
    if hessian.roughness is not None:
        scale[:-1] += (hessian.roughness**2).sum(axis=0)[:, None]
    elif objective.has_norms and sparse.issparse(hessian.X):
        # Most weights are pinned near zero by a diagonal so stiff that it alone gives their step.
        coupled = (from_loss + np.abs(from_bend) > _COUPLED * hessian.diagonal).any(axis=1)
        if coupled.mean() < 0.6:
            features = np.flatnonzero(coupled)
            rows = np.append(features, len(coupled))
            step = -gradient / scale
            block = hessian.on(objective, features)
            step[rows] = conjugate_gradients(block, -gradient[rows], scale[rows], stop)
            return step

    # The norms' curvature is a small difference of large terms, which needs float64.
    if not objective.has_norms and stop.precision(hessian.X.dtype) == np.float32:
        single = replace(hessian, curvature=hessian.curvature.astype(hessian.X.dtype))
        step = conjugate_gradients(single, -gradient.astype("f4"), scale.astype("f4"), stop)
        if np.vdot(gradient, step) < 0:  # else rounding has spoilt it
            return step
    return conjugate_gradients(hessian, -gradient, scale, stop)


def conjugate_gradients(
    hessian: Hessian,
    residual: np.ndarray,
    scale: np.ndarray,
    stop: StoppingRule,
    accuracy: float = 0.15,
) -> np.ndarray:
    """Solve hessian·step = residual. Entries whose `scale` is infinite stay out of it."""
    step = np.zeros_like(residual)
    direction = residual / scale
    size = np.vdot(residual, direction)
    goal = accuracy**2 * size
    for _ in range(_MOST_STEPS):
        product = hessian.times(direction)
        curvature = np.vdot(direction, product)
        if not curvature > 0:
            break
        step += size / curvature * direction
        residual -= size / curvature * product
        scaled = np.divide(residual, scale, out=product)
        size, previous = np.vdot(residual, scaled), size
        if size <= goal or stop.out_of_time():
            break
        direction *= size / previous
        direction += scaled
    return step.astype(float, copy=False)
