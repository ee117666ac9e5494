"""Coordinate descent on a quadratic model of the loss, with an l1 and a ridge term."""

import numpy as np
from numpy import uintp

from textprior.solver.compiled import kernel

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

    No weight may move a score by more than `trust`, beyond which the model means little.
    Returns whether a pass came to gain only 1% of what the first did.

    Arrays over rows are (n_outputs, n_rows); `p` is empty unless the outputs are coupled. Row i's
    slope for output k in the model is slopes[k, i] − h[k, i]·mean[i], and both are kept current.
    """
    width, n_rows = slopes.shape
    coupled = len(p) > 0
    mean = np.zeros(n_rows)
    curvatures = np.zeros(len(working))
    lowest, highest = np.zeros(len(working)), np.zeros(len(working))
    order = np.zeros(len(working), np.int64)
    for w in range(len(working)):
        j, k = working[w] // width, working[w] % width
        total = largest = 1e-12
        for e in range(uintp(indptr[j]), uintp(indptr[j + 1])):
            i = uintp(rows[e])
            total += data[e] ** 2 * h[k, i] * (1 - p[k, i] if coupled else 1.0)
            largest = max(largest, abs(data[e]))
        curvatures[w], order[w] = total, w
        lowest[w], highest[w] = weights[w] - trust / largest, weights[w] + trust / largest

    goal, seed = 0.0, 1
    for n_passes in range(_MOST_PASSES):
        gain = 0.0
        for place in range(len(order)):
            # Correlated words make a fixed order slow, so shuffle as the pass goes.
            seed = seed * 48271 % 2147483647
            other = place + (seed * (len(order) - place) >> 31)
            w = order[other]
            order[other], order[place] = order[place], w
            j, k = working[w] // width, working[w] % width
            start, end = uintp(indptr[j]), uintp(indptr[j + 1])
            gradient = 0.0
            if coupled:
                for e in range(start, end):
                    i = uintp(rows[e])
                    gradient += data[e] * (slopes[k, i] - h[k, i] * mean[i])
            else:
                for e in range(start, end):
                    gradient += data[e] * slopes[k, uintp(rows[e])]
            target = curvatures[w] * weights[w] - gradient
            new = (target - max(min(target, l1), -l1)) / (curvatures[w] + ridge)
            new = max(min(new, highest[w]), lowest[w])
            step = new - weights[w]
            if step == 0:
                continue
            weights[w] = new
            gain += (curvatures[w] + ridge) * step * step
            for e in range(start, end):
                i = uintp(rows[e])
                slopes[k, i] += step * data[e] * h[k, i]
                if coupled:
                    mean[i] += step * data[e] * p[k, i]

        for k in range(width):
            gradient, curvature = 0.0, 1e-12
            for i in range(n_rows):
                gradient += slopes[k, i] - h[k, i] * mean[i]
                curvature += h[k, i] * (1 - p[k, i] if coupled else 1.0)
            step = max(min(intercept_step[k] - gradient / curvature, trust), -trust)
            step -= intercept_step[k]
            intercept_step[k] += step
            gain += curvature * step * step
            for i in range(n_rows):
                slopes[k, i] += step * h[k, i]
                if coupled:
                    mean[i] += step * p[k, i]

        if n_passes == 0:
            goal = 0.01 * gain
        if gain <= goal:
            return True
    return False
