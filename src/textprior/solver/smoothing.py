"""Norms made smooth: radius·‖θ‖ becomes radius·ψ, where ψ = √(‖θ‖² + μ²).

Newton's method on ψ alone overshoots, because its curvature vanishes a few μ from zero. So, as in
primal-dual interior-point methods, each norm's dual vector u (which tends to θ/ψ) is a variable of
its own, and the Hessian is (radius/ψ)·(I − u·θᵀ/ψ). Only u's part along θ is kept, one number
per norm. See Fountoulakis and Gondzio (2016) for the lasso.
"""

import math

import numpy as np

from textprior.solver.compiled import kernel


class SmoothedNorms:
    """Many norms, each known by its square. The lasso has one per weight.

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
        """What a step of t·d adds to Σ radius·ψ."""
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
