"""A table that lies on disk in chunks, as the fit sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from textprior.inference.dataset import Dataset
from textprior.training.passes.scratch import Scratch
from textprior.training.passes.sizes import Sizes


class Chunk(NamedTuple):
    """first_row: its place in its file, from 1."""

    name: str
    source: str
    first_row: int
    rows: int
    size: int


class ChunkRows(NamedTuple):
    """A chunk's training rows.

    held: which of them the views must not see until the head is fitted.
    scored: which of the held rows may fit and validate the head.
    others: how many rows it had besides, by the reason that they are not here.
    """

    data: Dataset
    held: np.ndarray
    scored: np.ndarray
    others: dict[str, int]


@dataclass(frozen=True)
class Table:
    """read: gives the same rows each time, on any machine. It pickles, to run on a cluster.
    sample: some training rows, drawn evenly.
    held_share: about how many of the rows are held.
    """

    chunks: list[Chunk]
    read: Callable[[Chunk], ChunkRows]
    sample: Dataset
    held_share: float
    scratch: Scratch
    sizes: Sizes

    @property
    def rows(self) -> int:
        return sum(chunk.rows for chunk in self.chunks)


def random_for(seed: int, *names: object) -> np.random.Generator:
    """The same numbers for the same names, wherever and in whatever order a job runs."""
    return np.random.default_rng([seed, *"/".join(map(str, names)).encode()])
