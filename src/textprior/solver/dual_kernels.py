"""One pass of dual coordinate ascent.

A row with scores z and slopes a gets the slopes a' that are the loss's own at the scores that
they lead to: a' = weight·loss′(z − reach·(a' − a)), where reach = Σ_j x_j² / ridge_j.
Each `_solve_*` writes a'/weight to `new` and returns the row's loss and duality gap beforehand.
"""

import math

import numpy as np

from textprior.solver.compiled import LANES, gather, kernel, scatter, unsigned

LOGISTIC, SQUARED_HINGE, MULTINOMIAL = range(3)
# Probabilities stay above exp(−30): far smaller ones become denormal floats, which are slow.
_LOWEST_LOG = -30.0
_NEWTON_STEPS = 30


@kernel
def sweep(
    kind: int,
    order: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    y: np.ndarray,
    signs: np.ndarray,
    weights: np.ndarray,
    give: np.ndarray,
    intercept_give: float,
    coef: np.ndarray,
    intercept: np.ndarray,
    slopes: np.ndarray,
    work: np.ndarray,
    lanes: np.ndarray,
    scaled: np.ndarray,
) -> tuple[float, float]:
    """Update coef, intercept and slopes. Returns the summed loss and gap that the rows met.

    The multinomial loss reads the classes `y`; the others read (rows, n_outputs) `signs`.
    `give` is 1/ridge_j for each feature, or one number for all. The last three are scratch space:
    (5, n_outputs) in float64; (n_outputs,) and (longest row,) in coef's type.
    """
    width = coef.shape[1]
    flat = coef.reshape(coef.size)
    z, old, new, logs, damped = work[0], work[1], work[2], work[3], work[4]
    loss = gap = 0.0
    for i in order:
        start, count = unsigned(indptr[i]), unsigned(indptr[i + 1] - indptr[i])
        if len(give) == 1:
            for p in range(count):
                scaled[p] = data[start + p] * give[0]
        else:
            for p in range(count):
                scaled[p] = data[start + p] * give[unsigned(indices[start + p])]
        reach = intercept_give
        for p in range(count):
            reach += data[start + p] * scaled[p]

        if width == 1:
            score = 0.0
            for p in range(start, start + count):
                score += data[p] * flat[unsigned(indices[p])]
            lanes[0] = score
        else:
            for first in range(0, width, LANES):
                gather(lanes, coef, indices, data, start, start + count, first)
        weight = weights[i]
        for k in range(width):
            z[k] = lanes[k] + intercept[k]
            old[k] = slopes[i, k] / weight

        if kind == MULTINOMIAL:
            row_loss, row_gap = _solve_multinomial(z, old, y[i], weight * reach, new, logs, damped)
        elif kind == LOGISTIC:
            row_loss = row_gap = 0.0
            for k in range(width):
                new[k], own_loss, own_gap = _solve_logistic(
                    z[k], old[k], signs[i, k], weight * reach
                )
                row_loss, row_gap = row_loss + own_loss, row_gap + own_gap
        else:
            row_loss, row_gap = _solve_hinge(z, old, signs[i], weight * reach, new)
        loss += weight * row_loss
        gap += weight * row_gap

        moved = 0.0
        for k in range(width):
            lanes[k] = slopes[i, k] - weight * new[k]
            slopes[i, k] -= lanes[k]
            intercept[k] += intercept_give * lanes[k]
            moved += abs(lanes[k])
        if moved == 0:
            continue
        if width == 1:
            step = lanes[0]
            for p in range(count):
                flat[unsigned(indices[start + p])] += step * scaled[p]
        else:
            for first in range(0, width, LANES):
                scatter(lanes, coef, indices[start:], scaled, 0, count, first)
    return loss, gap


@kernel
def _solve_hinge(
    z: np.ndarray, old: np.ndarray, signs: np.ndarray, reach: float, new: np.ndarray
) -> tuple[float, float]:
    loss = gap = 0.0
    for k in range(len(z)):
        sign = signs[k]
        shortfall, size = 1 - sign * z[k], -sign * old[k]
        new[k] = -sign * max(shortfall + reach * size, 0.0) / (0.5 + reach)
        square = max(shortfall, 0.0) ** 2
        loss += square
        gap += square - size * (shortfall - size / 4)
    return loss, gap


@kernel
def _solve_logistic(z: float, old: float, sign: int, reach: float) -> tuple[float, float, float]:
    """For one output, and so it returns a'/weight too."""
    margin, before = sign * z, -sign * old
    odds = math.exp(-max(margin, -100.0))
    wrong = odds / (1 + odds)
    gap = (wrong - before) ** 2 / max((wrong + before) * (2 - wrong - before) / 2, 1e-30)
    # Solve t + reach·σ(t) = target. On t ≤ 0 that is convex, so Newton's method is safe there;
    # a root above 0 is mirrored.
    target = reach * before - margin
    mirror = -1.0 if target > reach / 2 else 1.0
    if mirror < 0:
        target = reach - target
    t, p = -mirror * margin, 0.0
    for _ in range(_NEWTON_STEPS):
        t = min(t, target, 0.0)
        p = _exp(t)
        p /= 1 + p
        step = (target - t - reach * p) / (1 + reach * p * (1 - p))
        t += step
        if abs(step) < 0.1:
            p *= 1 + (1 - p) * step
            break
    return -sign * (p if mirror > 0 else 1 - p), math.log1p(odds), gap


@kernel
def _solve_multinomial(
    z: np.ndarray,
    old: np.ndarray,
    y: int,
    reach: float,
    p: np.ndarray,
    logs: np.ndarray,
    damping: np.ndarray,
) -> tuple[float, float]:
    """Newton's method in log p on: log p + reach·(p − p_old) = z − constant, and Σp = 1."""
    width = len(z)
    old[y] += 1
    top = z[0]
    for k in range(width):
        top = max(top, z[k])
    total = gap = 0.0
    for k in range(width):
        p[k] = _exp(z[k] - top)
        total += p[k]
    shift = top + math.log(total)
    loss = shift - z[y]
    for k in range(width):
        p[k] /= total
        gap += (p[k] - old[k]) ** 2 / (p[k] + abs(old[k]))
        logs[k] = max(z[k] - shift, _LOWEST_LOG)
        z[k] += reach * old[k]

    total = 1.0
    for _ in range(_NEWTON_STEPS):
        pull = mass = 0.0
        for k in range(width):
            damping[k] = 1 / (1 + reach * p[k])
            pull += p[k] * damping[k] * (z[k] - logs[k] - reach * p[k])
            mass += p[k] * damping[k]
        shift = (pull + total - 1) / mass
        total = unsettled = 0.0
        for k in range(width):
            step = (z[k] - logs[k] - reach * p[k] - shift) * damping[k]
            step = max(min(step, 2 - 0.5 * logs[k], -logs[k]), _LOWEST_LOG - logs[k])
            logs[k] += step
            p[k] = _exp(logs[k])
            total += p[k]
            unsettled += p[k] * step * step
        if unsettled * (1 + reach) < 0.05 and abs(total - 1) < 0.01:
            break
    for k in range(width):
        p[k] /= total
    p[y] -= 1
    return loss, gap


@kernel
def _exp(x: float) -> float:
    """exp(x) for x ≤ 0 as exp(x/256)²⁵⁶, by Taylor's series. Unlike math.exp, this vectorises."""
    x = max(x, _LOWEST_LOG) / 256
    value = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x / 720)))))
    for _ in range(8):
        value *= value
    return value
