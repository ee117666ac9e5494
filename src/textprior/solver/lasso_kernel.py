"""Coordinate descent on a quadratic model of the loss, with an l1 and a ridge term."""

import numpy as np

from textprior.solver.compiled import kernel, unsigned

_MOST_PASSES = 50


@kernel
def descend(
    indptr: np.ndarray,
    rows: np.ndarray,
    data: np.ndarray,
    working: np.ndarray,
    slopes: np.ndarray,
    h: np.ndarray,
    p: np.ndarray,
    l1: float,
    ridge: float,
    trust: float,
    weights: np.ndarray,
    intercept_step: np.ndarray,
) -> bool:
    """Minimise the loss's quadratic model plus the penalty, over the working `weights`.

    Arrays over rows are (n_outputs, n_rows); `p` is empty unless the outputs are coupled. Row i's
    slope for output k in the model is slopes[k, i] + h[k, i]·(drift[k] − mean[i]). Uncoupled
    intercepts drift with each weight, which centres the columns and keeps them sparse.

    No weight may move a score by more than `trust`, beyond which the model means little.
    Returns whether a pass came to gain only 1% of what the first did.
    """
    width, n_rows = slopes.shape
    coupled = len(p) > 0
    mean, drift, totals = np.zeros(n_rows), np.zeros(width), np.zeros(width)
    for k in range(width):
        totals[k] = 1e-12
        for i in range(n_rows):
            totals[k] += h[k, i] * (1 - p[k, i] if coupled else 1.0)

    curvatures, centres = np.zeros(len(working)), np.zeros(len(working))
    lowest, highest = np.zeros(len(working)), np.zeros(len(working))
    order = np.zeros(len(working), np.int64)
    for w in range(len(working)):
        j, k = working[w] // width, working[w] % width
        first = second = largest = 0.0
        for e in range(unsigned(indptr[j]), unsigned(indptr[j + 1])):
            i, x = unsigned(rows[e]), np.float64(data[e])
            first += x * h[k, i]
            second += x * x * h[k, i] * (1 - p[k, i] if coupled else 1.0)
            largest = max(largest, abs(x) if h[k, i] or slopes[k, i] else 0.0)
        centres[w] = 0.0 if coupled else first / totals[k]
        curvatures[w] = max(second - first * centres[w], 1e-9 * second) + 1e-12
        lowest[w], highest[w] = weights[w] - trust / largest, weights[w] + trust / largest
        order[w] = w

    goal, seed = 0.0, 1
    for n_passes in range(_MOST_PASSES):
        gain = 0.0
        for k in range(width if coupled or n_passes == 0 else 0):
            gradient = 0.0
            for i in range(n_rows):
                gradient += slopes[k, i] - h[k, i] * mean[i]
            step = max(min(intercept_step[k] - gradient / totals[k], trust), -trust)
            step -= intercept_step[k]
            intercept_step[k] += step
            gain += totals[k] * step * step
            for i in range(n_rows):
                slopes[k, i] += step * h[k, i]
                if coupled:
                    mean[i] += step * p[k, i]

        for place in range(len(order)):
            # Correlated words make a fixed order slow, so shuffle as the pass goes.
            seed = seed * 48271 % 2147483647
            other = place + (seed * (len(order) - place) >> 31)
            w = order[other]
            order[other], order[place] = order[place], w
            j, k = working[w] // width, working[w] % width
            start, end = unsigned(indptr[j]), unsigned(indptr[j + 1])
            gradient = drift[k] * centres[w] * totals[k]
            if coupled:
                for e in range(start, end):
                    i = unsigned(rows[e])
                    gradient += data[e] * (slopes[k, i] - h[k, i] * mean[i])
            else:
                for e in range(start, end):
                    gradient += data[e] * slopes[k, unsigned(rows[e])]
            target = curvatures[w] * weights[w] - gradient
            new = (target - max(min(target, l1), -l1)) / (curvatures[w] + ridge)
            new = max(min(new, highest[w]), lowest[w])
            step = new - weights[w]
            if step == 0:
                continue
            weights[w] = new
            gain += (curvatures[w] + ridge) * step * step
            drift[k] -= step * centres[w]
            intercept_step[k] -= step * centres[w]
            for e in range(start, end):
                i = unsigned(rows[e])
                slopes[k, i] += step * data[e] * h[k, i]
                if coupled:
                    mean[i] += step * data[e] * p[k, i]

        if n_passes == 0:
            goal = 0.01 * gain
        if gain <= goal:
            return True
    return False
