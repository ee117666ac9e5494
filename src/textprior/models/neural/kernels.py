"""The LSTM recurrence on a CPU, compiled: one row and direction at a time.

A row's weights stay in the core's cache from its first token to its last, so weights of its own
cost no more than shared ones, and nothing is padded. With H units a direction:

    projected (inputs, 2, 4H)   W·x + b, gates in torch's order: input, forget, cell, output
    places    (tokens,)         each token's row of `projected`
    pointers  (rows + 1,)       where each row's tokens start
    weights   (1 or rows, 2, H, 4H)
    gates     (tokens, 2, 4H), cells and hidden (tokens, 2, H)

A job is 2·row + direction. Jobs write to separate places, so threads may share the arrays.
"""

import numba
import numpy as np
from numpy.polynomial import Polynomial

from textprior.solver.compiled import kernel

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
def _add_product(total: np.ndarray, h: np.ndarray, w: np.ndarray) -> None:
    """total += h·w, four rows of w to each pass over the total."""
    whole = len(h) // 4 * 4
    for j in range(0, whole, 4):
        a, b, c, d = h[j], h[j + 1], h[j + 2], h[j + 3]
        for k in range(len(total)):
            total[k] += a * w[j, k] + b * w[j + 1, k] + c * w[j + 2, k] + d * w[j + 3, k]
    for j in range(whole, len(h)):
        for k in range(len(total)):
            total[k] += h[j] * w[j, k]


@kernel
def forward(
    jobs: np.ndarray,
    projected: np.ndarray,
    places: np.ndarray,
    pointers: np.ndarray,
    weights: np.ndarray,
    gates: np.ndarray,
    cells: np.ndarray,
    hidden: np.ndarray,
) -> None:
    """Fill `gates`, `cells` and `hidden`."""
    size = weights.shape[2]
    # σ(z) = ½·tanh(½·z) + ½, so one loop activates all four gates.
    scale = np.full(4 * size, _HALF)
    scale[2 * size : 3 * size] = _ONE
    zeros, z = np.zeros(size, np.float32), np.empty(4 * size, np.float32)
    for job in jobs:
        row, way = job // 2, job % 2
        w = weights[row % len(weights), way]
        h, c = zeros, zeros
        for step in range(pointers[row + 1] - pointers[row]):
            t = pointers[row + 1] - 1 - step if way else pointers[row] + step
            x, gate = projected[places[t], way], gates[t, way]
            for k in range(4 * size):
                z[k] = x[k]
            _add_product(z, h, w)
            for k in range(4 * size):
                gate[k] = scale[k] * _tanh(scale[k] * z[k]) + (_ONE - scale[k])
            i, f, g, o = gate[:size], gate[size:], gate[2 * size :], gate[3 * size :]
            before, c, h = c, cells[t, way], hidden[t, way]
            for k in range(size):
                c[k] = f[k] * before[k] + i[k] * g[k]
            for k in range(size):
                h[k] = o[k] * _tanh(c[k])


@kernel
def _set_product(out: np.ndarray, w: np.ndarray, z: np.ndarray) -> None:
    """out = w·z, four rows of w to each pass over z."""
    whole = len(out) // 4 * 4
    for j in range(0, whole, 4):
        a = b = c = d = _ZERO
        for k in range(len(z)):
            a += w[j, k] * z[k]
            b += w[j + 1, k] * z[k]
            c += w[j + 2, k] * z[k]
            d += w[j + 3, k] * z[k]
        out[j], out[j + 1], out[j + 2], out[j + 3] = a, b, c, d
    for j in range(whole, len(out)):
        a = _ZERO
        for k in range(len(z)):
            a += w[j, k] * z[k]
        out[j] = a


@kernel
def backward(
    jobs: np.ndarray,
    pointers: np.ndarray,
    weights: np.ndarray,
    gates: np.ndarray,
    cells: np.ndarray,
    hidden: np.ndarray,
    d_hidden: np.ndarray,
) -> None:
    """Overwrite `gates` with the gradient of their inputs, and `cells` with each step's h_{t−1}."""
    size = weights.shape[2]
    zeros, dz = np.zeros(size, np.float32), np.empty(4 * size, np.float32)
    di, df, dg, do = dz[:size], dz[size:], dz[2 * size :], dz[3 * size :]
    for job in jobs:
        row, way = job // 2, job % 2
        w = weights[row % len(weights), way]
        dh, dc = zeros.copy(), zeros.copy()
        for step in range(pointers[row + 1] - pointers[row] - 1, -1, -1):
            t = pointers[row + 1] - 1 - step if way else pointers[row] + step
            earlier = t + 1 if way else t - 1
            c_before = cells[earlier, way] if step else zeros
            h_before = hidden[earlier, way] if step else zeros
            gate, c, from_above = gates[t, way], cells[t, way], d_hidden[t, way]
            i, f, g, o = gate[:size], gate[size:], gate[2 * size :], gate[3 * size :]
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
            _set_product(dh, w, dz)
