"""A number as a straight line and as bends; a date as those, and as its place in the calendar."""

from dataclasses import dataclass, field

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.dates import DAY
from textprior.inference.featurizers.base import FeatureBlock, Featurizer

CYCLES = {"hour": 24, "weekday": 7, "month": 12}


@dataclass(frozen=True, eq=False)
class Number(Featurizer):
    """The features are the value, a ramp from each knot to the next, an indicator for each step
    of each of a date's `cycles`, and last, one that says "missing".

    Ramps are nested bins with soft edges. Beyond the outer knots nothing changes, so an extreme
    value counts as the nearest usual one. Each feature is less its `centre` and times its `scale`:
    zeros stand for an average row, and a missing value has zeros but for the last.
    """

    kind = "number"
    knots: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    cycles: list[str] = field(default_factory=list)

    def transform(self, data: Dataset) -> FeatureBlock:
        values = data.numbers[self.column]
        features = (self.raw(values) - self.centre) * self.scale
        features[np.isnan(values), :-1] = 0
        return FeatureBlock(features)

    def raw(self, values: np.ndarray) -> np.ndarray:
        knots = self.knots
        within = np.minimum(np.maximum(values, knots[0]), knots[-1])[:, None]
        parts = [
            (within - knots[0]) / (knots[-1] - knots[0] or 1),
            np.minimum(np.maximum(within, knots[:-1]), knots[1:]) - knots[:-1],
            *(calendar(values, name)[:, None] == np.arange(CYCLES[name]) for name in self.cycles),
            np.isnan(within),
        ]
        parts[1] /= knots[1:] - knots[:-1]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def spans(self) -> dict[str, np.ndarray]:
        """The features of each part."""
        sizes = {"value": 1, "ramps": len(self.knots) - 1}
        sizes |= {name: CYCLES[name] for name in self.cycles} | {"missing": 1}
        ends = np.cumsum(list(sizes.values()))
        return dict(zip(sizes, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))


def calendar(seconds: np.ndarray, cycle: str) -> np.ndarray:
    """The hour, weekday (Monday is 0) or month (January is 0) in UTC; NaN stays."""
    if cycle == "hour":
        return np.floor(seconds / 3600) % 24
    days = np.floor(seconds / DAY)
    if cycle == "weekday":
        return (days + 3) % 7
    known = np.where(np.isnan(days), 0, days).astype(np.int64)
    return known.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12 + 0 * days
