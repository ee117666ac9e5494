"""The LSTM recurrence on a CPU, compiled: a few rows and one direction at a time.

A row's weights stay in the core's cache from its first token to its last, so weights of its own
cost little more than shared ones, and nothing is padded. With H units a direction:

    projected (inputs, 2, 4H)   W·x + b, gates in torch's order: input, forget, cell, output
    places    (tokens,)         each token's row of `projected`
    pointers  (rows + 1,)       where each row's tokens start
    weights   (1 or rows, 2, H, 4H)
    gates     (tokens, 2, 4H), cells and hidden (tokens, 2, H)

A job is (direction, first, last): the rows order[first:last], longest first, which have the same
weights and number at most BLOCK. Jobs write to separate places, so threads may share the arrays.
"""

import numba
import numpy as np
from numpy.polynomial import Polynomial

from textprior.solver.compiled import kernel

BLOCK = 4  # rows that share each load of a weight; the products below are written out for four
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)
_SATURATED = np.float32(9)  # tanh is 1 from here on, to single precision


def _lambert(depth: int) -> tuple[np.ndarray, np.ndarray]:
    """P and Q, highest power first, with tanh x ≈ x / (1 + x² / (3 + …)) = x·P(x²) / Q(x²)."""
    top, bottom = Polynomial([2 * depth - 1]), Polynomial([1])
    for odd in range(2 * depth - 3, 0, -2):
        top, bottom = odd * top + Polynomial([0, 1]) * bottom, top
    return tuple((part.coef[::-1] / top.coef[0]).astype(np.float32) for part in (bottom, top))


_P, _Q = map(tuple, _lambert(15))


@numba.njit(inline="always")
def _tanh(x: np.float32) -> np.float32:
    """A rational function, because a loop over the C library's tanh is not vectorized."""
    x = _SATURATED if x > _SATURATED else -_SATURATED if x < -_SATURATED else x
    s = x * x
    p = ((((((_P[0] * s + _P[1]) * s + _P[2]) * s + _P[3]) * s + _P[4]) * s + _P[5]) * s) + _P[6]
    q = ((((((_Q[0] * s + _Q[1]) * s + _Q[2]) * s + _Q[3]) * s + _Q[4]) * s + _Q[5]) * s) + _Q[6]
    return x * (p * s + _P[7]) / (q * s + _Q[7])


@kernel
def _add_products(totals: np.ndarray, hs: np.ndarray, w: np.ndarray, rows: int) -> None:
    """totals[:rows] += hs[:rows]·w, four rows of w to each pass. Other totals may change."""
    whole, width = len(w) // 4 * 4, w.shape[1]
    p, q, r, s = totals[0], totals[1], totals[2], totals[3]
    for j in range(0, whole, 4):
        p0, p1, p2, p3 = hs[0, j], hs[0, j + 1], hs[0, j + 2], hs[0, j + 3]
        if rows == 1:
            for k in range(width):
                p[k] += p0 * w[j, k] + p1 * w[j + 1, k] + p2 * w[j + 2, k] + p3 * w[j + 3, k]
            continue
        q0, q1, q2, q3 = hs[1, j], hs[1, j + 1], hs[1, j + 2], hs[1, j + 3]
        r0, r1, r2, r3 = hs[2, j], hs[2, j + 1], hs[2, j + 2], hs[2, j + 3]
        s0, s1, s2, s3 = hs[3, j], hs[3, j + 1], hs[3, j + 2], hs[3, j + 3]
        for k in range(width):
            a, b, c, d = w[j, k], w[j + 1, k], w[j + 2, k], w[j + 3, k]
            p[k] = p[k] + p0 * a + p1 * b + p2 * c + p3 * d
            q[k] = q[k] + q0 * a + q1 * b + q2 * c + q3 * d
            r[k] = r[k] + r0 * a + r1 * b + r2 * c + r3 * d
            s[k] = s[k] + s0 * a + s1 * b + s2 * c + s3 * d
    for j in range(whole, len(w)):
        for row in range(rows):
            for k in range(width):
                totals[row, k] += hs[row, j] * w[j, k]


@kernel
def _set_products(outs: np.ndarray, w: np.ndarray, zs: np.ndarray, rows: int) -> None:
    """outs[i] = w·zs[i] for i < rows, four rows of w to each pass. Other outs may change."""
    whole, width = len(w) // 4 * 4, w.shape[1]
    for j in range(0, whole, 4):
        p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = r0 = r1 = r2 = r3 = s0 = s1 = s2 = s3 = _ZERO
        if rows == 1:
            for k in range(width):
                a, b, c, d, p = w[j, k], w[j + 1, k], w[j + 2, k], w[j + 3, k], zs[0, k]
                p0, p1, p2, p3 = p0 + p * a, p1 + p * b, p2 + p * c, p3 + p * d
        else:
            for k in range(width):
                a, b, c, d = w[j, k], w[j + 1, k], w[j + 2, k], w[j + 3, k]
                p, q, r, s = zs[0, k], zs[1, k], zs[2, k], zs[3, k]
                p0, p1, p2, p3 = p0 + p * a, p1 + p * b, p2 + p * c, p3 + p * d
                q0, q1, q2, q3 = q0 + q * a, q1 + q * b, q2 + q * c, q3 + q * d
                r0, r1, r2, r3 = r0 + r * a, r1 + r * b, r2 + r * c, r3 + r * d
                s0, s1, s2, s3 = s0 + s * a, s1 + s * b, s2 + s * c, s3 + s * d
        outs[0, j], outs[0, j + 1], outs[0, j + 2], outs[0, j + 3] = p0, p1, p2, p3
        outs[1, j], outs[1, j + 1], outs[1, j + 2], outs[1, j + 3] = q0, q1, q2, q3
        outs[2, j], outs[2, j + 1], outs[2, j + 2], outs[2, j + 3] = r0, r1, r2, r3
        outs[3, j], outs[3, j + 1], outs[3, j + 2], outs[3, j + 3] = s0, s1, s2, s3
    for j in range(whole, len(w)):
        for row in range(rows):
            p0 = _ZERO
            for k in range(width):
                p0 += w[j, k] * zs[row, k]
            outs[row, j] = p0


@numba.njit(inline="always")
def _tokens_at(step: int, way: int, rows: np.ndarray, pointers: np.ndarray, out: np.ndarray) -> int:
    """Put in `out` the token of each row that is long enough for this step, and count them."""
    count = 0
    for row in rows:
        if step < pointers[row + 1] - pointers[row]:
            out[count] = pointers[row + 1] - 1 - step if way else pointers[row] + step
            count += 1
    return count


@kernel
def forward(
    jobs: np.ndarray,
    order: np.ndarray,
    pointers: np.ndarray,
    weights: np.ndarray,
    projected: np.ndarray,
    places: np.ndarray,
    gates: np.ndarray,
    cells: np.ndarray,
    hidden: np.ndarray,
) -> None:
    """Fill `gates`, `cells` and `hidden`."""
    size = weights.shape[2]
    # σ(z) = ½·tanh(½·z) + ½, so one loop activates all four gates.
    scale = np.full(4 * size, _HALF)
    scale[2 * size : 3 * size] = _ONE
    zeros, tokens = np.zeros(size, np.float32), np.empty(BLOCK, np.int64)
    for job in jobs:
        way, rows = job[0], order[job[1] : job[2]]
        w = weights[rows[0] % len(weights), way]
        zs, hs = np.zeros((BLOCK, 4 * size), np.float32), np.zeros((BLOCK, size), np.float32)
        for step in range(pointers[rows[0] + 1] - pointers[rows[0]]):
            count = _tokens_at(step, way, rows, pointers, tokens)
            for n in range(count):
                x = projected[places[tokens[n]], way]
                for k in range(4 * size):
                    zs[n, k] = x[k]
            _add_products(zs, hs, w, count)
            for n in range(count):
                t = tokens[n]
                gate, c, h = gates[t, way], cells[t, way], hidden[t, way]
                before = cells[t + 1 if way else t - 1, way] if step else zeros
                for k in range(4 * size):
                    gate[k] = scale[k] * _tanh(scale[k] * zs[n, k]) + (_ONE - scale[k])
                i, f, g, o = gate[:size], gate[size:], gate[2 * size :], gate[3 * size :]
                for k in range(size):
                    c[k] = f[k] * before[k] + i[k] * g[k]
                for k in range(size):
                    h[k] = hs[n, k] = o[k] * _tanh(c[k])


@kernel
def backward(
    jobs: np.ndarray,
    order: np.ndarray,
    pointers: np.ndarray,
    weights: np.ndarray,
    gates: np.ndarray,
    cells: np.ndarray,
    hidden: np.ndarray,
    d_hidden: np.ndarray,
) -> None:
    """Overwrite `gates` with the gradient of their inputs, and `cells` with each step's h_{t−1}."""
    size = weights.shape[2]
    zeros, tokens = np.zeros(size, np.float32), np.empty(BLOCK, np.int64)
    for job in jobs:
        way, rows = job[0], order[job[1] : job[2]]
        w = weights[rows[0] % len(weights), way]
        # Until a shorter row's last step is reached, its zero dz keeps its dh at zero.
        dzs = np.zeros((BLOCK, 4 * size), np.float32)
        dhs, dcs = np.zeros((BLOCK, size), np.float32), np.zeros((BLOCK, size), np.float32)
        for step in range(pointers[rows[0] + 1] - pointers[rows[0]] - 1, -1, -1):
            count = _tokens_at(step, way, rows, pointers, tokens)
            for n in range(count):
                t, dz, dh, dc = tokens[n], dzs[n], dhs[n], dcs[n]
                earlier = t + 1 if way else t - 1
                c_before = cells[earlier, way] if step else zeros
                h_before = hidden[earlier, way] if step else zeros
                gate, c, from_above = gates[t, way], cells[t, way], d_hidden[t, way]
                i, f, g, o = gate[:size], gate[size:], gate[2 * size :], gate[3 * size :]
                di, df, dg, do = dz[:size], dz[size:], dz[2 * size :], dz[3 * size :]
                # Short loops over few arrays each, which the compiler can prove safe to vectorize.
                for k in range(size):
                    dh[k] += from_above[k]
                for k in range(size):
                    squashed = _tanh(c[k])
                    do[k] = dh[k] * squashed * o[k] * (_ONE - o[k])
                    dc[k] += dh[k] * o[k] * (_ONE - squashed * squashed)
                for k in range(size):
                    di[k] = dc[k] * g[k] * i[k] * (_ONE - i[k])
                    dg[k] = dc[k] * i[k] * (_ONE - g[k] * g[k])
                for k in range(size):
                    df[k] = dc[k] * c_before[k] * f[k] * (_ONE - f[k])
                    dc[k] *= f[k]
                for k in range(4 * size):
                    gate[k] = dz[k]
                for k in range(size):
                    c[k] = h_before[k]
            _set_products(dhs, w, dzs, count)
