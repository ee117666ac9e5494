"""Where a number or a date lay in training, and which new values lie far from there."""

from typing import Any

import numpy as np

from textprior.inference.dataset import Dataset

_SHARES = (0.01, 0.1, 0.9, 0.99)


def number_facts(column: str, data: Dataset) -> dict[str, Any]:
    """For a model's summary. `unseen` is the share missing, as a field's includes its blanks."""
    values = data.numbers[column]
    known = values[~np.isnan(values)]
    found = np.quantile(known, _SHARES, method="inverted_cdf").tolist() if len(known) else None
    return {
        "kind": "date" if column in data.dates else "number",
        "categories": None,
        "unseen": float(np.isnan(values).mean()),
        "quantiles": found,
    }


def usual_range(facts: dict[str, Any]) -> tuple[float, float]:
    low, *_, high = facts["quantiles"]
    return low, high


def far_counts(facts: dict[str, Any], values: np.ndarray) -> np.ndarray:
    """How many values are outside the usual range, in the lowest tenth, and in the highest.

    New dates are always later than training's, so they may be off by half of its span.
    """
    if facts["quantiles"] is None:
        return np.zeros(3, int)
    lowest, low, high, highest = facts["quantiles"]
    if facts["kind"] == "date":
        slack = (highest - lowest) / 2
        lowest, low, high, highest = lowest - slack, -np.inf, np.inf, highest + slack
    tests = (values < lowest) | (values > highest), values < low, values > high
    return np.count_nonzero(tests, axis=1)
