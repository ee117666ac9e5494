"""The solver's time and memory at ten times the rows, on a synthetic table.

python -m benchmarks.solver_scaling
"""

import tracemalloc
from functools import partial

import numpy as np
from scipy import sparse

from benchmarks.cache import cached
from benchmarks.common import print_table
from benchmarks.solver_common import cpu_seconds, in_child
from textprior.solver.problem import Groups, Penalty, Problem
from textprior.solver.solve import solve

WORDS, LENGTH, CLASSES, TOL = 100_000, 30, 5, 1e-2
GROUPS = Groups.from_lists(np.random.default_rng(0).integers(0, WORDS, (20_000, 10)))
# Each with the smaller of its two numbers of rows.
PENALTIES = {
    "ridge": (Penalty(l2=0.5), 100_000),
    "ridge + overlapping groups": (Penalty(l2=0.5, group_l2=0.3, groups=GROUPS), 100_000),
    "lasso": (Penalty(l1=1.0), 10_000),
}


def synthetic_rows(n_rows):
    """float32 rows of unit length over Zipf-like words, labelled by a noisy linear model."""
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 2, (WORDS, CLASSES))
    words = (WORDS ** rng.random((n_rows, LENGTH), dtype=np.float32)).astype(np.int32) % WORDS
    values = np.log1p(words, dtype=np.float32) + 1  # like idf
    values /= np.linalg.norm(values, axis=1, keepdims=True)
    pointers = np.arange(0, words.size + 1, LENGTH, dtype=np.int32)
    X = sparse.csr_array((values.ravel(), words.ravel(), pointers), shape=(n_rows, WORDS))
    X.sum_duplicates()
    return X, (X @ truth + rng.gumbel(size=(n_rows, CLASSES))).argmax(axis=1)


def measure(X, y, penalty):
    def fit():
        return solve(Problem(X, y, CLASSES), penalty, tol=TOL)

    seconds, solution = cpu_seconds(fit)
    assert solution.converged
    tracemalloc.start()
    fit()
    return seconds, tracemalloc.get_traced_memory()[1] / 1e6, solution.n_iter


def case(penalty, n_rows):
    X, y = synthetic_rows(n_rows)
    solve(Problem(X[:2000], y[:2000], CLASSES), penalty, tol=TOL)  # compile outside the clock
    return in_child(partial(measure, X, y, penalty))


def main():
    rows = []
    for name, (penalty, n_rows) in PENALTIES.items():
        small, large = (
            cached(("solver_scaling", name, size), partial(case, penalty, size))
            for size in (n_rows, 10 * n_rows)
        )
        row = [name, f"{n_rows:,} → {10 * n_rows:,}"]
        for a, b, digits in zip(small, large, (2, 0), strict=False):
            row += [f"{a:.{digits}f} → {b:.{digits}f}", f"{b / a:.1f}×"]
        rows.append([*row, f"{small[2]} → {large[2]}"])
    print_table(["Penalty", "Rows", "Seconds", "Ratio", "Peak MB", "Ratio", "Iterations"], rows)


if __name__ == "__main__":
    main()
