"""Choosing a number's knots, and the cycles that a date has."""

from dataclasses import replace

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.dates import DAY
from textprior.inference.featurizers.number import Number, calendar

_ROWS_A_RAMP, _RAMPS = 60, (6, 24)
_TAIL = 0.005  # of the rows at each end, which lie beyond the knots
_LARGEST = 1e300  # so that the distance between two knots is finite
_SAMPLED_ROWS = 50_000
# A cycle that has not come round is only the trend again.
_DAYS_TO_COME_ROUND = {"hour": 1, "weekday": 7, "month": 330}


def fit_number(column: str, data: Dataset) -> Number | None:
    """None for a column that is the same in every row. The straight value has unit variance."""
    values = data.numbers[column]
    known = values[~np.isnan(values)]
    if not len(known) or (len(known) == len(values) and known.min() == known.max()):
        return None
    ramps = int(np.clip(len(known) // _ROWS_A_RAMP, *_RAMPS))
    cycles = cycles_of(known) if column in data.dates else []
    number = Number(column, knots_of(known, ramps), np.zeros(0), np.zeros(0), cycles)
    raw = number.raw(np.random.default_rng(0).permutation(known)[:_SAMPLED_ROWS])
    centre, scale = raw.mean(axis=0), np.ones(raw.shape[1], np.float32)
    scale[0] = 1 / max(raw[:, 0].std(), 0.01)
    return replace(number, centre=centre, scale=scale)


def knots_of(known: np.ndarray, spaces: int) -> np.ndarray:
    """Quantiles, in which a value that many rows share counts for one space only."""
    values, counts = np.unique(known.clip(-_LARGEST, _LARGEST), return_counts=True)
    if len(values) <= spaces + 1:
        return values
    heavy = counts > len(known) / spaces
    mass = np.cumsum(np.minimum(counts, len(known) / spaces))
    places = np.searchsorted(mass, np.linspace(_TAIL, 1 - _TAIL, spaces + 1) * mass[-1])
    # Such a value, often 0, may mean something else than the next one does.
    beside = np.flatnonzero(heavy)[:, None] + np.arange(2)
    return values[np.unique(np.append(places, beside).clip(max=len(values) - 1))]


def cycles_of(seconds: np.ndarray) -> list[str]:
    days = np.ptp(seconds) / DAY
    return [
        name
        for name, least in _DAYS_TO_COME_ROUND.items()
        if days >= least and np.ptp(calendar(seconds, name)) > 0
    ]
