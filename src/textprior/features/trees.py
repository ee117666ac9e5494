"""What trees may ask about a row, and the bins in which they look for thresholds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from textprior.features.numbers import cycles_of, knots_of
from textprior.inference.categories import Categories
from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.trees import Input, Trees, read_inputs

_ROWS_A_BIN, _BINS = 20, (8, 80)  # a bin's number must fit a byte, with up to three knots to each
_MOST_IDS, _FEWEST_ROWS, _LEAST_SHARE = 64, 20, 0.01


@dataclass(frozen=True)
class Binning:
    """For each input: what stands in for a missing value, and the thresholds between its bins."""

    inputs: list[Input]
    usual: np.ndarray
    thresholds: list[np.ndarray]

    @classmethod
    def fit(cls, data: Dataset, categories: dict[str, Categories]) -> Self:
        """Every number, with a date's cycles, and the commonest ids of the fields."""
        inputs: list[Input] = []
        for name, values in data.numbers.items():
            known = values[~np.isnan(values)]
            cycles = cycles_of(known) if name in data.dates and len(known) else []
            inputs += [[name, part] for part in ("value", "missing", *cycles) if len(known)]
        inputs += _common_ids(data, categories)
        spaces = int(np.clip(len(data) // _ROWS_A_BIN, *_BINS))
        kept, usual, thresholds = [], [], []
        for one, values in zip(inputs, read_inputs(inputs, data).T, strict=True):
            known = np.sort(values[~np.isnan(values)])
            knots = knots_of(known, spaces)
            if len(knots := knots[knots < known[-1]]):
                above = known[np.searchsorted(known, knots, side="right")]
                kept.append(one)
                usual.append(known[len(known) // 2] if one[0] in data.numbers else 0.0)
                thresholds.append(knots / 2 + above / 2)
        return cls(kept, np.array(usual), thresholds)

    def bins(self, data: Dataset) -> np.ndarray:
        """(inputs, rows): how many of its thresholds each value is above."""
        values = read_inputs(self.inputs, data)
        values = np.where(np.isnan(values), self.usual, values).T
        return np.array(list(map(np.searchsorted, self.thresholds, values)), np.uint8)

    def trees(self, asked: np.ndarray, cuts: np.ndarray, bins: np.ndarray) -> Trees:
        """The trees that ask whether `bins[asked] > cuts`. They read only the inputs asked."""
        used, places = np.unique(asked, return_inverse=True)
        pairs = list(zip(asked.flat, cuts.flat, strict=True))
        thresholds = np.reshape([self.thresholds[one][cut] for one, cut in pairs], asked.shape)
        shares = np.reshape([np.mean(bins[one] > cut) for one, cut in pairs], asked.shape)
        inputs = [self.inputs[one] for one in used]
        return Trees("", inputs, self.usual[used], places.reshape(asked.shape), thresholds, shares)


def _common_ids(data: Dataset, categories: dict[str, Categories]) -> list[Input]:
    least, found = max(_FEWEST_ROWS, _LEAST_SHARE * len(data)), []
    for name, seen in categories.items():
        counts = np.bincount(seen.codes(data.fields[name])[1])
        evenness = np.minimum(counts, len(data) - counts)
        found += [(-evenness[i], name, seen.names[i]) for i in np.flatnonzero(evenness >= least)]
    return [[name, value] for _, name, value in sorted(found)[:_MOST_IDS]]
