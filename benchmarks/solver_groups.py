"""Overlapping group lasso: the default solver against cvxpy + Clarabel and the paper's ADMM.

python -m benchmarks.solver_groups [SET...]
"""

import sys
import time
from functools import partial

import cvxpy as cp
import numpy as np

from benchmarks.cache import cached
from benchmarks.common import NEWSGROUP_PAIRS, print_table
from benchmarks.solver_common import CLOSE, cpu_seconds, in_child, training_counts, value_at
from textprior.groups.cooccurrence import sentence_groups
from textprior.groups.topics import lsi_groups
from textprior.solver.admm import iterates
from textprior.solver.objective import Objective
from textprior.solver.problem import Groups, Penalty, Problem
from textprior.solver.solve import cold_start, solve

STRENGTHS = {"LSI": (0.1, 1.0), "sentence": (0.01, 0.01)}  # l1, group_l2
RHOS = (0.01, 0.1, 1.0, 10.0, 100.0)


def clarabel(problem, penalty, groups):
    """cvxpy at its best: one vectorised norm per group size, and no more accuracy than needed."""
    coef, intercept = cp.Variable(problem.n_features), cp.Variable()
    total = cp.sum(cp.logistic(cp.multiply(1 - 2 * problem.y, problem.X @ coef + intercept)))
    total += penalty.l1 * cp.norm1(coef)
    for size in {len(group) for group in groups}:
        members = np.array([group for group in groups if len(group) == size])
        copies = cp.reshape(coef[members.ravel()], members.shape, order="C")
        total += penalty.group_l2 * cp.sum(cp.norm(copies, axis=1))
    cp.Problem(cp.Minimize(total)).solve(
        cp.CLARABEL, tol_gap_rel=CLOSE / 2, tol_feas=1e-6, max_threads=1
    )
    return coef.value, intercept.value


def time_clarabel(problem, penalty, groups, minimum, limit):
    seconds, weights = cpu_seconds(partial(clarabel, problem, penalty, groups), limit)
    return seconds, value_at(Objective(problem, penalty), *weights) / minimum - 1


def time_admm(problem, penalty, minimum, limit, rho):
    """(seconds, least excess over the minimum). Unlike ours, ADMM need not prove its arrival."""
    start, began, excess = cold_start(problem), time.process_time(), np.inf
    for found in iterates(Objective(problem, penalty), start.coef, start.intercept, CLOSE, rho):
        excess = min(excess, found.objective / minimum - 1)
        if excess <= CLOSE or time.process_time() - began >= limit:
            return time.process_time() - began, excess


def case(name, kind):
    X, y, texts, index = training_counts(name)
    groups = lsi_groups(X) if kind == "LSI" else sentence_groups(texts, index)
    l1, group_l2 = STRENGTHS[kind]
    problem, penalty = Problem(X, y, 2), Penalty(l1, 0, group_l2, Groups.from_lists(groups))
    minimum = solve(problem, penalty, tol=1e-6, warn=False).objective

    def ours():
        seconds, solution = cpu_seconds(lambda: solve(Problem(X, y, 2), penalty, tol=CLOSE))
        assert solution.converged
        return seconds

    seconds = in_child(ours)
    limit = min(60, 100 * seconds)
    admm = partial(time_admm, problem, penalty, minimum)
    rho = min(RHOS, key=lambda rho: in_child(partial(admm, limit / 10, rho))[1])
    cvxpy = in_child(partial(time_clarabel, problem, penalty, groups, minimum, limit))
    return {
        "groups": len(groups),
        "ours": seconds,
        "cvxpy": cvxpy or (limit, None),
        "admm": in_child(partial(admm, limit, rho)),
        "rho": rho,
    }


def against(ours, seconds, excess):
    if excess is not None and excess <= CLOSE:
        return f"{seconds:.1f} ({seconds / ours:.0f}×)"
    short = "" if excess is None else f", {excess:.2%} above"
    return f"> {seconds:.1f} (> {seconds / ours:.0f}×){short}"


def main():
    rows = []
    for kind in STRENGTHS:
        for name in sys.argv[1:] or NEWSGROUP_PAIRS:
            found = cached(("solver_groups", name, kind), partial(case, name, kind))
            ours = found["ours"]
            peers = [against(ours, *found[peer]) for peer in ("cvxpy", "admm")]
            rows.append(
                [f"`{name}`", f"{found['groups']:,} {kind}", ours, *peers, f"{found['rho']:g}"]
            )
    print_table(["Set", "Groups", "textprior, s", "cvxpy + Clarabel, s", "ADMM, s", "ρ"], rows)


if __name__ == "__main__":
    main()
