"""The target of a model that predicts a number, from its probabilities for bins of values."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NoReturn

import numpy as np

from textprior.inference.targets import Target
from textprior.runtime.errors import InputError, Parameter


@dataclass
class ValueTarget(Target):
    """The classes are bins of the value, lowest first, and `values` are their means.

    quantiles: (bins, points): evenly spaced quantiles of the training values in each bin.
    by_median: whether the estimate is the median, which suits MAE, and not the mean.
    tail: the range leaves out this much of the probability at each end.
    """

    kind: ClassVar[str] = "value"

    quantiles: np.ndarray = field(kw_only=True)
    by_median: bool = field(default=False, kw_only=True)
    tail: float = field(default=0.1, kw_only=True)

    def mean(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the mean of each row's distribution, within the range of training's values."""
        return np.clip(probabilities @ self.values, self.quantiles[0, 0], self.quantiles[-1, -1])

    def quantile(self, probabilities: np.ndarray, level: float) -> np.ndarray:
        """Return the value below which each row has this much of its probability."""
        totals = np.cumsum(probabilities, axis=1)
        bins = np.minimum(np.sum(totals < level, axis=1), len(self.classes) - 1)
        rows = np.arange(len(bins))
        own = probabilities[rows, bins]
        into_bin = np.clip((level - totals[rows, bins] + own) / np.maximum(own, 1e-300), 0, 1)
        places = into_bin * (self.quantiles.shape[1] - 1)
        below = np.minimum(places.astype(int), self.quantiles.shape[1] - 2)
        low, high = self.quantiles[bins, below], self.quantiles[bins, below + 1]
        return low + (places - below) * (high - low)

    def predict(self, probabilities: np.ndarray) -> np.ndarray:
        return self.quantile(probabilities, 0.5) if self.by_median else self.mean(probabilities)

    def ranges(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the low and the high end of each row's range, which holds its estimate."""
        estimates = self.predict(probabilities)
        low = np.minimum(self.quantile(probabilities, self.tail), estimates)
        high = np.maximum(self.quantile(probabilities, 1 - self.tail), estimates)
        return low, high

    def uncertainty(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the spread over the bins, from 0 for one bin to 1 for the two furthest."""
        places = np.linspace(-1, 1, len(self.classes))
        return np.sqrt(np.maximum(probabilities @ places**2 - (probabilities @ places) ** 2, 0))

    def columns(
        self, probabilities: np.ndarray, top: int | None = None, novelty: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        if top is not None:
            _refuse("top")
        low, high = self.ranges(probabilities)
        return {"prediction": self.predict(probabilities), "low": low, "high": high}

    def classes_in(self, predictions: np.ndarray) -> list[Any]:
        bins = np.searchsorted(self.quantiles[1:, 0], predictions, side="right")
        return self.labels_of(bins).tolist()

    def common_names(self) -> list[str]:
        return ["low", "high"]

    def with_threshold(self, threshold: float) -> NoReturn:
        _refuse("threshold")

    def describe(self) -> dict[str, Any]:
        estimate = "median" if self.by_median else "mean"
        limits = [float(self.quantiles[0, 0]), float(self.quantiles[-1, -1])]
        return {**super().describe(), "estimate": estimate, "limits": limits}


def _refuse(parameter: str) -> NoReturn:
    raise InputError(
        Parameter(parameter), " means nothing with a number to predict. Use its low and high."
    )
