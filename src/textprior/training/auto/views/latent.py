"""The view of words for few labels: latent semantic analysis of every text, labelled or not."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from textprior.features.counting import inverse_frequency, training_block
from textprior.inference.featurizers.base import FeatureBlock, Key
from textprior.inference.featurizers.encoder import unit
from textprior.training.auto.folds import OutOfFoldScores, Term
from textprior.training.auto.views.base import ViewInputs
from textprior.training.auto.views.discriminant import SelfTraining, discriminant
from textprior.training.auto.views.points import Points

_DIMENSIONS = 256
_MOST_FEATURES = 30_000  # of each kind
_MOST_CELLS = 5_000_000


def latent_words(inputs: ViewInputs) -> list[OutOfFoldScores]:
    features, scores = inputs.features, []
    if not len(features.extra.rows) or not inputs.folds.exclusive:
        return []
    rows = np.arange(len(features.train))
    labelled, texts = len(rows) + len(features.extra.named), features.texts
    for column in texts.texts:
        keys = [key for key in features.of("words", "chars") if key.column == column]
        parts = [_Weighted.of(training_block(features.featurizers[key], texts)) for key in keys]
        matrix = sparse.hstack([part.matrix for part in parts], format="csr")
        if not matrix.nnz:
            continue
        inputs.budget.check()
        sample = matrix[:: 1 + matrix.nnz // _MOST_CELLS]
        size = min(_DIMENSIONS if features.extra.pool_size else 2 * _DIMENSIONS, *sample.shape)
        basis = randomized_svd(sample, size, n_iter=1, random_state=features.task.seed)[2].T
        # Without the direction that all texts share, a term needs no intercept.
        common = unit(np.asarray(sample.mean(axis=0) @ basis)[None])[0]
        basis -= np.outer(basis @ common, common)
        values = matrix @ basis
        basis /= np.float32(max(np.sqrt(np.mean(values**2) * size), 1e-6))
        values = unit(values)
        points = Points.of(values[:labelled], rows, inputs)
        guess = (
            SelfTraining.over(values, labelled, inputs.budget) if len(values) > labelled else None
        )
        lifts = np.split(basis, np.cumsum([part.matrix.shape[1] for part in parts])[:-1])
        selections = [part.selection for part in parts]
        prior = inputs.word_prior * (0.5 if inputs.folds.scarce else 0.0)
        scores += inputs.cross_fit(LatentWords(keys, selections, lifts, points, guess, prior))
    return scores


@dataclass(frozen=True)
class _Weighted:
    """matrix = block @ selection: its commonest features by idf, in rows of length near 1."""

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
    """A discriminant in the latent space, led back to each block by `selection @ lift`."""

    keys: list[Key]
    selections: list[sparse.csr_array]
    lifts: list[np.ndarray]
    points: Points
    guess: SelfTraining | None
    prior_weight: float

    def __call__(self, weights: np.ndarray) -> list[Term]:
        targets = self.points.targets(weights)
        if self.guess is None:
            fit = discriminant(self.points.values, targets, self.points.gram(weights))
        else:
            fit = self.guess(targets)[0]
        fit *= self.points.logit_scale / 2
        parts = zip(self.keys, self.selections, self.lifts, strict=True)
        prior = self.prior_weight
        return [Term(key, chosen @ (lift @ fit), prior_weight=prior) for key, chosen, lift in parts]
