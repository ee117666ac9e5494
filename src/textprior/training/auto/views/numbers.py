"""What each number and date adds by itself: straight or bent, as far as the rows bear out."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from textprior.features.numbers import fit_number
from textprior.inference.featurizers.base import Key
from textprior.inference.featurizers.number import CYCLES, Number
from textprior.runtime.budget import Budget
from textprior.solver.lbfgs import Arrays, lbfgs
from textprior.solver.relevance import relevance
from textprior.training.auto.features import Features
from textprior.training.auto.folds import Folds, OutOfFoldScores, Term
from textprior.training.auto.views.base import ViewInputs

_MOST_CELLS = 10_000_000  # rows × classes, and rows × features
_STEPS = 30


def number_features(features: Features) -> None:
    for name in features.train.numbers:
        number = fit_number(name, features.train)
        if number is not None:
            features.add(number)


def number_effects(inputs: ViewInputs) -> list[OutOfFoldScores]:
    if not inputs.features.of(Number.kind):
        return []
    learner = AdditiveLearner.of(inputs).with_evidence()
    return inputs.cross_fit(learner) if learner.shapes else []


@dataclass(frozen=True)
class EffectShape:
    """One way in which a column may act, as a projection of its block to a few features."""

    key: Key
    kind: str
    projection: np.ndarray


@dataclass(frozen=True)
class AdditiveLearner:
    """One logistic regression on all the shapes, for a sample of the rows.

    matrix: (rows, weights). Each weight has a standard normal prior.
    """

    shapes: list[EffectShape]
    matrix: np.ndarray
    rows: np.ndarray
    folds: Folds
    budget: Budget

    @classmethod
    def of(cls, inputs: ViewInputs) -> Self:
        features, folds = inputs.features, inputs.folds
        numbers = [one for one in features.featurizers.values() if isinstance(one, Number)]
        shapes = [
            EffectShape(one.key, *shape) for one in numbers for shape in _projections(one).items()
        ]
        width = max(folds.n_classes, sum(shape.projection.shape[1] for shape in shapes))
        order = np.random.default_rng(features.task.seed).permutation(len(folds.y))
        rows = np.sort(order[: _MOST_CELLS // width])
        blocks = {one.key: features.blocks[one.key].values[rows] for one in numbers}
        matrix = np.hstack([blocks[shape.key] @ shape.projection for shape in shapes])
        return cls(shapes, matrix, rows, folds, inputs.budget)

    def with_evidence(self) -> Self:
        """Keep the shapes that the labels bear out, each scaled by its most likely spread."""
        folds, spans = self.folds, self._spans()
        labels = folds.indicators(np.ones(len(folds.y)))[self.rows].toarray()
        weights = folds.weights[self.rows]
        groups = [np.r_[span] for span in spans]
        kinds = [shape.kind for shape in self.shapes]
        variances = relevance(self.matrix, labels, weights, groups, kinds, folds.exclusive)
        # Beside any effect, "missing" needs a weight to say "none of it".
        used = {one.key for one, variance in zip(self.shapes, variances, strict=True) if variance}
        gaps = np.array([one.kind == "missing" and one.key in used for one in self.shapes])
        variances = np.maximum(variances, gaps)
        spreads = np.sqrt(variances, dtype=np.float32)
        kept = np.flatnonzero(variances)
        shapes = [
            replace(self.shapes[i], projection=self.shapes[i].projection * spreads[i]) for i in kept
        ]
        parts = [self.matrix[:, spans[i]] * spreads[i] for i in kept]
        return replace(self, shapes=shapes, matrix=np.hstack([self.matrix[:, :0], *parts]))

    def __call__(self, weights: np.ndarray) -> list[Term]:
        used = weights[self.rows] > 0
        rows, labels = self.rows[used], self.folds.labels
        X = np.vstack([self.matrix[used].T, np.ones(len(rows), np.float32)])
        y, weights = self.folds.y[rows], weights[rows].astype(np.float32)
        shares = _shares(self.folds)
        start = share_logits(self.folds)[:, None]
        # Whitened by the curvature at the start, under which each class has one Gram matrix.
        sizes, axes = np.linalg.eigh((X * weights) @ X.T)
        step = 1 / np.sqrt(1 + np.outer(shares * (1 - shares), sizes.clip(min=0)), dtype="f4")
        X = axes.T @ X

        def cost(whitened: Arrays) -> tuple[float, Arrays]:
            coef = whitened[0] * step
            loss, slopes = labels.loss(start + coef @ X, y, weights)
            return loss + float(np.vdot(coef, coef)) / 2, [(slopes @ X.T + coef) * step]

        [whitened] = lbfgs(cost, [np.zeros(step.shape)], _STEPS, self.budget)
        coef = axes @ (whitened * step).T
        tables: dict[Key, np.ndarray] = {}
        for shape, span in zip(self.shapes, self._spans(), strict=True):
            tables[shape.key] = tables.get(shape.key, 0) + shape.projection @ coef[span]
        return [Term(key, table, prior_weight=0.7) for key, table in tables.items()]

    def _spans(self) -> list[slice]:
        ends = np.cumsum([0, *(shape.projection.shape[1] for shape in self.shapes)])
        return list(map(slice, ends[:-1], ends[1:]))


def share_logits(folds: Folds) -> np.ndarray:
    """Return the scores that give each class its share of the rows."""
    shares = _shares(folds)
    return np.log(shares if folds.exclusive else shares / (1 - shares), dtype=np.float32)


def _shares(folds: Folds) -> np.ndarray:
    return (folds.labels.class_totals(folds.y, folds.weights) + 0.5) / (len(folds.y) + 1)


def _projections(number: Number) -> dict[str, np.ndarray]:
    """Return the projection of each shape that a number's effect may have.

    The effect may be straight in the rank, straight in the value, or bent. A missing value has its
    own, and each cycle of a date has a smooth one and a free one.
    """
    unit = np.eye(len(number.centre), dtype=np.float32)
    parts = {name: unit[:, span] for name, span in number.spans().items()}
    ramps = parts.pop("ramps")
    if ramps.shape[1] > 1:
        rank = ramps.mean(axis=1, keepdims=True)
        bends = (ramps - rank) / ramps.shape[1] ** 0.5
        parts = {"rank": 3 * rank, "bends": 3 * bends, **parts}  # 3 gives about unit variance
    for name in number.cycles:
        angles = np.outer(np.arange(CYCLES[name]), [1, 2]) * 2 * np.pi / CYCLES[name]
        waves = np.hstack([np.sin(angles), np.cos(angles)], dtype=np.float32)
        parts[f"smooth {name}"] = parts[name] @ waves
    return parts
