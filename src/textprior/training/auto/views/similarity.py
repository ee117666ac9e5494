"""The view for a few rows a class: kernel ridge on the cosines of tf-idf rows."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from textprior.inference.featurizers.base import Key
from textprior.training.auto.features import Features
from textprior.training.auto.folds import Folds, OutOfFoldScores, Term
from textprior.training.auto.views.base import ViewInputs

_RIDGE = 1.0
_PAIR_SCALE, _PUNCTUATION_SCALE = 0.5, 0.3  # with so few rows, idf cannot tell how little they say
_LOGITS = 15.0  # that a ridge's score of one stands for


def similar_rows(inputs: ViewInputs) -> list[OutOfFoldScores]:
    """A long text has a feature for every class, so here each training row is of length one."""
    if not inputs.folds.scarce:
        return []
    blocks = {key: _unit_rows(inputs.features, key) for key in inputs.features.of("words", "chars")}
    kernel = np.mean([(rows @ rows.T).toarray() for rows, _ in blocks.values()], axis=0)
    return inputs.cross_fit(KernelRidge(blocks, kernel, inputs.folds, inputs.word_prior))


@dataclass(frozen=True)
class KernelRidge:
    """blocks: the rows at length one, and the scale that takes a new row's features near theirs."""

    blocks: dict[Key, tuple[sparse.csr_array, np.ndarray]]
    kernel: np.ndarray
    folds: Folds
    prior_weight: float

    def __call__(self, weights: np.ndarray) -> list[Term]:
        used = np.flatnonzero(weights)
        targets = self.folds.indicators(np.ones(len(weights)))[used].toarray()
        targets -= np.average(targets, axis=0, weights=weights[used])
        system = self.kernel[np.ix_(used, used)] + np.diag(_RIDGE / weights[used])
        duals = linalg.solve(system, targets, assume_a="pos").astype(np.float32)
        duals *= _LOGITS / len(self.blocks)
        return [
            Term(key, scale[:, None] * (rows[used].T @ duals), prior_weight=self.prior_weight)
            for key, (rows, scale) in self.blocks.items()
        ]


def _unit_rows(features: Features, key: Key) -> tuple[sparse.csr_array, np.ndarray]:
    block = features.blocks[key]
    matrix = block.values if block.expansion is None else block.values @ block.expansion
    holders = np.bincount(matrix.indices, minlength=block.width)
    idf = np.log((1 + matrix.shape[0]) / (holders + 0.5), dtype=np.float32)
    if key.kind == "words":
        words = features.words(key.column).words
        idf[len(words) :] *= _PAIR_SCALE
        idf[: len(words)] *= [1 if word[:1].isalnum() else _PUNCTUATION_SCALE for word in words]
    matrix = sparse.csr_array(matrix * idf)
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    rows = sparse.csr_array(matrix / lengths.clip(min=1e-6)[:, None])
    return rows, idf / np.float32(lengths.mean() or 1)
