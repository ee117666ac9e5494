"""The function that every solver minimises, and the lower bound that certifies an answer."""

from functools import cached_property

import numpy as np
from scipy import sparse

from textprior.runtime.errors import InputError
from textprior.solver.problem import Penalty, Problem
from textprior.solver.products import times, transposed_times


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
        if (groups := penalty.groups) is not None and penalty.group_l2 > 0:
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
        if (network := penalty.network) is not None:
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
        """A copy of coef with zeros in the groups that a mask marks."""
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
