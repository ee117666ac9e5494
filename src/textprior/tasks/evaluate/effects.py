"""What each number, date and category does to a model's answers, for the report."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from textprior.features.numbers import cycles_of, knots_of
from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset, objects
from textprior.inference.dates import DAY
from textprior.inference.featurizers.number import CYCLES, calendar
from textprior.inference.model import CategoryMap
from textprior.report.results import LearntCategories
from textprior.training.trained import Trained

_POINTS = 12
_ROWS, _ROWS_SCORED = (8, 48), 4_000  # for one point, and for all
_WEEK, _MONTH = 7 * DAY, 365.25 * DAY / 12
_MOST_POINTS = 400
_MOST_POINTS_IN_EPOCH = 150
_TEXTS, _CHARACTERS = 3, 80  # on which each category is tried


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
        gaps = along in ("value", "date") and trained.summary.fields[name]["unseen"] > 0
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


def learnt_categories(
    trained: Trained, name: str, found: CategoryMap, sample: Dataset
) -> LearntCategories | None:
    """None where the field's categories do not differ."""
    if len(found.names) < 2 or not np.ptp(found.vectors, axis=0).any():
        return None
    seen, history = trained.categories[name], found.history
    shown, epochs = _commonest(seen, found, _MOST_POINTS), {}
    if len(history) > 1 and len(history[-1].names) > 1:
        for epoch in sorted({1, 2, min(4, len(history) - 1), len(history)}):
            epochs[epoch] = _commonest(seen, history[epoch - 1], _MOST_POINTS_IN_EPOCH)
    names = list(dict.fromkeys(one for map_ in (shown, *epochs.values()) for one in map_.names))
    rows = dict(zip(names, seen.counts_of(names).tolist(), strict=True))
    leans = _leans(trained, name, names, sample)
    ends = (trained.labels.names[0], trained.labels.names[-1]) if leans else None
    return LearntCategories(len(found.names), shown, epochs, rows, leans, ends)


def _commonest(seen: Categories, found: CategoryMap, count: int) -> CategoryMap:
    kept = np.argsort(-seen.counts_of(found.names), kind="stable")[:count]
    mixed = found.gamma is not None and found.gamma.shape[1] > 1
    gamma = np.asarray(found.gamma)[kept] if mixed else None
    return CategoryMap([found.names[i] for i in kept], found.vectors[kept], gamma)


def _leans(trained: Trained, name: str, categories: list[str], sample: Dataset) -> dict[str, int]:
    """From 0 to 4, how each category alone moves a few texts along the classes' order, if any."""
    labels = trained.labels
    if not (labels.is_binary or labels.describe()["ordered"]):
        return {}
    cells, each = [(), *((category,) for category in categories)], min(_TEXTS, len(sample))
    rows = sample.blank(*sample.metadata).take(np.tile(np.arange(each), len(cells)))
    rows = replace(
        rows,
        texts={
            key: objects([text[:_CHARACTERS] for text in own]) for key, own in rows.texts.items()
        },
        fields=rows.fields | {name: objects(cells).repeat(each)},
    )
    places = (trained.probabilities(rows) @ np.arange(len(labels))).reshape(-1, each).mean(axis=1)
    leans = places[1:] - places[0]
    usual = np.quantile(np.abs(leans), 0.9)
    if usual < 1e-4:
        return {}
    steps = np.digitize(leans / usual, [-0.6, -0.2, 0.2, 0.6])
    return dict(zip(categories, steps.tolist(), strict=True))
