import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from tests.solver import oracle
from textprior.runtime.errors import InputError, InputWarning
from textprior.solver.problem import Groups, Penalty, Problem
from textprior.solver.solve import solve

PENALTIES = oracle.penalties(0)
LOSSES = ["logistic", "squared_hinge"]
# One penalty for each method behind solver="auto".
ONE_PER_METHOD = ["ridge+groups", "lasso", "everything"]


def same_rows(problem, **changes):
    parts = {name: getattr(problem, name) for name in ("X", "y", "n_classes", "weights", "loss")}
    return Problem(**parts | changes)


@pytest.mark.parametrize("name", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_both_solvers_reach_the_optimum_of_cvxpy(n_classes, loss, name):
    seed = n_classes + len(loss) + len(name)
    problem, penalty = oracle.random_problem(seed, n_classes, loss), oracle.penalties(seed)[name]
    minimum, _ = oracle.optimum(problem, penalty)
    for solver in ("auto", "admm"):
        solution = solve(problem, penalty, solver=solver, tol=1e-5, warn=False)
        assert solution.converged or solver == "admm"
        assert solution.objective == pytest.approx(oracle.objective(problem, penalty, solution))
        assert solution.objective == pytest.approx(minimum, rel=1e-4)
        # However early a solver stops, its gap must cover its distance from the minimum.
        for found in (solution, solve(problem, penalty, solver=solver, max_iter=2, warn=False)):
            assert found.objective * (1 - found.gap) <= minimum * (1 + 1e-7)


@pytest.mark.parametrize("name", ONE_PER_METHOD)
@pytest.mark.parametrize("loss", LOSSES)
def test_several_labels_reach_the_optimum_of_cvxpy(loss, name):
    y = np.random.default_rng(0).random((40, 2)) < [0.2, 0.6]
    problem = same_rows(oracle.random_problem(0, 2, loss), y=y)
    minimum, _ = oracle.optimum(problem, PENALTIES[name])
    solution = solve(problem, PENALTIES[name], tol=1e-5)
    assert solution.objective == pytest.approx(minimum, rel=1e-4)


@pytest.mark.parametrize("varied", [0, 1])
def test_a_label_of_no_row_or_of_every_row_is_certain(varied):
    y = np.column_stack([np.zeros(40), np.ones(40), np.arange(40) % 2 * varied]) > 0
    problem = same_rows(oracle.random_problem(0), y=y, n_classes=3)
    solution = solve(problem, PENALTIES["ridge"])
    assert solution.intercept[:2].tolist() == [-20, 20] and not solution.coef[:, :2].any()
    assert solution.coef[:, 2].any() == varied


@pytest.mark.parametrize("name", ["lasso", "groups", "lasso+groups", "ridge+groups"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_zeros_are_exact_and_those_of_cvxpy(n_classes, name):
    problem = oracle.random_problem(5, n_classes)
    penalty = replace(PENALTIES[name], group_l2=1.3 if n_classes > 2 else 0.5)
    _, expected = oracle.optimum(problem, penalty)
    zeros = np.abs(expected) < 1e-4
    assert 0 < zeros.mean() < 1
    np.testing.assert_array_equal(solve(problem, penalty, tol=1e-7).coef == 0, zeros)


@pytest.mark.parametrize("solver", ["auto", "admm"])
@pytest.mark.parametrize("kind", ["l1", "group_l2"])
def test_all_zero_from_the_largest_penalty_on(kind, solver):
    problem = oracle.random_problem(1)
    mean = np.average(problem.y, weights=problem.weights)
    pull = problem.X.T @ (problem.weights * (problem.y - mean))
    blocks = np.arange(oracle.N_FEATURES).reshape(-1, 4 if kind == "group_l2" else 1)
    largest = np.linalg.norm(pull[blocks], axis=1).max()
    above, below = (
        solve(
            problem,
            Penalty(**{kind: factor * largest}, groups=Groups.from_lists(blocks)),
            solver=solver,
            tol=1e-6,
        )
        for factor in (1.02, 0.9)
    )
    assert not above.coef.any()
    assert above.intercept[0] == pytest.approx(np.log(mean / (1 - mean)), abs=1e-2)
    assert below.coef.any()


def test_groups_of_one_are_the_lasso_for_two_classes():
    problem = oracle.random_problem(2)
    singles = Groups.from_lists(np.arange(oracle.N_FEATURES)[:, None])
    grouped = solve(problem, Penalty(group_l2=0.4, groups=singles), tol=1e-9)
    np.testing.assert_allclose(
        grouped.coef, solve(problem, Penalty(l1=0.4), tol=1e-9).coef, atol=1e-4
    )


def test_empty_repeated_and_weightless_groups():
    problem = oracle.random_problem(2, 3)
    groups = Groups.from_lists([[0, 1, 1, 2], [], [2, 3], [2, 3], [4, 5]], [1, 1, 1, 1, 0])
    plain = Groups.from_lists([[0, 1, 1, 2], [2, 3]], [1, 2])
    minimum, _ = oracle.optimum(problem, Penalty(0.1, 0, 0.3, plain))
    for solver in ("auto", "admm"):
        found = solve(problem, Penalty(0.1, 0, 0.3, groups), solver=solver, max_iter=500)
        assert found.objective == pytest.approx(minimum, rel=1e-4)


@pytest.mark.parametrize("name", ONE_PER_METHOD)
def test_weights_are_repeated_rows(name):
    problem = oracle.random_problem(3, 3)
    counts = np.random.default_rng(0).integers(0, 4, len(problem.y))
    rows = np.repeat(np.arange(len(counts)), counts)
    weighted = solve(same_rows(problem, weights=counts), PENALTIES[name], tol=1e-7)
    repeated = solve(Problem(problem.X[rows], problem.y[rows], 3), PENALTIES[name], tol=1e-7)
    assert weighted.objective == pytest.approx(repeated.objective, rel=1e-6)


@pytest.mark.parametrize("name", ["ridge", *ONE_PER_METHOD])
@pytest.mark.parametrize("form", ["dense", "dense float32", "sparse float32"])
def test_every_form_of_the_matrix_gives_the_same_optimum(form, name):
    problem = oracle.random_problem(4, 19)
    X = problem.X.astype(np.float32 if "32" in form else float)
    other = same_rows(problem, X=X.toarray() if "dense" in form else X)
    expected = solve(problem, PENALTIES[name]).objective
    assert solve(other, PENALTIES[name]).objective == pytest.approx(expected, rel=1.1e-4)


@pytest.mark.parametrize("name", ONE_PER_METHOD)
@pytest.mark.parametrize("loss", LOSSES)
def test_a_warm_start_revives_zeros_and_saves_work(loss, name):
    problem, weak = oracle.random_problem(6, 3, loss), PENALTIES[name]
    strong = solve(problem, replace(weak, l1=300 * weak.l1, group_l2=300 * weak.group_l2))
    assert not strong.coef.any()
    cold, warm = solve(problem, weak), solve(problem, weak, start=strong)
    assert warm.objective == pytest.approx(cold.objective, rel=1e-4)
    assert not strong.coef.any()
    assert solve(problem, weak, start=cold).n_iter < cold.n_iter


@pytest.mark.parametrize("name", ONE_PER_METHOD)
@pytest.mark.parametrize("n_rows", [40, 30])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_start_from_other_rows_is_harmless(n_classes, n_rows, name):
    problem = oracle.random_problem(7, n_classes)
    other = oracle.random_problem(8, n_classes, n_rows=n_rows)
    other = same_rows(other, weights=5 * other.weights[::-1])
    warm = solve(problem, PENALTIES[name], start=solve(other, PENALTIES[name]))
    assert warm.objective == pytest.approx(solve(problem, PENALTIES[name]).objective, rel=1e-4)


@pytest.mark.parametrize("name", ONE_PER_METHOD)
@pytest.mark.parametrize("loss", LOSSES)
def test_classes_without_weight_score_very_low(loss, name):
    problem = oracle.random_problem(9, 4, loss)
    problem = same_rows(problem, n_classes=5, weights=problem.weights * (problem.y != 1))
    first = solve(problem, PENALTIES[name])
    for solution in (first, solve(problem, PENALTIES[name], start=first)):
        scores = problem.X @ solution.coef + solution.intercept
        assert np.isfinite(scores).all()
        assert scores[:, [1, 4]].max() < scores[:, [0, 2, 3]].min() - 10
        assert solution.objective == pytest.approx(
            oracle.objective(problem, PENALTIES[name], solution)
        )


@pytest.mark.parametrize(("n_classes", "only"), [(2, 0), (2, 1), (3, 1)])
def test_a_lone_class_is_always_predicted(n_classes, only):
    solution = solve(Problem(np.eye(3), [only] * 3, n_classes), Penalty(l2=1))
    scores = solution.intercept if n_classes > 2 else np.array([0, solution.intercept[0]])
    assert scores.argmax() == only
    assert not solution.coef.any()


@pytest.mark.parametrize("penalty", [Penalty(), Penalty(l1=1), Penalty(l2=1), Penalty(1, 1)])
@pytest.mark.parametrize("n_features", [0, 3])
def test_without_features_the_intercept_gives_the_class_shares(n_features, penalty):
    solution = solve(Problem(sparse.csr_array((4, n_features)), [0, 1, 1, 1], 2), penalty)
    assert solution.intercept[0] == pytest.approx(np.log(3), abs=0.03)
    assert solution.converged


@pytest.mark.parametrize("loss", LOSSES)
def test_separable_rows_without_a_penalty_have_no_gap(loss):
    problem = oracle.random_problem(10, 3, loss, n_rows=12)
    solution = solve(problem, Penalty(group_l2=1, groups=Groups.from_lists([[0, 1]])))
    assert np.isnan(solution.gap)
    assert solution.converged
    assert solution.objective < 1e-3


def test_without_a_penalty_a_minimum_that_exists_is_found():
    problem = oracle.random_problem(11, n_rows=300)
    minimum, _ = oracle.optimum(problem, Penalty())
    assert solve(problem, Penalty()).objective == pytest.approx(minimum, rel=1e-4)


@pytest.mark.parametrize("name", ONE_PER_METHOD)
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"deadline": time.monotonic()}])
def test_stopping_short_warns_with_both_gaps(limit, name):
    with pytest.warns(InputWarning, match="1e-09 was asked") as caught:
        solution = solve(oracle.random_problem(12), PENALTIES[name], tol=1e-9, **limit)
    assert (solution.n_iter, solution.converged) == (1, False)
    assert f"gap of {solution.gap:.2g}" in str(caught[0].message)


def test_threads_that_share_a_problem_repeat_the_serial_result():
    problem = oracle.random_problem(13, 3)
    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(lambda penalty: solve(problem, penalty), PENALTIES.values()))
    for found, penalty in zip(threaded, PENALTIES.values(), strict=True):
        np.testing.assert_array_equal(found.coef, solve(problem, penalty).coef)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: solve(p, Penalty(), solver="sgd"), "auto, admm"),
        (lambda p: solve(p, Penalty(), tol=0), "tol must be above 0"),
        (lambda p: solve(p, Penalty(), max_iter=2.5), "max_iter must be a whole number"),
        (lambda p: solve(p, Penalty(0, 0, 1, Groups.from_lists([[24]]))), "column 24"),
        (
            lambda p: solve(p, Penalty(), start=solve(same_rows(p, n_classes=3), Penalty(1))),
            "shape",
        ),
        (lambda p: Penalty(l1=-1), "l1 must be finite"),
        (lambda p: Penalty(l2="auto"), "l2 must be finite"),
        (lambda p: Groups.from_lists([["word"]]), "column numbers"),
        (lambda p: Groups.from_lists([[-1]]), "at least 0"),
        (lambda p: Groups.from_lists([[0]], [1, 2]), "one weight per group"),
        (lambda p: same_rows(p, loss="hinge"), "squared_hinge"),
        (lambda p: same_rows(p, weights=0 * p.weights), "nothing to fit"),
        (lambda p: same_rows(p, y=p.y + 1), "between 0 and 1"),
        (lambda p: same_rows(p, X=p.X * np.nan), "NaN"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call(oracle.random_problem(0))
