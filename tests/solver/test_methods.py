"""Each method alone. Through `solve`, Newton's method would cover for the others."""

import numpy as np
import pytest
from scipy import sparse

from tests.solver import oracle
from textprior.solver.dual_ascent import dual_ascent
from textprior.solver.lasso import lasso
from textprior.solver.newton import newton
from textprior.solver.objective import Objective, StoppingRule
from textprior.solver.problem import Groups, Penalty, Problem
from textprior.solver.solve import cold_start, solve

GROUPS = Groups.from_lists(np.random.default_rng(0).integers(0, 1500, (400, 8)))


def texts(n_classes, loss):
    """Rows of unit length over words of very unequal frequency, with a few topical words."""
    rng = np.random.default_rng(0)
    y = np.arange(300) % n_classes
    words = (1500 ** rng.random((300, 30))).astype(np.int32)
    words[:, :3] = 50 + 5 * y[:, None] + rng.integers(0, 8, (300, 3))
    rows = np.repeat(np.arange(300, dtype=np.int32), 30)
    X = sparse.csr_array((np.full(words.size, 30**-0.5), (rows, words.ravel())), shape=(300, 1500))
    return Problem(X, y, n_classes, loss=loss)


@pytest.mark.parametrize(
    ("method", "penalty", "most_iterations"),
    [
        (dual_ascent, Penalty(l2=0.5), 20),
        (dual_ascent, Penalty(0, 0.5, 0.5, GROUPS), 40),
        (lasso, Penalty(l1=0.2), 25),
        (lasso, Penalty(l1=0.1, l2=0.05), 25),
    ],
)
@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
@pytest.mark.parametrize("n_classes", [2, 18])
def test_special_methods_agree_with_newton(n_classes, loss, method, penalty, most_iterations):
    problem = texts(n_classes, loss)
    objective, start = Objective(problem, penalty), cold_start(problem)
    special = method(objective, start, StoppingRule(1e-4, most_iterations))
    general = newton(objective, start, StoppingRule(1e-4, 60))
    assert special.converged
    assert general.converged
    assert special.objective == pytest.approx(general.objective, rel=1e-4)


def test_float32_rows_are_neither_copied_nor_widened():
    X = oracle.random_problem(0, dtype=np.float32).X
    problem = Problem(X, np.arange(40) % 3, 3)
    solution = dual_ascent(
        Objective(problem, Penalty(l2=1)), cold_start(problem), StoppingRule(1e-2)
    )
    assert np.shares_memory(problem.X.data, X.data)
    assert solution.coef.dtype == solution.dual.dtype == np.float32


@pytest.mark.parametrize("penalty", [Penalty(l2=1), Penalty(l1=20)])
def test_many_rows_equal_a_few_heavy_ones(penalty):
    """Long tables are shuffled in runs, and their lasso goes to another method."""
    few = oracle.random_problem(0, 3, n_rows=29)
    rows = np.arange(29 * 1731) % 29
    heavy = solve(Problem(few.X, few.y, 3, np.full(29, 1731)), penalty)
    many = solve(Problem(few.X[rows], few.y[rows], 3), penalty)
    assert many.objective == pytest.approx(heavy.objective, rel=1e-4)
