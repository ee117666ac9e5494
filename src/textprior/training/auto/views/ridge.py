"""Ridge regression in closed form: on dense features, and on the similarities between rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse

from textprior.inference.featurizers.base import Key
from textprior.training.auto.features import Features
from textprior.training.auto.folds import Folds, OutOfFoldScores, Term
from textprior.training.auto.views.base import ViewInputs

_MOST_ROWS = 50_000  # plenty for the few parameters of a dense learner
_MOST_PROJECTED_ROWS = 20_000
_PROJECTED_RIDGES = (2.0, 20.0)  # the head blends both fits, which saves tuning
_SIMILARITY_RIDGE = 1.0
_SIMILARITY_LOGITS = 15.0  # the logit that a score of one stands for
_PAIR_SCALE, _PUNCTUATION_SCALE = 0.5, 0.3  # with so few rows, idf cannot tell how little they say


def solve_ridge(gram: np.ndarray, products: np.ndarray, penalty: float | np.ndarray) -> np.ndarray:
    """Solve (gram + diag(penalty)) · weights = products.

    For features X and targets Y, `gram` is XᵀX and `products` is XᵀY. With a kernel matrix and Y
    in their places, the result is the dual weights.
    """
    penalised = gram.copy()
    # In 32 bits, a penalty far below the largest eigenvalue would be lost in its rounding.
    penalised.flat[:: len(gram) + 1] += np.maximum(penalty, 1e-6 * np.trace(gram))
    factor = linalg.cho_factor(penalised.T, lower=True, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, products, check_finite=False)


@dataclass(frozen=True)
class DenseRows:
    """Dense features of some training rows, with the weighted sums that least squares needs.

    `values` has a row for each of the training rows `rows`, and then one for the name of each
    class in `named`. A name counts as one more row of its class, in every fold.
    """

    values: np.ndarray
    rows: np.ndarray
    named: np.ndarray
    folds: Folds
    whole_gram: np.ndarray

    @staticmethod
    def sample(inputs: ViewInputs, most: int = _MOST_ROWS) -> np.ndarray:
        """Return the positions of up to `most` training rows."""
        random = np.random.default_rng(inputs.features.task.seed)
        return np.sort(random.permutation(len(inputs.folds.y))[:most])

    @classmethod
    def of(cls, values: np.ndarray, rows: np.ndarray, inputs: ViewInputs) -> Self:
        """`values` may leave out the names of the classes."""
        named = inputs.features.extra.named[: len(values) - len(rows)]
        weights = _with_names(inputs.folds.weights[rows], named)
        return cls(values, rows, named, inputs.folds, _gram(values, weights))

    @property
    def logit_scale(self) -> float:
        """The factor that makes least-squares scores, which are like probabilities, into logits."""
        rivals = self.folds.n_classes if self.folds.exclusive else 2
        return float(2 + 4 * np.log(rivals))

    def targets(self, weights: np.ndarray) -> np.ndarray:
        """Return (rows and names, classes), with each one's weight in the column of its label."""
        names = np.zeros((len(self.named), self.folds.n_classes), np.float32)
        names[np.arange(len(names)), self.named] = 1
        return np.vstack([self.folds.indicators(weights)[self.rows].toarray(), names])

    def products(self, weights: np.ndarray) -> np.ndarray:
        """Return Σ weight · x (y − mean y)ᵀ."""
        targets = self.targets(weights)
        weights = _with_names(weights[self.rows], self.named)
        mean = targets.sum(axis=0) / max(weights.sum(), 1e-6)
        targets -= np.outer(weights, mean)
        return self.values.T @ targets

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """Return Σ weight · xxᵀ. A fold leaves out few rows, so theirs is taken from the whole."""
        left_out = (self.folds.weights - weights)[self.rows]
        if (left_out < 0).any() or left_out.sum() > weights[self.rows].sum():
            return _gram(self.values, _with_names(weights[self.rows], self.named))
        return self.whole_gram - _gram(self.values, left_out)


@dataclass(frozen=True)
class ProjectedRidge:
    """Ridge regression on a block's features times a (features, dimensions) `projection`."""

    key: Key
    points: DenseRows
    projection: np.ndarray
    prior_weight: float = 0.0

    @classmethod
    def of(cls, inputs: ViewInputs, key: Key, projection: np.ndarray) -> Self:
        rows = DenseRows.sample(inputs, _MOST_PROJECTED_ROWS)
        values = inputs.features.blocks[key].values[rows][:, : len(projection)] @ projection
        weights = inputs.folds.weights[rows].astype(np.float32)
        values -= weights @ values / max(weights.sum(), 1e-6)
        return cls(key, DenseRows.of(values, rows, inputs), projection)

    def __call__(self, weights: np.ndarray) -> list[Term]:
        gram = self.points.gram(weights)
        # Near chance, a change in probability is a change in logit of `n_classes` times as much.
        products = self.points.products(weights) * self.points.folds.n_classes
        fits = [solve_ridge(gram, products, penalty) for penalty in _PROJECTED_RIDGES]
        return [
            Term(self.key, self.projection @ fit, prior_weight=self.prior_weight) for fit in fits
        ]


def similar_rows(inputs: ViewInputs) -> list[OutOfFoldScores]:
    """For a few rows a class: kernel ridge regression on the cosines of tf-idf rows."""
    if not inputs.folds.scarce:
        return []
    blocks = {key: _unit_rows(inputs.features, key) for key in inputs.features.of("words", "chars")}
    kernel = np.mean([(rows @ rows.T).toarray() for rows, _ in blocks.values()], axis=0)
    return inputs.cross_fit(CosineRidge(blocks, kernel, inputs.folds))


@dataclass(frozen=True)
class CosineRidge:
    """`blocks` holds what `_unit_rows` gives, and `kernel` the mean of their cosines."""

    blocks: dict[Key, tuple[sparse.csr_array, np.ndarray]]
    kernel: np.ndarray
    folds: Folds

    def __call__(self, weights: np.ndarray) -> list[Term]:
        used = np.flatnonzero(weights)
        targets = self.folds.indicators(np.ones(len(weights)))[used].toarray()
        targets -= np.average(targets, axis=0, weights=weights[used])
        kernel = self.kernel[np.ix_(used, used)].astype(np.float64)
        duals = solve_ridge(kernel, targets, _SIMILARITY_RIDGE / weights[used]).astype(np.float32)
        duals *= _SIMILARITY_LOGITS / len(self.blocks)
        return [
            Term(key, scale[:, None] * (rows[used].T @ duals), prior_weight=1.0)
            for key, (rows, scale) in self.blocks.items()
        ]


def _unit_rows(features: Features, key: Key) -> tuple[sparse.csr_array, np.ndarray]:
    """Return a block's tf-idf rows at length one, and the scale that takes a new row near them.

    Without the unit length, a long text would be similar to every other.
    """
    block = features.blocks[key]
    matrix = block.values if block.expansion is None else block.values @ block.expansion
    frequency = np.bincount(matrix.indices, minlength=block.width)
    idf = np.log((1 + matrix.shape[0]) / (frequency + 0.5), dtype=np.float32)
    if key.kind == "words":
        words = features.words(key.column).lexicon
        idf[len(words) :] *= _PAIR_SCALE
        spellings = words.spellings(features.texts.tokens(key.column).words)
        is_mark = [bool(word) and not word[0].isalnum() for word in spellings]
        idf[np.flatnonzero(is_mark)] *= _PUNCTUATION_SCALE
    matrix = sparse.csr_array(matrix * idf)
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    rows = sparse.csr_array(matrix / lengths.clip(min=1e-6)[:, None])
    return rows, idf / np.float32(lengths.mean() or 1)


def _with_names(weights: np.ndarray, named: np.ndarray) -> np.ndarray:
    return np.concatenate([weights, np.ones(len(named))]).astype(np.float32)


def _gram(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    used = np.flatnonzero(weights)
    scaled = values[used]
    scaled *= np.sqrt(weights[used], dtype=np.float32)[:, None]
    return scaled.T @ scaled
