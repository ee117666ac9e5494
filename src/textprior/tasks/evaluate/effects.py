"""What a number or a date does to any model's probabilities: its partial dependence."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from textprior.features.numbers import cycles_of, knots_of
from textprior.inference.dataset import Dataset
from textprior.inference.dates import DAY
from textprior.inference.featurizers.number import CYCLES, calendar
from textprior.training.trained import Trained

_POINTS = 12
_ROWS, _ROWS_SCORED = (8, 48), 4_000  # for one point, and for all
_WEEK, _MONTH = 7 * DAY, 365.25 * DAY / 12


@dataclass(frozen=True)
class Effect:
    """The mean probabilities of some rows, with one column set to each point of a grid.

    along: "value"; "date", in seconds; or "hour", "weekday" (Monday is 0) or "month" (from 0).
    probabilities: (points, classes). missing: (classes,), where some training rows lacked it.
    """

    column: str
    along: str
    grid: np.ndarray
    probabilities: np.ndarray
    missing: np.ndarray | None = None


def number_effects(trained: Trained, data: Dataset) -> list[Effect]:
    """The curves of each column that varies in these rows."""
    grids = [(name, *grid) for name in data.numbers for grid in _grids(name, data)]
    count = np.clip(_ROWS_SCORED // (sum(len(grid) for *_, grid in grids) or 1), *_ROWS)
    order, effects = np.random.default_rng(0).permutation(len(data)), []
    for name, along, grid in grids:
        rows = order[~np.isnan(data.numbers[name][order])][:count]
        values = _moved(data.numbers[name][rows], along, grid[:, None])
        gaps = along in ("value", "date") and trained.summary["fields"][name]["unseen"] > 0
        values = np.vstack([values, np.full((int(gaps), len(rows)), np.nan)])
        copies = data.take(np.tile(rows, len(values)))
        copies = replace(copies, numbers=copies.numbers | {name: values.ravel()})
        means = trained.probabilities(copies).reshape(*values.shape, -1).mean(axis=1)
        effects.append(Effect(name, along, grid, means[: len(grid)], means[-1] if gaps else None))
    return effects


def _grids(column: str, data: Dataset) -> Iterator[tuple[str, np.ndarray]]:
    known = data.numbers[column][~np.isnan(data.numbers[column])]
    if len(known) and known.min() < known.max():
        yield "date" if column in data.dates else "value", knots_of(known, _POINTS - 1)
        for cycle in cycles_of(known) if column in data.dates else ():
            yield cycle, np.unique(calendar(known, cycle))[:: 1 + (CYCLES[cycle] > _POINTS)]


def _moved(values: np.ndarray, along: str, grid: np.ndarray) -> np.ndarray:
    """(points, rows). Dates move by whole weeks where they can, which keeps weekday and hour."""
    if along in ("hour", "weekday"):
        return values + (grid - calendar(values, along)) * (3600 if along == "hour" else DAY)
    if along == "month":
        years = values.astype("datetime64[s]").astype("datetime64[Y]").astype("datetime64[s]")
        grid = years.astype(np.int64) + (grid + 0.5) * _MONTH
    elif along == "value" or np.ptp(grid) < _POINTS * _WEEK:
        return grid + 0 * values
    return values + np.round((grid - values) / _WEEK) * _WEEK
