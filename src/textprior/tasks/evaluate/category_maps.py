"""What a model learnt about its commonest categories, for the report's maps."""

from dataclasses import replace

import numpy as np

from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset, objects
from textprior.inference.model import CategoryMap
from textprior.report.results import LearntCategories
from textprior.training.trained import Trained

_MOST_POINTS = 400
_MOST_POINTS_IN_EPOCH = 150
_TEXTS, _CHARACTERS = 3, 80  # on which each category is tried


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
    if labels.multilabel or (len(labels) > 2 and labels.values is None):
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
