"""Seeded random problems, and their objective and optimum according to cvxpy."""

import cvxpy as cp
import numpy as np
from scipy import sparse

from textprior.solver.problem import Groups, NetworkPenalty, Penalty, Problem

N_FEATURES = 24


def random_problem(seed, n_classes=2, loss="logistic", n_rows=40, dtype=np.float64):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((n_rows, N_FEATURES), density=0.3, rng=rng, format="csr", dtype=dtype)
    truth = rng.normal(size=(N_FEATURES, n_classes)) * (np.arange(N_FEATURES) < 8)[:, None]
    y = (4 * X @ truth + rng.gumbel(size=(n_rows, n_classes))).argmax(axis=1)
    y[:n_classes] = np.arange(n_classes)
    weights = rng.uniform(0.5, 2, n_rows)
    weights[-1] = 0
    return Problem(X, y, n_classes, weights, loss)


def random_groups(seed, cover=True):
    """Overlapping groups with unequal weights; with `cover`, every feature is in one."""
    rng = np.random.default_rng(seed)
    lists = [rng.choice(N_FEATURES, rng.integers(1, 6), replace=False) for _ in range(6)]
    if cover:
        lists += np.array_split(np.arange(N_FEATURES), 6)
    return Groups.from_lists(lists, rng.uniform(0.5, 1.5, len(lists)))


def random_network(seed, alpha=0.7, beta=0.05):
    rng = np.random.default_rng(seed)
    P = sparse.random_array((N_FEATURES, N_FEATURES), density=0.2, rng=rng).toarray() + 1e-3
    return NetworkPenalty(sparse.csr_array(P / P.sum(axis=1, keepdims=True)), alpha, beta)


def penalties(seed):
    groups, partial = random_groups(seed), random_groups(seed, cover=False)
    return {
        "ridge": Penalty(l2=0.3),
        "lasso": Penalty(l1=0.4),
        "elastic": Penalty(l1=0.3, l2=0.1),
        "groups": Penalty(group_l2=0.6, groups=groups),
        "lasso+groups": Penalty(l1=0.15, group_l2=0.8, groups=partial),
        "ridge+groups": Penalty(l2=0.2, group_l2=0.8, groups=groups),
        "network": Penalty(network=random_network(seed)),
        "everything": Penalty(0.1, 0.05, 0.4, partial, random_network(seed)),
    }


def expression(problem, penalty, coef, intercept):
    z = problem.X.astype(float) @ coef + np.ones((len(problem.y), 1)) @ intercept
    several = problem.y.ndim == 2
    truth = (
        1.0 * problem.y
        if several
        else np.eye(problem.n_classes)[problem.y][:, -problem.n_outputs :]
    )
    if problem.loss == "squared_hinge":
        losses = cp.sum(cp.square(cp.pos(1 - cp.multiply(2 * truth - 1, z))), axis=1)
    elif problem.n_classes == 2 or several:
        losses = cp.sum(cp.logistic(-cp.multiply(2 * truth - 1, z)), axis=1)
    else:
        losses = cp.log_sum_exp(z, axis=1) - cp.sum(cp.multiply(truth, z), axis=1)
    total = problem.weights @ losses
    if penalty.l1:
        total += penalty.l1 * cp.sum(cp.abs(coef))
    if penalty.l2:
        total += penalty.l2 * cp.sum_squares(coef)
    if groups := penalty.groups:
        lists = np.split(groups.indices, groups.pointers[1:-1])
        for members, weight in zip(lists, groups.weights, strict=True):
            total += penalty.group_l2 * weight * cp.norm(coef[members], "fro")
    if network := penalty.network:
        total += network.alpha * cp.sum_squares(coef - network.P @ coef)
        total += network.beta * cp.sum_squares(coef)
    return total


def objective(problem, penalty, solution):
    coef, intercept = solution.coef.astype(float), solution.intercept[None].astype(float)
    return expression(problem, penalty, cp.Constant(coef), cp.Constant(intercept)).value


def optimum(problem, penalty):
    """(minimum, its weights)."""
    coef = cp.Variable((problem.n_features, problem.n_outputs))
    total = expression(problem, penalty, coef, cp.Variable((1, problem.n_outputs)))
    program = cp.Problem(cp.Minimize(total))
    return program.solve(cp.CLARABEL, canon_backend=cp.SCIPY_CANON_BACKEND), coef.value
