"""Compiled loops over packed rows.

A packed row is 32-bit cells: its numbers of labels and of features, its weight, its labels, its
features, and their values. Rows laid end to end need no index, so pieces of files can be joined.
"""

from typing import Any

import numpy as np

from textprior.inference.fast.instructions import prefetch
from textprior.solver.compiled import kernel, unsigned

_HEAD, _LINE = 3, 16  # cells before a row's labels, and in a line of the cache
_f: Any = np.float32


@kernel
def pack(
    rows: Any, weights: Any, label_ends: Any, labels: Any, ends: Any, features: Any, values: Any
) -> Any:
    """(cells, where each row starts), for these `rows` of two sparse matrices."""
    starts = np.zeros(len(rows) + 1, np.int64)
    for place, row in enumerate(rows):
        size = _HEAD + label_ends[row + 1] - label_ends[row] + 2 * (ends[row + 1] - ends[row])
        starts[place + 1] = starts[place] + size
    cells = np.empty(starts[-1], np.int32)
    floats = cells.view(np.float32)
    for place, row in enumerate(rows):
        at, own = starts[place], label_ends[row + 1] - label_ends[row]
        count = ends[row + 1] - ends[row]
        cells[at], cells[at + 1], floats[at + 2] = own, count, weights[row]
        for label in range(own):
            cells[at + _HEAD + label] = labels[label_ends[row] + label]
        at += _HEAD + own
        for feature in range(count):
            cells[at + feature] = features[ends[row] + feature]
            floats[at + count + feature] = values[ends[row] + feature]
    return cells, starts


@kernel
def row_starts(cells: Any) -> Any:
    starts, count, at = np.empty(len(cells) // _HEAD, np.int64), 0, 0
    while at < len(cells):
        starts[count] = at
        count, at = count + 1, at + _HEAD + cells[at] + 2 * cells[at + 1]
    return starts[:count].copy()


@kernel
def _fetch_ahead(
    cells: Any, starts: Any, place: int, ends: Any, classes: Any, weights: Any, squares: Any
) -> None:
    """Nearly every read would miss the cache, and each of these needs the one before it."""
    if place + 3 < len(starts):
        for at in range(starts[place + 3], starts[place + 3] + 4 * _LINE, _LINE):
            prefetch(cells, at)
        first = starts[place + 2] + _HEAD + cells[starts[place + 2]]
        for at in range(first, first + cells[starts[place + 2] + 1]):
            prefetch(ends, cells[at])
            prefetch(squares, cells[at])
        first = starts[place + 1] + _HEAD + cells[starts[place + 1]]
        for at in range(first, first + cells[starts[place + 1] + 1]):
            low, high = ends[cells[at]], ends[cells[at] + 1]
            prefetch(weights, low)
            prefetch(weights, high - 1)
            prefetch(classes, low)


@kernel
def descend(
    cells: Any,
    starts: Any,
    ends: Any,
    classes: Any,
    weights: Any,
    squares: Any,
    width: int,
    exclusive: bool,
    rate: Any,
) -> None:
    """One step of logistic regression for each row, with Adagrad's step size for each feature.

    (ends, classes, weights): a sparse (features, width) table with sorted rows, of which only the
    stored weights move. squares: each feature's sum of squared gradients.
    """
    floats, one = cells.view(np.float32), unsigned(1)
    slopes, bits = np.empty(width, np.float32), np.empty(width, np.int32)
    powers, full = bits.view(np.float32), unsigned(width)
    for place, start in enumerate(starts):
        _fetch_ahead(cells, starts, place, ends, classes, weights, squares)
        own, count, weight = cells[start], cells[start + 1], floats[start + 2]
        first = start + _HEAD + own
        slopes[:] = 0
        for at in range(first, first + count):
            feature, value = unsigned(cells[unsigned(at)]), floats[unsigned(at + count)]
            low, high = unsigned(ends[feature]), unsigned(ends[feature + one])
            if high - low == full:
                for k in range(full):
                    slopes[k] += value * weights[low + k]
            else:
                for k in range(low, high):
                    slopes[unsigned(classes[k])] += value * weights[k]

        # exp(score − shift), as 2 to a whole power times a cubic, which can be vectorised.
        shift = slopes[cells[start + _HEAD]] if exclusive else _f(0)
        for k in range(full):
            power = min(max((slopes[k] - shift) * _f(1.442695), _f(-30)), _f(30)) + _f(127)
            whole = np.int32(power)
            rest = power - _f(whole)
            bits[k] = whole << 23
            slopes[k] = _f(1) + rest * (_f(0.695976) + rest * (_f(0.22494) + rest * _f(0.079083)))
        total = _f(0)
        for k in range(full):
            slopes[k] *= powers[k]
            total += slopes[k]
        if exclusive:
            total = _f(1) / total
            for k in range(full):
                slopes[k] *= total
        else:
            for k in range(full):
                slopes[k] /= _f(1) + slopes[k]
        for at in range(start + _HEAD, first):
            slopes[cells[at]] -= _f(1)
        square = _f(0)
        for k in range(full):
            square += slopes[k] * slopes[k]

        for at in range(first, first + count):
            feature, value = unsigned(cells[unsigned(at)]), floats[unsigned(at + count)] * weight
            low, high = unsigned(ends[feature]), unsigned(ends[feature + one])
            squares[feature] += value * value * square
            step = rate * value / _f(np.sqrt(squares[feature]))
            if high - low == full:
                for k in range(full):
                    weights[low + k] -= step * slopes[k]
            else:
                for k in range(low, high):
                    weights[k] -= step * slopes[unsigned(classes[k])]
