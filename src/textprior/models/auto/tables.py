"""Weight tables, made small: half precision, and sparse when classes are many."""

from typing import Any

import numpy as np
from scipy import sparse

from textprior.models.base import State

_MOST_SPARSE_WEIGHTS = 2_000_000


def add_tables(tables: list[Any], height: int) -> Any:
    """The sum, with `height` rows, of dense and sparse tables that may be shorter."""
    width = tables[0].shape[1]
    if not any(sparse.issparse(table) for table in tables):
        total = np.zeros((height, width), np.float32)
        for table in tables:
            total[: len(table)] += table
        return total
    blocks = [table if sparse.issparse(table) else _pruned(table) for table in tables]
    for block in blocks:
        block.resize((height, width))
    return sum(blocks[1:], blocks[0])


def compact(table: Any, *, prune: bool) -> Any:
    """The table with just the precision that its saved form has, so both predict alike."""
    if prune and not sparse.issparse(table):
        table = _pruned(table)
    return table_from_state(table_state(table))


def table_state(table: Any) -> State:
    if not sparse.issparse(table):
        return {"values": table.astype(np.float16)}
    return {
        "values": table.data.astype(np.float16),
        "columns": table.indices.astype(np.min_scalar_type(table.shape[1])),
        "lengths": np.diff(table.indptr).astype(np.int32),
        "width": table.shape[1],
    }


def table_from_state(state: State) -> Any:
    values = state["values"].astype(np.float32)
    if "columns" not in state:
        return values
    pointers = np.concatenate([[0], np.cumsum(state["lengths"])]).astype(np.int32)
    shape = (len(pointers) - 1, state["width"])
    table = sparse.csr_array((values, state["columns"].astype(np.int32), pointers), shape=shape)
    table.check_format()
    return table


def _pruned(table: np.ndarray) -> sparse.csr_array:
    """The largest weights. Moving a row by its median changes no probability, and empties it."""
    table = table - np.median(table, axis=1, keepdims=True)
    sizes, least = np.abs(table), 0.0
    if table.size > _MOST_SPARSE_WEIGHTS:
        least = np.partition(sizes.ravel(), -_MOST_SPARSE_WEIGHTS)[-_MOST_SPARSE_WEIGHTS]
    return sparse.csr_array(table * (sizes > least))
