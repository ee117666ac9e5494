"""The out-of-fold scores of some rows, stacked for the head."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from textprior.inference.contrasts import ClassContrasts
from textprior.inference.dataset import Dataset
from textprior.labels.base import LabelKind
from textprior.training.auto.folds import Folds, OutOfFoldScores

_DROPPED_SHARE, _DROPPED_WEIGHT = 0.3, 0.5


@dataclass(frozen=True)
class StackerInputs:
    """Rows come last, so that each term's scores are contiguous.

    scores: (contrasts, terms, rows). extras: (features, rows), such as a text's length.
    sources: the columns. The two `…_sources` say which each term and each extra belongs to.
    """

    objective: LabelKind
    contrasts: ClassContrasts
    sources: list[str]
    is_field: np.ndarray
    scores: np.ndarray
    extras: np.ndarray
    score_sources: np.ndarray
    extra_sources: np.ndarray
    prior_weights: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    scarce: bool
    bias_ridge: float = 5.0  # on the intercepts of many classes

    @classmethod
    def of(cls, views: list[OutOfFoldScores], rows: Dataset, folds: Folds) -> Self:
        contrasts = (
            ClassContrasts.polynomial(folds.n_classes) if folds.few_classes else ClassContrasts()
        )
        sources = list(dict.fromkeys(view.term.key.column for view in views))
        scored = [view for view in views if view.term.class_scores]
        extras = [view for view in views if not view.term.class_scores]
        centred = (
            s.scores - s.scores.mean(axis=1, keepdims=True) * folds.exclusive for s in scored
        )
        return cls(
            folds.objective,
            contrasts,
            sources,
            np.array([source not in rows.texts for source in sources]),
            np.stack([contrasts.project(scores).T for scores in centred], axis=1),
            np.vstack([np.zeros((0, len(rows)), np.float32), *(s.scores.T for s in extras)]),
            np.array([sources.index(s.term.key.column) for s in scored]),
            np.array([sources.index(s.term.key.column) for s in extras for _ in s.scores.T], int),
            np.array([s.term.prior_weight for s in scored]),
            rows.y,
            (rows.w / (rows.w.mean() or 1)).astype(np.float32),
            folds.scarce,
        )

    def __len__(self) -> int:
        return len(self.y)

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

    def with_term(self, term: int, scores: np.ndarray) -> Self:
        """With these (rows, classes) scores in place of one term's."""
        centred = scores - scores.mean(axis=1, keepdims=True) * (self.y.ndim == 1)
        swapped = self.scores.copy()
        swapped[:, term] = self.contrasts.project(centred).T
        return replace(self, scores=swapped)

    def without(self, dropped: np.ndarray) -> Self:
        """As if the sources that `dropped` marks had never been read."""
        scores, extras = ~dropped[self.score_sources], ~dropped[self.extra_sources]
        places = np.cumsum(~dropped) - 1
        return replace(
            self,
            sources=[source for source, out in zip(self.sources, dropped, strict=True) if not out],
            is_field=self.is_field[~dropped],
            scores=self.scores.compress(scores, axis=1),
            extras=self.extras[extras],
            score_sources=places[self.score_sources[scores]],
            extra_sources=places[self.extra_sources[extras]],
            prior_weights=self.prior_weights[scores],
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
        """The summed loss of (contrasts, rows) values, and its gradient in them."""
        if (matrix := self.contrasts.matrix) is None:
            return self.objective.loss(values, self.y, self.weights)
        loss, slopes = self.objective.loss(matrix @ values, self.y, self.weights)
        return loss, matrix.T @ slopes
