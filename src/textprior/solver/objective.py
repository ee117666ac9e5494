"""The function that every solver minimises, its lower bound, and when a solver stops."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from textprior.runtime.errors import InputError
from textprior.solver.problem import Penalty, Problem
from textprior.solver.products import times, transposed_times

_STIFFEST = 1e100


def row_dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    dots = (a * b)[:, 0] if a.shape[1] == 1 else np.einsum("jk,jk->j", a, b)
    return dots.astype(float, copy=False)


def row_squares(matrix: np.ndarray) -> np.ndarray:
    return row_dots(matrix, matrix)


def soft_threshold(values: np.ndarray, threshold: float | np.ndarray) -> np.ndarray:
    return values - np.clip(values, -threshold, threshold)


class Objective:
    """loss(X·coef + intercept) + l1·‖coef‖₁ + ridge/2·‖coef‖² + Σ_g radii_g·‖coef_g‖ + ½‖R·coef‖².

    `members` (n_groups, n_features) marks each group's features; R is `roughness`, or None.
    """

    def __init__(self, problem: Problem, penalty: Penalty):
        self.problem = problem
        self.X = problem.X
        self.loss = problem.fitted_loss
        self.l1 = float(penalty.l1)
        self.ridge = 2.0 * penalty.l2
        n_features = problem.n_features

        self.members = sparse.csr_array((0, n_features))
        self.radii = np.zeros(0)
        groups = penalty.groups
        if groups is not None and penalty.group_l2 > 0:
            if groups.indices.max(initial=-1) >= n_features:
                raise InputError(
                    f"A group names column {groups.indices.max()}, but the columns are numbered "
                    f"0 to {n_features - 1}."
                )
            members = sparse.csr_array(
                (np.ones(len(groups.indices)), groups.indices, groups.pointers),
                shape=(len(groups), n_features),
            )
            used = (groups.weights > 0) & (np.diff(groups.pointers) > 0)
            self.members = members[used]
            self.radii = penalty.group_l2 * groups.weights[used]

        self.roughness = None
        network = penalty.network
        if network is not None:
            if network.P.shape != (n_features, n_features):
                raise InputError(
                    f"The network has shape {network.P.shape}; it needs one row and one column "
                    f"for each of the {n_features} features."
                )
            self.ridge += 2.0 * network.beta
            if network.alpha > 0:
                difference = sparse.eye_array(n_features) - sparse.csr_array(network.P)
                self.roughness = np.sqrt(2.0 * network.alpha) * difference.tocsr()

        self.has_norms = self.l1 > 0 or len(self.radii) > 0
        self.grouped = np.bincount(self.members.indices, minlength=n_features) > 0
        self.certifiable = self.l1 > 0 or self.ridge > 0 or bool(self.grouped.all())

    @cached_property
    def null_value(self) -> float:
        """The objective of the best model without features."""
        return self.loss.value(np.tile(self.loss.null_intercept(), (self.X.shape[0], 1)))

    def scores(self, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        scores = times(self.X, coef)
        scores += intercept.astype(scores.dtype)
        return scores

    def group_sums(self, per_feature: np.ndarray) -> np.ndarray:
        return times(self.members, per_feature[:, None])[:, 0]

    def feature_sums(self, per_group: np.ndarray) -> np.ndarray:
        return transposed_times(self.members, per_group[:, None])[:, 0]

    def group_norms(self, coef: np.ndarray) -> np.ndarray:
        return np.sqrt(self.group_sums(row_squares(coef))) if len(self.radii) else self.radii

    def without(self, coef: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return a copy of `coef` with zeros in the groups that a mask marks."""
        return np.where(self.feature_sums(groups.astype(float))[:, None] > 0, 0, coef)

    def quadratic(self, a: np.ndarray, b: np.ndarray) -> float:
        """The quadratic terms as a bilinear form: their value at coef is quadratic(coef, coef)."""
        value = self.ridge * row_dots(a, b).sum() if self.ridge else 0.0
        if self.roughness is not None:
            value += np.vdot(times(self.roughness, a), times(self.roughness, b))
        return float(value) / 2

    def penalty(self, coef: np.ndarray) -> float:
        lasso = self.l1 * np.abs(coef).sum(dtype=float) if self.l1 else 0.0
        return float(lasso + self.quadratic(coef, coef) + self.radii @ self.group_norms(coef))

    def value(self, coef: np.ndarray, scores: np.ndarray) -> float:
        return self.loss.value(scores) + self.penalty(coef)


class DualPoint:
    """A point of the dual problem, which bounds the objective from below.

    Slopes of the loss pull on the weights with −Xᵀ·slopes. l1 absorbs up to l1 of each entry. The
    groups of a feature share the rest like parallel springs, in proportion to their `stiffness`,
    each up to its radius. The ridge pays for what remains; without one, the slopes shrink until
    nothing does. Any slopes and stiffness give a true bound. Those of the optimum, where a group's
    stiffness is radius_g / ‖coef_g‖, give the minimum itself.
    """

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
        stretch, load = share_pull(objective, rest, stiffness)
        if objective.ridge:
            rest = rest - stretch * objective.feature_sums(stiffness / np.maximum(load, 1))
            cost = self.network_cost + rest @ rest / (2 * objective.ridge)
            return objective.loss.dual_value(self.slopes) - cost
        overload = load.max(initial=1.0)
        if objective.l1:
            alone = np.abs(self.gradient[(rest > 0) & ~objective.grouped])
            overload = max(overload, alone.max(initial=0) / objective.l1)
        return objective.loss.dual_value(self.slopes / overload) - self.network_cost / overload**2


def share_pull(
    objective: Objective, pull: np.ndarray, stiffness: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return how far each feature's pull stretches it, and each group's load over its radius."""
    total = objective.ridge + objective.feature_sums(stiffness)
    stretch = np.divide(pull, total, out=np.zeros_like(pull), where=total > 0)
    return stretch, stiffness * np.sqrt(objective.group_sums(stretch**2)) / objective.radii


def relax(objective: Objective, pull: np.ndarray, stiffness: np.ndarray, steps: int) -> np.ndarray:
    """Return a stiffness that shares `pull` better, by moving load off overloaded groups."""
    for _ in range(steps if len(stiffness) else 0):
        _, load = share_pull(objective, pull, stiffness)
        stiffness = np.minimum(stiffness / np.maximum(load, 1e-3), _STIFFEST)
    return stiffness


@dataclass(frozen=True)
class StoppingRule:
    """When a solver stops: at a relative gap of `tol`, after `max_iter`, or at `deadline`.

    The deadline is a time of `time.monotonic`. Without `certify`, a method that estimates its gap
    as it goes may stop on that estimate.
    """

    tol: float
    max_iter: int | None = None
    deadline: float | None = None
    certify: bool = True

    def precision(self, dtype: np.dtype) -> np.dtype:
        """Work in the data's own type, unless float32 is too coarse for the tolerance."""
        return dtype if self.tol >= 1e-4 else np.dtype(np.float64)

    def out_of_time(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline

    def iterations(self, default: int) -> Iterator[int]:
        """Yield 1, 2, … up to the limit. The first always runs, so that there is a model."""
        for iteration in range(1, (self.max_iter or default) + 1):
            yield iteration
            if self.out_of_time():
                return


def relative_gap(value: float, bound: float) -> float:
    return float(max(value - bound, 0.0) / max(value, 1e-300))
