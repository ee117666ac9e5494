"""The view of words for few labels: latent semantic analysis of every text, labelled or not."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from textprior.features.counting import inverse_frequency, training_block
from textprior.inference.featurizers.base import FeatureBlock, Key
from textprior.inference.featurizers.encoder import unit
from textprior.runtime.budget import Budget
from textprior.training.auto.features import Features
from textprior.training.auto.folds import OutOfFoldScores, Term
from textprior.training.auto.views.base import ViewInputs
from textprior.training.auto.views.discriminant import SelfTraining, discriminant
from textprior.training.auto.views.ridge import DenseRows

_DIMENSIONS = 256
_MOST_FEATURES = 30_000  # of each kind
_MOST_CELLS = 5_000_000


def latent_words(inputs: ViewInputs) -> list[OutOfFoldScores]:
    """A discriminant on each text column, where there are classes' names or unlabelled rows."""
    if not len(inputs.features.extra.rows) or not inputs.folds.exclusive:
        return []
    scores = []
    for column in inputs.features.texts.texts:
        space = LatentSpace.of(inputs.features, column, inputs.budget)
        if space is not None:
            scores += inputs.cross_fit(LatentWords.of(space, inputs))
    return scores


@dataclass(frozen=True)
class LatentSpace:
    """The `values` of `Features.texts`, to which `selection @ projection` takes each block."""

    keys: list[Key]
    selections: list[sparse.csr_array]
    projections: list[np.ndarray]
    values: np.ndarray

    @classmethod
    def of(cls, features: Features, column: str, budget: Budget) -> Self | None:
        keys = [key for key in features.of("words", "chars") if key.column == column]
        blocks = [training_block(features.featurizers[key], features.texts) for key in keys]
        parts = [_Weighted.of(block) for block in blocks]
        matrix = sparse.hstack([part.matrix for part in parts], format="csr")
        if not matrix.nnz:
            return None
        budget.check()
        sample = matrix[:: 1 + matrix.nnz // _MOST_CELLS]
        size = min(_DIMENSIONS if features.extra.pool_size else 2 * _DIMENSIONS, *sample.shape)
        basis = randomized_svd(sample, size, n_iter=1, random_state=features.task.seed)[2].T
        # Without the direction that all texts share, a term needs no intercept.
        common = unit(np.asarray(sample.mean(axis=0) @ basis)[None])[0]
        basis -= np.outer(basis @ common, common)
        values = matrix @ basis
        basis /= np.float32(max(np.sqrt(np.mean(values**2) * size), 1e-6))
        projections = np.split(basis, np.cumsum([part.matrix.shape[1] for part in parts])[:-1])
        return cls(keys, [part.selection for part in parts], projections, unit(values))

    def terms(self, fit: np.ndarray, prior_weight: float = 0.0) -> list[Term]:
        """Return (dimensions, classes) weights as a term for each block."""
        parts = zip(self.keys, self.selections, self.projections, strict=True)
        return [
            Term(key, selection @ (projection @ fit), prior_weight=prior_weight)
            for key, selection, projection in parts
        ]


@dataclass(frozen=True)
class _Weighted:
    """A block's commonest features times their idf: `matrix` is the block times `selection`."""

    matrix: sparse.csr_array
    selection: sparse.csr_array

    @classmethod
    def of(cls, block: FeatureBlock) -> "_Weighted":
        matrix = block.values if block.expansion is None else block.values @ block.expansion
        idf = inverse_frequency(matrix)
        kept = np.argsort(idf, kind="stable")[:_MOST_FEATURES]
        cells = idf[kept], (kept, np.arange(len(kept)))
        selection = sparse.csr_array(cells, shape=(len(idf), len(kept)))
        matrix = matrix @ selection
        length = np.float32(np.sqrt(np.sum(matrix.data**2) / matrix.shape[0]) or 1)
        return cls(matrix / length, selection / length)


@dataclass(frozen=True)
class LatentWords:
    """A discriminant in the latent space."""

    space: LatentSpace
    points: DenseRows
    guess: SelfTraining | None

    @classmethod
    def of(cls, space: LatentSpace, inputs: ViewInputs) -> Self:
        rows = np.arange(len(inputs.features.train))
        labelled = len(rows) + len(inputs.features.extra.named)
        points = DenseRows.of(space.values[:labelled], rows, inputs)
        if len(space.values) == labelled:
            return cls(space, points, None)
        return cls(space, points, SelfTraining.over(space.values, labelled, inputs.budget))

    def __call__(self, weights: np.ndarray) -> list[Term]:
        targets = self.points.targets(weights)
        if self.guess is None:
            fit = discriminant(self.points.values, targets, self.points.gram(weights))
        else:
            fit = self.guess(targets)[0]
        fit *= self.points.logit_scale / 2
        return self.space.terms(fit, 0.5 if self.points.folds.scarce else 0.0)
