"""The signals of some rows, stacked for the head."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax

from textprior.models.auto.signals import MANY_CLASSES, Signal
from textprior.models.auto.spaces import Key
from textprior.table.labels import LabelSet

_DROPPED_SHARE, _DROPPED_WEIGHT = 0.3, 0.5


@dataclass(frozen=True)
class Axes:
    """The directions in which class scores can differ.

    With few classes they are orthonormal polynomials of a class's position, so that for ordered
    labels the first is "higher", the second "more extreme", and so on. With many classes they are
    the classes themselves, and `matrix` is None.
    """

    matrix: np.ndarray | None  # (classes, classes − 1)

    @classmethod
    def of(cls, labels: LabelSet) -> Self:
        size = len(labels)
        if size >= MANY_CLASSES:
            return cls(None)
        polynomials = np.polynomial.legendre.legvander(np.linspace(-1, 1, size), size - 1)
        return cls(np.linalg.qr(polynomials)[0][:, 1:].astype(np.float32))

    def project(self, scores: Any) -> Any:
        """(rows, classes) → (rows, axes)"""
        return scores if self.matrix is None else scores @ self.matrix

    def restore(self, values: np.ndarray) -> np.ndarray:
        """(rows, axes) → (rows, classes)"""
        return values if self.matrix is None else values @ self.matrix.T


@dataclass(frozen=True)
class Evidence:
    """Rows come last, so that each signal is contiguous.

    scores: (axes, signals, rows). extras: (features, rows), such as a text's length.
    The two `…_sources` say which of `sources` each signal and each extra belongs to.
    """

    axes: Axes
    sources: list[Key]
    scores: np.ndarray
    extras: np.ndarray
    score_sources: np.ndarray
    extra_sources: np.ndarray
    trust: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, signals: list[Signal], axes: Axes, y: np.ndarray, weights: np.ndarray) -> Self:
        sources = list(dict.fromkeys(signal.term.key.source for signal in signals))
        scored = [signal for signal in signals if signal.term.class_scores]
        extras = [signal for signal in signals if not signal.term.class_scores]
        centred = (s.scores - s.scores.mean(axis=1, keepdims=True) for s in scored)
        return cls(
            axes,
            sources,
            np.stack([axes.project(scores).T for scores in centred], axis=1),
            np.vstack([np.zeros((0, len(y)), np.float32), *(s.scores.T for s in extras)]),
            np.array([sources.index(s.term.key.source) for s in scored]),
            np.array([sources.index(s.term.key.source) for s in extras for _ in s.scores.T], int),
            np.array([s.term.trust for s in scored]),
            y,
            (weights / (weights.mean() or 1)).astype(np.float32),
        )

    def __len__(self) -> int:
        return len(self.y)

    @property
    def is_field(self) -> np.ndarray:
        return np.array([source.kind == "field" for source in self.sources])

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            scores=self.scores.take(rows, axis=2),
            extras=self.extras.take(rows, axis=1),
            y=self.y[rows],
            weights=self.weights[rows],
        )

    def blank(self, dropped: np.ndarray) -> Self:
        """With zeros for the sources that `dropped` marks: (sources,), or (sources, rows)."""
        kept = np.broadcast_to(~dropped.reshape(len(dropped), -1), (len(dropped), len(self)))
        return replace(
            self,
            scores=self.scores * kept[self.score_sources],
            extras=self.extras * kept[self.extra_sources],
        )

    def without(self, dropped: np.ndarray) -> Self:
        """As if the sources that `dropped` marks had never been read."""
        scores, extras = ~dropped[self.score_sources], ~dropped[self.extra_sources]
        places = np.cumsum(~dropped) - 1
        return replace(
            self,
            sources=[source for source, out in zip(self.sources, dropped, strict=True) if not out],
            scores=self.scores.compress(scores, axis=1),
            extras=self.extras[extras],
            score_sources=places[self.score_sources[scores]],
            extra_sources=places[self.extra_sources[extras]],
            trust=self.trust[scores],
        )

    def with_dropout(self, seed: int) -> Self:
        """These rows, and lighter copies of some with fields blank, as they are for new ids."""
        if not self.is_field.any():
            return self
        random = np.random.default_rng(seed)
        copied = np.flatnonzero(random.random(len(self)) < _DROPPED_SHARE)
        rate = random.choice([0.5, 1.0], len(copied))
        dropped = np.zeros((len(self.sources), len(self) + len(copied)), bool)
        dropped[self.is_field, len(self) :] = random.random((self.is_field.sum(), len(rate))) < rate
        both = self.take(np.concatenate([np.arange(len(self)), copied])).blank(dropped)
        both.weights[len(self) :] *= _DROPPED_WEIGHT
        return both

    def loss(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """The summed log loss of (axes, rows) values, and its gradient in them."""
        matrix, own = self.axes.matrix, (self.y, np.arange(len(self)))
        logs = log_softmax(values if matrix is None else matrix @ values, axis=0)
        slopes = np.exp(np.maximum(logs, -40))  # the floor avoids slow denormal numbers
        slopes[own] -= 1
        slopes *= self.weights
        loss = -float(logs[own].astype(np.float64) @ self.weights)
        return loss, slopes if matrix is None else matrix.T @ slopes
