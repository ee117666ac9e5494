"""What is more than luck: 95% intervals from sums that add up over batches, and a sign test."""

from collections.abc import Mapping

import numpy as np
from scipy.special import bdtrc

from textprior.validation.metrics import f1_scores, macro_f1

Interval = tuple[float, float]

_Z = 1.96
_RESAMPLES = 200


def share_interval(hits: float, rows: float) -> Interval:
    """Wilson's interval, which stays inside [0, 1] and has width when every row is a hit."""
    middle = (hits + _Z**2 / 2) / (rows + _Z**2)
    reach = _Z * np.sqrt(hits * (rows - hits) / rows + _Z**2 / 4) / (rows + _Z**2)
    return float(max(middle - reach, 0)), float(min(middle + reach, 1))


def ratio_terms(earned: np.ndarray, possible: np.ndarray) -> np.ndarray:
    """(rows, 6): what each row adds to a score Σ earned / Σ possible, such as micro-F1."""
    a, b = earned.astype(float), possible.astype(float)
    return np.column_stack([b > 0, a, b, a * a, a * b, b * b])


def ratio(sums: np.ndarray) -> tuple[float, float]:
    """From summed `ratio_terms`: the score, and how many right-or-wrong rows are as precise.

    That number comes from the delta method. For accuracy it is the number of rows.
    """
    rows, a, b, aa, ab, bb = sums.tolist()
    if not b:
        return 0.0, 0.0
    score = a / b
    variance = (aa - 2 * score * ab + score**2 * bb) / b**2
    return score, min(score * (1 - score) / variance, b) if variance > 1e-15 else rows


def ratio_interval(sums: np.ndarray) -> Interval | None:
    score, rows = ratio(sums)
    return share_interval(score * rows, rows) if rows else None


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
    values = [macro_f1(predicted, truth, draw) for draw in draws]
    return _around(macro_f1(predicted, truth, counts), values)


def label_f1_interval(counts: np.ndarray) -> Interval | None:
    """Of macro-F1 over several labels, by a Poisson bootstrap that takes them as independent.

    counts: (3, labels): the right predictions, true rows and predicted rows of each.
    """
    counts = counts[:, counts.any(axis=0)]
    if not counts.size:
        return None
    cells = np.array([counts[0], counts[1] - counts[0], counts[2] - counts[0]])
    hits, missed, extra = np.random.default_rng(0).poisson(
        cells[:, None], (3, _RESAMPLES, cells.shape[1])
    )
    present = np.maximum(np.count_nonzero(hits + missed + extra, axis=1), 1)
    values = f1_scores(hits, hits + missed, hits + extra).sum(axis=1) / present
    return _around(float(f1_scores(*counts).mean()), list(values))


def _around(value: float, resampled: list[float]) -> Interval | None:
    reach = _Z * np.std(resampled)
    return (float(max(value - reach, 0)), float(min(value + reach, 1))) if reach else None


def sign_test(first_correct: np.ndarray, second_correct: np.ndarray) -> float:
    """One-sided p-value that the first is better, from the rows that only one gets right."""
    wins = int(np.sum(first_correct & ~second_correct))
    losses = int(np.sum(second_correct & ~first_correct))
    return float(bdtrc(wins - 1, wins + losses, 0.5)) if wins else 1.0
