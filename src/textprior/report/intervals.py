"""95% confidence intervals, from sums that can be kept batch by batch."""

from collections.abc import Mapping

import numpy as np

from textprior.evaluation.metrics import macro_f1

Interval = tuple[float, float]

_Z = 1.96
_RESAMPLES = 200


def share_interval(hits: float, rows: float) -> Interval:
    """Wilson's interval, which stays inside [0, 1] and has width when every row is a hit."""
    middle = (hits + _Z**2 / 2) / (rows + _Z**2)
    reach = _Z * np.sqrt(hits * (rows - hits) / rows + _Z**2 / 4) / (rows + _Z**2)
    return float(max(middle - reach, 0)), float(min(middle + reach, 1))


def moments(values: np.ndarray) -> np.ndarray:
    """(count, Σx, Σx²), which add across batches."""
    return np.array([len(values), values.sum(), values @ values])


def mean_interval(sums: np.ndarray) -> Interval | None:
    """The normal interval for the mean of values that are never negative, from `moments`."""
    count, total, squares = sums
    if count < 2:
        return None
    mean = total / count
    reach = _Z * np.sqrt(max(squares / count - mean**2, 0) / (count - 1))
    return float(max(mean - reach, 0)), float(mean + reach)


def macro_f1_interval(pairs: Mapping[tuple[int, int], int]) -> Interval | None:
    """± the bootstrap's spread. Resampling rows is one multinomial draw of the confusion cells."""
    truth, predicted = np.array(list(pairs)).T
    counts = np.array(list(pairs.values()))
    random, rows = np.random.default_rng(0), counts.sum()
    draws = (random.multinomial(rows, counts / rows) for _ in range(_RESAMPLES))
    reach = _Z * np.std([macro_f1(predicted, truth, draw) for draw in draws])
    value = macro_f1(predicted, truth, counts)
    return (float(max(value - reach, 0)), float(min(value + reach, 1))) if reach else None
