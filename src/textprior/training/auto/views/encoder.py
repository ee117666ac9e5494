"""Views of pretrained vectors: a ridge, a discriminant and a kernel ridge."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from textprior.inference.featurizers.base import Key
from textprior.inference.featurizers.encoder import VECTOR_KINDS, VectorFeatures, kernel
from textprior.runtime.budget import Budget
from textprior.training.auto.folds import OutOfFoldScores, Term
from textprior.training.auto.views.base import ViewInputs
from textprior.training.auto.views.discriminant import SelfTraining, discriminant
from textprior.training.auto.views.ridge import DenseRows, solve_ridge

_MOST_ROWS = 50_000  # plenty for so few parameters
_LINEAR_RIDGE = 10.0
# Clean labels want the first, noisy ones the second. The head blends them, which saves tuning.
_KERNEL_RIDGES = (0.05, 3.0)
_GUESSED_RIDGE = 0.5
_JITTER = 0.01  # bounds the weights of landmarks that are alike, since they are saved in 16 bits


def layers(inputs: ViewInputs) -> list[OutOfFoldScores]:
    columns = inputs.once(_columns)
    return [scores for one in columns for scores in inputs.cross_fit(Layers(one.key, one.linear))]


def kernel_ridge(inputs: ViewInputs) -> list[OutOfFoldScores]:
    ridges = inputs.once(_kernel_ridges)
    return [scores for ridge in ridges for scores in inputs.cross_fit(ridge)]


def guessed_kernel_ridge(inputs: ViewInputs) -> list[OutOfFoldScores]:
    scores = []
    for column, ridge in zip(inputs.once(_columns), inputs.once(_kernel_ridges), strict=True):
        if len(column.pool):
            scores += inputs.cross_fit(GuessedKernelRidge.of(column, ridge, inputs.budget))
    return scores


@dataclass(frozen=True)
class _Column:
    """One column's block, in its two parts. `pool` is the whole block of the unlabelled rows."""

    key: Key
    landmarks: np.ndarray
    linear: DenseRows
    similarities: np.ndarray
    pool: np.ndarray


def _columns(inputs: ViewInputs) -> list[_Column]:
    features, columns = inputs.features, []
    names = len(features.extra.named)
    for key, block in features.of(*VECTOR_KINDS).items():
        featurizer, extra = features.featurizers[key], features.extra_blocks[key].values
        assert isinstance(featurizer, VectorFeatures)
        rows = _rows_with_vectors(block.values, features.task.seed)
        named = extra[:names] if key.kind == "encoder" else extra[:0]  # a name has no user's vector
        values = np.vstack([block.values[rows], named])
        points, similarities = np.hsplit(values, [featurizer.basis.shape[1]])
        linear = DenseRows.of(np.ascontiguousarray(points), rows, inputs)
        pool = extra[names:][extra[names:].any(axis=1)]
        columns.append(_Column(key, featurizer.landmarks, linear, similarities, pool))
    return columns


def _rows_with_vectors(values: np.ndarray, seed: int) -> np.ndarray:
    present = np.flatnonzero(values.any(axis=1))
    if not len(present):  # all the vectors are the same, and so are at their centre
        present = np.arange(len(values))
    return np.sort(np.random.default_rng(seed).permutation(present)[:_MOST_ROWS])


@dataclass(frozen=True)
class Layers:
    key: Key
    points: DenseRows

    def __call__(self, weights: np.ndarray) -> list[Term]:
        points, targets, gram = self.points, self.points.targets(weights), self.points.gram(weights)
        scale = points.logit_scale
        terms = [Term(self.key, solve_ridge(gram, points.products(weights), _LINEAR_RIDGE) * scale)]
        if points.folds.exclusive:
            cosines = discriminant(points.values, targets, gram) * (scale / 2)
            terms.append(Term(self.key, cosines, prior_weight=0.8))
        return terms


@dataclass(frozen=True)
class KernelRidge:
    """Nyström's method: a ridge on the kernel's values, whitened by `root`.

    `root` is the Cholesky factor of the landmarks' own kernel. In the block, `skipped` other
    features come before the kernel's values.
    """

    key: Key
    points: DenseRows
    root: np.ndarray
    skipped: int
    budget: Budget

    def __call__(self, weights: np.ndarray) -> list[Term]:
        self.budget.check()
        gram, products = self.points.gram(weights), self.points.products(weights)
        fits = [solve_ridge(gram, products, penalty) for penalty in _KERNEL_RIDGES]
        return [self.term(fit, prior) for fit, prior in zip(fits, (0.4, 0.0), strict=True)]

    def term(self, fit: np.ndarray, prior_weight: float) -> Term:
        weights = linalg.solve_triangular(self.root, fit, trans="T", lower=True, check_finite=False)
        weights = np.pad(weights * self.points.logit_scale, ((self.skipped, 0), (0, 0)))
        return Term(self.key, weights, prior_weight=prior_weight)


def _kernel_ridges(inputs: ViewInputs) -> list[KernelRidge]:
    ridges = []
    for column in inputs.once(_columns):
        landmarks = column.landmarks.astype(np.float32)
        own = kernel(landmarks, landmarks) + _JITTER * np.eye(len(landmarks), dtype=np.float32)
        root = linalg.cholesky(own, lower=True, check_finite=False)
        inputs.budget.check()
        points = DenseRows.of(_whitened(column.similarities, root), column.linear.rows, inputs)
        ridges.append(KernelRidge(column.key, points, root, landmarks.shape[1], inputs.budget))
    return ridges


@dataclass(frozen=True)
class GuessedKernelRidge:
    """The kernel ridge again, on the labelled rows and the pool with its guessed labels."""

    labelled: KernelRidge
    guess: SelfTraining
    pool: np.ndarray
    gram: np.ndarray

    @classmethod
    def of(cls, column: _Column, labelled: KernelRidge, budget: Budget) -> Self:
        points, similarities = np.hsplit(column.pool, [labelled.skipped])
        known, pool = column.linear.values, _whitened(similarities, labelled.root)
        guess = SelfTraining.over(np.vstack([known, points]), len(known), budget)
        return cls(labelled, guess, pool, pool.T @ pool)

    def __call__(self, weights: np.ndarray) -> list[Term]:
        points = self.labelled.points
        guesses = self.guess(points.targets(weights))[1][len(points.values) :]
        products = points.products(weights) + self.pool.T @ (guesses - guesses.mean(axis=0))
        fit = solve_ridge(points.gram(weights) + self.gram, products, _GUESSED_RIDGE)
        # With more than a few labels a class, guesses may do harm, and validation can tell.
        return [self.labelled.term(fit, prior_weight=1.0 if points.folds.scarce else 0.0)]


def _whitened(similarities: np.ndarray, root: np.ndarray) -> np.ndarray:
    return linalg.solve_triangular(root, similarities.T, lower=True, check_finite=False).T
