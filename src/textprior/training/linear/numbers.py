"""Numbers and dates as features of `linear`."""

from dataclasses import replace

import numpy as np

from textprior.features.numbers import fit_number
from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.number import Number
from textprior.solver.relevance import relevance
from textprior.training.base import Task

_MOST_CELLS = 10_000_000  # rows × classes, and rows × features


def scaled_numbers(data: Dataset, task: Task) -> dict[str, Number]:
    """The value, the ramps and each cycle, scaled by how far the labels bear them out.

    One penalty serves all features, so a part of mere noise gets a scale of zero.
    """
    numbers = [one for name in data.numbers if (one := fit_number(name, data))]
    if not numbers:
        return {}
    starts = np.cumsum([0, *(len(one.scale) for one in numbers)])
    order = np.random.default_rng(task.seed).permutation(len(data))
    rows = data.take(order[: _MOST_CELLS // max(starts[-1], task.n_classes)])
    X = np.hstack([one.transform(rows).values for one in numbers])
    labels = task.objective.indicators(rows.y, np.ones(len(rows))).toarray()
    groups = [
        s + span for one, s in zip(numbers, starts, strict=False) for span in one.spans().values()
    ]
    kinds = [kind for one in numbers for kind in one.spans()]
    variances = relevance(X, labels, rows.w, groups, kinds, rows.y.ndim == 1)
    # Longer rows would only slow the solver down.
    spreads = np.repeat(np.sqrt(variances).clip(max=1), list(map(len, groups))).astype(np.float32)
    scaled = {}
    for one, own in zip(numbers, np.split(spreads, starts[1:-1]), strict=True):
        own[-1] = own.any()  # beside any effect, "missing" needs a weight to say "none of it"
        scaled[one.column] = replace(one, scale=one.scale * own)
    return scaled
