"""The leaves that a row reaches in trees over its numbers, dates and common categories."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.inference.featurizers.base import FeatureBlock, Featurizer, Parts
from textprior.inference.featurizers.number import calendar
from textprior.inference.sparse import SparseMatrix

Input = Sequence[str]
"""A column, and what is read of it: an id of a field, or "value", "missing" or a date's cycle."""


@dataclass(frozen=True, eq=False)
class Trees(Featurizer):
    """Oblivious trees, which ask one question a level, so that a leaf's number is its answers.

    They read several columns, and their own `column` is empty.
    usual: (inputs,) what stands in for a missing value.
    asked, thresholds: (trees, depth): is this input above this threshold?
    shares: (trees, depth): how many of the training rows said yes.
    """

    kind = "trees"
    inputs: list[Input]
    usual: np.ndarray
    asked: np.ndarray
    thresholds: np.ndarray
    shares: np.ndarray

    def transform(self, data: Dataset) -> FeatureBlock:
        leaves = self.leaves(self._values(data))
        rows, trees = leaves.shape
        ones, pointers = np.ones(leaves.size, np.float32), np.arange(rows + 1) * trees
        shape = rows, trees << self.asked.shape[1]
        return FeatureBlock(SparseMatrix(ones, leaves.ravel(), pointers, shape))

    def leaves(self, values: np.ndarray) -> np.ndarray:
        """(rows, trees): the leaves of these (rows, inputs), numbered through all the trees."""
        leaves = np.arange(len(self.asked), dtype=np.int32)
        for asked, thresholds in zip(self.asked.T, self.thresholds.T, strict=True):
            leaves = 2 * leaves + (values[:, asked] > thresholds)
        return leaves

    def attribute(self, row: Dataset, block: FeatureBlock, weights: np.ndarray) -> Parts:
        """Shapley values of each tree's answers, an unknown answer being yes by its share.

        They are the integral of the tree's gradient, along the line from the shares to the
        answers (Owen, 1972). That is a polynomial, which a few Gauss points integrate exactly.
        """
        trees, depth = self.asked.shape
        answers = self._values(row)[0, self.asked] > self.thresholds
        moved, table = answers - self.shares, weights.reshape(trees, -1)
        values = np.zeros((trees, depth))
        for point, weight in zip(*np.polynomial.legendre.leggauss(depth), strict=True):
            between = self.shares + moved * (point + 1) / 2
            for level, own in enumerate(np.eye(depth, dtype=bool)):
                yes, no = (leaf_chances(np.where(own, said, between)) for said in (1, 0))
                values[:, level] += weight / 2 * moved[:, level] * ((yes - no) * table).sum(axis=1)
        # Training makes each tree's mean zero, but for rounding.
        values += (leaf_chances(self.shares) * table).sum(axis=1, keepdims=True) / depth
        parts = dict.fromkeys((column for column, _ in self.inputs), 0.0)
        for place, value in enumerate(np.bincount(self.asked.ravel(), values.ravel())):
            parts[self.inputs[place][0]] += float(value)
        return parts

    def _values(self, data: Dataset) -> np.ndarray:
        values = read_inputs(self.inputs, data)
        return np.where(np.isnan(values), self.usual, values)


def read_inputs(inputs: Sequence[Input], data: Dataset) -> np.ndarray:
    """(rows, inputs)"""
    values = np.empty((len(inputs), len(data)))
    for place, (column, part) in enumerate(inputs):
        if column in data.fields:
            values[place] = [part in ids for ids in data.fields[column]]
        elif part == "value":
            values[place] = data.numbers[column]
        elif part == "missing":
            values[place] = np.isnan(data.numbers[column])
        else:
            values[place] = calendar(data.numbers[column], part)
    return values.T


def leaf_chances(yes: np.ndarray) -> np.ndarray:
    """(trees, leaves), from the (trees, depth) chances of a yes, taken as independent."""
    chances = np.ones((len(yes), 1))
    for level in yes.T:
        both = np.stack([1 - level, level], axis=1)
        chances = (chances[:, :, None] * both[:, None]).reshape(len(yes), -1)
    return chances
