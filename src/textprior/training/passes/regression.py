"""Sparse logistic regression over all rows: its weights, and merging those of several jobs."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from textprior.training.passes.kernels import descend

_FULL_FROM = 0.25  # of the classes: a feature that met so many gets a weight for each
_NEARLY_ZERO = np.float32(1e-12)  # SciPy would not store a zero
_SETTLING = 1.0  # how soon a job's steps on a feature reach where more of them would lead


class Step(NamedTuple):
    """Adagrad's rate, and the square that a feature starts with, which damps rare ones."""

    rate: float = 1.0
    damping: float = 1.0


class Change(NamedTuple):
    """What some rows added to the weights and to the squares."""

    weights: np.ndarray
    squares: np.ndarray
    rows: int


class Start(NamedTuple):
    """Some features as a round finds them: their damped squares, and how many weights each has."""

    squares: np.ndarray
    lengths: np.ndarray
    rate: float

    def merge(self, changes: Iterable[Change]) -> Change:
        """One change for those of several jobs. It takes over the first one's arrays.

        Those of a rare feature add up, as if the jobs had run in turn. A common feature settles
        within each job, so its changes are averaged. If a job goes 1 − exp(−a) of the way, all in
        turn would go 1 − exp(−Σa), where a is the sum of its step sizes times the curvature.
        """
        rest = iter(changes)
        weights, squares, rows = next(rest)
        ways, alone = self._way(squares), True
        for change in rest:
            weights += change.weights
            squares += change.squares
            ways += self._way(change.squares)
            rows, alone = rows + change.rows, False
        if not alone:
            shares = np.divide(self._way(squares), ways, out=np.ones_like(ways), where=squares > 0)
            weights *= shares.repeat(self.lengths)
        return Change(weights, squares, rows)

    def _way(self, added: np.ndarray) -> np.ndarray:
        steps = added / (np.sqrt(self.squares + added) + np.sqrt(self.squares))
        return -np.expm1(steps * np.float32(-_SETTLING * self.rate))


@dataclass(frozen=True)
class Regression:
    """table: (features, classes). Its last row is the bias."""

    table: sparse.csr_array
    squares: np.ndarray
    exclusive: bool
    step: Step = field(default_factory=Step)

    @classmethod
    def over(
        cls, met: sparse.csr_array, height: int, bias: np.ndarray, exclusive: bool, most: float
    ) -> Self:
        """With about `most` weights: for the pairs that `met`, and for all classes in the later
        rows and in those that met many, since a full row is quicker and more accurate."""
        width, sizes = met.shape[1], np.diff(met.indptr)
        common = np.flatnonzero(sizes >= (0 if most == np.inf else _FULL_FROM * width))
        common = common[np.argsort(-sizes[common], kind="stable")]
        full = np.arange(height) >= met.shape[0]
        full[common[np.cumsum(width - sizes[common]) <= most - met.nnz]] = True
        lengths = np.where(full, width, np.pad(sizes, (0, height - len(sizes))))
        ends, in_full = np.append(0, np.cumsum(lengths)).astype(np.int32), full.repeat(lengths)
        classes = np.empty(ends[-1], np.int32)
        classes[in_full] = np.tile(np.arange(width, dtype=np.int32), full.sum())
        classes[~in_full] = met.indices[~full[: len(sizes)].repeat(sizes)]
        weights = np.full(len(classes), _NEARLY_ZERO)
        weights[-width:] += bias
        table = sparse.csr_array((weights, classes, ends), shape=(height, width))
        return cls(table, np.zeros(height, np.float32), exclusive)

    def widened(self, met: sparse.csr_array) -> Self:
        """With a weight for these pairs too."""
        more = sparse.csr_array(
            (np.full(met.nnz, _NEARLY_ZERO), met.indices, met.indptr), met.shape
        )
        more.resize(self.table.shape)
        return replace(self, table=self.table + more)

    def after(self, windows: Iterable[tuple[np.ndarray, ...]]) -> Change:
        """From a step on each of these rows. This regression stays as it is."""
        table, (rate, damping), rows = self.table, self.step, 0
        weights, squares = table.data.copy(), self.squares + np.float32(damping)
        layout = table.indptr.astype(np.int32, copy=False), table.indices.astype("i4", copy=False)
        for cells, starts in windows:
            settings = table.shape[1], self.exclusive, np.float32(rate)
            descend(cells, starts, *layout, weights, squares, *settings)
            rows += len(starts)
        weights -= table.data
        return Change(weights, squares - (self.squares + np.float32(damping)), rows)

    def start(self, features: slice = slice(None)) -> Start:
        squares = self.squares[features] + np.float32(self.step.damping)
        return Start(squares, np.diff(self.table.indptr)[features], self.step.rate)

    def merged(self, changes: Iterable[Change]) -> Self:
        """With the changes of jobs that each started from here."""
        return self.plus([self.start().merge(changes)])

    def plus(self, parts: Iterable[Change]) -> Self:
        """With one change, in parts that follow each other. It takes over their arrays."""
        weights, squares, _ = zip(*parts, strict=True)
        total = np.concatenate(weights) if weights[1:] else weights[0]
        total += self.table.data
        table = sparse.csr_array((total, self.table.indices, self.table.indptr), self.table.shape)
        return replace(self, table=table, squares=self.squares + np.concatenate(squares))
