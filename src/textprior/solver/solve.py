"""The one entry to every solver."""

from dataclasses import replace
from numbers import Integral, Real

import numpy as np
from scipy import sparse

from textprior.runtime import errors
from textprior.runtime.errors import InputError
from textprior.solver.admm import admm
from textprior.solver.dual_ascent import dual_ascent
from textprior.solver.lasso import lasso
from textprior.solver.newton import newton
from textprior.solver.objective import Objective, StoppingRule
from textprior.solver.problem import Penalty, Problem, Solution

SOLVERS = ("auto", "admm")
# How far below the lowest intercept a class without rows scores: odds of 2 in a billion.
ABSENT_MARGIN = 20.0


def solve(
    problem: Problem,
    penalty: Penalty,
    *,
    solver: str = "auto",
    start: Solution | None = None,
    tol: float = 1e-4,
    max_iter: int | None = None,
    rho: float = 1.0,
    deadline: float | None = None,
    warn: bool = True,
    certify: bool = True,
) -> Solution:
    """Minimise Σ_i weight_i·loss(x_i·θ + intercept, y_i) + penalty(θ).

    Stops at a relative duality gap of `tol`; or short of it, with a warning if `warn`, after
    `max_iter` iterations or at `deadline` (by time.monotonic). `start` is any solution of the same
    shape, best that of a nearby penalty on the same rows. `rho` is for ADMM alone.
    """
    if solver not in SOLVERS:
        raise InputError(f"There is no solver {solver!r}. Choose from: {', '.join(SOLVERS)}.")
    for name, value in (("tol", tol), ("rho", rho)):
        if not (isinstance(value, Real) and 0 < float(value) < np.inf):
            raise InputError(f"{name} must be above 0, not {value!r}.")
    if max_iter is not None and not (isinstance(max_iter, Integral) and max_iter > 0):
        raise InputError(f"max_iter must be a whole number above 0, not {max_iter!r}.")
    if len(problem.present) == (1 if problem.y.ndim == 1 else 0):
        return _constant(problem)

    objective = Objective(problem, penalty)
    stop = StoppingRule(tol, max_iter, deadline, certify)
    start = cold_start(problem) if start is None else _warm_start(problem, start)
    if solver == "admm":
        solution = admm(objective, start.coef, start.intercept, stop, rho)
    else:
        solution = _fastest(objective, start, stop)
    if warn and not solution.converged:
        errors.warn(shortfall(solution, tol))
    return _with_absent_classes(problem, solution)


def _fastest(objective: Objective, start: Solution, stop: StoppingRule) -> Solution:
    """Try a method made for this penalty, if there is one. Newton's method takes what is left."""
    if _suits_dual_ascent(objective):
        first = dual_ascent(objective, start, stop)
    elif _suits_coordinate_descent(objective):
        first = lasso(objective, start, stop)
    else:
        return newton(objective, start, stop)
    if first.converged or first.n_iter == stop.max_iter or stop.out_of_time():
        return first
    left = stop.max_iter and stop.max_iter - first.n_iter
    second = newton(objective, first, replace(stop, max_iter=left))
    return replace(second, n_iter=first.n_iter + second.n_iter)


def _suits_dual_ascent(objective: Objective) -> bool:
    """Tell whether it needs few passes. They grow with a row's curvature over the ridge's."""
    problem = objective.problem
    if objective.l1 or objective.roughness is not None or not sparse.issparse(problem.X):
        return False
    curvature = (0.25 if problem.loss == "logistic" else 2.0) * problem.weights.mean()
    squares = problem.row_squares  # long rows count for more
    return bool(curvature * (squares @ squares) < 500 * objective.ridge * squares.sum())


def _suits_coordinate_descent(objective: Objective) -> bool:
    """Tell whether it suits. It reads a column once per class, so long columns are slow."""
    n_rows, n_features = objective.X.shape
    if objective.loss.n_outputs > 1 and n_rows >= max(50_000, n_features / 2):
        return False
    return objective.l1 > 0 and not len(objective.radii) and objective.roughness is None


def shortfall(solution: Solution, tol: float) -> str:
    """Return the warning for a solution that has not converged."""
    stopped = f"The solver stopped after {solution.n_iter} iterations"
    if np.isnan(solution.gap):
        return (
            f"{stopped}, before the weights settled. Some of them have no penalty, so there may "
            "be no minimum. Set l1 or l2 above 0."
        )
    return (
        f"{stopped} with a duality gap of {solution.gap:.2g}; {tol:.2g} was asked. "
        "Allow more iterations or time, or use a stronger penalty."
    )


def cold_start(problem: Problem) -> Solution:
    """Return the best model without features."""
    loss = problem.fitted_loss
    coef = np.zeros((problem.n_features, loss.n_outputs), problem.X.dtype)
    return Solution(coef, loss.null_intercept(), np.nan, np.nan, 0, False)


def _warm_start(problem: Problem, start: Solution) -> Solution:
    """Return `start` without the classes that this problem lacks."""
    if start.coef.shape != (problem.n_features, problem.n_outputs):
        raise InputError(
            f"The warm start has weights of shape {start.coef.shape}; "
            f"this problem needs {(problem.n_features, problem.n_outputs)}."
        )
    if problem.fitted_loss.n_outputs == problem.n_outputs:
        return start
    present = problem.present
    return replace(start, coef=start.coef.take(present, 1), intercept=start.intercept[present])


def _with_absent_classes(problem: Problem, solution: Solution) -> Solution:
    if len(solution.intercept) == problem.n_outputs:
        return solution
    coef = np.zeros((problem.n_features, problem.n_outputs), solution.coef.dtype)
    intercept = _sure_intercepts(problem) + (solution.intercept.min() if problem.y.ndim == 1 else 0)
    coef[:, problem.present], intercept[problem.present] = solution.coef, solution.intercept
    return replace(solution, coef=coef, intercept=intercept)


def _constant(problem: Problem) -> Solution:
    intercept = _sure_intercepts(problem)
    intercept[problem.present] = 0
    coef = np.zeros((problem.n_features, problem.n_outputs), problem.X.dtype)
    shared = problem.n_outputs < problem.n_classes
    return Solution(coef, np.diff(intercept) if shared else intercept, 0, 0, 0, True)


def _sure_intercepts(problem: Problem) -> np.ndarray:
    """Return intercepts for what is left out: classes of no row, and labels of every row."""
    always = problem.y[problem.weights.argmax()] if problem.y.ndim == 2 else False
    return np.where(always, ABSENT_MARGIN, np.full(problem.n_classes, -ABSENT_MARGIN))
