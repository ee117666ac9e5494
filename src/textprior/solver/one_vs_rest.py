"""A linear SVM for each of many classes against the rest, with sparse weights.

Dual coordinate descent on the squared hinge loss (Hsieh et al., ICML 2008). Most rows are far on
the right side of most classes' margins, so most weights stay at or near zero. Classes are fitted
a few at a time, side by side in one vector, and so no table of all features by all classes is made.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from textprior.inference.fast.instructions import prefetch
from textprior.runtime.jobs import run_in_threads
from textprior.solver.compiled import LANES, gather, kernel, scatter, unsigned

_MOST_PASSES = 20
_RUN = 16  # rows are shuffled in runs, since each jump waits on main memory
_INTERCEPT_SCALE = 0.3  # the intercept is the weight of a constant feature of this size
_AHEAD = 24  # cells by which fetching weights runs ahead of using them


def one_vs_rest(
    X: sparse.csr_array,
    targets: sparse.csr_array,
    weights: np.ndarray,
    l2: float,
    *,
    tol: float = 0.4,
    least_weight: float = 0.0,
    check: Callable[[], None] = lambda: None,
) -> tuple[sparse.csr_array, np.ndarray]:
    """Minimise Σ_i weight_i · max(0, 1 − sign_ik · score_ik)² + l2·‖θ_k‖² for each class k.

    Parameters
    ----------
    X : (rows, features), as float32.
    targets : (rows, classes), with an entry where a row has the class.
    tol : Stop once a pass changes the dual variables by less than this share of their sum.
    least_weight : Weights that are no larger than this are left out of the result.
    check : Called before each group of classes. It may raise, to stop the fit.

    Returns
    -------
    The (features, classes) weights and the intercepts. These have a light ridge, as in LIBLINEAR.
    """
    rows = np.random.default_rng(0).permutation(np.flatnonzero(weights))
    X = X[rows]
    targets = sparse.csc_array(targets[rows])
    diagonal = (l2 / weights[rows]).astype(np.float32)
    squares = X.power(2).sum(axis=1) + _INTERCEPT_SCALE**2
    steps = (1 / (squares + diagonal)).astype(np.float32)
    fit = partial(_fit_classes, X, targets, diagonal, steps, tol, least_weight, check)
    parts = list(run_in_threads(fit, range(0, targets.shape[1], LANES)))
    coef = sparse.hstack([coef for coef, _ in parts], format="csr")
    return coef, np.concatenate([intercept for _, intercept in parts])


def _fit_classes(
    X: sparse.csr_array,
    targets: sparse.csc_array,
    diagonal: np.ndarray,
    steps: np.ndarray,
    tol: float,
    least_weight: float,
    check: Callable[[], None],
    first: int,
) -> tuple[sparse.csr_array, np.ndarray]:
    """Fit the classes from `first` on, as many as a vector has lanes."""
    check()
    own = targets[:, first : first + LANES].tocoo()
    width = own.shape[1]
    signs = np.full((X.shape[0], width), -1, np.int8)
    signs[own.row, own.col] = 1
    duals = np.zeros(signs.shape, np.float32)
    coef = _aligned_zeros(X.shape[1], width)
    intercept = np.zeros(width, np.float32)
    random = np.random.default_rng(first)
    for _ in range(_MOST_PASSES):
        runs = random.permutation(np.arange(0, X.shape[0], _RUN))
        moved = _sweep(
            runs, X.indptr, X.indices, X.data, signs, diagonal, steps, duals, coef, intercept
        )
        if moved <= tol * duals.sum():
            break
    return sparse.csr_array(_largest(coef, least_weight), shape=coef.shape), intercept


def _aligned_zeros(height: int, width: int) -> np.ndarray:
    """Return a table that starts on a line of the cache, so that a full row is one line."""
    cells = np.zeros(height * width + LANES, np.float32)
    start = -(cells.ctypes.data // cells.itemsize) % LANES
    return cells[start : start + height * width].reshape(height, width)


@kernel
def _sweep(
    runs: Any,
    indptr: Any,
    indices: Any,
    data: Any,
    signs: Any,
    diagonal: Any,
    steps: Any,
    duals: Any,
    coef: Any,
    intercept: Any,
) -> float:
    """Take one exact step on each row's dual variables. Return the sum of the steps' sizes."""
    width = unsigned(coef.shape[1])
    flat = coef.reshape(coef.size)
    lanes = np.empty(coef.shape[1], np.float32)
    one, zero, give = np.float32(1), np.float32(0), np.float32(_INTERCEPT_SCALE**2)
    total = 0.0
    for run in runs:
        for row in range(unsigned(run), unsigned(min(run + _RUN, len(steps)))):
            start, end = indptr[row], indptr[row + unsigned(1)]
            for cell in range(unsigned(start + _AHEAD), unsigned(min(end + _AHEAD, len(indices)))):
                prefetch(flat, unsigned(indices[cell]) * width)
            gather(lanes, coef, indices, data, start, end, 0)
            ridge, step, moved = diagonal[row], steps[row], zero
            for k in range(width):
                sign, old = np.float32(signs[row, k]), duals[row, k]
                shortfall = one - sign * (lanes[k] + intercept[k]) - ridge * old
                change = max(step * shortfall, -old)
                duals[row, k] = old + change
                lanes[k] = sign * change
                intercept[k] += give * sign * change
                moved += abs(change)
            if moved:
                scatter(lanes, coef, indices, data, start, end, 0)
                total += float(moved)
    return total


@kernel
def _largest(coef: Any, least: float) -> Any:
    """Return the CSR arrays of the weights that are larger than `least`."""
    count = 0
    for value in coef.reshape(coef.size):
        count += abs(value) > least
    values, columns = np.empty(count + 1, np.float32), np.empty(count + 1, np.int32)
    pointers = np.zeros(len(coef) + 1, np.int32)
    count = 0
    for feature in range(len(coef)):
        for k in range(coef.shape[1]):
            values[count], columns[count] = coef[feature, k], k
            count += abs(coef[feature, k]) > least
        pointers[feature + 1] = count
    return values[:count], columns[:count], pointers
