"""What a fit found, in words: each class's strongest words, and the groups kept and zeroed."""

import string
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from textprior.training.linear.design import DesignMatrix
from textprior.training.linear.tuning import LinearProblem

_TOP_WORDS = 30
_SHOWN_GROUPS = 30
_WORDS_OF_A_GROUP = 12
# These may carry weight, but tell a reader nothing.
_PAUSES = frozenset(".,;:。，、")
_MARKS = _PAUSES | frozenset(string.punctuation)


def findings(training: LinearProblem, coef: np.ndarray, exclusive: bool) -> dict[str, Any]:
    """Return the `top_words` and `groups` of `Model.describe`.

    A word's weight is its coefficient times its feature's root mean square in training: how far
    it moves scores. By the coefficient alone, words that hardly ever occur would lead.
    """
    design, X = training.design, training.problem.X
    spread = np.sqrt(np.bincount(X.indices, X.data**2, X.shape[1]) / X.shape[0])
    weights = design.contrasts.restore(coef)
    if exclusive:  # what all classes share changes no probability
        weights = weights - weights.mean(axis=1, keepdims=True)
    weights = (weights * spread[:, None])[: design.n_text_features]
    found: dict[str, Any] = {"top_words": [_top_words(design, column) for column in weights.T]}
    members = training.structure.members
    if members is not None:
        found["groups"] = _groups(design, members, np.square(coef, dtype=np.float64).sum(axis=1))
    return found


def _top_words(design: DesignMatrix, weights: np.ndarray) -> list[list[Any]]:
    columns = np.flatnonzero((weights > 0) & design.has_name)
    columns = columns[np.argsort(-weights[columns], kind="stable")]
    telling = (j for j in map(int, columns) if _is_telling(design.word(j).split()))
    return [[design.word(j), float(weights[j])] for j in islice(telling, _TOP_WORDS)]


def _is_telling(tokens: list[str]) -> bool:
    return (_PAUSES if len(tokens) == 1 else _MARKS).isdisjoint(tokens)


def _groups(design: DesignMatrix, members: sparse.csr_array, squares: np.ndarray) -> dict[str, Any]:
    """Count the groups with any weight, and list the strongest and the first without any."""
    norms = members @ squares
    order = np.argsort(-norms, kind="stable")
    kept = int(np.count_nonzero(norms))
    can_show = members[:, : design.n_text_features] @ design.has_name.astype(float) > 0
    strongest, zeroed = (part[can_show[part]] for part in (order[:kept], order[kept:]))

    def words(group: int) -> list[str]:
        columns = members.indices[members.indptr[group] : members.indptr[group + 1]]
        columns = columns[design.has_name[columns]]
        best = columns[np.argsort(-squares[columns], kind="stable")[:_WORDS_OF_A_GROUP]]
        return [design.word(column) for column in best]

    return {
        "count": len(norms),
        "kept_count": kept,
        "kept": [words(group) for group in strongest[:_SHOWN_GROUPS]],
        "zeroed": [words(group) for group in zeroed[:_SHOWN_GROUPS]],
    }
