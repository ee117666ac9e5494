"""Whether a text column's repeated words, and its opening words, should count for more."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from textprior.features.counting import inverse_frequency, to_scipy
from textprior.inference.featurizers.words import Emphasis
from textprior.inference.tokens import Tokens

_FEWEST_TEXTS, _MOST_TEXTS, _MOST_TOKENS = 40, 1_200, 500_000
_OPENING = 2.0
_RIDGE = 1.0
_STANDARD_ERRORS = 2.0
_LEAST_GAIN = 0.015  # of the error; the other views may lose as much as this one gains
_COMMON = 30  # texts; the products of such words are quicker in a dense matrix


def choose_emphasis(tokens: Tokens, targets: sparse.csr_array, seed: int) -> Emphasis:
    """Return the emphasis under which a ridge regression best predicts rows that it never saw.

    Repeats are tried first, and then the opening. Each stays only if it gains more than chance
    would. targets: (texts, classes) indicators.
    """
    rows = np.unique(tokens.originals)  # a copy would give its original away
    rows = np.random.default_rng(seed).permutation(rows)[:_MOST_TEXTS]
    rows = rows[np.cumsum(tokens.lengths[rows]) <= _MOST_TOKENS]
    best = Emphasis()
    if len(rows) < _FEWEST_TEXTS:
        return best
    sample, targets = tokens.take(rows), targets[rows]
    truth = targets[:, np.unique(targets.indices)].toarray().astype(np.float32)
    truth -= truth.mean(axis=0)
    errors = _held_out_errors(best, sample, truth)
    for change in ({"repeats": True}, {"opening": _OPENING}):
        other = replace(best, **change)
        other_errors = _held_out_errors(other, sample, truth)
        gains = errors - other_errors
        noise = _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
        if gains.mean() > max(noise, _LEAST_GAIN * errors.mean()):
            best, errors = other, other_errors
    return best


def _held_out_errors(emphasis: Emphasis, tokens: Tokens, truth: np.ndarray) -> np.ndarray:
    """Return each row's squared error when it is left out, with predictions at their best scale."""
    system = _cosines(emphasis, tokens) + _RIDGE * np.eye(len(tokens), dtype=np.float32)
    upper = lapack.spotri(lapack.spotrf(system)[0])[0]
    inverse = upper + np.triu(upper, 1).T
    predicted = truth - inverse @ truth / inverse.diagonal()[:, None]
    scale = max(np.vdot(predicted, truth), 0) / max(np.vdot(predicted, predicted), 1e-9)
    return np.square(truth - scale * predicted).sum(axis=1)


def _cosines(emphasis: Emphasis, tokens: Tokens) -> np.ndarray:
    """Return those between all the texts' tf-idf rows."""
    matrix = to_scipy(emphasis.words(tokens))
    matrix.data *= inverse_frequency(matrix)[matrix.indices]
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    matrix.data /= np.repeat(lengths, np.diff(matrix.indptr))
    is_common = np.bincount(matrix.indices, minlength=matrix.shape[1]) >= _COMMON
    common, rare = matrix[:, is_common].toarray(), matrix[:, ~is_common]
    return common @ common.T + (rare @ rare.T).toarray()
