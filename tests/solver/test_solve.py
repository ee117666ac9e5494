import pytest

from tests.solver import oracle
from textprior.solver.solve import solve


@pytest.mark.parametrize("name", oracle.penalties(0))
@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_both_solvers_reach_the_optimum_of_cvxpy(n_classes, loss, name):
    seed = n_classes + len(loss) + len(name)
    problem, penalty = oracle.random_problem(seed, n_classes, loss), oracle.penalties(seed)[name]
    minimum, _ = oracle.optimum(problem, penalty)
    for solver in ("auto", "admm"):
        solution = solve(problem, penalty, solver=solver, tol=1e-5, warn=solver == "auto")
        assert solution.objective == pytest.approx(oracle.objective(problem, penalty, solution))
        assert solution.objective == pytest.approx(minimum, rel=1e-4)
        assert solution.objective * (1 - solution.gap) <= minimum * (1 + 1e-7)
