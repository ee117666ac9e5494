"""Lower bounds on the objective, by duality.

Slopes of the loss pull on the weights with −Xᵀ·slopes. l1 absorbs up to l1 of each entry. The
groups of a feature share the rest like parallel springs, in proportion to their `stiffness`, each
up to its radius. The ridge pays for what remains; without one, the slopes shrink until nothing
does. Any slopes and stiffness give a true bound. Those of the optimum, where a group's stiffness
is radius_g / ‖coef_g‖, give the minimum itself.
"""

import numpy as np

from textprior.solver.objective import Objective, row_squares, soft_threshold
from textprior.solver.products import times, transposed_times

_STIFFEST = 1e100


class DualPoint:
    """Slopes, made to suit the free intercept, and their pull. Only a network needs `coef`."""

    def __init__(self, objective: Objective, slopes: np.ndarray, coef: np.ndarray):
        self.objective = objective
        self.slopes = objective.loss.balanced(slopes)
        self.gradient = transposed_times(objective.X, self.slopes)
        self.network_cost = 0.0
        if objective.roughness is not None:
            differences = times(objective.roughness, coef)
            self.gradient += transposed_times(objective.roughness, differences)
            self.network_cost = row_squares(differences).sum() / 2
        rest = soft_threshold(self.gradient, objective.l1) if objective.l1 else self.gradient
        self.rest = np.sqrt(row_squares(rest))

    def bound(self, stiffness: np.ndarray) -> float:
        objective, rest = self.objective, self.rest
        stretch, load = share(objective, rest, stiffness)
        if objective.ridge:
            rest = rest - stretch * objective.feature_sums(stiffness / np.maximum(load, 1))
            cost = self.network_cost + rest @ rest / (2 * objective.ridge)
            return objective.loss.dual_value(self.slopes) - cost
        overload = load.max(initial=1.0)
        if objective.l1:
            alone = np.abs(self.gradient[(rest > 0) & ~objective.grouped])
            overload = max(overload, alone.max(initial=0) / objective.l1)
        return objective.loss.dual_value(self.slopes / overload) - self.network_cost / overload**2


def share(
    objective: Objective, pull: np.ndarray, stiffness: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How far each feature's pull stretches it, and each group's load as a share of its radius."""
    total = objective.ridge + objective.feature_sums(stiffness)
    stretch = np.divide(pull, total, out=np.zeros_like(pull), where=total > 0)
    return stretch, stiffness * np.sqrt(objective.group_sums(stretch**2)) / objective.radii


def relax(objective: Objective, pull: np.ndarray, stiffness: np.ndarray, steps: int) -> np.ndarray:
    """Stiffness that shares `pull` better: overloaded groups yield, and the others take more."""
    for _ in range(steps if len(stiffness) else 0):
        _, load = share(objective, pull, stiffness)
        stiffness = np.minimum(stiffness / np.maximum(load, 1e-3), _STIFFEST)
    return stiffness
