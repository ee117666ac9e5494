"""Fold the head into the views, so that prediction is one product for each block."""

from collections import defaultdict
from typing import Any

import numpy as np
from scipy import sparse

from textprior.inference.featurizers.base import FeatureBlock, Key
from textprior.inference.scorer import Scorer
from textprior.inference.sparse import SparseMatrix, dense
from textprior.training.auto.features import Features
from textprior.training.auto.folds import Term
from textprior.training.auto.stacker import Stack
from textprior.training.auto.views.bayes import feature_totals

_MOST_SPARSE_WEIGHTS = 2_000_000


def collapse(features: Features, terms: list[Term], stack: Stack) -> Scorer:
    """Return the scorer. `terms` are those whose scores the stacker was given, in their order."""
    contrasts, head, bases = stack.contrasts, stack.head, stack.bases
    bias = bases.bias.T.copy()
    tables: dict[Key, list[Any]] = defaultdict(list)
    gates: dict[Key, list[np.ndarray]] = defaultdict(list)
    for place, term in enumerate(term for term in terms if term.class_scores):
        tables[term.key].append(head.apply(place, contrasts.project(term.weights)))
        if np.ndim(term.intercept):  # never with few classes, and so with one basis
            bias += head.apply(place, term.intercept)
    start = 0
    for term in (term for term in terms if not term.class_scores):
        extras = slice(start, start + term.weights.shape[1])
        start = extras.stop
        tables[term.key].append(term.weights @ head.extra[extras])
        gates[term.key].append(term.weights @ bases.extra_keys[:, extras].T)

    weights, affinities = {}, {}
    for key, parts in tables.items():
        block = features.blocks[key]
        table = _sum(parts, block.width)
        # The weights of a dense block cancel each other, so none can be left out.
        prunable = sparse.issparse(block.values) and not sparse.issparse(table)
        if contrasts.matrix is None and prunable and len(table):
            exclusive = features.task.labels.exclusive
            table = _pruned(table) if exclusive else _largest(table, _influence(block))
        weights[key] = compact(table)
        if key.column not in (*features.train.texts, *features.train.embeddings) and len(bias) > 1:
            gate = table @ bases.part_keys[:, :, stack.sources.index(key.column)].T
            affinities[key] = compact(_sum([gate, *gates[key]], len(gate)))
    scales = {column: bases.scale[:, :, place].T for place, column in enumerate(stack.sources)}
    settings = dict(features.notes["settings"], **stack.settings)
    notes = dict(features.notes, settings=settings)
    return Scorer(features.featurizers, weights, contrasts, bias, scales, affinities, notes)


def compact(table: Any) -> Any:
    """Return a table for the scorer, rounded to half precision, which halves its file."""
    if not sparse.issparse(table):
        return table.astype(np.float16).astype(np.float32)
    return SparseMatrix(compact(table.data), table.indices, table.indptr, table.shape)


def _sum(tables: list[Any], height: int) -> Any:
    """Return the sum, with `height` rows, of dense and sparse tables that may be shorter."""
    width = tables[0].shape[1]
    dense_tables = [table for table in tables if not sparse.issparse(table)]
    if len(dense_tables) == len(tables) or any(len(table) == height for table in dense_tables):
        total = np.zeros((height, width), np.float32)
        for table in tables:
            total[: table.shape[0]] += dense(table)
        return total
    blocks = [table if sparse.issparse(table) else _pruned(table) for table in tables]
    for block in blocks:
        block.resize((height, width))
    return sum(blocks[1:], blocks[0])


def _pruned(table: np.ndarray) -> sparse.csr_array:
    """Keep the weights farthest from their row's median. A softmax ignores a row's shift."""
    return sparse.csr_array(_largest(table - np.median(table, axis=1, keepdims=True)))


def _influence(block: FeatureBlock) -> np.ndarray:
    """Return (features, 1): how far a weight of one moves scores, by how common its feature is."""
    rows = feature_totals(block, np.ones((block.values.shape[0], 1), np.float32))
    return np.sqrt(rows + np.median(rows))


def _largest(table: np.ndarray, influence: Any = 1) -> Any:
    if table.size <= _MOST_SPARSE_WEIGHTS:
        return table
    sizes = np.abs(table) * influence
    least = np.partition(sizes.ravel(), -_MOST_SPARSE_WEIGHTS)[-_MOST_SPARSE_WEIGHTS]
    return sparse.csr_array(table * (sizes > least))
