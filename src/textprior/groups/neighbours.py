"""Nearest neighbours by cosine."""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from textprior.groups.members import strongest

_BLOCK_CELLS = 4_000_000  # of the similarity matrix at a time


def nearest(rows: np.ndarray | sparse.csr_array, count: int) -> sparse.csr_array:
    """(rows, rows): each row's cosines with its `count` nearest others, where positive."""
    size = rows.shape[0]
    if not (count and size and rows.shape[1]):
        return sparse.csr_array((size, size), dtype=np.float32)
    unit = normalize(rows.astype(np.float32))
    others = unit.T.tocsr() if sparse.issparse(unit) else unit.T
    step = max(1, _BLOCK_CELLS // size)
    blocks = []
    for start in range(0, size, step):
        block = unit[start : start + step] @ others
        cosines = block.toarray() if sparse.issparse(block) else block
        np.fill_diagonal(cosines[:, start:], 0)
        blocks.append(strongest(cosines, count))
    return sparse.vstack(blocks, format="csr")
