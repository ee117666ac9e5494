"""Summed, weighted losses of scores z (n_rows, n_outputs), and their duals.

`slopes` are derivatives of the loss in z, row weights included. They are also the dual variables.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

LOSSES = ("logistic", "squared_hinge")


@dataclass(frozen=True)
class Curvature:
    """Row i's Hessian in z: diag(h_i) − h_i·p_iᵀ, or just diag(h_i) where p is None."""

    h: np.ndarray
    p: np.ndarray | None = None

    def times(self, z: np.ndarray) -> np.ndarray:
        if self.p is None:
            return self.h * z
        return self.h * (z - np.einsum("ik,ik->i", self.p, z)[:, None])

    def astype(self, dtype: np.dtype) -> "Curvature":
        p = None if self.p is None else self.p.astype(dtype, copy=False)
        return Curvature(self.h.astype(dtype, copy=False), p)

    def diagonal(self) -> np.ndarray:
        return self.h if self.p is None else self.h * (1 - self.p)


class Loss(ABC):
    def __init__(self, y: np.ndarray, weights: np.ndarray, n_outputs: int):
        self.y = y
        self.weights = weights
        self.n_outputs = n_outputs

    @abstractmethod
    def value(self, z: np.ndarray) -> float: ...

    @abstractmethod
    def derivatives(self, z: np.ndarray) -> tuple[np.ndarray, Curvature]: ...

    @abstractmethod
    def dual_value(self, slopes: np.ndarray) -> float:
        """−loss*(slopes), where loss* is the convex conjugate."""

    @abstractmethod
    def balanced(self, slopes: np.ndarray) -> np.ndarray:
        """Nearby valid slopes whose columns sum to 0, as the free intercept demands of a dual."""

    @abstractmethod
    def null_intercept(self) -> np.ndarray:
        """The best intercept when all weights are zero."""

    def _total(self, terms: np.ndarray) -> float:
        return float(self.weights @ np.einsum("ik->i", terms))

    def _per_weight(self, slopes: np.ndarray) -> np.ndarray:
        return slopes / np.where(self.weights > 0, self.weights, 1).astype(slopes.dtype)[:, None]

    def _weighted(self, terms: np.ndarray) -> np.ndarray:
        terms *= self.weights.astype(terms.dtype, copy=False)[:, None]
        return terms


def _entropy(p: np.ndarray) -> np.ndarray:
    return -p * np.log(np.maximum(p, np.finfo(p.dtype).tiny))


class _MarginLoss(Loss):
    """A function of sign·z for each output: a class against the rest, or one of several labels."""

    def __init__(self, y: np.ndarray, weights: np.ndarray, n_outputs: int):
        super().__init__(y, weights, n_outputs)
        positive = (
            y if y.ndim == 2 else y[:, None] == (np.arange(n_outputs) if n_outputs > 1 else 1)
        )
        self.signs = np.ascontiguousarray(np.where(positive, np.int8(1), np.int8(-1)))
        self.shares = np.einsum("i,ik->k", weights, positive) / weights.sum()

    def balanced(self, slopes: np.ndarray) -> np.ndarray:
        up, down = np.maximum(slopes, 0), np.minimum(slopes, 0)
        totals = np.abs([up.sum(axis=0, dtype=float), down.sum(axis=0, dtype=float)])
        keep = (totals.min(axis=0) / np.maximum(totals, 1e-300)).astype(slopes.dtype)
        return up * keep[0] + down * keep[1]


class Logistic(_MarginLoss):
    def value(self, z: np.ndarray) -> float:
        return self._total(np.maximum(-self.signs * z, 0) + np.log1p(np.exp(-np.abs(z))))

    def derivatives(self, z: np.ndarray) -> tuple[np.ndarray, Curvature]:
        wrong = expit(-self.signs * z)
        return self._weighted(-self.signs * wrong), Curvature(self._weighted(wrong * (1 - wrong)))

    def dual_value(self, slopes: np.ndarray) -> float:
        wrong = np.abs(self._per_weight(slopes))
        return self._total(_entropy(wrong) + _entropy(np.maximum(1 - wrong, 0)))

    def null_intercept(self) -> np.ndarray:
        return logit(self.shares)


class SquaredHinge(_MarginLoss):
    def value(self, z: np.ndarray) -> float:
        return self._total(np.maximum(1 - self.signs * z, 0) ** 2)

    def derivatives(self, z: np.ndarray) -> tuple[np.ndarray, Curvature]:
        shortfall = np.maximum(1 - self.signs * z, 0)
        slopes = self._weighted(-2 * self.signs * shortfall)
        return slopes, Curvature(self._weighted(2 * np.sign(shortfall)))

    def dual_value(self, slopes: np.ndarray) -> float:
        size = np.abs(self._per_weight(slopes))
        return self._total(size * (1 - size / 4))

    def null_intercept(self) -> np.ndarray:
        return 2 * self.shares - 1


class Multinomial(Loss):
    def __init__(self, y: np.ndarray, weights: np.ndarray, n_outputs: int):
        super().__init__(y, weights, n_outputs)
        self.class_totals = np.bincount(y, weights)
        self.truth = (np.arange(len(y)), y)

    def value(self, z: np.ndarray) -> float:
        shifted = z - z.max(axis=1, keepdims=True)
        own = shifted[self.truth]
        totals = np.einsum("ik->i", np.exp(shifted, out=shifted))
        return float(self.weights @ (np.log(totals) - own))

    def derivatives(self, z: np.ndarray) -> tuple[np.ndarray, Curvature]:
        p = np.exp(z - z.max(axis=1, keepdims=True))
        p /= np.einsum("ik->i", p)[:, None]
        h = self._weighted(p.copy())
        slopes = h.copy()
        slopes[self.truth] -= self.weights
        return slopes, Curvature(h, p)

    def dual_value(self, slopes: np.ndarray) -> float:
        p = self._per_weight(slopes)
        p[self.truth] += 1
        return self._total(_entropy(np.maximum(p, 0, out=p)))

    def balanced(self, slopes: np.ndarray) -> np.ndarray:
        """Take probability from classes that are predicted too often and give it to the rest."""
        excess = slopes.sum(axis=0, dtype=float)
        surplus, deficit = np.maximum(excess, 0), np.maximum(-excess, 0)
        if not deficit.any():
            return slopes
        share = (surplus / (self.class_totals + surplus)).astype(slopes.dtype)
        taken = slopes * share
        taken[self.truth] += self.weights * share[self.y]
        given = np.outer(np.einsum("ik->i", taken), (deficit / deficit.sum()).astype(slopes.dtype))
        given -= taken
        given += slopes
        return given

    def null_intercept(self) -> np.ndarray:
        logs = np.log(self.class_totals)
        return logs - logs.mean()


def make_loss(name: str, y: np.ndarray, weights: np.ndarray, n_outputs: int) -> Loss:
    if name == "squared_hinge":
        return SquaredHinge(y, weights, n_outputs)
    return (Logistic if n_outputs == 1 or y.ndim == 2 else Multinomial)(y, weights, n_outputs)
