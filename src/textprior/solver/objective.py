"""The function that every solver minimises, and the lower bound that certifies an answer."""

import numpy as np
from scipy import sparse

from textprior.runtime.errors import InputError
from textprior.solver.problem import Penalty, Problem


def row_squares(matrix: np.ndarray) -> np.ndarray:
    return np.einsum("jk,jk->j", matrix, matrix).astype(float, copy=False)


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

        self.certifiable = self.l1 > 0 or self.ridge > 0 or bool(self.members.sum(axis=0).all())

    def group_norms(self, coef: np.ndarray) -> np.ndarray:
        return np.sqrt(self.members @ row_squares(coef))

    def quadratic(self, coef: np.ndarray) -> float:
        value = self.ridge / 2 * row_squares(coef).sum()
        if self.roughness is not None:
            value += row_squares(self.roughness @ coef).sum() / 2
        return float(value)

    def value(self, coef: np.ndarray, scores: np.ndarray) -> float:
        value = self.loss.value(scores) + self.quadratic(coef)
        if self.l1:
            value += self.l1 * np.abs(coef).sum(dtype=float)
        if len(self.radii):
            value += self.radii @ self.group_norms(coef)
        return float(value)

    def lower_bound(self, coef: np.ndarray, slopes: np.ndarray, stiffness: np.ndarray) -> float:
        """A dual value. Any arguments give a true bound; those of the optimum give a tight one.

        The loss pulls on the weights with −Xᵀ·slopes. l1 absorbs up to l1 of each entry. Groups
        share the rest in proportion to `stiffness` (radii_g / ‖coef_g‖ at the optimum), each up to
        its radius. The ridge pays for what remains; or else the slopes shrink until nothing does.
        """
        slopes = self.loss.balanced(slopes)
        pull = self.X.T @ slopes
        network_cost = 0.0
        if self.roughness is not None:
            differences = self.roughness @ coef
            pull += self.roughness.T @ differences
            network_cost = row_squares(differences).sum() / 2
        rest = np.sqrt(row_squares(soft_threshold(pull, self.l1) if self.l1 else pull))

        total = self.ridge + self.members.T @ stiffness
        held = total > 0
        implied = np.divide(rest, total, out=np.zeros_like(rest), where=held)
        load = stiffness * np.sqrt(self.members @ implied**2) / self.radii
        if self.ridge:
            rest -= implied * (self.members.T @ (stiffness / np.maximum(load, 1)))
            return self.loss.dual_value(slopes) - network_cost - rest @ rest / (2 * self.ridge)
        overload = load.max(initial=1.0)
        if self.l1:
            overload = max(overload, np.abs(pull[~held]).max(initial=0) / self.l1)
        return self.loss.dual_value(slopes / overload) - network_cost / overload**2
