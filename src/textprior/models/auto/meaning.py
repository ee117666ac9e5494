"""The word-vector view: words with similar vectors get similar weights."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from textprior.features.ngrams import inverse_frequency
from textprior.models.auto.signals import Folds, Term
from textprior.models.auto.spaces import Key, Space

_RANDOM_FEATURES = 512
_MOST_ROWS = 20_000  # plenty for so few parameters
_RIDGES = (2.0, 20.0)


@dataclass(frozen=True)
class DenseRidge:
    """Least squares from a few dense features of a sample of the rows to their classes.

    `lift` (space's features, dense features) leads the weights back to the space.
    """

    key: Key
    rows: np.ndarray
    features: np.ndarray
    lift: np.ndarray
    folds: Folds

    @classmethod
    def through(cls, key: Key, space: Space, lift: np.ndarray, folds: Folds, seed: int) -> Self:
        rows = np.sort(np.random.default_rng(seed).permutation(len(folds.y))[:_MOST_ROWS])
        features = space.first[rows][:, : len(lift)] @ lift
        return cls(key, rows, features, lift, folds)

    def __call__(self, weights: np.ndarray) -> list[Term]:
        used = weights[self.rows] > 0
        share = weights[self.rows[used]].astype(np.float32)[:, None]
        X = self.features[used]
        X = (X - (share * X).sum(axis=0) / max(share.sum(), 1e-6)) * np.sqrt(share)
        targets = self.folds.one_hot(np.sqrt(weights))[self.rows[used]]
        gram, pull = (X.T @ X).astype(np.float64), (targets.T @ X).T
        # Near chance, a change in probability is a change in logit of `classes` times as much.
        pull *= self.folds.n_classes
        fits = (linalg.solve(gram + l2 * np.eye(len(gram)), pull, assume_a="pos") for l2 in _RIDGES)
        return [Term(self.key, self.lift @ fit.astype(np.float32)) for fit in fits]


def word_lift(vectors: np.ndarray, words: Space, seed: int) -> np.ndarray:
    """(words, random features): a fixed random ReLU layer on each vector, times the word's idf.

    Meaning is far from linear in word vectors, so this beats their plain mean; and a text is still
    a sum over its words. A word whose vector is zero has none.
    """
    known = np.asarray(vectors.any(axis=1))
    layer = np.random.default_rng(seed).normal(size=(vectors.shape[1], _RANDOM_FEATURES))
    hidden = _standardize(vectors.copy(), known) @ layer.astype(np.float32)
    hidden -= 1
    lift = _standardize(np.maximum(hidden, 0, out=hidden), known)
    idf = inverse_frequency(words.first)
    typical = np.sqrt(np.mean(idf[words.first.indices[:1_000_000]] ** 2))
    lift *= idf[: len(lift), None] / typical
    return lift


def _standardize(vectors: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Centre the known vectors and scale them to unit length, in place."""
    vectors -= vectors.sum(axis=0) / np.float32(known.sum())
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    vectors *= (known / np.maximum(norms, 1e-9))[:, None]
    return vectors
